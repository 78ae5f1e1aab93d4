"""A GPU beside the same machine's CPU, on a model of the default one's size. It downloads nothing.

The weights are random, so the texts are nonsense of up to 24 tokens, and checking is off. Each is written for its own
record, with 6 beams. Times are by the wall clock, and each is the middle one of three.
"""

import argparse
import os
import statistics
import tempfile
import timeit
from functools import partial
from pathlib import Path

import pandas
import torch
from reports import table
from stand_ins import FULL, TINY, record, save_random_model

from promptdiffusion import PromptDiffusion, Request, Settings

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path(__file__).parent / "speed" / "gpu.md")
parser.add_argument("--device", default="cuda")
parser.add_argument("--batches", type=int, nargs="+", default=[1, 32])
parser.add_argument("--tiny", action="store_true", help="only prove the wiring")
options = parser.parse_args()
PATHS = {
    "CPU, default": ("cpu", "auto"),
    "GPU, default": (options.device, "auto"),
    "GPU, fp32": (options.device, "fp32"),
}


def seconds_a_text(model, batch):
    requests = [Request(attributes=record(number)) for number in range(batch)]
    write = partial(model.generate, requests, seed=0, settings=Settings(batch_size=batch, verify=False))
    write()
    return statistics.median(timeit.repeat(write, repeat=3, number=1)) / batch


with tempfile.TemporaryDirectory() as name:
    folder, found = Path(name), {}
    os.environ["PROMPTDIFFUSION_CACHE"] = str(folder / "cache")
    save_random_model(folder, TINY if options.tiny else FULL)
    for path, (device, precision) in PATHS.items():
        model = PromptDiffusion.from_pretrained(folder / "model", device=device, precision=precision)
        found[path] = {f"Batch {batch}": seconds_a_text(model, batch) for batch in options.batches}
        print(path, found[path], flush=True)
seconds = pandas.DataFrame(found)
card = torch.cuda.get_device_name() if options.device == "cuda" else options.device
report = f"# A GPU\n\n{__doc__.split(chr(10), 2)[2]}\nGPU: {card}. CPU threads: {torch.get_num_threads()}.\n"
report += table("Seconds a text", seconds, 3)
report += table("How many times as fast as the CPU", seconds.rdiv(seconds["CPU, default"], axis=0).iloc[:, 1:], 2)
options.out.write_text(report, encoding="utf-8")
print(report)
