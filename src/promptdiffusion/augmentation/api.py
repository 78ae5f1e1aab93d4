"""`promptdiffusion.augment`"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from promptdiffusion.augmentation.described import Described, add_labels, empty_table
from promptdiffusion.augmentation.destination import Destination, is_fasttext
from promptdiffusion.augmentation.drafting import DRAFTING, PaperDrafter, RegionDrafter
from promptdiffusion.augmentation.drafts import SavedDrafts
from promptdiffusion.augmentation.gain import Gain, check_measurable, hold_out, read_test
from promptdiffusion.augmentation.growing import Grower
from promptdiffusion.augmentation.labels import Labels, Source
from promptdiffusion.augmentation.quota import Quota
from promptdiffusion.augmentation.screening import Screen
from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.data.own_table import Label, OwnTable, Reading, label_name, label_of
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.model.model import Model
from promptdiffusion.model.outside_models import DEFAULT_EMBEDDER, SentenceEmbedder
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.pipeline import PromptDiffusion
from promptdiffusion.progress import notify
from promptdiffusion.request import Request
from promptdiffusion.storage import SHIPPED_MODEL, DefaultFolder, PaperFolder, open_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.long_texts import FittedTexts
from promptdiffusion.training.run import Run
from promptdiffusion.training.table import announce
from promptdiffusion.training.table_job import choose_start
from promptdiffusion.writing.anonymising import Anonymiser
from promptdiffusion.writing.forms import AnyCatalogue, writer_for
from promptdiffusion.writing.sharing import agree, is_first, is_shared, own_device, wait_for_all
from promptdiffusion.writing.writer import Writer

LISTED_LABELS = 20


@dataclass(frozen=True)
class Augmented:
    out: Path
    model: Path  # that wrote the rows
    added: dict[str, int]  # these two by label
    shortfall: dict[str, int]
    gains: list[Gain]  # one for each label column, given rows to test on


def augment(
    data: Any = None,
    *,
    out: str | Path,
    per_label: int | None = None,
    balance: bool = False,
    labels: Described = (),
    test: Any = None,
    holdout: float | None = None,
    text_column: str | None = None,
    label_columns: Sequence[str] | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    long_texts: str = "cut",
    redact: bool = False,
    keep_names: bool = False,
    model: str | Path | PromptDiffusion | None = None,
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

    `labels` names further labels, or maps labels to descriptions. Nothing is trained, unless `start_from`, `minutes` or
    `steps` asks for a model, which is then kept beside `out`.
    With a `test` table, or a share to `holdout`, a classifier is scored with and without the new rows.
    """
    ready = model._model if isinstance(model, PromptDiffusion) else None
    model = (model._folder or SHIPPED_MODEL) if isinstance(model, PromptDiffusion) else model
    reading = Reading(
        sheet=sheet,
        encoding=encoding,
        text_column=text_column,
        label_columns=label_columns,
        long_texts=long_texts,
        redact=redact,
        keep_names=keep_names,
    )
    if model is not None and (start_from, minutes, steps, holdout) != (None,) * 4:
        raise PromptDiffusionError(
            "--model is already trained, perhaps on any of the rows; leave out --holdout, --start-from, --minutes "
            "and --steps, or leave out --model."
        )
    if data is None and not labels:
        raise PromptDiffusionError("There is nothing to grow; give a table, or name labels with --label.")
    quota, budget = Quota(per_label, balance), Budget(minutes, steps)
    runtime = Runtime.choose(own_device(device), precision)
    trains = (start_from, minutes, steps) != (None,) * 3
    destination = Destination(Path(out), [data, test], trains=trains, resume=resume, force=force)
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and (destination.trains or not is_shared()):
        raise PromptDiffusionError(
            "On many processes, augment is a command and does not train; launch train, then augment with its --model."
        )
    run = (
        Run(destination.model, budget, runtime, seed, resume=resume, force=force)
        if destination.trains and not model
        else None
    )
    whole = empty_table() if data is None else OwnTable.read(data, reading)
    descriptions = add_labels(whole, labels)
    wanted = quota.of(whole)
    real, test_rows = _split(whole, test, holdout, reading, seed)
    if is_first():
        destination.rehearse(whole)
    if model is not None and isinstance(given := open_model(model), PaperFolder):
        _check_knows(given.config.catalogue, wanted, model)
    if test_rows and (model or start_from):
        notify(f"The gain will be too high if {model or start_from} was trained on any of the rows to test on.")
    encoder = SentenceEmbedder(str(embedder), runtime)
    _ = encoder.loaded  # a failed download must not cost a training run
    anonymiser = Anonymiser.of(whole, reading, runtime)
    own = real if run and run.folder.resumes_format_2 else anonymiser.swap_in(real, seed)

    def embed(texts: Sequence[str]) -> np.ndarray:
        return encoder.embed(texts).numpy()

    wait_for_all()  # no process may check the destination after the first has begun to change it
    with sole_writer(destination.file) if is_first() else nullcontext():
        is_paper = run is not None and run.folder.is_of_paper_form
        source = model or start_from or (None if run else SHIPPED_MODEL)
        if not run and not ready and isinstance(opened := open_model(source), DefaultFolder):
            ready = opened.load_to_write(runtime, None if backbone is None else str(backbone))
        start = choose_start(source, backbone, None, runtime, is_paper, ready if isinstance(ready, Model) else None)
        fitted = start.fit(own.texts, reading)
        if data is not None:
            announce(own, fitted, reading)
        if is_first() and not resume:
            destination.discard_drafts()
        if run:
            run.train(start.job(own, fitted, reading, seed))
        # From its files, so that a resumed run has the same rounded weights.
        folder = open_model(destination.model if run else model)
        agree("models", folder.weights_sha256)
        loaded = ready or folder.load_to_write(runtime, start.backbone_name)
        writer, sources = writer_for(loaded.for_generation(fast=loaded.is_fast), DRAFTING), _sources(own, fitted)
        known = Labels(sources, descriptions, embed)
        drafter = (
            RegionDrafter(writer, known)
            if isinstance(writer, Writer)
            else PaperDrafter(writer, folder.config.catalogue, known)
        )
        drafts = SavedDrafts(
            drafter, f"{folder.weights_sha256} {runtime.precision} {sources} {descriptions}", destination.drafts
        )
        screen = Screen(
            known, [text.text for text in whole.texts.values()], writer.surprise, anonymiser.repeats_a_detail
        )
        new = Grower(drafts, known, screen, seed).grow(
            {label: count for label, count in wanted.items() if label in known.rows}
        )
        destination.write(whole, new)
        destination.discard_drafts()

    added, texts = (
        Counter(row.source.label for row in new),
        [LabelledText(row.text, {}, dict(row.source.label)) for row in new],
    )
    result = Augmented(
        destination.file,
        folder.path,
        {label_name(label): added[label] for label in wanted},
        {label_name(label): count - added[label] for label, count in wanted.items() if added[label] < count},
        [
            Gain.measure(field, [*real.texts.values()], texts, test_rows, embed)
            for field in own.label_columns
            if test_rows
        ],
    )
    notify("\n".join(_summary(result, whole, screen.dropped, is_trained=run is not None)))
    return result


