"""What `train` learns from 500 of ASSET's pairs: SARI, beside the default model that is told to simplify."""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas
from reports import distinct_trigrams, perplexity, table
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from promptdiffusion import PromptDiffusion, Settings, train
from promptdiffusion.metrics.overlap import words
from promptdiffusion.model.outside_models import LanguageModel
from promptdiffusion.model.runtime import Runtime

PAIRS, SCORED_ROWS, MINUTES = 500, 100, 10

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", type=Path, required=True, help="holds asset/dev.jsonl.gz and test.jsonl.gz")
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "pairs")
parser.add_argument("--model", type=Path, default=Path("runs/pairs"), help="is trained if it is not there")
parser.add_argument("--split", choices=["test", "dev"], default="test", help="dev scores on other pairs")
options = parser.parse_args()


def grams(text, size):
    tokens = Tokenizer13a()(text.lower()).split()
    return Counter(tuple(tokens[at : at + size]) for at in range(len(tokens) - size + 1))


def sari(sources, texts, references):
    """The mean F1 of added, kept and deleted n-grams over the corpus (Xu et al. 2016, as EASSE computes it)."""
    counts = np.zeros((4, 3, 3))  # size, operation, and right / ours / theirs
    for source, text, own in zip(sources, texts, references, strict=True):
        for size in range(1, 5):
            given, ours = (Counter({g: n * len(own) for g, n in grams(one, size).items()}) for one in (source, text))
            theirs = sum((grams(one, size) for one in own), Counter())
            added = [Counter(side.keys() - given.keys()) for side in (ours, theirs)]
            for place, (a, b) in enumerate((added, (given & ours, given & theirs), (given - ours, given - theirs))):
                counts[size - 1, place] += (a & b).total(), a.total(), b.total()
    return 100 * (2 * counts[..., 0] / counts[..., 1:].sum(-1).clip(1)).mean()


def edited(name, model, requests):
    path = options.out / f"{name}.json"
    if not path.exists():
        results = PromptDiffusion.from_pretrained(model).generate(requests, seed=0, settings=Settings(batch_size=32))
        path.write_text(json.dumps([own.text for own in results], indent=0, ensure_ascii=False) + "\n", "utf-8")
    return json.loads(path.read_text("utf-8"))


dev, test = (pandas.read_json(options.data_dir / f"asset/{split}.jsonl.gz", lines=True) for split in ("dev", "test"))
options.out.mkdir(parents=True, exist_ok=True)
pairs = pandas.DataFrame({"source": dev.source, "target": [own[n % len(own)] for n, own in enumerate(dev.texts)]})
# A learned edit is checked less strictly and is kept from copying, so some of a gain needs no learning.
barely = options.model.with_name(f"{options.model.name}-one-step")
options.model.parent.mkdir(exist_ok=True)
for out, count, budget in ((options.model, PAIRS, {"minutes": MINUTES}), (barely, 20, {"steps": 1})):
    if not out.exists():
        train(pairs[:count], out=out, source_column="source", **budget)
scored = (test if options.split == "test" else dev)[-SCORED_ROWS:]
sources = scored.source.tolist()
systems = {
    "copy of the source": sources,
    "default model": edited("default", None, [{"edit": text, "prompt": "make it simpler"} for text in sources]),
    "trained for one step": edited("one-step", barely, [{"edit": text} for text in sources]),
    "trained on the pairs": edited("trained", options.model, [{"edit": text} for text in sources]),
    "human": [own[0] for own in scored.texts],
}
gpt2, found = LanguageModel("openai-community/gpt2", Runtime.choose()), {}
for name, texts in systems.items():
    found[name] = {
        "SARI": sari(sources, texts, [own[name == "human" :] for own in scored.texts]),
        "Unchanged %": 100 * np.mean(np.equal(texts, sources)),
        "Words": np.mean([len(words(text)) for text in texts]),
        "Perplexity": perplexity(gpt2, texts),
        "Distinct trigrams": distinct_trigrams(texts),
    }
report = table(f"ASSET, {options.split}: {len(sources)} sentences", pandas.DataFrame(found).T).lstrip()
report += (
    f"\nTraining had {PAIRS} pairs, at most {MINUTES} minutes, on {Runtime.choose().hardware}. The human row "
    "is the first of the ten references, scored against the other nine. Perplexity is under GPT-2 small.\n"
)
(options.out / "report.md").write_text(report, encoding="utf-8")
print(report)
