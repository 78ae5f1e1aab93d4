"""The rivals by name."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from promptdiffusion.errors import PromptDiffusionError, closest
from promptdiffusion.paper.backbone import DEFAULT_BACKBONE
from promptdiffusion.research.baselines import d3pm, diffuseq, sundae
from promptdiffusion.research.baselines.bart import PlainBart
from promptdiffusion.research.baselines.config import KINDS, Shape
from promptdiffusion.research.baselines.diffusion_lm.rival import DiffusionLM
from promptdiffusion.research.baselines.diffusion_lm.variant import Order, Variant
from promptdiffusion.research.baselines.fudge import FUDGE
from promptdiffusion.research.baselines.gpt2 import GPT2
from promptdiffusion.research.baselines.pplm import PPLM
from promptdiffusion.research.baselines.rival import System
from promptdiffusion.settings import Sampling


def _diffusion(name: str, title: str, order: Order, *, bert: bool) -> System:
    return System(
        name,
        title,
        partial(DiffusionLM, variant=Variant(bert, order)),
        Shape(vector_width=128 if bert else 16),
        {
            "attribute": Sampling(guidance=0.2, steps=50),
            "pos": Sampling(guidance=0.2, steps=50),
            "length": Sampling(steps=50),
        },
        dict.fromkeys(KINDS[:2], (0.05, 0.1, 0.2, 0.4)),
        "google-bert/bert-base-cased" if bert else None,
        is_reconstruction=bert or order != "together",
    )


_GPT2 = System(
    "gpt2",
    "GPT-2, sampled",
    GPT2,
    Shape(batch_tokens=512),
    dict.fromkeys(KINDS, Sampling(temperature=1.0)),
    pretrained="distilbert/distilgpt2",
    has_words=False,
)
_STEERED = Shape(width=256)
_ALL = (
    _GPT2,
    replace(
        _GPT2,
        name="gpt2-beam",
        title="GPT-2, beam 4",
        steering=dict.fromkeys(KINDS, Sampling(beams=4)),
        weights_of="gpt2",
    ),
    System(
        "pplm",
        "PPLM",
        PPLM,
        _STEERED,
        {"attribute": Sampling(guidance=0.04, steps=10)},
        {"attribute": (0.04, 0.15, 0.5, 1.5)},
    ),
    System(
        "fudge",
        "FUDGE",
        FUDGE,
        _STEERED,
        {"attribute": Sampling(guidance=8), "pos": Sampling(guidance=20), "length": Sampling(guidance=2)},
        dict.fromkeys(KINDS, (1, 2, 4, 8, 20)),
        is_reconstruction=True,
    ),
    _diffusion("diffusion-lm", "Diffusion-LM", "together", bert=False),
    _diffusion("diffusion-lm-bert", "Diffusion-LM + BERT", "together", bert=True),
    _diffusion("masked-diffusion-lm-bert", "Masked Diffusion-LM + BERT", "masked", bert=True),
    _diffusion("diffusion-lef", "Diffusion-LEF", "easy-first", bert=False),
    _diffusion("diffusion-lef-bert", "Diffusion-LEF + BERT", "easy-first", bert=True),
    d3pm.SYSTEM,
    sundae.SYSTEM,
    diffuseq.SYSTEM,
    System(
        "bart",
        "BART, no diffusion",
        PlainBart,
        Shape(batch_tokens=512),
        {"attribute": Sampling(temperature=0.9), "pos": Sampling(temperature=0.4), "length": Sampling(temperature=0.9)},
        pretrained=DEFAULT_BACKBONE,
        has_words=False,
    ),
)
SYSTEMS = {system.name: system for system in _ALL}


def find_system(given: str) -> System:
    return SYSTEMS[known_name(given, SYSTEMS, "system")]


def known_name(given: str, known: Collection[str], what: str) -> str:
    name = given.strip().lower().replace("_", "-")
    if name not in known:
        raise PromptDiffusionError(
            f"Unknown {what} {given[:50]!r}; did you mean {closest(name, known, 1)}? Use {', '.join(known)}."
        )
    return name
