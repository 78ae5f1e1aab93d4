"""Banking77 (Casanueva et al. 2020): customers' questions in 77 classes. It is for evaluation only."""

from functools import cached_property
from pathlib import Path

from promptdiffusion.data.corpus import LabelledText, corpus_file, distinct, percentile
from promptdiffusion.data.downloads import Source, download
from promptdiffusion.data.tables.reading import read_columns
from promptdiffusion.files import cache_folder

DEV_PERCENT = 10
_ADDRESS = "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/57ec275/banking_data/"
SOURCES = {
    "train.csv": Source(_ADDRESS + "train.csv", "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b"),
    "test.csv": Source(_ADDRESS + "test.csv", "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d"),
}


class Banking77:
    name, field = "banking77", "category"

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    @cached_property
    def judge_rows(self) -> list[LabelledText]:
        return [row for row in self._rows("train.csv") if percentile(row.text) >= DEV_PERCENT]

    @cached_property
    def dev(self) -> list[LabelledText]:
        return [row for row in self._rows("train.csv") if percentile(row.text) < DEV_PERCENT]

    @cached_property
    def test(self) -> list[LabelledText]:
        return self._rows("test.csv")

    def _rows(self, name: str) -> list[LabelledText]:
        if self._folder is None:
            path = download(SOURCES[name], cache_folder() / self.name / name)
        else:
            path = corpus_file(self._folder, self.name, name)
        rows = read_columns(path, ("text", self.field))
        return distinct(LabelledText(text, {}, {self.field: label}) for _, (text, label) in rows)
