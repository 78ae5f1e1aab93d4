"""`promptdiffusion.augment`"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from promptdiffusion.augmentation.destination import Destination
from promptdiffusion.augmentation.drafts import SavedDrafts
from promptdiffusion.augmentation.gain import Gain, check_measurable, hold_out, read_test
from promptdiffusion.augmentation.growing import COOLER, DRAFTING, Grower
from promptdiffusion.augmentation.quota import Quota
from promptdiffusion.augmentation.screening import NOVELTY, Screen
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.own_table import Label, OwnTable, Reading, label_name, label_of
from promptdiffusion.data.tables.writing import mark_column
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.model.outside_models import DEFAULT_EMBEDDER, SentenceEmbedder
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.storage import PaperFolder, open_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.run import Run
from promptdiffusion.training.table import announce
from promptdiffusion.training.table_job import choose_start
from promptdiffusion.writing.forms import AnyCatalogue, writer_for

LISTED_LABELS = 20


@dataclass(frozen=True)
class Augmented:
    out: Path
    model: Path
    added: dict[str, int]  # these two by label
    shortfall: dict[str, int]
    gains: list[Gain]  # one for each label column, given rows to test on


def augment(
    data: Any,
    *,
    out: str | Path,
    per_label: int | None = None,
    balance: bool = False,
    test: Any = None,
    holdout: float | None = None,
    text_column: str | None = None,
    label_columns: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    long_texts: str = "cut",
    redact: bool = False,
    model: str | Path | None = None,
    start_from: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    resume: bool = False,
    force: bool = False,
    backbone: str | Path | None = None,
    embedder: str | Path = DEFAULT_EMBEDDER,
    device: str = "auto",
    precision: str = "auto",
) -> Augmented:
    """Write `data` to `out` with generated rows added: `per_label` new ones each, or as many as `balance` the labels.

    Unless `model` names one that knows the labels, a model is trained as `train` would, and kept beside `out`.
    With a `test` table, or a share to `holdout`, a classifier is scored with and without the new rows.
    """
    reading = Reading(
        sheet=sheet,
        encoding=encoding,
        text_column=text_column,
        label_columns=label_columns,
        long_texts=long_texts,
        redact=redact,
    )
    if model is not None and (start_from, minutes, steps, holdout) != (None,) * 4:
        raise PromptDiffusionError(
            "--model is already trained, perhaps on any of the rows; leave out --holdout, --start-from, --minutes "
            "and --steps, or leave out --model."
        )
    quota, budget, runtime = Quota(per_label, balance), Budget(minutes, steps), Runtime.choose(device, precision)
    destination = Destination(Path(out), [data, test], trains=model is None, resume=resume, force=force)
    run = None if model else Run(destination.model, budget, runtime, seed, resume=resume, force=force)
    if run and run.processes.size > 1:
        raise PromptDiffusionError("augment runs in one process; launch train on many, then give augment its --model.")
    whole = OwnTable.read(data, reading)
    wanted = quota.of(whole)
    own, test_rows = _split(whole, test, holdout, reading, seed)
    destination.rehearse(whole)
    if model is not None:
        _check_knows(open_model(model).config.catalogue, wanted, model)
    if test_rows and (model or start_from):
        notify(f"The gain will be too high if {model or start_from} was trained on any of the rows to test on.")
    similarity = SentenceEmbedder(str(embedder), runtime)
    _ = similarity.loaded  # a failed download must not cost a training run

    with sole_writer(destination.file):
        start = choose_start(
            model or start_from, backbone, None, runtime, run is not None and run.folder.is_of_paper_form
        )
        fitted = start.fit(own.texts, reading)
        announce(own, fitted, reading)
        if not resume:
            destination.discard_drafts()
        if run:
            run.train(start.job(own, fitted, reading, seed))
        # From its files, so that a resumed run has the same rounded weights.
        folder = open_model(model or destination.model)
        # The default form roams far from its row unaided, and to push it further gives vague rows.
        is_paper = isinstance(folder, PaperFolder)
        drafting, novelty = (DRAFTING, NOVELTY) if is_paper else (replace(DRAFTING, temperature=COOLER), 0.0)
        writer = writer_for(folder.load(runtime, start.backbone_name).for_generation(), drafting)
        identity = f"{folder.weights_sha256} {runtime.precision} {drafting}"
        drafts = SavedDrafts(writer, identity, destination.drafts)
        screen = Screen(
            fitted.texts, [text.text for text in whole.texts.values()], similarity, writer.surprise, novelty
        )
        new = Grower(drafts, folder.config.catalogue, fitted.texts, screen, seed).grow(wanted)
        destination.write(whole, [(text.text, label_of(text)) for text in new])
        destination.discard_drafts()

    added = Counter(map(label_of, new))
    result = Augmented(
        destination.file,
        folder.path,
        {label_name(label): added[label] for label in wanted},
        {label_name(label): count - added[label] for label, count in wanted.items() if added[label] < count},
        [Gain.measure(field, [*own.texts.values()], new, test_rows) for field in own.label_columns if test_rows],
    )
    notify("\n".join(_summary(result, whole, screen.dropped)))
    return result


def _split(
    own: OwnTable, test: Any, holdout: float | None, reading: Reading, seed: int
) -> tuple[OwnTable, list[LabelledText]]:
    """The rows to learn from, and those to test on."""
    if test is None and holdout is None:
        return own, []
    if test is not None and holdout is not None:
        raise PromptDiffusionError("Both --test and --holdout are given; keep one.")
    if holdout is not None and not 0 < holdout < 1:
        raise PromptDiffusionError(f"--holdout is {holdout:g}; give a share between 0 and 1, such as 0.2.")
    if not own.label_columns:
        raise PromptDiffusionError(
            "A classifier needs labels; name a --label-column, or leave out --test and --holdout."
        )
    own, rows = (own, read_test(test, own, reading)) if holdout is None else hold_out(own, holdout, seed)
    check_measurable([*own.texts.values()], rows, [*own.label_columns])
    return own, rows


def _check_knows(catalogue: AnyCatalogue, wanted: dict[Label, int], model: str | Path) -> None:
    for label in wanted:
        try:
            resolved = catalogue.resolve(Request(attributes=dict(label))).attributes
            is_known = all(value in catalogue.fields.get(field, ()) for field, value in resolved.items())
        except PromptDiffusionError:
            is_known = False
        if not is_known:
            raise PromptDiffusionError(
                f"{model} does not know {', '.join(map('='.join, label))}; "
                "give a model that was trained on these labels, or --start-from in place of --model."
            )


def _summary(result: Augmented, own: OwnTable, dropped: Counter[str]) -> Iterator[str]:
    yield (
        f"\nWrote {result.out}: {len(own.table.rows):,} rows as they were and {sum(result.added.values()):,} new ones, "
        f"marked in the column {mark_column(own.table)!r}. The model is in {result.model}."
    )
    if dropped:
        yield "Drafts dropped: " + ", ".join(f"{count:,} {reason}" for reason, count in dropped.most_common()) + "."
    if result.shortfall:
        short = [f"{name} ({count:,})" for name, count in Counter(result.shortfall).most_common()]
        listed = short[:LISTED_LABELS] + [f"{len(short) - LISTED_LABELS} more labels"] * (len(short) > LISTED_LABELS)
        yield (
            f"Shortfall of {sum(result.shortfall.values()):,} rows: {', '.join(listed)}. Too few of their drafts "
            "passed; give these labels more rows, and more varied ones."
        )
    for gain in result.gains:
        yield from gain.lines()
