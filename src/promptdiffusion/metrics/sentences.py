"""Where the sentences of English prose end."""

import re

_ABBREVIATIONS = (
    "Mr Mrs Ms Dr Prof St Mt Ft Jr Sr Sen Rep Gov Gen Col Lt Sgt Capt Adm Maj Rev No vs Inc Corp Co Ltd Bros "
    "Jan Feb Aug Sept Oct Nov Dec Calif Fla Mass"
)
_NOT_AFTER = "".join(rf"(?<!\b{word}\.)" for word in ("[A-Za-z]", *_ABBREVIATIONS.split()))
_BREAK = re.compile(rf"""(?:(?<=[.!?]){_NOT_AFTER}|(?<=[.!?]["')])) +(?=["'(]?[A-Z])""")
_WHOLE = re.compile(r"""["'(]?[A-Z0-9].*(?<![. ])[.!?]+["')]?""")


def split_sentences(text: str) -> list[str]:
    return _BREAK.split(" ".join(text.split()))


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """Where each starts and ends, in a text whose spacing must stay."""
    edges = [0, *(edge for match in _BREAK.finditer(re.sub(r"\s", " ", text)) for edge in match.span()), len(text)]
    return list(zip(edges[::2], edges[1::2], strict=True))


def is_whole(text: str) -> bool:
    """It starts and ends as a sentence does, does not trail off, and closes what it opens."""
    return (
        bool(_WHOLE.fullmatch(text))
        and not text.rstrip("\"')").endswith("..")
        and text.count('"') % 2 == 0
        and text.count("(") == text.count(")")
    )
