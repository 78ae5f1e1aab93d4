"""What a request can ask for. Each control writes its piece of the prompt and checks a draft."""

from promptdiffusion.controls import examples, facts, fill, instruction, keep, labels, length, rewrite, wording
from promptdiffusion.controls.control import Brief, Control, Fault

# In the order of their pieces.
CONTROLS: tuple[Control, ...] = (instruction, labels, facts, keep, length, examples, rewrite, fill, wording)


def prompt_for(brief: Brief) -> str:
    return " ".join(filter(None, (control.piece(brief) for control in CONTROLS))) or "Write a text."


def faults_of(text: str, brief: Brief) -> list[Fault]:
    return list(dict.fromkeys(fault for control in CONTROLS for fault in control.faults(text, brief)))
