"""Parse numbers, dates and durations from text.

Each function returns None for text of another kind.
"""

import re
from contextlib import suppress
from datetime import datetime, time, timedelta

_NUMBER = re.compile(
    r"(?P<before>\D{0,12}?)(?P<digits>(?:(?<![^\W\d])[.,])?\d(?:[\d.,' ]*\d)?)"
    r"(?P<exponent>[eE][-+]?\d+)?"
    r"(?P<after>\D{0,16}|[ /a-z]{1,8}(?:[23]|/100 ?[a-z]+))"  # such as "%" or "m2"
)
# A name that is joined to its number, as in "K-17" or "term_60", makes it a code.
_CODE = re.compile(r"[^\W\d][-_]$|[^\W\d]{4}")
_LONE_LETTER = re.compile(r"[^\W\d]")
# By decimal mark: digits in groups, of three or (as in India) of two, and a fraction.
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d\d)*(?:[{other}' ]\d{{3}})+)"
        rf"(?:[{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}
_PLAIN_SIGNS = str.maketrans("\u2212\u2013\u2019\xa0\u2009\u202f", "--'   ")
# "14:30:05", "2 pm", or (after a date) "14.30"; and then any zone.
_CLOCK = re.compile(
    r"(?<![\d.])(?P<clock>\d\d?(?::\d\d){1,2}(?:[.,]\d+)?"
    r"|\d\d?(?:\.\d\d){0,2}(?= ?[ap]\.?m\b)|(?<=\d )\d\d?\.\d\d(?:\.\d\d)?$)"
    r" ?(?:(?P<half>[ap])\.?m\b\.?)?"
    r" ?(?P<zone>[a-z]{1,4}$|(?:utc|gmt|[a-z]{1,2}[sd]t)\b)?"
    r" ?(?P<offset>[-+]\d\d(?::?\d\d)?$)?"
)
_WORDS_IN_DATES = re.compile(
    r"(?<=\d)(st|nd|rd|th)|\b(of|at)\b|(?<=\d)t\b|\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*"
)
_MONTHS = (
    "january february march april may june july august september october november "
    "december"
)
_DURATION = re.compile(
    r"(?:(?P<days>-?\d+) days?,? ?\+?)?"
    r"(?:(?P<hours>\d+):(?P<minutes>\d\d)(?::(?P<seconds>\d\d(?:\.\d+)?))?)?"
)
_ISO_DURATION = re.compile(
    r"p(?:(?P<days>-?\d+)d)?"
    r"t(?:(?P<hours>\d+)h)?(?:(?P<minutes>\d+)m)?(?:(?P<seconds>\d+(?:\.\d+)?)s)?"
)


def parse_number(text: str, decimal_mark: str, bare: bool = False) -> float | None:
    """Parse a number with any sign, separators and, unless `bare`, currency or unit."""
    if not (match := _NUMBER.fullmatch(text.translate(_PLAIN_SIGNS))):
        return None
    before, digits, exponent, after = match.groups("")
    if not _DIGITS[decimal_mark].fullmatch(digits):
        return None
    if bare and (before.strip("+-") or after):
        return None
    # A currency may be one letter, but so may the start of a code, such as "B3".
    if _CODE.search(before) or (_LONE_LETTER.fullmatch(before) and digits.isdigit()):
        return None
    digits = re.sub(rf"[^\d{decimal_mark}]", "", digits).replace(",", ".")
    # Accountants put a debt in brackets, and some programs put its sign last.
    is_negative = "-" in before or "(" in before or after.strip() == "-"
    return float(digits + exponent) * (-1 if is_negative else 1)


def parse_date(text: str, order: str) -> datetime | None:
    """Parse a date or a month, with any time of day and offset.

    `order`, such as "dmy", is for dates that neither name their month nor start with a
    year of four digits.
    """
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    text = " ".join(text.lower().split())
    clock = _CLOCK.search(text)
    date_text = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    with suppress(ValueError):  # such as a 13th month
        if day := _parse_day(date_text.strip(), order):
            return datetime.combine(day, _time_of(clock) if clock else time())
    return None


def parse_seconds(text: str) -> float | None:
    """Parse a time of day or a duration."""
    text = text.lower()
    try:
        if match := _DURATION.fullmatch(text) or _ISO_DURATION.fullmatch(text):
            parts = {
                unit: float(amount) for unit, amount in match.groupdict("0").items()
            }
            return timedelta(**parts).total_seconds()
        match = _CLOCK.fullmatch(text)
        return seconds_since_midnight(_time_of(match)) if match else None
    except (ValueError, OverflowError):
        return None


def seconds_since_midnight(moment: time | datetime) -> float:
    """Return the time of day in seconds, as the clock shows it in any time zone."""
    minutes = 60 * moment.hour + moment.minute
    return 60 * minutes + moment.second + moment.microsecond / 1e6


def _parse_day(text: str, order: str) -> datetime | None:
    """Parse a day, month or quarter from lower-case text without a time of day."""
    if quarter := re.fullmatch(r"(\d{4})[- ]?q([1-4])", text):
        return datetime(int(quarter[1]), 3 * int(quarter[2]) - 2, 1)
    text = re.sub(r"/\d{4}-\d\d-\d\d$", "", text)  # a span, as pandas writes a week
    parts = re.findall(r"[a-z]+|\d+", _WORDS_IN_DATES.sub(" ", text))
    numbers = [part for part in parts if part.isdigit()]
    month_names = [part for part in parts if not part.isdigit()]
    if len(parts) not in (2, 3) or len(month_names) > 1 or not numbers:
        return None
    has_year_first = len(numbers[0]) == 4 or (order == "ymd" and len(numbers[-1]) < 4)
    year = numbers.pop(0 if has_year_first else -1)
    if month_names:
        if not re.search(rf"\b{month_names[0]}", _MONTHS):
            return None
        month = month_names[0][:3]
        month_format = "%b"
    elif len(parts) == 2 and (len(year) != 4 or not re.search("[-/]", text)):
        return None  # a fraction, or a pair of numbers
    else:
        month = numbers.pop(-1 if order == "dmy" and not has_year_first else 0)
        month_format = "%m"
    day = numbers[0] if numbers else 1
    year_format = "%Y" if len(year) == 4 else "%y"
    return datetime.strptime(
        f"{year} {month} {day}", f"{year_format} {month_format} %d"
    )


def _time_of(match: re.Match[str]) -> time:
    """Return the time of day in a match of `_CLOCK`."""
    hour, _, after_hour = match["clock"].partition(":")
    if not after_hour:
        hour, _, after_hour = hour.replace(".", ":").partition(":")
    if match["half"]:
        hour = str(int(hour) % 12 + (12 if match["half"] == "p" else 0))
    # Other names of zones, such as "CST", are ambiguous, so the time counts as local.
    zone = match["offset"] or ("Z" if match["zone"] in ("z", "utc", "gmt") else "")
    return time.fromisoformat(f"{hour:0>2}:{after_hour or '00'}{zone}")
