"""Peak memory, mapped files aside, and time of `train` as a table grows. Linux only.

The rows are made up. The number of steps is fixed, so what grows is reading, encoding and preparing the texts.
"""

import argparse
import csv
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAPER_MODEL = Path(__file__).parents[1] / "models" / "paper"
ASKS = ("Where is", "Please cancel", "I cannot find", "Who changed", "Send me")
THINGS = ("card", "invoice", "parcel", "password", "refund", "booking", "licence", "receipt", "order", "ticket")
PLACES = ("Oslo", "Lima", "Cairo", "Perth", "Quito", "Accra", "Hanoi", "Turin")


def write_table(path, rows):
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "label"])
        for number in range(rows):
            thing = rng.choice(THINGS)
            writer.writerow([f"{rng.choice(ASKS)} {thing} {number} from {rng.choice(PLACES)}?", thing])


def private_bytes(pid):
    found = re.findall(r"^Rss(?:Anon|Shmem):\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.MULTILINE)
    return 1024 * sum(map(int, found))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--start-from", default=PAPER_MODEL)
    options = parser.parse_args()
    print("| Rows | Peak memory, GB | Seconds |\n|---|---|---|")
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder) / "table.csv", rows)
            flags = [f"{folder}/table.csv", f"--steps={options.steps}", f"--out={folder}/model"]
            flags.append(f"--start-from={options.start_from}")
            started, peak = time.perf_counter(), 0
            process = subprocess.Popen([sys.executable, "-m", "promptdiffusion", "train", *flags])
            while process.poll() is None:
                peak = max(peak, private_bytes(process.pid))
                time.sleep(0.05)
        if process.returncode:
            sys.exit("train failed")
        print(f"| {rows:,} | {peak / 1e9:.2f} | {time.perf_counter() - started:.0f} |", flush=True)


if __name__ == "__main__":
    main()
