"""Peak resident memory of the command line, mapped files included, as the requests grow in number. Linux and macOS.

Every request is different. Other arguments, such as --model FOLDER or --precision fp32, are passed on to the command.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from stand_ins import TINY, record, save_random_model, sentence

# The command and its flag, the file that it reads, and the one that it writes.
INPUTS = {
    "requests": ("generate", "--requests", "requests.jsonl", "out.jsonl"),
    "records": ("generate", "--records", "records.csv", "out.csv"),
    "edit": ("edit", "--records", "texts.csv", "out.csv"),
}


def write_inputs(folder, count):
    with (folder / "requests.jsonl").open("w") as file:
        file.writelines(json.dumps({"attributes": record(number)}) + "\n" for number in range(count))
    for name, row in {"records.csv": record, "texts.csv": lambda number: {"text": sentence(number)}}.items():
        with (folder / name).open("w", newline="") as file:
            table = csv.DictWriter(file, row(0))
            table.writeheader()
            table.writerows(map(row, range(count)))


def usage_of(kind, flags, folder, count):
    write_inputs(folder, count)
    command, flag, read, written = INPUTS[kind]
    arguments = [command, flag, folder / read, "--out", folder / written, "--seed=0", *flags]
    process = subprocess.Popen([sys.executable, "-m", "promptdiffusion", *arguments])
    *_, usage = os.wait4(process.pid, 0)
    # The exit status would also count a finished run that left out a text.
    if not (folder / written).exists() or any(folder.glob("*.resume")):
        sys.exit(f"{command} failed")
    (folder / written).unlink()
    return usage


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100, 10_000], help="numbers of requests")
    parser.add_argument("--input", choices=INPUTS, default="requests")
    parser.add_argument("--tiny", action="store_true", help="build a tiny random model, and do not check its texts")
    options, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.tiny:
            # Elsewhere, since a child's peak starts from the memory of its parent.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(save_random_model, folder, TINY).result()
            flags += [f"--model={folder / 'model'}", "--no-verify"]
            os.environ["PROMPTDIFFUSION_CACHE"] = str(folder / "cache")
        usage_of(options.input, flags, folder, 1)  # a model's first run fills its caches
        print("| Requests | Peak memory, GB | CPU seconds |\n|---|---|---|")
        for count in options.sizes:
            usage = usage_of(options.input, flags, folder, count)
            peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
            print(f"| {count:,} | {peak / 1e9:.3f} | {usage.ru_utime + usage.ru_stime:.0f} |", flush=True)


if __name__ == "__main__":
    main()
