"""A text as the sentences to edit, and all that stands between them."""

import re
from collections.abc import Mapping
from itertools import pairwise

from promptdiffusion.metrics.exact import Span
from promptdiffusion.metrics.sentences import sentence_spans

_LINE = re.compile(r"([^\S\n]*(?:[-*+\u2022>][^\S\n]+(?:\[[ x]\] )?|(?:\d+[.)]|\(?[a-z]\))[^\S\n]+)*)(.*?)\s*")
# A heading, a table's row, indented code, or no words.
_FIXED = re.compile(r"\s*(?:#+ |\|)|.* \| |(?: {4}|\t)\s*(?![-*+\s]|\d+[.)])(?!.*[.!?]\s*$)|[\W\d_]*$")
_UNDERLINE = re.compile(r"\s*(?:={3,}|-{3,})\s*")
_RUNS_ON = re.compile(r"(?:.{50,}[^.!?:]|.*(?:,|\b(?:an?|the|and|or|of|to|in|for|with|that)))")
# Emoji part two sentences or close one, unless they stand for a word, as after "I" or "the".
_EMOJI = re.compile(
    r"(?<!\bI)(?<!\b[Ww]e)(?<!\bthe)(?<!\ba)(?<! ) *(?:[\u200d\u2600-\u2bff\ufe0f\U0001f000-\U0001faff] *)+"
)
_HAS_A_WORD = re.compile(r"(?<![#@\w])[^\W\d_]")
_LINE_BREAK = re.compile(r"[^\S\n]*\n\s*")


def sentences(text: str) -> list[Span]:
    """Headings, list marks, emoji, tables and fenced code lie outside them. A sentence may run over several lines."""
    blocks, place, is_code, is_open = list[Span](), 0, False, False
    for line, below in pairwise([*text.split("\n"), ""]):
        is_fence = line.lstrip().startswith(("```", "~~~"))
        is_heading = _UNDERLINE.fullmatch(below) and not line.rstrip().endswith((".", "!", "?"))
        match = None if is_code or is_fence or is_heading or _FIXED.match(line) else _LINE.fullmatch(line)
        if match:
            runs_on = is_open and not match[1].strip() and match[2][:1].islower()
            blocks.append((blocks.pop()[0] if runs_on else place + match.start(2), place + match.end(2)))
        is_open = match is not None and bool(_RUNS_ON.fullmatch(match[2]))
        place, is_code = place + len(line) + 1, is_code != is_fence
    spans = []
    for start, end in blocks:
        edges = [start, *(start + edge for match in _EMOJI.finditer(text[start:end]) for edge in match.span()), end]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            spans += [(first + a, first + b) for a, b in sentence_spans(text[first:last])]
    return [span for span in spans if _HAS_A_WORD.search(text[slice(*span)])]


def on_one_line(sentence: str) -> str:
    return _LINE_BREAK.sub(" ", sentence)


def replaced(text: str, rewritten: Mapping[Span, str]) -> str:
    """Each new sentence gets the line breaks of the old one."""
    for (start, end), new in sorted(rewritten.items(), reverse=True):
        for line_break in _LINE_BREAK.finditer(text[start:end]):
            wanted = line_break.start() / (end - start) * len(new)
            spaces = [match.start() for match in re.finditer(r"(?<=\S) (?=\S)", new)]
            if spaces:
                place = min(spaces, key=lambda own: abs(own - wanted))
                new = new[:place] + line_break[0] + new[place + 1 :]
        text = text[:start] + new + text[end:]
    return text
