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
# A name that is joined to its number, as in "K-17" or "term_60", makes it an id.
_ID_PREFIX = re.compile(r"[^\W\d][-_]$|[^\W\d]{4}")
_LONE_LETTER = re.compile(r"[^\W\d]")
# By decimal mark: digits in groups, of three or (as in India) of two, and a fraction.
_DIGITS = {
    mark: re.compile(
        rf"(?:\d*|[1-9]\d{{0,2}}(?:[{other}' ]\d\d)*(?:[{other}' ]\d{{3}})+)"
        rf"(?:[{mark}]\d+)?"
    )
    for mark, other in (".,", ",.")
}
# Unicode minus signs, apostrophes and spaces.
_TO_ASCII = str.maketrans("\u2212\u2013\u2019\xa0\u2009\u202f", "--'   ")
# "14:30:05", "2 pm", or (after a date) "14.30"; and then any zone.
_CLOCK = re.compile(
    r"(?<![\d.])(?P<clock>\d\d?(?::\d\d){1,2}(?:[.,]\d+)?"
    r"|\d\d?(?:\.\d\d){0,2}(?= ?[ap]\.?m\b)|(?<=\d )\d\d?\.\d\d(?:\.\d\d)?$)"
    r" ?(?:(?P<am_pm>[ap])\.?m\b\.?)?"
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
    """Parse text such as "-1,234.5", "($5)" or "7 kg"; None if it is no number.

    With `bare`, nothing but a leading sign may stand beside the number.
    """
    if not (match := _NUMBER.fullmatch(text.translate(_TO_ASCII))):
        return None
    before, digits, exponent, after = match.groups("")
    if not _DIGITS[decimal_mark].fullmatch(digits):
        return None
    if bare and (before.strip("+-") or after):
        return None
    # A currency may be one letter, but so may the start of an id, such as "B3".
    is_letter_and_integer = _LONE_LETTER.fullmatch(before) and digits.isdigit()
    if is_letter_and_integer or _ID_PREFIX.search(before):
        return None
    mantissa = re.sub(rf"[^\d{decimal_mark}]", "", digits).replace(",", ".")
    # Accountants put a debt in brackets, and some programs put its sign last.
    is_negative = "-" in before or "(" in before or after.strip() == "-"
    return float(mantissa + exponent) * (-1 if is_negative else 1)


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
            return datetime.combine(day, _time_of_day(clock) if clock else time())
    return None


def parse_seconds(text: str) -> float | None:
    """Parse a time of day or a duration, as seconds; None if the text is neither."""
    text = text.lower()
    try:
        if match := _DURATION.fullmatch(text) or _ISO_DURATION.fullmatch(text):
            amounts = match.groupdict(default="0")  # days, hours, minutes and seconds
            parts = {unit: float(amount) for unit, amount in amounts.items()}
            return timedelta(**parts).total_seconds()
        match = _CLOCK.fullmatch(text)
        return seconds_since_midnight(_time_of_day(match)) if match else None
    except (ValueError, OverflowError):
        return None


def seconds_since_midnight(moment: time | datetime) -> float:
    """Return the time of day in seconds, as the clock shows it in any time zone."""
    minutes = 60 * moment.hour + moment.minute
    return 60 * minutes + moment.second + moment.microsecond / 1e6


def _parse_day(text: str, order: str) -> datetime | None:
    """Parse a day, month or quarter from lower-case text without a time of day.

    `order`, such as "dmy", settles the order of ambiguous numbers. Text that is no date
    gives None, or a ValueError if only its numbers are out of range.
    """
    if match := re.fullmatch(r"(\d{4})[- ]?q([1-4])", text):
        year, quarter = map(int, match.groups())
        return datetime(year, month=3 * quarter - 2, day=1)
    # pandas writes a week as "start/end": keep the start.
    text = re.sub(r"/\d{4}-\d\d-\d\d$", "", text)
    parts = re.findall(r"[a-z]+|\d+", _WORDS_IN_DATES.sub(" ", text))
    numbers = [part for part in parts if part.isdigit()]
    words = [part for part in parts if not part.isdigit()]
    if len(parts) not in (2, 3) or len(words) > 1 or not numbers:
        return None
    month_name = words[0] if words else None
    if month_name and not re.search(rf"\b{month_name}", _MONTHS):
        return None
    if len(parts) == 2 and not month_name:
        # Only text such as "7/2023" is a month, not a fraction or a pair of numbers.
        has_full_year = any(len(number) == 4 for number in numbers)
        if not (has_full_year and re.search("[-/]", text)):
            return None
    return _date_from_parts(numbers, month_name, order)


def _date_from_parts(
    numbers: list[str], month_name: str | None, order: str
) -> datetime:
    """Build a date from its numbers, in the order written, and any name of its month.

    `order`, such as "dmy", settles what is ambiguous. A missing day is the first.
    """
    ends_in_full_year = len(numbers[-1]) >= 4
    is_year_first = len(numbers[0]) == 4 or (order == "ymd" and not ends_in_full_year)
    remaining = list(numbers)
    year = remaining.pop(0 if is_year_first else -1)
    if month_name:
        month, month_format = month_name[:3], "%b"
    else:
        is_day_first = order == "dmy" and not is_year_first
        month, month_format = remaining.pop(-1 if is_day_first else 0), "%m"
    day = remaining[0] if remaining else "1"
    year_format = "%Y" if len(year) == 4 else "%y"
    date_format = f"{year_format} {month_format} %d"
    return datetime.strptime(f"{year} {month} {day}", date_format)


def _time_of_day(match: re.Match[str]) -> time:
    """Return the time in a `_CLOCK` match, such as "2:30 pm", "14.30" or "9:05 utc"."""
    clock = match["clock"]
    if ":" not in clock:
        clock = clock.replace(".", ":")
    hour, _, after_hour = clock.partition(":")
    if match["am_pm"]:
        hour = str(int(hour) % 12 + (12 if match["am_pm"] == "p" else 0))
    # Other names of zones, such as "CST", are ambiguous, so the time counts as local.
    is_utc = match["zone"] in ("z", "utc", "gmt")
    zone = match["offset"] or ("Z" if is_utc else "")
    return time.fromisoformat(f"{hour:0>2}:{after_hour or '00'}{zone}")
