"""Copy the reports' figures into the tables of the docs. `make figures` scores the samples first.

A table stands under a line such as `<!-- figures: speed -->`. It keeps its own words and number of decimals.
"""

import argparse
import re
import sys
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent
NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.\d+)?")
TABLE = re.compile(r"<!-- figures: (\S+) -->\n\n((?:\|.*\n)+)")
# The reports' names for the docs' rows and columns, where they differ by more than letter case.
ROWS = {
    "ours": "promptdiffusion",
    "`augment`": "promptdiffusion",
    "the paper's model": "promptdiffusion",
    "tgen's published outputs, scored here": "tgen",
    "duplicates": "duplication",
    "nlpaug's word swaps": "nlpaug swaps",
    "duplicates with their values exchanged": "values exchanged",
    'default model, told to "make it simpler"': "default model",
    "trained for 10 minutes": "trained on the pairs",
}
COLUMNS = {
    "Distinct trigrams %": "Distinct %",
    "Distinct trigrams, count": "Distinct trigrams",
    "TF-IDF accuracy %": "TF-IDF accuracy",
    "Encoder accuracy %": "Encoder accuracy",
}
PEERS = ("fp32", "transformers, greedy", "CTranslate2 int8, greedy", "SmolLM2, greedy")


def cells_of(line):
    return [cell.strip() for cell in line.strip()[1:-1].split("|")]


@cache
def rows_of(report, title):
    """Of the report's first table whose title starts so: each row's cells, by measure."""
    section = (HERE / report).read_text(encoding="utf-8").split(f"## {title}")[1].split("\n## ")[0]
    header, _, *rows = (cells_of(line) for line in section.splitlines() if line.startswith("|"))
    return {row[0].lower(): dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def first(*cells):
    return [NUMBER.search(cell)[0] for cell in cells]


def extract(report, *titles):
    """Rows are systems. With several titles, a first column names the task, and `Score` is its first measure."""

    def figures(header, rows):
        has_tasks, later, title = len(titles) > 1, iter(titles), titles[0]
        labels = 2 if has_tasks else 1
        for row in rows:
            if has_tasks and row[0]:
                title = next(later)
            system = row[labels - 1].lower()
            found, cells = rows_of(report, title)[ROWS.get(system, system)], []
            for name, shown in zip(header[labels:], row[labels:], strict=True):
                name = next(iter(found)) if name == "Score" else name
                cell = shown and (found.get(name) or found[COLUMNS[name]])
                if name == "Right %" and "From" in found:
                    cells.append(first(cell, found["From"], found["To"]))
                else:
                    cells.append(first(cell, found["BLEU"]) if ", " in shown else NUMBER.findall(cell))
            yield cells

    return figures


def speed(_, rows):
    titles = ("Seconds a text", "How many times as fast `default`", "How many times as fast `--fast`")
    for request, batch, *_ in rows:
        name = f"{request.split()[0].lower().removesuffix('s')}s, batch {batch}"
        seconds, default, fast = (rows_of("speed/report.md", title)[name] for title in titles)
        yield [first(seconds["default"], seconds["--fast"]), *(first(default[peer], fast[peer]) for peer in PEERS)]


def headlines(*_):
    for title in ("SGD", "WebNLG", "Banking77", "Plain prompts"):
        rows = rows_of("default/report.md", title)
        people = [rows[system] for system in ("promptdiffusion", "human") if system in rows]
        systems = (rows.get(system, {}) for system in ("promptdiffusion", "untuned backbone", "human"))
        yield [
            *(first(*[*own.values()][:1]) for own in systems),
            *(first(*(own[measure] for own in people)) for measure in ("Perplexity", "Distinct trigrams %")),
            first(people[0]["Copied %"]),
        ]


EXTRACTS = {
    "headlines": headlines,
    "unseen": extract("default/report.md", "WebNLG", "SGD", "Banking77", "Plain prompts", "Sentiment", "Topic"),
    "alternatives": extract("alternatives/report.md", "Records", "Examples", "Prompts", "Rewording"),
    "restaurants": extract("default/report.md", "E2E: Whole", "E2E: Semantic", "E2E: POS", "E2E: Length"),
    "edits": extract(
        "edits/report.md",
        *("Exact strings in SGD", "Exact strings in hard", "Rewording: QQP", "Rewording: PAWS"),
        *("One fact changed: E2E", "One fact changed: unseen", "A fact that", "Sentiment", "Made non-toxic"),
        *("A missing", *(f"Steering by 50 rows a label: {corpus}" for corpus in ("Yelp", "AG News", "Banking77"))),
    ),
    "speed": speed,
    "augment": extract("augment/banking77-5.md", "banking77, 5 rows a class: mean"),
    "slots": extract("slots/report.md", "Mean"),
    "pairs": extract("pairs/report.md", "ASSET"),
    "paper-records": extract("e2e/report.md", "Whole records"),
}


def renewed_number(shown, reported):
    """A report has itself rounded, so either neighbour of a half agrees with it."""
    digits, value = len(shown.partition(".")[2]), float(reported)
    if abs(float(shown.replace(",", "")) - value) <= 0.5 * 10**-digits + 1e-9:
        return shown
    return f"{value:{',' * (',' in shown)}.{digits}f}"


def renewed_cell(cell, figures):
    figures = iter(figures)
    return NUMBER.sub(lambda shown: renewed_number(shown[0], next(figures)), cell)


def renewed_table(table):
    name, lines = table[1], table[2].splitlines()
    header, _, *rows = map(cells_of, lines)
    for place, (row, figures) in enumerate(zip(rows, EXTRACTS[name](header, rows), strict=True), 2):
        labels = len(row) - len(figures)
        if (cells := [*row[:labels], *map(renewed_cell, row[labels:], figures)]) != row:
            lines[place] = f"| {' | '.join(cells)} |"
    return f"<!-- figures: {name} -->\n\n" + "\n".join(lines) + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    pages = [HERE.parent / "README.md", *sorted((HERE.parent / "docs").rglob("*.md"))]
    parser.add_argument("pages", nargs="*", type=Path, default=pages)
    parser.add_argument("--check", action="store_true", help="change nothing, and fail if a table differs")
    options = parser.parse_args()
    for page in options.pages:
        text = page.read_text(encoding="utf-8")
        if (renewed := TABLE.sub(renewed_table, text)) != text:
            if options.check:
                line = next(line for line in renewed.splitlines() if line not in text)
                sys.exit(f"{page} differs from the reports, which give {line}; run python benchmarks/figures.py.")
            page.write_text(renewed, encoding="utf-8")
            print(f"Renewed {page}.")


if __name__ == "__main__":
    main()
