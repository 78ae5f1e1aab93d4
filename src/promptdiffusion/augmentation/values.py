"""Other days, times and numbers for an entity's value."""

import calendar
import re
from random import Random

from promptdiffusion.metrics.claims import NUMBER_WORDS

_DAYS, _MONTHS = list(calendar.day_name), [month for month in calendar.month_name[1:] if month != "May"]
_NUMBERS = NUMBER_WORDS[1:13]  # one to twelve
_ENDINGS = {1: "st", 2: "nd", 3: "rd", 21: "st", 22: "nd", 23: "rd"}
_DAY, _MONTH, _NUMBER = ("(?:" + "|".join(own) + ")" for own in (_DAYS, calendar.month_name[1:], _NUMBERS))
_NTH = r"\d\d?(?:st|nd|rd|th)"
_NEAR_DATE = re.compile(
    rf"(?i)today|tomorrow|(?:this |next )?{_DAY}(?: (?:this|next) week)?|(?:the )?{_NTH} of (?:this|next) month"
)
_DATE = re.compile(rf"(?i){_MONTH} {_NTH}|(?:the )?{_NTH} of {_MONTH}")
_TIME = re.compile(
    rf"(?i)(?:(?:half|quarter) (?:past|to) )?(?P<hour>\d\d?|{_NUMBER})(?::\d\d)?(?: o.clock)?"
    r" ?(?:(?P<early>am|in the morning)|pm|in the (?:afternoon|evening))"
)
_DAY_OR_COUNT = re.compile(rf"(?:the )?{_NTH}|\d\d?(?: [a-z]+s)?|{_NUMBER}")
REWORDED_SHARE = 0.6


def is_near_date(value: str) -> bool:
    return bool(_NEAR_DATE.fullmatch(value))


def reworded(value: str, before: str, rng: Random, *, may_be_near: bool) -> str:
    """A date or a time may get another form that fits the text `before` it. A birthday is never "tomorrow"."""
    last, is_date = "".join(before.lower().split()[-1:]), is_near_date(value) or _DATE.fullmatch(value)
    if rng.random() < REWORDED_SHARE and value.title() not in _DAYS:  # the slot may take only a day of the week
        if time := _TIME.fullmatch(value):
            return _time(time, rng)
        if is_date and last not in ("next", "this", "last", "every"):
            return _date(last, rng, may_be_near)
    # "Black Friday" and "iPhone 12" are names.
    return _renumbered(value, rng) if is_date or _DAY_OR_COUNT.fullmatch(value) else value


def _date(last: str, rng: Random, may_be_near: bool) -> str:
    nth, month, day = _nth(rng), rng.choice(_MONTHS), rng.choice(_DAYS)
    forms = [f"the {nth} of {month}", *[f"{month} {nth}"] * (last != "the")]
    if may_be_near and last != "the":
        forms += [f"the {nth}", f"{day} {rng.choice(('this', 'next'))} week"]
        forms += [f"{rng.choice(('this', 'next'))} {day}", rng.choice(("today", "tomorrow"))] * (last != "on")
    return rng.choice(forms)


def _time(time: re.Match[str], rng: Random) -> str:
    """In the same part of the day, so that a dinner does not move to the morning."""
    given = int(time["hour"]) if time["hour"].isdigit() else _NUMBERS.index(time["hour"].lower()) + 1
    part, hours = ("afternoon", (1, 4)) if given % 12 < 5 else ("evening", (5, 9))
    part, hours = ("morning", (7, 11)) if time["early"] else (part, hours)
    hour, minutes, half = rng.randint(*hours), rng.choice((15, 30, 45)), "am" if time["early"] else "pm"
    said = rng.choice((hour, _NUMBERS[hour - 1], f"{hour}:{minutes}", f"half past {hour}", f"quarter to {hour}"))
    return rng.choice((f"{said} {half}", f"{said} in the {part}", f"{hour + 12 * (half == 'pm')}:{minutes}"))


def _renumbered(value: str, rng: Random) -> str:
    """A number stays within its size, so that a day is still a day."""
    for names in (_DAYS, _MONTHS):
        value = re.sub(rf"\b(?:{'|'.join(names)})\b", rng.choice(names), value)
    if value in _NUMBERS[1:]:
        return rng.choice(_NUMBERS[1:])
    value = re.sub(rf"\b{_NTH}\b", _nth(rng), value)
    return re.sub(r"(?<![\w:.,/-])(?:[2-9]|1[0-2])(?![\w/-]|[.,]\d)", lambda _: str(rng.randint(2, 11)), value)


def _nth(rng: Random) -> str:
    return f"{(day := rng.randint(1, 28))}{_ENDINGS.get(day, 'th')}"
