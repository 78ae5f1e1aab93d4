"""What each part of the prompt and of the method is worth, and what guidance trades away."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.request import Request
from promptdiffusion.research.evaluation.benchmark import CHUNK, Benchmark, in_chunks, withheld
from promptdiffusion.research.evaluation.prose.benchmark import KINDS, NOTES
from promptdiffusion.research.evaluation.prose.judges import Judges
from promptdiffusion.research.evaluation.prose.reference import HUMAN_ROW, Reference
from promptdiffusion.research.evaluation.prose.tasks import Task
from promptdiffusion.research.evaluation.report import HUMAN, Report, Rows
from promptdiffusion.research.evaluation.samples import TextNames, write_samples
from promptdiffusion.seeds import derive_seed
from promptdiffusion.settings import Settings
from promptdiffusion.training.paper.recipes import DEFAULT_RECIPE, load_recipe
from promptdiffusion.training.paper.trials import denoisers_at_equal_time

FULL, NO_PROMPT = "label-and-example", "no-prompt"
GUIDANCE = (1.0, 2.0, 4.0, 8.0)  # for the plot
TRIAL_RECIPES = (DEFAULT_RECIPE, "paper")
TRIAL_TEXTS = 10_000
FIXED_LATENT_NOTE = (
    "`fixed-latent` has no example, so compare it with `no-example`. Its texts come from one latent a class, "
    "which its intervals do not allow for. The two `recipe` rows compare with each other."
)

Write = Callable[[Sequence[Request], Sequence[int]], list[str]]


def run_ablations(
    benchmark: Benchmark,
    model: PaperModel,
    references: Sequence[Reference],
    training: Sequence[LabelledText],
    minutes: float,
    judges: Judges,
    out: Path,
) -> tuple[Report, dict[float, str]]:
    """The report, which is one table, and the row of each guidance scale."""
    _ = judges.fluency.loaded
    described = [f"Label on {reference.name}: {reference.judge_description}." for reference in references]
    notes = [*NOTES[:2], FIXED_LATENT_NOTE, *(note for reference in references for note in reference.notes)]
    report = benchmark.report(
        "", [*described, f"Perplexity: {judges.fluency.name}."], notes, model, Settings(), KINDS[:-1]
    )
    report.title = "Ablations"
    curve = {0.0: NO_PROMPT} | {scale: f"guidance-{scale:g}" for scale in GUIDANCE}

    def systems() -> Iterator[tuple[str, Write]]:
        model.codec.decoder.merge_adapters()
        yield from _of_one_model(model, curve, benchmark.seed).items()
        texts = random.Random(benchmark.seed).sample(list(training), min(TRIAL_TEXTS, len(training)))
        trials = denoisers_at_equal_time(model, [*map(load_recipe, TRIAL_RECIPES)], texts, minutes, benchmark.seed)
        for name, (trial, steps, taken) in zip(TRIAL_RECIPES, trials, strict=True):
            report.notes.append(
                f"`{name}-recipe`: a fresh denoiser on the same codec, trained on a draw of {len(texts):,} texts for "
                f"{steps:,} steps in {taken:.1f} minutes."
            )
            trial.codec.decoder.merge_adapters()
            yield f"{name}-recipe", PaperWriter(trial, Settings(batch_size=CHUNK)).write

    tasks = [Task.build("label", reference, benchmark.outputs) for reference in references]
    seeds, rows = benchmark.seeds("ablations", benchmark.outputs), [Rows() for _ in references]
    for system, write in systems():
        for reference, task, own in zip(references, tasks, rows, strict=True):
            texts = in_chunks(f"{system}, {reference.name}", write, task.requests, seeds)
            requests = [*map(TextNames(reference).hide, task.requests)]
            write_samples(out, system, reference.name, texts, seeds, requests, task.labels)
            own[system] = judges.quality(texts, task.labels, [r.examples for r in task.requests], reference)
    table = Rows()
    for reference, task, own in zip(references, tasks, rows, strict=True):
        human = reference.texts(HUMAN_ROW, task.labels)
        own[HUMAN] = judges.quality(human, task.labels, [()] * len(human), reference)
        table |= {f"{reference.name}: {system}": scores for system, scores in own.items()}
    report.add("ablations", "Parts of the prompt and of the method", benchmark.outputs, table)
    return report, curve


def _of_one_model(model: PaperModel, curve: Mapping[float, str], seed: int) -> dict[str, Write]:
    settings = Settings(batch_size=CHUNK)
    write = PaperWriter(model, settings).write

    def without(part: Mapping[str, object]) -> Write:
        return lambda requests, seeds: write([request.model_copy(update=part) for request in requests], seeds)

    guided = {row: replace(settings, guidance=scale) for scale, row in curve.items() if scale}
    systems: dict[str, Write] = {
        FULL: write,
        "no-example": without({"examples": ()}),
        "no-label": without({"attributes": {}}),
        NO_PROMPT: PaperWriter(model, withheld(settings)).write,
        "fixed-latent": partial(_from_fixed_latents, model, seed),
    }
    return systems | {row: PaperWriter(model, chosen).write for row, chosen in guided.items()}


@torch.no_grad()
def _from_fixed_latents(model: PaperModel, seed: int, requests: Sequence[Request], seeds: Sequence[int]) -> list[str]:
    """Every text of a class starts from the same noise, so what variety is left is the decoder's."""
    writer, sampling = (
        PaperWriter(model, Settings()),
        model.config.defaults.for_request(requests[0], model.config.catalogue),
    )
    prompts = [Prompt.of(Request(attributes=request.attributes)) for request in requests]
    with model.backbone.runtime.autocast():
        fixed = {p: writer.sample_latents([p], [derive_seed(seed, *p.clauses)], sampling) for p in set(prompts)}
        latents = torch.cat([fixed[prompt] for prompt in prompts])
        return writer.decode(writer.decoder_input(latents, prompts, sampling), seeds, sampling)
