"""Dates as programs, spreadsheets and people write them. Day and month are never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from .source import BadRecord

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?", r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:,? |T| at )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r"(?: ?(?P<half>[ap])\.?m\.?)? ?(?P<zone>Z|UTC|GMT|[+-]\d\d:?\d\d)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_FORMS = [
    re.compile(rf"(?<![\w./-]){_WEEKDAY}{day}{_TIME}(?![\w/]|\.\d)", re.IGNORECASE | re.ASCII)
    for day in (
        r"(?P<year>\d{4})[-/.年] ?(?P<month>\d\d?)[-/.月] ?(?P<day>\d\d?)日?",
        rf"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?{_YEAR}",
        rf"(?P<one>\d\d?)[-/](?P<other>\d\d?)[-/]{_YEAR}",
        rf"{_DAY}[- ]{_MONTH},?[- ]{_YEAR}",
        rf"{_MONTH} {_DAY},? {_YEAR}",
    )
]
_SPREADSHEET_DAYS = re.compile(r"\d{5}([.,]\d+)?")
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_EPOCH_SECONDS = re.compile(r"(\d{10})(?:\d{3}|\.\d+)?")


class AmbiguousDate(BadRecord):
    def __init__(self, line: int, written: str) -> None:
        reason = (
            f"the date {written} can have the day or the month first. Write it as year-month-day, "
            "or give --dates day-first or --dates month-first"
        )
        super().__init__(line, reason)
        self.written = written


def is_day_first(values: Iterable[str]) -> bool | None:
    """What dates such as 25/03/2026 show of their file's order. None if there are none, or they disagree."""
    found = (match for value in values if (match := _match(value)) and "one" in match.re.groupindex)
    pairs = {(int(match["one"]) > 12, int(match["other"]) > 12) for match in found}
    orders = {first for first, second in pairs if first != second}
    return orders.pop() if len(orders) == 1 else None


def dates_in(prose: str) -> list[re.Match[str]]:
    """In their order. With a short year, it is more likely a version or a score."""
    found = (match for form in _FORMS for match in form.finditer(prose) if len(match["year"]) == 4)
    return sorted(found, key=re.Match.start)


def timestamp(value: object, day_first: bool | None, line: int) -> str | None:
    """In the host's format. None if it is no date. Without a zone it is the user's time, as in the host."""
    written = " ".join(str(value).split()).removeprefix("'")
    try:
        moment = _moment(written, day_first, line)
    except (ValueError, OverflowError):
        return None
    return moment.isoformat(timespec="seconds") if moment else None


def is_to_come(moment: str) -> bool:
    """Such a day is a plan. As the memory's date, it would outrank every correction until then."""
    return moment > (datetime.now().astimezone() + timedelta(days=1)).isoformat()


def _match(written: str) -> re.Match[str] | None:
    return next(filter(None, (form.fullmatch(" ".join(written.split())) for form in _FORMS)), None)


def _moment(written: str, day_first: bool | None, line: int) -> datetime | None:
    if _SPREADSHEET_DAYS.fullmatch(written):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(written.replace(",", ".")) * 86_400))
    if epoch := _EPOCH_SECONDS.fullmatch(written):
        return datetime.fromtimestamp(int(epoch[1]), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(written)
    if not (match := _match(written)):
        return None
    parts = {name: part.lower() for name, part in match.groupdict("").items()}
    if "one" in parts:
        one, other = int(parts["one"]), int(parts["other"])
        if day_first is None and one != other and max(one, other) <= 12:
            raise AmbiguousDate(line, written)
        day, month = (one, other) if (one > 12 if day_first is None else day_first) else (other, one)
    else:
        day, name = int(parts["day"]), parts["month"]
        month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900  # As POSIX has it.
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    zone = "Z" if parts["zone"].isalpha() else parts["zone"]
    time = f"{hour:02}:{parts['minute'] or '00'}:{parts['second'] or '00'}{zone}"
    return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{time}")
