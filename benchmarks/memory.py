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

# The command and its flag, the file that it reads, and the one that it writes.
INPUTS = {
    "requests": ("generate", "--requests", "requests.jsonl", "out.jsonl"),
    "records": ("generate", "--records", "records.csv", "out.csv"),
    "edit": ("edit", "--records", "texts.csv", "out.csv"),
}
ITEMS, COLOURS = ("kettle", "lamp", "chair", "jacket", "bicycle"), ("red", "green", "black")


def record(number):
    return {"item": ITEMS[number % len(ITEMS)], "colour": COLOURS[number % len(COLOURS)], "price": f"${number + 10}"}


def sentence(number):
    return "The {colour} {item} costs {price}.".format(**record(number))


def write_inputs(folder, count):
    with (folder / "requests.jsonl").open("w") as file:
        file.writelines(json.dumps({"attributes": record(number)}) + "\n" for number in range(count))
    for name, row in {"records.csv": record, "texts.csv": lambda number: {"text": sentence(number)}}.items():
        with (folder / name).open("w", newline="") as file:
            table = csv.DictWriter(file, row(0))
            table.writeheader()
            table.writerows(map(row, range(count)))


def save_tiny_model(folder):
    """The default form with random weights. It writes 8 tokens from a plan of 2 steps."""
    import torch
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast, T5Config, T5ForConditionalGeneration

    from promptdiffusion.model.config import Defaults, ModelConfig, Shape
    from promptdiffusion.model.runtime import Runtime
    from promptdiffusion.model.vocabulary import PLACEHOLDERS
    from promptdiffusion.settings import Sampling
    from promptdiffusion.storage import save_model
    from promptdiffusion.training.corpus_job import untrained

    pieces = Tokenizer(models.BPE(unk_token="<unk>"))
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    pieces.post_processor = processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 1)])
    trainer = trainers.BpeTrainer(vocab_size=200, special_tokens=["<pad>", "</s>", "<unk>"], show_progress=False)
    pieces.train_from_iterator([bytes(range(32, 127)).decode(), *map(sentence, range(15))], trainer)
    pieces.add_special_tokens([f"<extra_id_{number}>" for number in range(PLACEHOLDERS)])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=pieces, pad_token="<pad>", eos_token="</s>", unk_token="<unk>")
    torch.manual_seed(0)
    size = {"vocab_size": len(tokenizer)}
    t5 = T5Config(**size, d_model=32, d_kv=16, d_ff=32, num_layers=1, num_heads=2, decoder_start_token_id=0)
    bert = BertConfig(**size, hidden_size=32, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
    networks = {"backbone": T5ForConditionalGeneration(t5), "embedder": BertModel(bert)}
    for name, network in networks.items():
        network.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    config = ModelConfig(
        **{name: str(folder / name) for name in networks},
        shape=Shape(lora_rank=2, reader_width=16, denoiser_width=32, denoiser_blocks=1, max_tokens=8),
        classes={},
        defaults=Defaults(**dict.fromkeys(Defaults.model_fields, Sampling(steps=2))),
    )
    save_model(untrained(config, Runtime.choose("cpu", "fp32"), 0), folder / "model")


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
                pool.submit(save_tiny_model, folder).result()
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
