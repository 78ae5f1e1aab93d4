"""The strings that an edit must keep as they are, each in its own role."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import combinations

from promptdiffusion.metrics.claims import names
from promptdiffusion.metrics.matching import bare, phrase_places

Span = tuple[int, int]

_CODE_OR_WORD = re.compile(r"`[^`]+`|\{\{?[^{}\n]+\}\}?|\S+")
_IS_EXACT = re.compile(
    r"[\d@#{}`_<>$£€¥°\u2190-\U0010ffff]|%[sd(]|://|^www\.|\w/\w.*/|^[~.]?/\w|[a-z]{2}\.[a-z]{2}|^--\w"
)
_DAY = re.compile(
    "(mon|tues|wednes|thurs|fri|satur|sun)day|january|february|april|june|july|(septem|octo|novem|decem)ber|"
    "today|tonight|tomorrow|yesterday|noon|midnight"
)
_AFTER_A_NUMBER = re.compile(
    r"[ap]\.?m\.?|o'clock|percent|[mb]illion|thousand|march|may|august|[kmc]?[gml]|mph|oz|[kmgt]b|"
    r"(?:second|minute|min|hour|day|week|month|year|mile|degree|lb|dollar|euro|pound)s?",
    re.IGNORECASE,
)
_HOUR = r"(?:\d{1,2}(?::\d\d)?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)(?: o.clock)?"
_PART_OF_DAY = "(?:morning|afternoon|evening|night)"
_MONTH = "(?:[a-z]+(?:uary|ember)|march|april|may|june|july|august|october)"
# Dates, times and places with plain words or commas in them, which would fall apart if each word were kept alone.
WHOLE_PHRASE = re.compile(
    rf"\b(?:(?:the |{_MONTH} )?\d{{1,2}}(?:st|nd|rd|th)(?: of (?:(?:this|next|last) month|{_MONTH}(?: \d{{4}})?))?|"
    rf"(?:(?:half|quarter) (?:past|to) )?{_HOUR} (?:in the|at) {_PART_OF_DAY}|{_PART_OF_DAY} \d{{1,2}}(?::\d\d)?|"
    rf"(?:half|quarter) (?:past|to) {_HOUR}|(?:[a-z]+day )?(?:this|next|last) (?:week|month|year|[a-z]{{3,6}}day)|"
    r"day (?:after tomorrow|before yesterday)|\d[\d,.]* bucks|"
    r"(?<=[a-z] )(?-i:[A-Z][a-z]+, [A-Z][A-Za-z]+)\b(?!, | and))\b",
    re.IGNORECASE,
)
_BEFORE_A_DAY = ("next", "last")
# The words that give a string its role, by the role.
_MARKERS = {"from": "from", "to": "to", "into": "to", "until": "to", "till": "to", "before": "before", "after": "after"}
# The words that make a number or a date a limit, which it must then stay.
_LIMITS = {
    **dict.fromkeys(("before", "under", "below", "within"), "most"),
    **dict.fromkeys(("after", "over", "above", "since"), "least"),
}


def exact_spans(text: str) -> list[Span]:
    """Numbers, dates, codes, addresses, handles, emoji, placeholders and names. Neighbours make one string."""
    named, spans, end, before = set(names(text)), list[Span](), -2, ""
    for match in _CODE_OR_WORD.finditer(text):
        core = bare(match[0])
        start = match.start() + match[0].index(core)
        is_next = match.start() == end + 1 and text[end] == " " and not match[0].startswith(('"', "'"))
        is_name = not named.isdisjoint(re.findall(r"[^\W\d_]+", core))
        is_unit = is_next and before[-1].isdigit() and _AFTER_A_NUMBER.fullmatch(core)
        if not (is_name or is_unit or _IS_EXACT.search(core) or _DAY.fullmatch(core)):
            end, before = -2, match[0]
            continue
        is_area_code = re.fullmatch(r"\(\d+\)", match[0]) is not None
        own = match.span() if is_area_code else (start, start + len(core))
        if is_next and own[0] == match.start() and _kind(core) != "emoji" != _kind(before):
            own = (spans.pop()[0], own[1])
        elif before in _BEFORE_A_DAY and _DAY.fullmatch(core.lower()) and text[start - 1] == " ":
            own = (text.rindex(before, 0, start), own[1])
        spans.append(own)
        end, before = match.end() if own[1] == match.end() else -2, match[0]
    return spans


def exact_strings(text: str) -> list[str]:
    return list(dict.fromkeys(text[start:end] for start, end in exact_spans(text)))


def free_places(text: str, keep: Iterable[str]) -> list[int]:
    """The starts of the words that a rewording may part from the word before them."""
    whole = [(at, at + len(phrase)) for phrase in keep for at in phrase_places(text, phrase)]
    whole += [*exact_spans(text), *(phrase.span() for phrase in WHOLE_PHRASE.finditer(text))]
    starts = (word.start() for word in re.finditer(r"\S+", text))
    return [place for place in starts if not any(start < place < end for start, end in whole)]


def new_strings(text: str, given: str) -> list[str]:
    """Words with a digit or a sign, such as codes and emoji, that were not given."""
    cores = (bare(match[0]) for match in _CODE_OR_WORD.finditer(text))
    return [core for core in cores if _IS_EXACT.search(core) and core not in given]


def misplaced(text: str, source: str) -> Iterator[str]:
    """The source's strings that the text has more or less often, or in the place of another."""
    strings = [string for string in exact_strings(source) if phrase_places(text, string)]
    old, new = ({string: phrase_places(own, string) for string in strings} for own in (source, text))
    yield from (string for string in strings if len(old[string]) != len(new[string]))
    cues = {s: (_cue(source, old[s][0]), _cue(text, new[s][0])) for s in strings if old[s]}
    for string, words in cues.items():
        roles = Counter(_MARKERS[word] for word in words if word in _MARKERS)
        limits = {_LIMITS.get(word) for word in words}
        if len(roles) > 1 or (len(limits) > 1 and re.search(r"\d", string)) or _loses_deadline(string, *words):
            yield string
    for one, other in combinations(cues, 2):
        is_swapped = (old[one][0] < old[other][0]) != (new[one][0] < new[other][0])
        if f"{one} {other}" in text and f"{one} {other}" not in source and _kind(one) == _kind(other):
            yield other
        # Two of a kind may change places only if the word before one of them goes along, as in "at 5 for 2".
        if is_swapped and _kind(one) == _kind(other):
            goes_along = any(was == now != "" for was, now in (cues[one], cues[other]))
            if not goes_along or cues[one][0] == cues[other][0]:
                yield one


