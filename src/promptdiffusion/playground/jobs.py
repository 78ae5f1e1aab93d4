"""The jobs that the page offers, each with its boxes and an example in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.playground import answers
from promptdiffusion.playground.boxes import Box, Facts, Gapped, Lines, Rows, Tick, Upload, WholeNumber
from promptdiffusion.playground.growing import File
from promptdiffusion.playground.rendering import asset
from promptdiffusion.playground.service import Service
from promptdiffusion.playground.wording import spaced
from promptdiffusion.writing.forms import AnyCatalogue


@dataclass(frozen=True)
class Job:
    title: str
    about: str
    button: str
    boxes: Sequence[Box]
    options: Sequence[Box]  # folded away, under the button
    run: Callable[[Service, answers.Values, int], answers.Answer] = answers.write


SEED = WholeNumber("seed", "Seed", hint="Leave it empty for new texts at each click.")
_COUNT = WholeNumber("count", "How many texts", "3", is_needed=True)
_KEEP = Lines("keep", "Phrases to use", hint="Up to 4, one a line.")
_LENGTH = WholeNumber("length", "Length in words")
_AVOID = Rows("avoid", "Values to avoid")
_PROMPT = Box("prompt", "Prompt", is_needed=True, lines=2)
_FACTS = Facts("attributes", "Facts", is_needed=True)
_SOURCE = Box("edit", "Your text", is_needed=True, lines=2)
_NEW_FACTS = Facts("attributes", "Facts to change")
_FIRST, _SECOND = Box("like", "First text", is_needed=True), Box("towards", "Last text", is_needed=True)
_EXAMPLES = Lines("examples", "Examples", hint="Up to 8, one a line.", is_needed=True, lines=3)

WRITE = Job(
    "Write",
    "Say what to write, and get a sentence or two.",
    "Write",
    [replace(_PROMPT, example="Thank a customer for their order.")],
    [_COUNT, _KEEP, _LENGTH],
)
DESCRIBE = Job(
    "Describe a record",
    "Give any fields and values. Each text states them.",
    "Describe",
    [replace(_FACTS, example=[["name", "The Olive"], ["food", "Ethiopian"], ["near", "the old harbour"]])],
    [_COUNT, Tick("invent", "Let it add details"), _KEEP, _LENGTH, _AVOID],
)
IMITATE = Job(
    "More like these",
    "Show a few texts of one kind, and get new ones.",
    "Write more",
    [
        replace(
            _EXAMPLES,
            example="Will it rain tomorrow?\nWhat is the weather like today?\nIs it going to be sunny this weekend?",
        )
    ],
    [_COUNT, _KEEP, _LENGTH],
)
REWRITE = Job(
    "Rewrite",
    "Reword a text, and keep its names and numbers.",
    "Rewrite",
    [
        replace(_SOURCE, example="The museum will be closed on 4 May because the roof needs repairs."),
        Box("prompt", "How", hint="Leave it empty, or try “make it polite”, “simpler” or “shorter”."),
    ],
    [_COUNT, _NEW_FACTS, _KEEP],
)
FILL = Job(
    "Fill a gap",
    "Type ___ wherever words are missing.",
    "Fill",
    [Gapped("fill", "Text with gaps", "I returned the shoes because ___.", is_needed=True, lines=2)],
    [_COUNT, _KEEP],
)
GROW = Job(
    "Grow a table",
    "Add rows to labelled texts, review them and download the table.",
    "Grow",
    [
        Upload("table", "Your table", File("messages.csv", asset("messages.csv").encode())),
        replace(_COUNT, label="New rows for each label", example="2"),
    ],
    [
        Box("text_column", "Text column", hint="Leave it empty to have it found."),
        Box("label_column", "Label column", hint="Leave it empty to have it found."),
        Tick("no_labels", "The table has no labels"),
    ],
    answers.grow_table,
)
BLEND = Job(
    "Blend",
    "Get texts that lead from one subject to another.",
    "Blend",
    [
        replace(_FIRST, example="The chef cooked fresh fish for dinner."),
        replace(_SECOND, example="The boat sailed out to sea at dawn."),
    ],
    [replace(_COUNT, example="5")],
    answers.blend,
)
WATCH = Job(
    "Watch",
    "See random noise become the plan of a text.",
    "Watch",
    [replace(_PROMPT, example="Ask about tomorrow's weather.")],
    [],
    answers.watch,
)


def jobs_for(catalogue: AnyCatalogue) -> list[Job]:
    if not isinstance(catalogue, Catalogue):
        return [WRITE, DESCRIBE, IMITATE, REWRITE, FILL, GROW, BLEND, WATCH]
    # The paper's form reads no prompt, and takes only the fields, values and labels that it was trained on.
    known = {spaced(field): values for field, values in catalogue.fields.items()}
    domain = max(catalogue.domains.values(), key=lambda domain: len(domain.fields))
    facts = replace(_FACTS, example=[[spaced(field), catalogue.fields[field][0]] for field in domain.fields[-4:]])
    pub, cafe = "The Mill is a cheap pub by the riverside.", "Aromi is a coffee shop that serves Chinese food."
    change = replace(_NEW_FACTS, example=[["food", "French"]] if "French" in known.get("food", ()) else None)
    one = replace(_COUNT, example="1")
    return [
        replace(DESCRIBE, about=f"This model knows the fields {', '.join(known)}.", boxes=[facts]),
        replace(IMITATE, boxes=[replace(_EXAMPLES, example=f"{pub}\n{cafe}")]),
        replace(REWRITE, about="Change a fact.", boxes=[replace(_SOURCE, example=cafe), change], options=[_KEEP, one]),
        replace(BLEND, boxes=[replace(_FIRST, example=pub), replace(_SECOND, example=cafe)]),
        replace(WATCH, boxes=[facts]),
    ]
