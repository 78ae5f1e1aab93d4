"""Peak resident memory of `generate`, mapped files included, for a short and a long run. Linux and macOS.

Other arguments, such as --precision fp32, are passed on to `generate`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PAPER_MODEL = Path(__file__).parents[1] / "models" / "paper"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, nargs="+", default=[10, 10_000])
    parser.add_argument("--model", default=PAPER_MODEL)
    options, passed_on = parser.parse_known_args()
    print("| Texts | Peak memory, GB | Seconds |\n|---|---|---|")
    for count in options.texts:
        with tempfile.TemporaryDirectory() as folder:
            flags = ["--set", "food=Italian", "-n", str(count), "--seed", "0", "--out", f"{folder}/texts.jsonl"]
            flags.append(f"--model={options.model}")
            started = time.perf_counter()
            process = subprocess.Popen([sys.executable, "-m", "promptdiffusion", "generate", *flags, *passed_on])
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit("generate failed")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        print(f"| {count:,} | {peak / 1e9:.2f} | {time.perf_counter() - started:.0f} |", flush=True)


if __name__ == "__main__":
    main()
