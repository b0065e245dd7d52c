"""Dates as people write them. A cell is rewritten as ISO 8601 and left to `datetime`, which guesses nothing."""

import re
from datetime import UTC, datetime, timedelta

ORDERS = "day first", "month first"
_LONGEST = 48
_CENTURY_PIVOT = 69  # as POSIX has it
_SERIAL_EPOCH = datetime(1899, 12, 30)
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: k for k, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s?(?P<half>[ap]m)?"
    r" ?(?P<zone>Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)?)?"
)
_DAY, _NAME, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?", r"(?P<year>\d{4}|\d\d)"
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.IGNORECASE)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        rf"(?P<first>\d\d?)([-/])(?P<second>\d\d?)\2{_YEAR}",
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}\.?[- /]?{_NAME}[- /]?{_YEAR}",
        rf"{_NAME}[- ]{_DAY},?[- ]{_YEAR}",
        rf"{_NAME}[- ](?P<year>\d{{4}})",
    )
]


def parse_date(cell: str, order: str) -> datetime | None:
    """The moment that a cell names, in UTC if it has a zone. `order` matters only for dates like 01/02/2024."""
    for form in _FORMS if len(cell) <= _LONGEST else ():
        if match := form.fullmatch(cell):
            try:
                moment = datetime.fromisoformat(_iso(match.groupdict(""), order))
                return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
            except ValueError, OverflowError:
                return None
    return None


def parse_known_date(cell: str, order: str) -> datetime | None:
    """In a column that is known to hold dates, five digits are a spreadsheet's count of days."""
    if re.fullmatch(r"[1-6]\d{4}(\.\d+)?", cell):
        return _SERIAL_EPOCH + timedelta(seconds=round(float(cell) * 86_400))
    return parse_date(cell, order)


def is_date(cell: str) -> bool:
    return any(parse_date(cell, order) for order in ORDERS)


def _iso(parts: dict[str, str], order: str) -> str:
    if "first" in parts:
        day, month = (parts["first"], parts["second"]) if order == ORDERS[0] else (parts["second"], parts["first"])
    else:
        day, month = parts.get("day", "1"), parts["month"]
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= _CENTURY_PIVOT else 2000
    date = f"{year:04}-{_MONTHS.get(month.lower(), month):0>2}-{day:0>2}"
    if not parts["hour"]:
        return date
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    return f"{date}T{hour:02}{parts['rest']}{'Z' if parts['zone'].isalpha() else parts['zone']}"
