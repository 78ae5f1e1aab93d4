"""Texts a second against GPT-2 small and our trained rivals, and the time that --help takes, all in one run.

Every system gets the same threads and batch. GPT-2 decodes greedily with its cache, under `transformers` and in int8
under CTranslate2. It writes as many tokens a text as our mean text has, in every row, so unlike ours it never runs a
batch that is half empty. On one thread the clock counts processor time, which other work does not move.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import ctranslate2
import torch
from transformers import AutoModelForCausalLM

from promptdiffusion import PromptDiffusion, Request, Settings
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.baselines.folder import RivalFolder
from promptdiffusion.storage import PAPER_MODEL

GPT2 = "openai-community/gpt2"
REQUESTS = {
    "attribute": {"attributes": {"food": "Italian"}},
    "record": {"attributes": {"name": "Zizzi", "eatType": "pub", "food": "French", "area": "riverside"}, "only": True},
    "news": {"attributes": {"topic": "sports"}},
    "length": {"attributes": {"domain": "restaurants"}, "length": 24},
    "pos": {
        "attributes": {"domain": "restaurants"},
        "pos": "PROPN AUX DET ADJ NOUN ADP DET NOUN NOUN PUNCT PRON VERB DET ADJ NOUN NOUN PUNCT",
    },
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--model", default=PAPER_MODEL)
parser.add_argument("--device", default="auto")
parser.add_argument("--precision", default="auto")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--batches", type=int, nargs="+", default=[32, 1])
parser.add_argument("--beams", type=int, help="in place of the model's defaults")
parser.add_argument("--requests", nargs="+", choices=REQUESTS, default=list(REQUESTS))
parser.add_argument("--rival", type=Path, action="append", default=[], help="a folder from train --system; repeatable")
options = parser.parse_args()
runtime = Runtime.choose(options.device, options.precision)
load = partial(PromptDiffusion.from_pretrained, options.model, device=options.device, precision=options.precision)
ours = {"default": load(), "fast": load(fast=True)}
rivals = {folder.config.system: folder.load(runtime) for folder in map(RivalFolder.open, options.rival)}
gpt2, tokenizer = load_pretrained(GPT2, AutoModelForCausalLM, torch.float32)
with tempfile.TemporaryDirectory() as scratch:
    gpt2.save_pretrained(scratch), tokenizer.save_pretrained(scratch)
    converted = ctranslate2.converters.TransformersConverter(scratch).convert(f"{scratch}/int8", quantization="int8")
    gpt2_int8 = ctranslate2.Generator(converted, runtime.device.type, intra_threads=torch.get_num_threads())
gpt2.to(runtime.device, runtime.dtype)


def timed(work, *arguments, **keywords):
    clock = runtime.busy_seconds if torch.get_num_threads() == 1 else time.perf_counter
    started = clock()
    result = work(*arguments, **keywords)
    return clock() - started, result


def under_transformers(batch, tokens):
    start = torch.full((batch, 1), tokenizer.eos_token_id, device=runtime.device)
    limits = {"min_new_tokens": tokens, "max_new_tokens": tokens}
    assert gpt2.generate(start, attention_mask=start > 0, do_sample=False, **limits).cpu().shape[1] == tokens + 1


def under_ctranslate2(batch, tokens):
    limits = {"min_length": tokens, "max_length": tokens, "include_prompt_in_result": False}
    assert len(gpt2_int8.generate_batch([[tokenizer.eos_token]] * batch, **limits)[0].sequences_ids[0]) == tokens


def mean_tokens(texts):
    return round(statistics.mean(len(tokenizer(" " + text).input_ids) + 1 for text in texts))  # with the end marker


def one_round(name, batch, seed):
    """For each of our paths: its texts a second, its tokens a text, and how many times as fast it is as each peer."""
    peers = {"GPT-2, transformers": under_transformers, "GPT-2, CTranslate2 int8": under_ctranslate2}
    peer_seconds, rows = cache(lambda peer, tokens: timed(peers[peer], batch, tokens)[0]), {}
    seeds, request = range(seed * batch, (seed + 1) * batch), Request(**REQUESTS[name])
    theirs = {s: timed(r.write, [request] * batch, seeds) for s, r in rivals.items() if name == "attribute"}
    for path, model in ours.items():
        seconds, results = timed(model.generate, request, n=batch, seed=seed, settings=Settings(beams=options.beams))
        tokens = mean_tokens(result.text for result in results)
        row = {"Texts a second": batch / seconds, "Tokens a text": tokens}
        row |= {peer: peer_seconds(peer, tokens) / seconds for peer in peers}
        # A rival's length cannot be set. One that writes left to right is credited for what it writes beyond ours.
        for system, (their_seconds, texts) in theirs.items():
            row[system] = their_seconds / seconds * (1 if "diffusion" in system else tokens / mean_tokens(texts))
        rows[path] = row
    return rows


def start_up_seconds(*arguments):
    before = os.times()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


columns = ["Texts a second", "Tokens a text", "GPT-2, transformers", "GPT-2, CTranslate2 int8", *rivals]
print(f"{runtime.hardware}; median of {options.rounds}. Peers' columns say how many times as fast we are.\n")
print(f"| Request | Batch | Path | {' | '.join(columns)} |\n{'|---' * (len(columns) + 3)}|")
one_round("attribute", 1, 0)  # the first call lays weights out
for batch in options.batches:
    for name in options.requests:
        rounds = [one_round(name, batch, seed) for seed in range(options.rounds)]
        for path in ours:
            medians = {column: statistics.median(r[path][column] for r in rounds) for column in rounds[0][path]}
            cells = [f"{medians[column]:.3g}" if column in medians else "" for column in columns]
            print(f"| {name} | {batch} | {path} | {' | '.join(cells)} |", flush=True)
commands = ("-m", "promptdiffusion", "--help"), ("-c", "import torch")
helps, imports = (statistics.median(start_up_seconds(*own) for _ in range(options.rounds)) for own in commands)
print(f"\n--help takes {helps / imports:.2f} of the time of a bare import torch.")
