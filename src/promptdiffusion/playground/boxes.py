"""The kinds of box that a job's form is made of. Each builds its component, and reads and checks what is typed."""

import base64
from dataclasses import dataclass
from typing import Any

import gradio as gr
from gradio.components import Component

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.playground.growing import MAX_UPLOAD_BYTES, SUFFIXES, TOO_LARGE, File
from promptdiffusion.playground.rendering import asset, render
from promptdiffusion.request import GAP, MAX_EXAMPLE_CHARACTERS

MAX_DIGITS = 15


@dataclass(frozen=True)
class Box:
    """For a text."""

    key: str  # of a request, or of a job's own setting
    label: str
    example: Any = None
    hint: str | None = None
    is_needed: bool = False
    lines: int = 1

    def build(self) -> Component:
        return gr.Textbox(self.example, label=self.label, info=self.hint, lines=self.lines, max_lines=8)

    def read(self, typed: Any) -> Any:
        """None if it is empty."""
        if isinstance(typed, str) and len(typed) > MAX_EXAMPLE_CHARACTERS:
            raise self._error(f"has over {MAX_EXAMPLE_CHARACTERS:,} characters; shorten it")
        value = self._parsed(typed.strip() if isinstance(typed, str) else typed) if typed is not None else None
        if value not in (None, "", [], {}):
            return value
        if self.is_needed:
            raise self._error("is empty; fill it in")
        return None

    def _parsed(self, typed: Any) -> Any:
        return typed

    def _error(self, fault: str) -> PromptDiffusionError:
        return PromptDiffusionError(f"“{self.label}” {fault}.")


class Lines(Box):
    def _parsed(self, typed: str) -> list[str]:
        return [line for line in typed.splitlines() if line.strip()]


class Gapped(Box):
    def _parsed(self, typed: str) -> str:
        if not GAP.search(typed):
            raise self._error("has no gap; type ___ where words are missing")
        return typed


class WholeNumber(Box):
    """Gradio's own box for numbers reports a fault in a pop-up, and reads a slip as nothing."""

    def _parsed(self, typed: str) -> int | None:
        if typed and not (typed.isdecimal() and len(typed) <= MAX_DIGITS):
            raise self._error(f"takes a whole number of up to {MAX_DIGITS} digits")
        return int(typed) if typed else None


class Tick(Box):
    def build(self) -> Component:
        return gr.Checkbox(label=self.label)


class Rows(Box):
    """Free rows of field and value. A field may have several values."""

    def build(self) -> Component:
        template = render("rows.html", box=self)
        return gr.HTML(self.example or [["", ""]], html_template=template, js_on_load=asset("rows.js"))

    def _parsed(self, typed: list[list[str]]) -> dict[str, Any]:
        values: dict[str, list[str]] = {}
        for number, (field, value) in enumerate(([cell.strip() for cell in row] for row in typed), 1):
            if bool(field) != bool(value):
                raise self._error(
                    f"has no {'value' if field else 'field'} in row {number}; fill it in, or remove the row"
                )
            if field:
                values.setdefault(field, []).append(value)
        return values


class Facts(Rows):
    def _parsed(self, typed: list[list[str]]) -> dict[str, Any]:
        facts = super()._parsed(typed)
        for field in (field for field, values in facts.items() if len(values) > 1):
            raise self._error(f"has the field {field[:50]!r} twice; keep one, or put both values in one row")
        return {field: value for field, (value,) in facts.items()}


class Upload(Box):
    """The browser sends the file with the click. Gradio's own uploads stay on disk, for anyone who has the path."""

    def build(self) -> Component:
        limits = {"most_bytes": MAX_UPLOAD_BYTES, "too_large": TOO_LARGE}
        template = render("upload.html", box=self, suffixes=SUFFIXES, **limits)
        return gr.HTML("", html_template=template, js_on_load=asset("upload.js"))

    def _parsed(self, typed: dict[str, str] | str) -> File:
        if isinstance(typed, str):
            return self.example
        if "base64" not in typed:
            raise PromptDiffusionError(TOO_LARGE)
        return File(typed["name"], base64.b64decode(typed["base64"]))
