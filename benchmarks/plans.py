"""Compare latents by the round trip, after a short training run of the codec on IMDB and AG News.

Development texts only. Each latent takes about five minutes on one core.
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
import torch

from promptdiffusion.data.ag_news import AGNews
from promptdiffusion.data.banking77 import Banking77
from promptdiffusion.data.corpus import spread
from promptdiffusion.data.imdb import IMDB
from promptdiffusion.metrics.classifier import LabelClassifier
from promptdiffusion.metrics.overlap import rouge_l
from promptdiffusion.metrics.tagger import DEFAULT_TAGGER, Tagger
from promptdiffusion.model.outside_models import SentenceEmbedder
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.paper.backbone import DEFAULT_BACKBONE, Backbone
from promptdiffusion.paper.projections import Gist
from promptdiffusion.research.latents import round_trip
from promptdiffusion.settings import Sampling
from promptdiffusion.training.loop import run_stage
from promptdiffusion.training.paper.encoded_corpus import encode_corpus
from promptdiffusion.training.paper.recipes import DEFAULT_RECIPE, load_recipe
from promptdiffusion.training.paper.stages import StagedModel
from promptdiffusion.training.processes import Processes

LATENTS = {
    "learned": {"gist_vectors": 0, "latent_width": 16, "wording_width": 16},
    "small-gist": {"gist_vectors": 4, "latent_width": 32, "wording_width": 32},
    "gist": {"gist_vectors": 5, "latent_width": 48, "wording_width": 64},
    "minilm-gist": {"gist_vectors": 5, "latent_width": 48, "wording_width": 128},
    "shipped": {},
}
STEPS = {"latent": 100, "decoder": 50}
TRAINING_TEXTS, SCORED_TEXTS, BANKING_ROWS = 3000, 32, 96  # of each corpus

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("latents", nargs="*", default=list(LATENTS))
parser.add_argument("--data-dir", type=Path)
parser.add_argument("--tagger", default=DEFAULT_TAGGER)
arguments = parser.parse_args()
runtime = Runtime.choose()
backbone, tagger = Backbone(DEFAULT_BACKBONE, runtime), Tagger(arguments.tagger)
embedder, own_pool = SentenceEmbedder("sentence-transformers/all-MiniLM-L6-v2", runtime), Gist.pool


def minilm_pool(self, states, tokens):
    embedded = embedder.embed([backbone.detokenize(row) for row in tokens.tolist()]).to(states.device)
    return torch.nn.functional.pad(embedded, (0, states.shape[-1] - embedded.shape[-1]))


def short(texts, count):
    return spread([text for text in texts if len(backbone.tokenize([text.text])[0]) <= 96], count)


corpora, banking = [IMDB(arguments.data_dir), AGNews(arguments.data_dir)], Banking77(arguments.data_dir)
train = [text for corpus in corpora for text in short(corpus.train[:4000], TRAINING_TEXTS)]
random.Random(0).shuffle(train)
scored = [short(corpus.dev[:500], SCORED_TEXTS) for corpus in corpora] + [spread(banking.dev, BANKING_ROWS)]
judge = LabelClassifier([r.text for r in banking.judge_rows], [r.stated[banking.field] for r in banking.judge_rows])

print("| Latent | Decoded from | ROUGE-L: IMDB | AG News | Banking77 | Banking77 label kept % |\n" + "|---" * 6 + "|")
with tempfile.TemporaryDirectory() as scratch:
    encoded = encode_corpus(train, backbone, tagger, Path(scratch))
    for name in arguments.latents:
        Gist.pool = minilm_pool if name == "minilm-gist" else own_pool
        recipe = load_recipe(DEFAULT_RECIPE)
        recipe = recipe.model_copy(update={"codec": recipe.codec.model_copy(update=LATENTS[name])})
        embedder.embed([text.text for text in train] if name == "minilm-gist" else ["."])  # faster in one go
        staged = StagedModel(recipe, backbone, encoded[8:], encoded[:8], seed=0)
        for stage, steps in STEPS.items():
            run_stage(
                staged.objective(stage, steps=steps), steps, Path(scratch) / f"{name}.{stage}", Processes(runtime)
            )
        staged.model.codec.decoder.merge_adapters()
        for source, closeness in (("plan", 0.0), ("plan and wording", 1.0)):
            sampling, cells = Sampling(plan_log_snr=3, temperature=0.5, closeness=closeness), []
            for rows in scored:
                texts = [row.text for row in rows]
                outputs = round_trip(staged.model, sampling, texts, range(len(texts)))
                cells.append(rouge_l(outputs, texts).mean())
            cells.append(np.equal(judge.predict(outputs), [row.stated[banking.field] for row in rows]).mean())
            print(f"| {name} | {source} |" + "".join(f" {100 * cell:.1f} |" for cell in cells), flush=True)
