"""One training run, from the corpus files to a model folder."""

import hashlib
import random
from pathlib import Path

import torch

from promptdiffusion.data.corpora import open_corpus, training_texts
from promptdiffusion.data.corpus import LabelledText, spread
from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.files import sole_writer
from promptdiffusion.measures.tagger import DEFAULT_TAGGER, Tagger
from promptdiffusion.models.backbone import DEFAULT_BACKBONE, Backbone
from promptdiffusion.progress import notify
from promptdiffusion.runtime import Runtime
from promptdiffusion.storage import ModelFolder, save_model
from promptdiffusion.training.budget import Budget
from promptdiffusion.training.card import write_card
from promptdiffusion.training.encoded_corpus import EncodedText, encode_corpus
from promptdiffusion.training.loop import run_stage, seconds_per_step
from promptdiffusion.training.recipes import DEFAULT_RECIPE, Recipe, load_recipe
from promptdiffusion.training.run_folder import RunFolder
from promptdiffusion.training.stages import Trainee

VALIDATION_TEXTS = 32  # of each corpus
TIMING_TEXTS = 2000
ROUGH_SHARE = 0.1


def train(
    *,
    out: str | Path,
    recipe: str | Path = DEFAULT_RECIPE,
    data_dir: str | Path | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    resume: bool = False,
    force: bool = False,
    codec: str | Path | None = None,
    backbone: str | Path | None = None,
    tagger: str = DEFAULT_TAGGER,
    device: str = "auto",
    precision: str = "auto",
) -> Path:
    """Train on the recipe's corpora and return the model's folder. With `codec`, reuse that model's codec."""
    budget, chosen, runtime = Budget(minutes, steps), load_recipe(recipe), Runtime.choose(device, precision)
    if runtime.dtype == torch.float16:
        raise PromptDiffusionError("Training in fp16 loses small gradients; use bf16 or fp32.")
    donor = None if codec is None else ModelFolder.open(codec)
    if donor is not None:
        chosen = chosen.model_copy(update={"codec": donor.config.codec})
    backbone = backbone or (donor.config.backbone if donor else DEFAULT_BACKBONE)
    # The model keeps this name, and must find a folder from any working directory.
    backbone = str(Path(backbone).resolve() if Path(backbone).is_dir() else backbone)
    folder = Path(out).resolve()
    if not folder.name:
        raise PromptDiffusionError(f"{folder} cannot be a model's folder; give --out a folder inside it.")
    run = RunFolder(folder, resume=resume, force=force)
    labeller, bart = Tagger(tagger), Backbone(backbone, runtime)
    corpora = [open_corpus(name, data_dir) for name in dict.fromkeys(chosen.corpora)]
    texts = [text for corpus in corpora for text in training_texts(corpus, chosen.variants, chosen.placeholders, seed)]
    digest = hashlib.sha256(repr([(text.text, text.stated) for text in texts if not text.is_variant]).encode())
    texts = _fitting(texts, chosen, bart)
    random.Random(seed).shuffle(texts)
    dev = _fitting([text for corpus in corpora for text in spread(corpus.dev, VALIDATION_TEXTS)], chosen, bart)

    def encode(some: list[LabelledText]) -> list[EncodedText]:
        return encode_corpus(some, bart, labeller, run.cache)

    folder.parent.mkdir(parents=True, exist_ok=True)
    with sole_writer(folder):
        plan = run.begin(
            {
                "data": digest.hexdigest(),
                "recipe": chosen.model_dump(mode="json", exclude={"defaults"}),
                "budget": {"minutes": minutes, "steps": steps},
                "seed": seed,
                "codec": donor and donor.weights_sha256,
                "backbone": backbone,
                "tagger": labeller.name,
                "precision": runtime.precision,
            }
        )
        if plan.texts is None:
            per_step = chosen.stages.denoiser.batch_tokens // chosen.codec.plan_vectors
            plan.texts = budget.texts(len(texts), per_step, lambda count: encode(texts[:count]))
            run.save(plan)
        notify(f"Encoding {plan.texts:,} of {len(texts):,} texts into {run.cache}.")
        trainee = Trainee(chosen, bart, encode(texts[: plan.texts]), encode(dev), seed)
        if donor is not None:
            trainee.model.codec.load_state_dict(donor.load(runtime, backbone).codec.state_dict())
        if plan.steps is None:
            plan.steps = budget.steps(
                {name: stage.steps for name, stage in chosen.stages if donor is None or name == "denoiser"},
                lambda stage: seconds_per_step(trainee.objective(stage, texts=TIMING_TEXTS), runtime),
            )
            run.save(plan)
        notify("Steps: " + ", ".join(f"{stage} {count:,}" for stage, count in plan.steps.items()) + ".")
        if any(count < ROUGH_SHARE * getattr(chosen.stages, stage).steps for stage, count in plan.steps.items()):
            notify("That is under a tenth of the recipe: expect a rough model, or give a larger budget.")

        stages = dict(donor.config.training.get("stages", {})) if donor else {}
        for name, count in plan.steps.items():
            seconds = run_stage(trainee.objective(name, steps=count), count, run.checkpoint(name), runtime)
            stages[name] = getattr(chosen.stages, name).model_dump() | {
                "steps": count,
                "minutes": round(seconds / 60, 1),
            }
        used = texts[: plan.texts]
        record = {
            "human_texts": {c.name: sum(t.domain == c.domain and not t.is_variant for t in used) for c in corpora},
            "variants": sum(text.is_variant for text in used),
            "variant_share": chosen.variants,
            "placeholder_share": chosen.placeholders,
            "seed": seed,
            "tagger": labeller.name,
            "hardware": f"{runtime.device.type}, {runtime.precision}, threads: {torch.get_num_threads()}",
            "stages": stages,
        }
        model = trainee.model
        model.config = model.config.model_copy(update={"training": record})
        model.card = write_card(model.config)
        save_model(model, folder)
        run.remove()
    return folder


def _fitting(texts: list[LabelledText], recipe: Recipe, backbone: Backbone) -> list[LabelledText]:
    limit = recipe.codec.max_tokens
    ids = backbone.tokenize([text.text for text in texts]) if texts else []
    kept = [text for text, row in zip(texts, ids, strict=True) if len(row) <= limit]
    if not kept:
        raise PromptDiffusionError(f"No text has {limit} tokens or fewer; add texts, or raise codec.max_tokens.")
    return kept
