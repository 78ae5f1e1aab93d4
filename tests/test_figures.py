"""The docs' tables follow from the committed scores, and the comparison's scores from the committed samples."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest

from promptdiffusion.research.comparison.entries import entries
from promptdiffusion.research.comparison.page import write_page
from promptdiffusion.research.comparison.scoring import Comparison, digest
from promptdiffusion.research.report import SCORES, TABLES, Report, write_report
from promptdiffusion.research.samples import read_lines

CHECKOUT = Path(__file__).parents[1]
BENCHMARKS = CHECKOUT / "benchmarks"
REPORTS = sorted(path.parent for path in BENCHMARKS.rglob(SCORES) if path.parent.name != "comparison")


def read(path):
    return path.read_text(encoding="utf-8")


@pytest.fixture
def figures(monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["figures.py", *map(str, arguments)])
        return runpy.run_path(str(BENCHMARKS / "figures.py"), run_name="__main__")

    return run


@pytest.fixture(scope="module")
def comparison():
    return Comparison.model_validate_json(read(BENCHMARKS / "comparison" / SCORES))


def test_the_docs_tables_agree_with_the_reports(figures):
    script = figures("--check")
    pages = "".join(map(read, [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")]))
    assert sorted(name for name, _ in script["TABLE"].findall(pages)) == sorted(script["EXTRACTS"])


def test_a_wrong_figure_fails_the_check_and_is_mended(figures, tmp_path):
    right, page = read(CHECKOUT / "docs" / "results.md"), tmp_path / "results.md"
    start = right.index("| Ours | ") + len("| Ours | ")
    page.write_text(f"{right[:start]}9{right[start:]}", encoding="utf-8")
    with pytest.raises(SystemExit, match="differs from the reports"):
        figures("--check", page)
    figures(page)
    assert read(page) == right


@pytest.mark.parametrize("folder", REPORTS, ids=lambda folder: folder.relative_to(BENCHMARKS).as_posix())
def test_a_report_shows_its_scores(folder, tmp_path):
    def tables(text):
        return [line for line in text.splitlines() if line.startswith(("|", "## "))]

    written = write_report(Report.model_validate_json(read(folder / SCORES)), tmp_path)
    assert tables(written) == tables(read(folder / TABLES))


def test_the_comparison_shows_its_scores(comparison, tmp_path):
    out = shutil.copytree(BENCHMARKS, tmp_path / "benchmarks", ignore=shutil.ignore_patterns("*.jsonl", "*.png"))
    (tmp_path / "docs").mkdir()
    page = Path(shutil.copy(CHECKOUT / "docs" / "comparison.md", tmp_path / "docs"))
    write_page(comparison, out, page)
    assert read(page) == read(CHECKOUT / "docs" / "comparison.md")


def test_the_comparisons_scores_are_of_the_committed_samples(comparison):
    found = {
        entry.name: digest(read_lines(entry.samples(BENCHMARKS), "text", "label"), comparison.judges[entry.task])
        for entry in entries(tables=["e2e", "prose"])  # QQP's samples are not shared
    }
    assert found == {name: comparison.rows[name].source for name in found}
    assert {name for name in comparison.rows if not name.startswith("human/")} == {entry.name for entry in entries()}
