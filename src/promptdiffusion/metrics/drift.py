"""The slips of a rewording that a judge of entailment overlooks."""

import re
from collections.abc import Iterator

from promptdiffusion.metrics.claims import names, rare_words
from promptdiffusion.metrics.overlap import words

MOST_DROPPED = 1  # words of content that are lost, beyond those that are gained
# A rewording has a word of each of these kinds if its source has one, and otherwise none.
_PEOPLE = ("he|him|his", "she|her|hers", "we|us|our|ours")
_FUTURE = ("will|ll|won.t|shall|going to|gonna",)
_AMOUNTS = ("once", "twice", "half", "quarter", "dozen", "only|just|merely")
_CONDITION = re.compile(r"\b(?:if|unless|except|provided|as long as|only)\b[^,.;]*", re.IGNORECASE)
_DUTY = ("should|shouldn.t|ought|must|mustn.t",)
_ASKS = re.compile(r"\?\W*$|^(?:what|who|where|when|why|how|which|is|are|can|could|does|would)\b[^.!]*$", re.I)
_ASKS_FOR_ADVICE = re.compile(r"\b(?:what|where|when|how|which)\b", re.IGNORECASE)
_TAG_IN_A_PHRASE = re.compile(r"\b(?:to|for|of|at|on|in|with|the|an?|and|is)(?: #\w+)+\W*$")
# The verbs that the reader is to do (1) or the writer will (-1), and those done to the writer (2) or the reader (-2).
_ROLES = {
    1: re.compile(r"(?i)(?:^|[.!?] |\b(?=please|[cw]ould you|can you))(?:(?:[cw]ould|can) you )?(?:please,? )?(\w+)"),
    -1: re.compile(r"(?i)\b(?:I|we)(?:['\u2019]ll| will| shall| can|(?:['\u2019]| a)(?:m|re) going to) (\w+)"),
    2: re.compile(r"(?i)\b(send|give|tell|call|pay|show|bring|help|e?mail|owe)s? (?:me|us)\b"),
    -2: re.compile(r"(?i)\b(send|give|tell|call|pay|show|bring|help|e?mail|owe)s? you\b"),
}
_IN_FULL = {"ca": "can", "wo": "will"}
_DENIAL = re.compile(r"(\w*) ?\b(not|no|never|without)\b(?: (?:an? |the )?(\w+))?")


def drifts(text: str, source: str) -> Iterator[str]:
    """What the text should have kept, and has not."""
    is_question, named = _ASKS.search(source), set(map(str.lower, names(source)))  # names are exact strings
    yield from (f"keep {word}" for word in sorted(rare_words(source) - rare_words(text) - named))
    if is_question and not _ASKS.search(text) and "?" not in text:
        yield "a question"
    if _differ(text, source, _PEOPLE) or {_speaker(source), _speaker(text)} == {"i", "me"} or swaps_roles(text, source):
        yield "the same people, in the same roles"
    if not is_question and _differ(text, source, _FUTURE):
        yield "the same time"
    if not (is_question and _ASKS_FOR_ADVICE.search(source)) and _differ(text, source, _DUTY):
        yield "what should be done"
    if _differ(text, source, _AMOUNTS):
        yield "how much, and how often"
    if not all(own & set().union(*_denials(text)) for own in _denials(source)):
        yield "each negation in its place"
    if len(_content(source) - _content(text)) - len(_content(text) - _content(source)) > MOST_DROPPED:
        yield "all that the text says"
    if _TAG_IN_A_PHRASE.search(text) and not _TAG_IN_A_PHRASE.search(source):
        yield "the closing hashtags apart"


def drops_a_condition(text: str, source: str) -> bool:
    """Without all of its "if", a shorter text promises more than its source."""
    had, has = (_CONDITION.findall(own) for own in (source, text))
    return len(has) < len(had) or len(_content(" ".join(has))) < len(_content(" ".join(had)))


def swaps_roles(text: str, source: str) -> bool:
    """Whether "Send me the report" has become "I'll send the report" or "... send you the report", or the reverse."""
    had, has = (
        {(verb.lower(), kind) for kind, own in _ROLES.items() for verb in own.findall(t)} for t in (source, text)
    )
    return any((verb, -kind) in has - had and (verb, kind) not in has for verb, kind in had)


def _differ(text: str, source: str, kinds: tuple[str, ...]) -> bool:
    found = ([bool(re.search(rf"\b(?:{kind})\b", own, re.IGNORECASE)) for kind in kinds] for own in (text, source))
    return next(found) != next(found)


def _speaker(text: str) -> str:
    """Of a text with a "you": whether its speaker is only an "I", or only a "me"."""
    said = set(words(text))
    return " ".join(sorted(said & {"i", "me"})) if "you" in said else ""


def _denials(text: str) -> list[set[str]]:
    """For each, the word that it denies, and its pair with the word before it. One of the two must stay."""
    plain = re.sub(r"n['\u2019]t\b|(?<=can)not\b", " not", text.lower())
    plain = re.sub(r"\b(?:ca|wo)(?= not)|['\u2019](?:s|re|m)(?= not)", lambda own: _IN_FULL.get(own[0], " be"), plain)
    plain = re.sub(r"\b(?:is|are|am)\b", "be", plain).replace("does not", "do not")
    return [{f"{before} {denial}", after} - {""} for before, denial, after in _DENIAL.findall(plain)]


def _content(text: str) -> set[str]:
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS  # large, and only an edit needs it

    return {word[:5] for word in words(text) if len(word) > 2 and word not in ENGLISH_STOP_WORDS}
