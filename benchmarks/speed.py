"""The default model's speed beside what a user might run instead, and its start-up beside a bare script's.

Every system gets the same threads, batch and prompts. A peer writes as many tokens for every text as our mean text has,
so unlike ours it never waits for a long one. It runs once with one greedy pass, and once with as many beams and drafts
as our defaults use. It checks nothing. On one thread the clock counts processor time, which other work does not move.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import ctranslate2
import pandas
import torch
from reports import table
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from promptdiffusion import PromptDiffusion, Settings
from promptdiffusion.controls import prompt_for
from promptdiffusion.data.corpus import spread
from promptdiffusion.model.pretrained import load_pretrained, locate
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.tasks.defaults.tasks import Tasks
from promptdiffusion.storage import open_model
from promptdiffusion.writing.writer import Writer

SMOL = "HuggingFaceTB/SmolLM2-360M-Instruct"
TASKS = {"records": "sgd", "examples": "banking77", "prompts": "prompts"}
BARE_SCRIPT = """
import sys, transformers
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForSeq2SeqLM.from_pretrained(sys.argv[1])
print(tokenizer.decode(model.generate(**tokenizer(sys.argv[2], return_tensors="pt"), max_new_tokens=64)[0]))
"""
FIRST_REQUESTS = {
    "record": (
        ["--set=product=ZenBook 14", "--set=battery life=12 hours", "--set=weight=1.2 kg"],
        "Describe this data: product = ZenBook 14, battery life = 12 hours, weight = 1.2 kg",
    ),
    "prompt": (["Write a complaint about a late parcel."], "Write a complaint about a late parcel."),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", type=Path)
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "speed" / "report.md")
parser.add_argument("--split", choices=["test", "dev"], default="test")
parser.add_argument("--device", default="auto")
parser.add_argument("--batches", type=int, nargs="*", default=[1, 32])
parser.add_argument("--fewest", type=int, default=4, help="requests for each task and batch size")
parser.add_argument("--tasks", nargs="*", choices=TASKS, default=list(TASKS))
parser.add_argument("--starts", type=int, default=3, help="times that each command is started")
options = parser.parse_args()
runtime, backbone_name = Runtime.choose(options.device), open_model().config.backbone
clock = runtime.busy_seconds if torch.get_num_threads() == 1 else time.perf_counter


def under_transformers(name, kind):
    network, tokenizer = load_pretrained(name, kind, runtime.dtype)
    network.to(runtime.device)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    tokenizer.padding_side = "right" if network.config.is_encoder_decoder else "left"

    def write(prompts, tokens, beams):
        inputs = tokenizer(prompts, padding=True, return_tensors="pt").to(runtime.device)
        network.generate(**inputs, min_new_tokens=tokens, max_new_tokens=tokens, num_beams=beams, do_sample=False).cpu()

    return write, network, tokenizer


def under_ctranslate2(network, tokenizer):
    with tempfile.TemporaryDirectory() as scratch:
        network.save_pretrained(scratch), tokenizer.save_pretrained(scratch)
        folder = ctranslate2.converters.TransformersConverter(scratch).convert(f"{scratch}/int8", quantization="int8")
        translator = ctranslate2.Translator(folder, runtime.device.type, intra_threads=torch.get_num_threads())

    def write(prompts, tokens, beams):
        pieces = [tokenizer.convert_ids_to_tokens(own) for own in tokenizer(prompts).input_ids]
        translator.translate_batch(pieces, beam_size=beams, min_decoding_length=tokens, max_decoding_length=tokens)

    return write


def timed(work, *arguments):
    started = clock()
    result = work(*arguments)
    return clock() - started, result


def texts_of(model, requests):
    return [own.text for own in model.stream(requests, seed=0, settings=Settings(batch_size=len(requests)))]


def one_batch(requests):
    """Each system's seconds, and how many texts are the reference's."""
    found, texts = {}, {}
    for name, model in ours.items():
        found[name], texts[name] = timed(texts_of, model, requests)
    briefs = [writer.brief(request, 0) for request in requests]
    prompts, sampling = [*map(prompt_for, briefs)], writer.sampling(briefs[0])
    tokens = round(statistics.mean(len(tokenizer(text).input_ids) for text in texts["default"] if text))
    for name, write in peers.items():
        found[f"{name}, greedy"] = timed(write, prompts, tokens, 1)[0]
        if name != "SmolLM2":  # one search of that many rows, so that the peer too reads each prompt once
            found[f"{name}, same search"] = timed(write, prompts, tokens, sampling.beams * sampling.drafts)[0]
    return found | {"same": sum(map(str.__eq__, texts["default"], texts["fp32"]))}


def start_up(*arguments):
    started, before = time.perf_counter(), os.times()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4]) if torch.get_num_threads() == 1 else time.perf_counter() - started


ours = {
    name: PromptDiffusion.from_pretrained(device=options.device, **changes)
    for name, changes in {"default": {}, "--fast": {"fast": True}, "fp32": {"precision": "fp32"}}.items()
}
writer = Writer(ours["default"]._model, Settings())
backbone, network, tokenizer = under_transformers(backbone_name, AutoModelForSeq2SeqLM)
peers = {
    "transformers": backbone,
    "CTranslate2 int8": under_ctranslate2(network, tokenizer),
    "SmolLM2": under_transformers(SMOL, AutoModelForCausalLM)[0],
}
tasks, totals, counts = Tasks(options.data_dir, options.split, 100, None, None), {}, {}
one_batch(tasks.sgd().requests[:1])  # a first call lays weights out
for batch in options.batches:
    for task in options.tasks:
        row, requests = f"{task}, batch {batch}", getattr(tasks, TASKS[task])().requests
        requests, totals[row] = spread(requests, max(batch, options.fewest)), Counter()
        for first in range(0, len(requests), batch):
            totals[row].update(one_batch(requests[first : first + batch]))
        counts[row] = len(requests)
        print(row, dict(totals[row]), flush=True)

report = f"# Speed\n\n{__doc__.split(chr(10), 2)[2]}\nDevice: {runtime.hardware}. Split: {options.split}.\n"
if totals:
    seconds, counts = pandas.DataFrame(totals).T, pandas.Series(counts)
    same = seconds.pop("same")
    report += table("Seconds a text", seconds.div(counts, axis=0), 2)
    for path in ("default", "--fast"):
        report += table(f"How many times as fast `{path}` is", seconds.drop(columns=path).div(seconds[path], axis=0), 2)
    report += f"\nOf {counts.sum()} texts, {same.sum():.0f} are the same under `default` and `fp32`.\n"
starts = {}
for name, (flags, prompt) in FIRST_REQUESTS.items() if options.starts else ():
    commands = {
        "Our seconds": ["-m", "promptdiffusion", "generate", *flags, "--seed=1", f"--device={options.device}"],
        "A bare script's": ["-c", BARE_SCRIPT, locate(backbone_name), prompt],
    }
    times = [{who: start_up(*command) for who, command in commands.items()} for _ in range(options.starts)]
    starts[name] = pandas.DataFrame(times).median()
    starts[name]["Share"] = starts[name].iloc[0] / starts[name].iloc[1]
report += table("From the command to its first text, warm", pandas.DataFrame(starts).T, 2) if starts else ""
options.out.parent.mkdir(parents=True, exist_ok=True)
options.out.write_text(report, encoding="utf-8")
print(report)
