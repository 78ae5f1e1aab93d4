"""What each part of the prompt and of the method is worth, and what guidance trades away."""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from promptdiffusion.data.corpus import LabelledText
from promptdiffusion.paper.model import PaperModel
from promptdiffusion.paper.prompt import Prompt
from promptdiffusion.paper.writer import PaperWriter
from promptdiffusion.request import Request
from promptdiffusion.research.harness import CHUNK, Benchmark, Write, withheld
from promptdiffusion.research.report import HUMAN, Report
from promptdiffusion.research.tasks.prose.judges import Judges
from promptdiffusion.research.tasks.prose.reference import Reference
from promptdiffusion.research.tasks.prose.suite import NOTES, ProseSuite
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
    _, suites = judges.fluency.loaded, [ProseSuite(reference, judges) for reference in references]
    described = [f"Label on {reference.name}: {reference.judge_description}." for reference in references]
    notes = [*NOTES[:2], FIXED_LATENT_NOTE, *(note for reference in references for note in reference.notes)]
    described.append(f"Perplexity: {judges.fluency.name}.")
    report = benchmark.report("Ablations", described, notes, model, Settings(), ProseSuite.kinds[:-1])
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

    tasks = [replace(suite.task("label", benchmark.outputs), name="ablations") for suite in suites]
    written: list[dict[str, Sequence[str]]] = [{} for _ in suites]
    for system, write in systems():
        for suite, task, own in zip(suites, tasks, written, strict=True):
            own[system] = benchmark.sample(task, system, write, out, suite.name)
    table = {
        f"{suite.name}: {system}": task.control(system, texts) | task.quality(system, texts)
        for suite, task, own in zip(suites, tasks, written, strict=True)
        for system, texts in (own | {HUMAN: task.beside[HUMAN]}).items()
    }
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
