"""The column of controls that all tabs share, and the request that it states."""

from collections.abc import Mapping
from typing import Any

import gradio as gr

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import Catalogue

Values = Mapping[Any, Any]  # by component


class OpenControls:
    """For the default form, which takes any prompt, field and value."""

    def __init__(self) -> None:
        self._prompt = gr.Textbox(label="Prompt", placeholder="Write a complaint about a late parcel.")
        self._facts = gr.Textbox(label="Facts, one a line", placeholder="name = The Olive\nfood = Ethiopian", lines=3)
        self._examples = gr.Textbox(label="Examples, one a line", lines=2)
        self._keep = gr.Textbox(label="Keep this phrase")
        with gr.Row():
            self._length = gr.Number(0, precision=0, label="Words (0 for any)", min_width=150)
            self.seed = gr.Number(1, precision=0, label="Seed (empty for a new one)", min_width=150)
        self._invent = gr.Checkbox(label="Let it add details to the facts")
        self.verify = gr.State(True)
        self.inputs = set(vars(self).values())

    def changes(self, values: Values) -> dict[str, Any]:
        facts = [line.partition("=") for line in _lines(values[self._facts])]
        for line, _, _ in (fact for fact in facts if not fact[1]):
            raise PromptDiffusionError(f"The fact {line[:50]!r} has no '='; write it as field = value.")
        return {
            "prompt": (values[self._prompt] or "").strip() or None,
            "attributes": {field: value for field, _, value in facts},
            "only": False if values[self._invent] else None,
            "examples": _lines(values[self._examples]),
            "keep": _lines(values[self._keep]),
            "length": values[self._length] or None,
        }

    request = changes


def _lines(text: str | None) -> list[str]:
    return [line for line in (text or "").splitlines() if line.strip()]


class Controls:
    """For the paper's form, which takes only the fields and values that it knows."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, domains = catalogue, [*catalogue.domains]
        self._domain = gr.Radio(domains, value=domains[0], label="Domain", visible=len(domains) > 1)
        self._fields: dict[str, gr.Dropdown] = {}
        with gr.Row():
            for field in dict.fromkeys(field for domain in catalogue.domains.values() for field in domain.fields):
                takes_own = field in catalogue.placeholders
                self._fields[field] = gr.Dropdown(
                    ["", *catalogue.fields[field]],
                    value="",
                    label=f"{field} (or your own)" if takes_own else field,
                    allow_custom_value=takes_own,
                    visible=field in catalogue.domains[domains[0]].fields,
                    min_width=150,
                )
        self._pairs = {
            f"{field}={value}": (field, value) for field in self._fields for value in catalogue.fields[field]
        }
        with gr.Row():
            self._avoid = gr.Dropdown([*self._pairs], value=[], multiselect=True, label="Avoid", min_width=150)
            self._keep = gr.Textbox(label="Keep this phrase", min_width=150)
        with gr.Row():
            self._length = gr.Number(0, precision=0, label="Words (0 for any)", min_width=150)
            self.seed = gr.Number(1, precision=0, label="Seed (empty for a new one)", min_width=150)
        self.verify = gr.Checkbox(label="Verify, and redraw the misses (not in Watch)")
        self._domain.change(self._show, self._domain, [*self._fields.values()], queue=False, api_visibility="private")
        self.inputs = {self._domain, self._avoid, self._keep, self._length, self.seed, self.verify}
        self.inputs.update(self._fields.values())

    def changes(self, values: Values) -> dict[str, Any]:
        shown, avoid = self._catalogue.domains[values[self._domain]].fields, dict[str, list[str]]()
        for field, value in map(self._pairs.__getitem__, values[self._avoid] or ()):
            avoid.setdefault(field, []).append(value)
        return {
            "attributes": {field: value for field in shown if (value := (values[self._fields[field]] or "").strip())},
            "avoid": avoid,
            "keep": (values[self._keep] or "").strip() or None,
            "length": values[self._length] or None,
        }

    def request(self, values: Values) -> dict[str, Any]:
        request = self.changes(values)
        return request | {"attributes": request["attributes"] or self._catalogue.asking_for(values[self._domain])}

    def _show(self, domain: str) -> dict[gr.Dropdown, Any]:
        shown = self._catalogue.domains[domain].fields
        return {box: gr.update(visible=field in shown) for field, box in self._fields.items()}
