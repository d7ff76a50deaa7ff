"""The metrics in Prometheus's text format, as prometheus-client writes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .metrics import METRICS, PREFIX, Metric, Reading, Samples
from .metrics_tally import Tally

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Exposition:
    """Writing text is most of a scrape's cost, so a series whose value is unchanged keeps its lines."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._headers: dict[str, bytes] = {}
        self._series: dict[str, dict[Any, tuple[Any, bytes]]] = {}
        """By metric and labels, the value and lines of the last scrape."""

    def text(self, prometheus: Any, stats: dict[str, Any]) -> bytes:
        """`prometheus` is the `prometheus_client` module. Safe from several threads at once."""
        now, parts = Reading(stats, self._tally, self._tally.histograms(prometheus)), []
        for metric in METRICS:
            if metric.name not in self._headers:
                self._headers[metric.name] = _Family(prometheus, metric, {}).text()
            header, last, series = self._headers[metric.name], self._series.get(metric.name, {}), {}
            parts.append(header)
            for labels, value in metric.read(now).items():
                kept = last.get(labels)
                if kept is None or kept[0] != value:
                    kept = value, _Family(prometheus, metric, {labels: value}).text().removeprefix(header)
                series[labels] = kept
                parts.append(kept[1])
            self._series[metric.name] = series
        return b"".join(parts)


@dataclass(frozen=True)
class _Family:
    prometheus: Any
    metric: Metric
    samples: Samples

    def text(self) -> bytes:
        return bytes(self.prometheus.generate_latest(self))

    def collect(self) -> Iterator[Any]:
        metric = self.metric
        family_type = getattr(self.prometheus.core, f"{metric.kind.title()}MetricFamily")
        family = family_type(PREFIX + metric.name, metric.help, labels=metric.labels.split())
        for labels, value in self.samples.items():
            family.add_metric(labels, *(value if metric.kind == "histogram" else [value]))
        yield family
