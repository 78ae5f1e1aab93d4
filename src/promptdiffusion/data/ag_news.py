"""AG News (Zhang, Zhao and LeCun 2015): the first sentences of news stories, without headline or dateline."""

import csv
import html
import io
import re
from functools import cached_property
from pathlib import Path

from promptdiffusion.data.corpus import LabelledText, corpus_file, distinct, percentile, read_classed_parquet
from promptdiffusion.data.downloads import hub_file
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import read_text
from promptdiffusion.metrics.sentences import is_whole, split_sentences

FEWEST_WORDS = 8
_TRAIN, _DEV, _JUDGE = range(65), range(65, 72), range(72, 100)  # percentiles of the training file

_BARE_ENTITY = re.compile(r"(?:&| |^)(#\d+;|quot;|amp;|nbsp;|hellip;|gt;|lt;)")  # a space stands for its ampersand
_MARKUP = re.compile(r"\s*<a href=[^>]*>[A-Z0-9.=]*</a>|<font .*|</?[a-z][^>]*>", re.IGNORECASE)
_PLACE = r"[A-Z][\w.,;/'-]*(?: (?:[A-Z\d][\w.,;/'-]*|de|do|es|of)){0,7}"
_DATELINE = re.compile(
    rf"^(?:{_PLACE}|\w+\.com)? ?(?:\([^()]{{2,40}}\)|/\w+/)? ?(?:--|—| - |(?<=[A-Z)]{{2}}) ?[-:] )\s*"
)
_AGENCY_AFTER_HEADLINE = re.compile(r"\(([^()]{2,40})\) +\1 - |\((?:Reuters|AP|AFP)\) --? ")
_UNTIDY = re.compile(
    r"[#<>\x80-\x9f]|&\w+;|www\.|http|\(news|\(Quote|\.\.| [.,]"  # leftovers of a web page
    r"|^\W*[A-Z]{4,}\b|^[A-Z]+ [A-Z]{4,}\b|^By |^Update|^\("  # a dateline or byline of another form
    r"| \$?\d{1,3}\.$"  # cut off at a decimal point
)


class AGNews:
    """The corpus from a folder or, with none given, from the Hugging Face hub."""

    name, domain, field, classes = "ag_news", "news", "topic", ("world", "sports", "business", "science")
    credit = (
        "AG News: news stories from Antonio Gulli's corpus, sorted into topics by Zhang, Zhao and LeCun (2015), "
        "for non-commercial research use."
    )

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    @cached_property
    def train(self) -> list[LabelledText]:
        return self._part(_TRAIN)

    @cached_property
    def dev(self) -> list[LabelledText]:
        return self._part(_DEV)

    @cached_property
    def judge_rows(self) -> list[LabelledText]:
        """For training the judge of topics. No generator sees them."""
        return self._part(_JUDGE)

    @cached_property
    def test(self) -> list[LabelledText]:
        return distinct(self._stories("test"), without=self._training_file)

    @property
    def extent(self) -> str:
        """Copies of the corpus differ, so this goes beside every figure."""
        source = "a folder" if self._folder else "the hub's copy, where only stories with an agency's name can be used"
        return (
            f"AG News comes from {source}: {len(self._training_file):,} stories are left of its training file. "
            "The corpus's full training file has 120,000 rows."
        )

    def _part(self, percentiles: range) -> list[LabelledText]:
        return [story for story in self._training_file if percentile(story.text) in percentiles]

    @cached_property
    def _training_file(self) -> list[LabelledText]:
        return distinct(self._stories("train"))

    def _stories(self, split: str) -> list[LabelledText]:
        if self._folder is None:
            path = hub_file("fancyzhx/ag_news", f"data/{split}-00000-of-00001.parquet")
            rows = [(after_headline(text), label) for text, label in read_classed_parquet(path, self.classes)]
        else:
            rows = self._read_csv(corpus_file(self._folder, self.name, f"{split}.csv"))
        cleaned = ((clean(text), label) for text, label in rows)
        stories = [LabelledText(text, {}, {self.field: label}, domain=self.domain) for text, label in cleaned if text]
        if not stories:
            raise PromptDiffusionError(f"AG News's {split} file has no whole sentence; use the corpus's own file.")
        return stories

    def _read_csv(self, path: Path) -> list[tuple[str, str]]:
        labels = {str(number): name for number, name in enumerate(self.classes, 1)}
        rows, found = csv.reader(io.StringIO(read_text(path)), strict=True), []
        try:
            for row in filter(any, rows):
                if rows.line_num == 1 and row[-1].strip().lower() == "description":
                    continue
                number, _, description = row
                found.append((description, labels[number.strip()]))
        except (csv.Error, ValueError, KeyError):
            raise PromptDiffusionError(
                f"{path} line {rows.line_num}: expected a class from 1 to 4, a title and a description, "
                "with commas between; use the corpus's own file."
            ) from None
        return found


def after_headline(text: str) -> str:
    """The hub's copy runs headline and story together. Only an agency's name shows where they meet."""
    agency = _AGENCY_AFTER_HEADLINE.search(text)
    return text[agency.end() :] if agency else ""


def clean(description: str) -> str:
    """The whole sentences that a description starts with, as plain prose; empty if there are none."""
    text = description.replace("\\$", "$").replace("\\", " ")
    if '""' in text:  # quoted twice over
        text = text.strip().removeprefix('"').removesuffix('"').replace('""', '"')
    text = html.unescape(_BARE_ENTITY.sub(r"&\1", text))
    text = " ".join(_MARKUP.sub("", re.sub("<(br|p)>", " ", text, flags=re.IGNORECASE)).split())
    text = text.translate(str.maketrans("‘’“”", "''\"\""))  # noqa: RUF001
    kept: list[str] = []
    for sentence in split_sentences(_DATELINE.sub("", _DATELINE.sub("", text))):
        if not is_whole(sentence) or _UNTIDY.search(sentence):
            break
        kept += sentence.split()
    return " ".join(kept) if len(kept) >= FEWEST_WORDS else ""
