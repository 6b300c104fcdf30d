"""Days and zones as people write them. A log has few distinct ones, so these take one at a time."""

import re
from datetime import date
from functools import lru_cache
from zoneinfo import available_timezones

ORDERS = ("dmy", "mdy", "ymd")
EPOCH = date(1970, 1, 1)

# The starts of each month's name in English, German, French, Spanish, Italian, Portuguese and Dutch.
MONTHS = (
    "jan jän ene gen", "feb fév fev", "mar mär mrz maa mrt", "apr avr abr", "may mai mag mei", "jun juin giu",
    "jul juil lug", "aug aoû aou ago", "sep set", "oct okt ott out", "nov", "dec dez déc dic",
)  # fmt: skip
# Minutes east of UTC. CST, IST and BST each name several zones, so times that end in them are rejected.
ABBREVIATIONS = {
    "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 60, "CET": 60, "CEST": 120, "EET": 120, "EEST": 180,
    "MSK": 180, "SGT": 480, "HKT": 480, "JST": 540, "KST": 540, "AEST": 600, "AEDT": 660, "NZST": 720, "NZDT": 780,
    "EDT": -240, "EST": -300, "CDT": -300, "MDT": -360, "MST": -420, "PDT": -420, "PST": -480,
}  # fmt: skip
OFFSET = re.compile(r"(?:UTC|GMT)?\s*([-+])(\d\d?)(?::?([0-5]\d))?(?![\d:]).*", re.IGNORECASE)


@lru_cache(maxsize=1 << 16)
def readings(text: str) -> dict[str, int]:
    """Days since the epoch, under each order of day, month and year in which the text is a date."""
    if len(text) > 60 or ":" in text:
        return {}
    if re.fullmatch(r"(19|20)\d{6}", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
    numbers = re.findall(r"[0-9]+", text)
    words = re.findall(r"[^\W\d_]{3,}", text.lower())
    named = [n for word in words for n, starts in enumerate(MONTHS, 1) if word.startswith(tuple(starts.split()))]

    if named and len(numbers) == 2:
        day, year = reversed(numbers) if len(numbers[0]) == 4 else numbers
        # The last name, since "mar" before it is Tuesday.
        days = dict.fromkeys(ORDERS, _days(year, str(named[-1]), day))
    elif len(numbers) == 3 and len(numbers[0]) == 4:
        days = dict.fromkeys(ORDERS, _days(*numbers))
    elif len(numbers) == 3:
        first, second, third = numbers
        days = {"dmy": _days(third, second, first), "mdy": _days(third, first, second), "ymd": _days(*numbers)}
    else:
        days = {}
    return {order: day for order, day in days.items() if day is not None}


def _days(year: str, month: str, day: str) -> int | None:
    if len(year) not in (2, 4) or len(month) > 2 or len(day) > 2:
        return None
    century = 0 if len(year) == 4 else 2000 if int(year) < 70 else 1900
    try:
        return (date(century + int(year), int(month), int(day)) - EPOCH).days
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def zone(text: str) -> int | str | None:
    """Minutes east of UTC, or a zone's name, or None if the text is neither."""
    if offset := OFFSET.fullmatch(text):
        sign, hours, minutes = offset.groups("0")
        return int(sign + "1") * (int(hours) * 60 + int(minutes)) if int(hours) <= 14 else None
    if text.upper() in ABBREVIATIONS:
        return ABBREVIATIONS[text.upper()]
    return text if "/" in text and text in _zone_names() else None


_zone_names = lru_cache(maxsize=1)(available_timezones)
