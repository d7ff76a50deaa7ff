"""The shipped monitoring files, against a real Prometheus and promtool."""

import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from tests.harness import eventually
from tests.harness.installation import REPOSITORY
from tests.scenarios.ops.support import BEARER, TOKEN, TOKEN_SET

MONITORING = REPOSITORY / "monitoring"
PROGRAMS = Path(os.environ.get("PROMETHEUS_DIR", "/var/tmp/memory-hardening-prometheus"), "usr/bin")


@pytest.fixture(autouse=True)
def installed():
    if not (PROGRAMS / "promtool").exists():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"No Prometheus in {PROGRAMS}: run `make prometheus`.")


def promtool(*arguments, **options):
    run = subprocess.run([PROGRAMS / "promtool", *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stdout + run.stderr


def alerts():
    return yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]


@contextmanager
def prometheus(folder, target):
    """Runs on the shipped configuration, pointed at `target` and hurried. Gives a function for queries."""
    shutil.copytree(MONITORING, folder)
    config = yaml.safe_load((folder / "prometheus.yml").read_text())
    (job,) = config["scrape_configs"]
    job |= {"scrape_interval": "1s", "static_configs": [{"targets": [target]}]}
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    (folder / job["authorization"]["credentials_file"]).write_text(f"{TOKEN}\n")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    options = [f"--web.listen-address={address}", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    client = httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=30)

    def query(expression):
        try:
            reply = client.get("/api/v1/query", params={"query": expression})
        except httpx.TransportError:
            return None
        return None if reply.status_code == 503 else reply.raise_for_status().json()["data"]["result"]

    with client, subprocess.Popen([PROGRAMS / "prometheus", *options], cwd=folder) as server:
        try:
            yield query
        finally:
            server.kill()


def test_every_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", MONITORING / "alerts_test.yml")
    tests = yaml.safe_load((MONITORING / "alerts_test.yml").read_text())["tests"]
    tested = {case["alertname"] for test in tests for case in test["alert_rule_test"]}
    assert tested == {rule["alert"] for rule in alerts()}


def test_prometheus_scrapes_with_the_token_and_has_every_series_that_we_ship_a_query_for(
    standin_host, tmp_path
):
    host, odd_name = standin_host, 'a "quoted" \\ café'
    host.prepare(login=("ada", "a long password"), env=TOKEN_SET, settings={"health_probe_interval_sec": 1})
    host.write(f"usr/memory/{odd_name}/index.faiss", "damaged")
    host.boot()
    host.seed("The staging database lives in Oslo.")
    host.chat().say("Where does the staging database live?")
    panels = json.loads((MONITORING / "grafana.json").read_text())["panels"]
    expressions = [target["expr"] for panel in panels for target in panel["targets"]]
    expressions = [text.replace("$instance", ".+").replace("$__rate_interval", "1m") for text in expressions]
    expressions += [rule["expr"] for rule in alerts()]
    # With their label filters, so that a misspelt label value fails too.
    selectors = set(re.findall(r"memory_hardening_\w+(?:\{[^}]*\})?", " ".join(expressions)))

    with prometheus(tmp_path / "prometheus", host.url.removeprefix("http://")) as query:
        eventually(lambda: query("memory_hardening_loop_lag_seconds"), timeout=60, every=0.2)
        assert len(selectors) > 30
        assert [selector for selector in selectors if not query(selector)] == []
        assert all(query(expression) is not None for expression in expressions)
        sizes = query("memory_hardening_store_index_bytes")
        assert {one["metric"]["store"]: one["value"][1] for one in sizes}[odd_name] == "7"

    promtool("check", "metrics", input=host.client().get("metrics", headers=BEARER).text)