def _sources(own: OwnTable, fitted: FittedTexts) -> list[Source]:
    """A text that was cut has only the entities that are still in it."""
    return [
        Source(text.text, label_of(text), row, [one for one in own.entities.get(row, ()) if one.value in text.text])
        for text, row in zip(fitted.texts, fitted.rows, strict=True)
    ]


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


def _summary(result: Augmented, own: OwnTable, dropped: Counter[str], *, is_trained: bool) -> Iterator[str]:
    yield (
        f"\nWrote {result.out}: {len(own.table.rows):,} rows as they were and {sum(result.added.values()):,} new ones, "
        + ("which come last." if is_fasttext(result.out, own) else "marked as generated.")
        + f" The model is in {result.model}." * is_trained
    )
    if dropped:
        yield "Drafts dropped: " + ", ".join(f"{count:,} {reason}" for reason, count in dropped.most_common()) + "."
    if result.shortfall:
        short = [f"{name} ({count:,})" for name, count in Counter(result.shortfall).most_common()]
        listed = short[:LISTED_LABELS] + [f"{len(short) - LISTED_LABELS} more labels"] * (len(short) > LISTED_LABELS)
        yield (
            f"Shortfall of {sum(result.shortfall.values()):,} rows: {', '.join(listed)}. Too few of their drafts "
            "passed; give these labels more rows and more varied ones, or describe them with --label."
        )
    for gain in result.gains:
        yield from gain.lines()
