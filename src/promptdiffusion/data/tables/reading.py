"""One way in for every kind of table. The parsing is left to each format's library."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from promptdiffusion.data.tables.delimited import has_columns, read_delimited, sample
from promptdiffusion.data.tables.fasttext import is_fasttext, read_fasttext
from promptdiffusion.data.tables.headers import LABEL_WORDS, TITLE_ROWS, Wanted
from promptdiffusion.data.tables.rasa import SUFFIXES as RASA_SUFFIXES
from promptdiffusion.data.tables.rasa import read_rasa
from promptdiffusion.data.tables.table import ABSENT, Table, column_key
from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.extras import extra
from promptdiffusion.files import parse_json

FORMATS = "CSV, TSV, JSON, JSON Lines, Parquet or xlsx"
MAX_JSON_KEYS = 1000
_UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers", ".xml", ".gz", ".zip", ".pdf", ".doc", ".docx")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_HUB_NAME = re.compile(r"[\w-]+/[\w.-]+(:[\w.-]+)?")
_FILE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    *_JSON_SUFFIXES,
    *RASA_SUFFIXES,
    ".parquet",
    ".xlsx",
    ".xlsm",
    *_UNREAD_SUFFIXES,
)


def open_table(source: Any, wanted: Wanted, sheet: str | None = None, encoding: str | None = None) -> Table:
    """`source` is a file, a Hugging Face dataset or its name or folder, or a DataFrame."""
    if not isinstance(source, str | Path):
        return _from_object(source, f"The {type(source).__name__}")
    path = Path(source)
    is_name = _HUB_NAME.fullmatch(str(source)) and path.suffix.lower() not in _FILE_SUFFIXES
    if path.is_dir() or (is_name and not path.exists()):
        _check_sheet(path, sheet)
        return _from_object(_load_dataset(str(source)), str(source))
    return open_file(path, wanted, sheet, encoding)


def open_file(path: Path, wanted: Wanted, sheet: str | None = None, encoding: str | None = None) -> Table:
    suffix = path.suffix.lower()
    _check_sheet(path, sheet)
    if not path.is_file():
        raise PromptDiffusionError(f"There is no file {path}; check the path.")
    if suffix in _UNREAD_SUFFIXES:
        raise PromptDiffusionError(f"{path} is not a kind of file that can be read; save it as {FORMATS}.")
    if is_workbook(path):
        from promptdiffusion.data.tables.workbooks import read_workbook  # large, and `generate` seldom needs it

        return read_workbook(path, sheet, wanted)
    if suffix == ".parquet":
        return _read_parquet(path)
    marked = _decode(path, encoding)
    content = marked.removeprefix("\ufeff")
    if suffix in _JSON_SUFFIXES:
        return _from_json(path, content)
    if suffix in RASA_SUFFIXES:
        return read_rasa(path, content)
    if suffix not in (".csv", ".tsv") and is_fasttext(content):
        return read_fasttext(path, content)
    if suffix in (".csv", ".tsv") or wanted.is_records or _is_delimited(content, wanted):
        return read_delimited(path, content, wanted, content != marked or encoding is not None)
    lines = [(number, line) for number, line in enumerate(content.splitlines(), 1) if line.strip()]
    rows: list[Sequence[Any]] = [[line] for _, line in lines]
    return Table(str(path), "plain text, one a line", ["text"], rows, [number for number, _ in lines], "line")


def _is_delimited(content: str, wanted: Wanted) -> bool:
    """Of a file whose extension does not say. Excel saves tab-separated text as .txt."""
    has_header = any(len(row) > 1 and wanted.fits(row) for _, row in sample(content, "\t")[: TITLE_ROWS + 1])
    first_names = re.split("[,;]", content.lstrip().partition("\n")[0].replace('"', ""))
    has_header |= wanted.fits(first_names) and any(column_key(name) in LABEL_WORDS for name in first_names)
    return has_header or has_columns(content)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def _check_sheet(path: Path, sheet: str | None) -> None:
    if sheet is not None and not is_workbook(path):
        raise PromptDiffusionError(f"--sheet is for xlsx files, and {path} is not one; leave it out.")


def read_columns(path: Path, columns: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Where each row stands, and its cells in these columns."""
    table = open_file(path, Wanted(columns[0], columns[1:]))
    cells = [table.cells(table.column(name)) for name in columns]
    return [(table.place(index), list(row)) for index, row in enumerate(zip(*cells, strict=True))]


