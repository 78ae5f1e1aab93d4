"""The instructions whose result can be checked: which sentences need the change, and whether a draft has made it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from promptdiffusion.metrics.overlap import words

LONG_WORD, LONG_SENTENCE, SHORT_SENTENCE = 9, 16, 5  # in letters, and in words
RUDE = re.compile(
    r"\b(?:\w*(?:f+u+c+k|fuk|fck|f\*+c?k|shit(?!ake)|sh\*t|bitch|asshole|arsehole|dumbass|jackass|badass|damn|dammit)\w*|"
    r"(?:idiot|moron|imbecil|retard(?!an)|stupid|bastard|douche|scum|wank|whore|slut|cunt|twat|fagg|nigg[ae]|piss|"
    r"crap(?!pie)|dickhead|cocksuck|butthurt|libtard|bollock|effin|asshat|ignorant|coward|hypocrit|disgusting)\w*|"
    r"(?:ass|arse|(?-i:dick|DICK)|cock|prick|pussy|pussie|fag|jerk(?! chicken| pork| sauce)|"
    r"loser|fool|tit|turd|mong)(?:e?s)?|"
    r"dumb(?:er|est)?|suck(?:s|ed|ers?)?|hell|wtf|stfu|gtfo|lmf?ao|omfg|bloody(?! mary)|pathetic|shut up|"
    r"screw (?:you|this|that)|(?:got|get|so|are|am) screwed)\b",
    re.IGNORECASE,
)
_HARSH = re.compile(
    r"\b(?:garbage|rubbish|trash|useless|incompetent|ridiculous|lazy|nonsense|awful|terrible|clueless|joke|mess)\b",
    re.I,
)
_COURTESY = re.compile(
    r"\b(?:please|kindly|thanks?|sorry|apolog\w+|appreciate\w*|grateful|afraid|(?:could|would|can|may) (?:you|we|i)|"
    r"i(?:'d| would) like|excuse me|perhaps|unfortunately)\b",
    re.IGNORECASE,
)
_ORDER = re.compile(
    r"^(?:\w+, )?(?:just |now |and )?(?:send|give|get|go|do|don't|stop|fix|make|call|tell|pay|bring|take|put|move|come|"
    r"leave|answer|reply|hurry|read|write|check|clean|close|open|turn|sign|finish|explain|show|keep|be|wait|try|use|"
    r"remove|cancel|refund|update|return|hand|pass|let|quit|listen|sit|find|book|change|submit|redo|delete)\b"
    r"(?! (?:is|was|are|were|has|you|i|we)\b)|\byou (?:must|need to|have to|had better|should|never|always|forgot)\b|"
    r"\bi (?:want|demand)\b|^why (?:did|have|are|is|do)n't\b",
    re.IGNORECASE,
)


class Style(NamedTuple):
    asked_by: str  # a pattern for the instruction
    needs: Callable[[str], bool]  # whether a sentence has to change
    is_met: Callable[[str, str], bool]  # by a draft, given its source
    is_tone: bool = True  # otherwise a draft must follow from its source


def _is_blunt(text: str) -> bool:
    return bool(RUDE.search(text) or _HARSH.search(text) or (_ORDER.search(text) and not _COURTESY.search(text)))


def _difficulty(text: str) -> int:
    longest = max(len(words(sentence)) for sentence in re.split(r"[.!?] ", text))
    return sum(len(word) >= LONG_WORD for word in words(text)) + max(longest - LONG_SENTENCE + 2, 0) // 3


INOFFENSIVE = Style(
    r"non-?\s?toxic|less (?:toxic|offensive|rude)|detox|inoffensive|(?:remove|without|no).*(?:swear|insult|profan)",
    lambda text: bool(RUDE.search(text)),
    lambda text, _: not RUDE.search(text),
)
POLITE = Style(
    r"\b(?:polite|courteous|respectful|tactful|nicer|kinder)", _is_blunt, lambda text, _: not _is_blunt(text)
)
SIMPLER = Style(
    r"\b(?:simpl|plain|easier)",
    lambda text: _difficulty(text) > 0,
    lambda text, source: _difficulty(text) < _difficulty(source),
    is_tone=False,
)
SHORTER = Style(
    r"\b(?:short|concise|brief|condense|trim)",
    lambda text: len(words(text)) > SHORT_SENTENCE,
    lambda text, source: len(text) < 0.9 * len(source),
    is_tone=False,
)


def styles_of(instruction: str | None) -> list[Style]:
    """Not those that it turns round, as in "less polite"."""
    turned = r"(?:\bless|(?:\bnot|n't|\bnever)(?: make it| be)?(?: so| as| too| any)?) (?!toxic|offensive|rude)\w+"
    asked = re.sub(turned, "", (instruction or "").lower())
    return [style for style in (INOFFENSIVE, POLITE, SIMPLER, SHORTER) if re.search(style.asked_by, asked)]