def is_everyday(word: str) -> bool:
    """A part of an exact string that tells nothing about anybody."""
    word = word.lower()
    return bool(_DAY.fullmatch(word) or _AFTER_A_NUMBER.fullmatch(word)) or word in ("the", *_BEFORE_A_DAY)


def _loses_deadline(string: str, was: str, now: str) -> bool:
    is_time = _DAY.search(string.lower()) or re.search(
        r"(?i)\d(?::\d| ?[ap]\.?m| march| may| august|st|nd|rd|th)", string
    )
    ends = (was in ("by", "until", "till")) != (now in ("by", "until", "till", "to")) and was != "to"
    return bool(is_time) and (ends or (was == "from" and now in ("on", "at", "for")))


def _cue(text: str, place: int) -> str:
    words = re.findall(r"[\w']+|[.!?,;]", re.sub(r"\bthe\b", "", text[:place].lower()))
    return words[-1] if words and words[-1].isalpha() else ""


def _kind(string: str) -> str:
    """Strings of one kind could be taken for each other."""
    if not re.search(r"\w", string):
        return "emoji"
    if re.search(r"\d", string):
        return re.sub(r"[\d.,]+", "0", re.sub(r"[A-Za-z]+", "a", string))
    return string[0] if string[0] in "@#{`" else "name"