def _decode(path: Path, encoding: str | None) -> str:
    try:
        content = path.read_bytes().decode(encoding or "utf-8")
    except LookupError:
        raise PromptDiffusionError(f"Unknown --encoding {encoding!r}; try cp1252, utf-16 or latin-1.") from None
    except UnicodeError:
        content = "\0"
    if "\0" in content:
        raise PromptDiffusionError(
            f"{path} is not {encoding or 'UTF-8'} text; save it as UTF-8 or, for train, inspect, augment and "
            "--records, name its --encoding, such as cp1252 or utf-16."
        )
    return content


def _from_json(path: Path, content: str) -> Table:
    names: dict[str, str] = {}
    unit, lines = parse_json(content, path)
    whole = lines[0][1] if unit == "line" and len(lines) == 1 and path.suffix.lower() == ".json" else None
    if isinstance(whole, dict) and whole and all(isinstance(value, list | dict) for value in whole.values()):
        raise PromptDiffusionError(
            f"{path} is one object of lists or objects; save its rows as an array, [{{...}}, {{...}}] "
            '(in pandas, orient="records").'
        )
    for number, line in lines:
        if not isinstance(line, dict):
            raise PromptDiffusionError(f'{path} {unit} {number} is not an object; write it as {{"text": "..."}}.')
        if len({names.setdefault(column_key(key), key) for key in line}) < len(line):
            raise PromptDiffusionError(
                f"{path} {unit} {number} has two keys that differ only in case or spacing; rename one."
            )
        if len(names) > MAX_JSON_KEYS:
            raise PromptDiffusionError(f"{path} has over {MAX_JSON_KEYS:,} different keys; keep the needed ones.")
    keyed = ({column_key(key): value for key, value in line.items()} for _, line in lines)
    rows: list[Sequence[Any]] = [[line.get(key, ABSENT) for key in names] for line in keyed]
    kind = "JSON Lines" if unit == "line" else "a JSON array"
    return Table(str(path), kind, list(names.values()), rows, [number for number, _ in lines], unit)


def _read_parquet(path: Path) -> Table:
    import pyarrow.parquet  # large, and `generate` seldom needs it

    try:
        read = pyarrow.parquet.read_table(path)
        rows = zip(*(column.to_pylist() for column in read.columns), strict=True)
    except (OSError, ValueError, pyarrow.ArrowException) as error:
        raise PromptDiffusionError(f"Cannot read {path} as Parquet ({first_line(error)}); check the file.") from None
    return _numbered(str(path), "Parquet", read.column_names, rows, read.schema)


def _load_dataset(name: str) -> Any:
    datasets = extra("datasets", "datasets")
    repository, _, configuration = (name, "", "") if Path(name).is_dir() else name.partition(":")
    try:
        return datasets.load_dataset(repository, configuration or None, split="train")
    except Exception as error:  # the hub client raises its HTTP library's errors as well as its own
        raise PromptDiffusionError(
            f"{name} is no file, and cannot be loaded as a Hugging Face dataset ({first_line(error)}); check the name."
        ) from None


def _from_object(source: Any, name: str) -> Table:
    if hasattr(source, "itertuples"):
        source = source.reset_index(allow_duplicates=True) if any(source.index.names) else source
        rows = source.astype(object).where(source.notna(), None).itertuples(index=False, name=None)
        return _numbered(name, "a DataFrame", source.columns, rows)
    if not (hasattr(source, "features") and hasattr(source, "to_dict")):
        raise PromptDiffusionError(f"{name} is not a table; give a path, a DataFrame or one split of a dataset.")
    columns = source.to_dict()
    for column, feature in source.features.items():
        if hasattr(feature, "int2str"):  # a ClassLabel, where -1 is no label
            names = dict(enumerate(feature.names))
            columns[column] = [names.get(number) for number in columns[column]]
    return _numbered(name, "a Hugging Face dataset", columns, zip(*columns.values(), strict=True))


def _numbered(name: str, kind: str, columns: Iterable[Any], rows: Iterable[Sequence[Any]], schema: Any = None) -> Table:
    kept = list(rows)
    return Table(name, kind, list(map(str, columns)), kept, range(1, len(kept) + 1), schema=schema)
