"""The model mixes up the strings that it cannot spell, so in an edit they go as ordinary names and codes."""

import re
from dataclasses import dataclass

_NAMES = ("Oliver", "Megan", "Daniel", "Laura", "Victor", "Helen", "Marcus", "Nina")
# Each kind's pattern and its stand-ins. The first kind that fits counts.
_KINDS = {
    r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+": ("info@mail.com", "team@post.com", "help@shop.com"),
    r"(?:https?://|www\.)\S*[\w/]": ("example.com", "website.org", "portal.net"),
    r"\{\{? ?\w*(?i:name|user|customer|agent|author|sender) ?\}\}?|(?<!\w)@\w+": _NAMES,
    r"\{\{? ?\w*(?i:date|day|deadline) ?\}\}?": ("7 June", "9 April", "5 July"),
    r"\{\{? ?\w*(?i:price|amount|total|cost|fee) ?\}\}?": ("$47", "$63", "$89"),
    r"\{\{? ?\w*(?i:count|minutes|hours|days) ?\}\}?": ("17", "23", "37"),
    r"`[^`]+`|\{\{?[^{}\n]+\}\}?|%\(\w+\)[sd]": ("X41", "B72", "R58", "K93", "T26", "M84"),
    r"\b(?=\w*[\u00c0-\u024f])[A-Z\u00c0-\u00de\u0100-\u024f]\w+": _NAMES,
}
_ANY = re.compile("|".join(f"({pattern})" for pattern in _KINDS))


@dataclass(frozen=True)
class Disguise:
    stand_ins: dict[str, str]  # by the user's string

    @classmethod
    def of(cls, text: str, beside: str = "") -> "Disguise":
        """No stand-in is a word of the text, or of what is asked `beside` it."""
        chosen: dict[str, str] = {}
        for match in _ANY.finditer(text):
            offered = list(_KINDS.values())[(match.lastindex or 1) - 1]
            free = [own for own in offered if own.lower() not in f"{text} {beside}".lower()]
            if match[0] not in chosen and (free := [own for own in free if own not in chosen.values()]):
                chosen[match[0]] = free[0]
        return cls(chosen)

    def put_on(self, text: str) -> str:
        return _swapped(text, self.stand_ins)

    def taken_off(self, text: str) -> str:
        return _swapped(text, {stand_in: string for string, stand_in in self.stand_ins.items()})


def _swapped(text: str, swaps: dict[str, str]) -> str:
    pattern = "|".join(map(re.escape, sorted(swaps, key=len, reverse=True)))
    return re.sub(pattern, lambda match: swaps[match[0]], text) if swaps else text
