"""Texts a second against GPT-2 small under `transformers`, in one run.

Both get a batch of 32, the same threads and precision, and their full vocabulary. GPT-2 decodes greedily with its
cache. It is timed twice: for as many tokens as our longest text, which is what writing the same texts would
take it, and for only as many as our mean text.
"""

import argparse
import statistics
import time

import torch
from transformers import AutoModelForCausalLM

from promptdiffusion import PromptDiffusion, Settings
from promptdiffusion.models.pretrained import load_pretrained
from promptdiffusion.runtime import Runtime

BATCH = 32
REQUESTS = {
    "attribute": {"attributes": {"food": "Italian"}},
    "length": {"attributes": {"domain": "restaurants"}, "length": 24},
    "record": {"attributes": {"name": "Zizzi", "eatType": "pub", "food": "French", "area": "riverside"}, "only": True},
    "pos": {
        "attributes": {"domain": "restaurants"},
        "pos": "PROPN AUX DET ADJ NOUN ADP DET NOUN NOUN PUNCT PRON VERB DET ADJ NOUN NOUN PUNCT",
    },
    "news": {"attributes": {"topic": "sports"}},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--beams", type=int, help="in place of the model's defaults")
    parser.add_argument("--requests", nargs="+", choices=REQUESTS, default=list(REQUESTS))
    options = parser.parse_args()
    runtime = Runtime.choose(options.device, options.precision)
    ours = PromptDiffusion.from_pretrained(options.model, device=options.device, precision=options.precision)
    gpt2, tokenizer = load_pretrained("openai-community/gpt2", AutoModelForCausalLM, runtime.dtype)
    gpt2.to(runtime.device)
    start = torch.full((BATCH, 1), tokenizer.eos_token_id, device=runtime.device)

    def gpt2_seconds(tokens):
        started = time.perf_counter()
        limits = {"min_new_tokens": tokens, "max_new_tokens": tokens}
        gpt2.generate(start, attention_mask=torch.ones_like(start), do_sample=False, **limits).cpu()
        return time.perf_counter() - started

    print(f"{runtime.device}, {runtime.precision}, {torch.get_num_threads()} threads; median of {options.rounds}\n")
    print(
        "| Request | Our texts a second | Against GPT-2, same texts | Against GPT-2, mean length |\n|---|---|---|---|"
    )
    for name in options.requests:
        rounds = []
        for seed in range(options.rounds + 1):
            started = time.perf_counter()
            results = ours.generate(REQUESTS[name], n=BATCH, seed=seed, settings=Settings(beams=options.beams))
            seconds = time.perf_counter() - started
            lengths = [len(tokenizer(" " + result.text).input_ids) + 1 for result in results]  # with the end marker
            ratios = [gpt2_seconds(tokens) / seconds for tokens in (max(lengths), round(statistics.mean(lengths)))]
            rounds.append((BATCH / seconds, *ratios))
        rate, same, mean = map(statistics.median, zip(*rounds[1:], strict=True))  # the first round warms up
        print(f"| {name} | {rate:.1f} | {same:.2f}x | {mean:.2f}x |", flush=True)


if __name__ == "__main__":
    main()
