"""The default model beside what a user might run instead: its own backbone, and a small chat model.

Both alternatives get an instruction and three worked examples. Texts are kept in `--out` with the processor time that
they took, and are not written again, so delete a task's file to measure a change.
"""

import argparse
import json
from functools import cache
from pathlib import Path

import pandas
import torch
from reports import distinct_trigrams, perplexity, table
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

from promptdiffusion import PromptDiffusion, Request, Settings
from promptdiffusion.controls.control import in_words
from promptdiffusion.data.corpus import spread
from promptdiffusion.metrics.diversity import trigrams
from promptdiffusion.metrics.overlap import is_copy, words
from promptdiffusion.model.outside_models import EntailmentModel, LanguageModel
from promptdiffusion.model.pretrained import load_pretrained
from promptdiffusion.model.runtime import Runtime
from promptdiffusion.research.intervals import percentage
from promptdiffusion.research.tasks.defaults.suite import JUDGES
from promptdiffusion.research.tasks.defaults.tasks import Tasks
from promptdiffusion.research.tasks.edits import suite as edits
from promptdiffusion.storage import open_model

HERE, SMOL = Path(__file__).with_suffix(""), "HuggingFaceTB/SmolLM2-360M-Instruct"
BATCH, MOST_TOKENS = 25, 48
SAMPLED = {"do_sample": True, "temperature": 0.7, "top_p": 0.9}
# For each task: the instruction, the worked examples, and how the backbone and the chat model choose their words.
SHOTS = {
    "records": (
        "Write a short text that states every one of these facts exactly, and nothing else.",
        {
            "venue = Corn Hall, date = May 3rd, tickets = 4": "There are 4 tickets for Corn Hall on May 3rd.",
            "doctor = Ana Ruiz, city = Leeds": "Ana Ruiz is a doctor in Leeds.",
            "fare = $31, departure time = 7:15 am, stops = 1": "It leaves at 7:15 am, has 1 stop and costs $31.",
        },
        ({"num_beams": 4}, {}),
    ),
    "examples": (
        "Write one new message that asks for the same thing as these, in other words.",
        {
            "Where is my parcel? | My order hasn't come. | Any news on delivery?": "When will my package get here?",
            "I forgot my password. | I can't log in. | Reset my login, please.": "How do I get back into my account?",
            "Turn it up. | I can't hear the music. | Louder, please.": "Could you raise the volume?",
        },
        (SAMPLED, SAMPLED),
    ),
    "prompts": (
        "Write a short text, as this instruction asks. Give only the text itself.",
        {
            "Ask a plumber for a quote.": "Could you tell me what it would cost to replace our kitchen tap?",
            "Describe a fairground at night.": "Coloured bulbs swing above the stalls, and music fills the field.",
            "Tell passengers that the tram stop has moved.": "Please note that the tram stop is now on Mill Street.",
        },
        ({"num_beams": 4, "no_repeat_ngram_size": 3}, {}),
    ),
    "rewording": (
        "Say this in other words. Keep its meaning and every detail.",
        {
            "The shop shuts early on Mondays.": "On Mondays, the store closes sooner than usual.",
            "How can I make my phone charge faster?": "Is there a way to speed up charging on my phone?",
            "We cancelled the picnic because it rained.": "The rain made us call off the picnic.",
        },
        (SAMPLED, SAMPLED),
    ),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data-dir", type=Path)
parser.add_argument("--out", type=Path, default=HERE)
parser.add_argument("--split", choices=["test", "dev"], default="test")
parser.add_argument("--requests", type=int, default=50, help="for each task")
parser.add_argument("--no-scores", action="store_true", help="only write the texts")
options = parser.parse_args()
runtime, backbone_name = Runtime.choose(), open_model().config.backbone
fluency = LanguageModel(JUDGES["fluency"], runtime)


def given(request):
    facts = ", ".join(f"{in_words(name)} = {value}" for name, value in request.attributes.items())
    return request.edit or request.prompt or " | ".join(request.examples) or facts


@cache
def loaded(name, kind):
    network, tokenizer = load_pretrained(name, kind, runtime.dtype)
    return network.to(runtime.device), tokenizer


def backbone(task, requests):
    instruction, shots, (search, _) = SHOTS[task]
    network, tokenizer = loaded(backbone_name, AutoModelForSeq2SeqLM)
    start = instruction + "".join(f"\n\nInput: {asked}\nOutput: {answer}" for asked, answer in shots.items())
    inputs = tokenizer([f"{start}\n\nInput: {given(r)}\nOutput:" for r in requests], padding=True, return_tensors="pt")
    written = network.generate(**inputs.to(runtime.device), max_new_tokens=MOST_TOKENS, **search)
    return tokenizer.batch_decode(written, skip_special_tokens=True)


@torch.no_grad()
def chat(task, requests):
    """The worked examples are read once for a batch, so that they cost it little time."""
    (instruction, shots, (_, search)), (network, tokenizer) = SHOTS[task], loaded(SMOL, AutoModelForCausalLM)

    def spoken(turns, **more):
        messages = [{"role": ("user", "assistant")[n % 2], "content": turn} for n, turn in enumerate(turns)]
        return tokenizer.apply_chat_template(messages, tokenize=False, **more)

    turns = [turn for asked, answer in shots.items() for turn in (f"{instruction}\n{asked}", answer)]
    start = spoken(turns)
    ends = [spoken([*turns, f"{instruction}\n{given(r)}"], add_generation_prompt=True)[len(start) :] for r in requests]
    first, last = (
        tokenizer(texts, padding=True, padding_side="left", return_tensors="pt").to(runtime.device)
        for texts in ([start], ends)
    )
    past = network(**first, logits_to_keep=1).past_key_values
    past.batch_repeat_interleave(len(requests))
    inputs = {name: torch.cat([first[name].expand(len(requests), -1), last[name]], 1) for name in last}
    written = network.generate(**inputs, past_key_values=past, max_new_tokens=MOST_TOKENS, **search)
    return tokenizer.batch_decode(written[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)


default_model = cache(PromptDiffusion.from_pretrained)


def ours(_, requests):
    return [own.text for own in default_model().stream(requests, seed=0, settings=Settings(batch_size=BATCH))]


SYSTEMS = {"promptdiffusion": ours, "untuned backbone": backbone, "SmolLM2": chat}


def written(task, requests):
    """One run writes all three, so that their times can be compared."""
    path = options.out / f"{task}.json"
    if not path.exists():
        found = {}
        for system, write in SYSTEMS.items():
            write(task, requests[:1])  # loading is not timed
            torch.manual_seed(0)
            started = runtime.busy_seconds()
            texts = [
                text.strip() for n in range(0, len(requests), BATCH) for text in write(task, requests[n : n + BATCH])
            ]
            found[system] = {"seconds": round(runtime.busy_seconds() - started, 1), "texts": texts}
        made = {"requests": [options.split, len(requests)], "hardware": runtime.hardware, "systems": found}
        path.write_text(json.dumps(made, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    made = json.loads(path.read_text(encoding="utf-8"))
    if made["requests"] != [options.split, len(requests)]:
        raise SystemExit(f"{path} is for another --split or number of --requests; choose another --out.")
    return made


def of_suite(task, measure):
    numbers = spread(range(len(task.requests)), options.requests)
    human = {"human": [task.references[number][0] for number in numbers]}
    return [task.requests[number] for number in numbers], lambda texts: task.judges[measure](texts, numbers), human


def prompts(tasks):
    requests = spread(tasks.prompts().requests, options.requests)

    def judge(texts):
        path = options.out / "prompt-labels.json"
        labels = {(own["prompt"], own["text"]): own["good"] for own in json.loads(path.read_text(encoding="utf-8"))}
        pairs = [(request.prompt, text) for request, text in zip(requests, texts, strict=True)]
        if unread := [pair for pair in pairs if pair not in labels]:
            raise SystemExit(f"{path} has no label for {len(unread)} texts, such as {unread[0]}; read and add them.")
        return [labels[pair] for pair in pairs]

    return requests, judge, {}


def rewording(_):
    lines = (HERE / f"rewording-{options.split}.txt").read_text(encoding="utf-8").splitlines()
    sources, model = spread(lines, options.requests), EntailmentModel(edits.JUDGES["entailment"], runtime)

    def judge(texts):
        pairs = [*zip(texts, sources, strict=True)]
        fresh = [pair for pair in pairs if edits.is_fresh(*pair)]
        new, old = zip(*fresh, strict=True) if fresh else ((), ())
        odds = dict(zip(fresh, map(min, model.entailed(new, old), model.entailed(old, new)), strict=True))
        return [odds.get(pair, 0) > 0.5 for pair in pairs]

    return [Request(edit=source) for source in sources], judge, {"the sources": sources}


TASKS = {
    "records": lambda tasks: of_suite(tasks.sgd(), "Every name and number, and no other %"),
    "examples": lambda tasks: of_suite(tasks.banking77(), "The same, by TF-IDF %"),
    "prompts": prompts,
    "rewording": rewording,
}


def scores(requests, texts, judge):
    right, said = percentage(judge(texts)), [text for text in texts if text]
    shown = [request.texts or [given(request)] for request in requests]
    return {
        "Right %": right.value,
        "From": right.low,
        "To": right.high,
        "Perplexity": perplexity(fluency, said),
        "Words": sum(len(words(text)) for text in said) / len(said),
        "Distinct trigrams %": 100 * distinct_trigrams(said) / sum(len(trigrams(words(text))) for text in said),
        "Copied %": percentage([any(is_copy(t, own) for own in s) for t, s in zip(texts, shown, strict=True)]).value,
    }


options.out.mkdir(parents=True, exist_ok=True)
suite = Tasks(options.data_dir, options.split, 100, None, None)
report = (
    f"# What a user might pick instead\n\nSplit: {options.split}. `From` and `To` are the ends of a 95 % interval. "
    f"Perplexity is under {fluency.name}. `Copied` is a ROUGE-L of 80 or more with a text of the request. "
    f"Times are for batches of {BATCH}.\n"
)
for name in TASKS:
    requests, judge, beside = TASKS[name](suite)
    made = written(name, requests)
    if not options.no_scores:
        texts = {system: own["texts"] for system, own in made["systems"].items()} | beside
        frame = pandas.DataFrame({system: scores(requests, own, judge) for system, own in texts.items()}).T
        frame["Seconds a text"] = pandas.Series(
            {s: own["seconds"] / len(requests) for s, own in made["systems"].items()}
        )
        report += table(f"{name.capitalize()}: {len(requests)} texts a row, on {made['hardware']}", frame)
if not options.no_scores:
    (options.out / "report.md").write_text(report, encoding="utf-8")
    print(report)
