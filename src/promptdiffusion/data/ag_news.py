"""AG News (Zhang, Zhao and LeCun 2015): the first sentences of news stories, without headline or dateline."""

import csv
import html
import io
import re
from functools import cached_property
from pathlib import Path

from promptdiffusion.data.corpus import LabelledText, corpus_file, distinct, percentile, read_classed_parquet
from promptdiffusion.data.downloads import Source, download, hub_file
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import cache_folder, read_text
from promptdiffusion.metrics.sentences import is_whole, split_sentences

FEWEST_WORDS = 8
_TRAIN, _DEV, _JUDGE = range(65), range(65, 72), range(72, 100)  # percentiles of the training file

# The original files, at the mirror that torchtext uses. The Hugging Face hub's copy runs headline and story together.
_ADDRESS = (
    "https://raw.githubusercontent.com/mhjabreel/CharCnn_Keras/555590db4219b1243abb1918effd6a7425a2d75f/"
    "data/ag_news_csv/"
)
SOURCES = {
    "train.csv": Source(_ADDRESS + "train.csv", "76a0a2d2f92b286371fe4d4044640910a04a803fdd2538e0f3f29a5c6f6b672e"),
    "test.csv": Source(_ADDRESS + "test.csv", "521465c2428ed7f02f8d6db6ffdd4b5447c1c701962353eb2c40d548c3c85699"),
}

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
    """The corpus from a folder or, with none given, downloaded."""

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
        source = "a folder" if self._folder else "its original files"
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
        cleaned = ((clean(text), label) for text, label in self._rows(split))
        stories = [LabelledText(text, {}, {self.field: label}, domain=self.domain) for text, label in cleaned if text]
        if not stories:
            raise PromptDiffusionError(f"AG News's {split} file has no whole sentence; use the corpus's own file.")
        return stories

    def _rows(self, split: str) -> list[tuple[str, str]]:
        name = f"{split}.csv"
        if self._folder is None:
            return self._read_csv(download(SOURCES[name], cache_folder() / self.name / name))
        return self._read_csv(corpus_file(self._folder, self.name, name))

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


class HubAGNews(AGNews):
    """What a stopped run of format 2 downloaded, and needs to go on: the fifth of the stories that name an agency."""

    def _rows(self, split: str) -> list[tuple[str, str]]:
        rows = read_classed_parquet(hub_file("fancyzhx/ag_news", f"data/{split}-00000-of-00001.parquet"), self.classes)
        found = ((_AGENCY_AFTER_HEADLINE.search(text), label) for text, label in rows)
        return [(agency.string[agency.end() :], label) for agency, label in found if agency]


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
