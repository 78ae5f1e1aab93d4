"""The page. Users' text and errors go only into components that show plain text: Gradio's pop-ups render HTML."""

from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.paper.catalogue import Catalogue
from promptdiffusion.playground.controls import Controls, OpenControls, Values
from promptdiffusion.playground.service import ADDED, MAX_TEXTS, REMOVED, Service, marked_changes
from promptdiffusion.progress import collected_notices
from promptdiffusion.request import Result, blend_requests
from promptdiffusion.writing.output import format_lines

MODEL_QUEUE = "model"  # one call at a time, whichever tab or endpoint makes it


class Page:
    def __init__(self, service: Service) -> None:
        self._service = service
        gr.Markdown("# promptdiffusion\nEverything that it writes is invented, the news included.")
        with gr.Row():
            with gr.Column(scale=2):
                self._controls = (
                    Controls(known) if isinstance(known := service.catalogue, Catalogue) else OpenControls()
                )
            with gr.Column(scale=3):
                self._notice = gr.Textbox(label="Notice", visible=False, interactive=False, render=False)
                self._prompt = gr.Textbox(label="The prompt as built", interactive=False, render=False)
                for title, build in (
                    ("Generate", self._generating),
                    ("Edit", self._editing),
                    ("Blend", self._blending),
                    ("Watch", self._watching),
                ):
                    with gr.Tab(title):
                        build()
                self._notice.render()
                self._prompt.render()

    def _generating(self) -> None:
        count = gr.Slider(1, MAX_TEXTS, 3, step=1, label="How many")
        button, texts = gr.Button("Write", variant="primary"), gr.Textbox(label="Texts", lines=5, interactive=False)

        def run(values: Values) -> dict[Any, Any]:
            request = self._controls.request(values)
            return {texts: _lines(self._write([request], int(values[count]), values))} | self._shown(request)

        self._on_click(button, run, [count], [texts])

    def _editing(self) -> None:
        source = gr.Textbox(label="Your text", info="Set on the left what should change.", lines=2)
        with gr.Row():
            strength = gr.Slider(0, 1, 0.5, step=0.05, label="Strength, from close to free", scale=3)
            is_usual = gr.Checkbox(True, label="Choose it for me", min_width=120)
        strength.input(lambda: False, None, is_usual, queue=False, api_visibility="private")
        button = gr.Button("Rewrite", variant="primary")
        colours = {ADDED: "green", REMOVED: "red"}
        changes = gr.HighlightedText(label="Changes", color_map=colours, show_legend=True, show_inline_category=False)
        text = gr.Textbox(label="Edited text", interactive=False)

        def run(values: Values) -> dict[Any, Any]:
            request = self._controls.changes(values) | {"edit": values[source] or ""}
            request["strength"] = None if values[is_usual] else values[strength]
            results = self._write([request], 1, values)
            marked = marked_changes(values[source], results[0].text)
            return {changes: marked, text: _lines(results)} | self._shown(request)

        self._on_click(button, run, [source, strength, is_usual], [changes, text])

    def _blending(self) -> None:
        first, second = gr.Textbox(label="First text"), gr.Textbox(label="Second text")
        button = gr.Button("Write the steps between", variant="primary")
        texts = gr.Textbox(label="From the first to the second", lines=5, interactive=False)

        def run(values: Values) -> dict[Any, Any]:
            points = blend_requests(values[first] or "", values[second] or "", 5)
            requests = [self._controls.changes(values) | point.model_dump(exclude_defaults=True) for point in points]
            return {texts: _lines(self._write(requests, 1, values))} | self._shown(requests[2])

        self._on_click(button, run, [first, second], [texts])

    def _watching(self) -> None:
        button, steps = gr.Button("Denoise", variant="primary"), gr.State([])
        step = gr.Slider(0, 1, 0, step=1, label="Step", interactive=True)
        noise = gr.Textbox(label="Noise in the latent", interactive=False)
        text = gr.Textbox(label="What the decoder makes of it", lines=3, interactive=False)

        def at(seen: Sequence[tuple[float, str]], place: float) -> dict[Any, Any]:
            share, written = seen[min(max(int(place), 0), len(seen) - 1)] if seen else (1.0, "")
            return {noise: f"{share:.0%}", text: written}

        def run(values: Values) -> dict[Any, Any]:
            request = self._controls.request(values)
            seen = self._service.watch(request, values[self._controls.seed])
            return {steps: seen, step: gr.update(maximum=len(seen) - 1, value=0)} | at(seen, 0) | self._shown(request)

        self._on_click(button, run, [], [steps, step, noise, text])
        step.change(at, [steps, step], [noise, text], queue=False, show_progress="hidden", api_visibility="private")

    def _write(self, requests: Sequence[Any], n: int, values: Values) -> list[Result]:
        return self._service.generate(requests, n, values[self._controls.seed], verify=values[self._controls.verify])

    def _shown(self, request: Any) -> dict[Any, Any]:
        return {self._prompt: self._service.prompt(request)}

    def _on_click(
        self, button: gr.Button, run: Callable[[Values], dict[Any, Any]], inputs: list[Any], outputs: list[Any]
    ) -> None:
        def answer(values: Values) -> dict[Any, Any]:
            with collected_notices() as notices:
                try:
                    shown = run(values)
                except PromptDiffusionError as error:
                    shown, notices = {}, [str(error)]
            return shown | {self._notice: gr.update(value="\n".join(notices), visible=bool(notices))}

        every_input, every_output = self._controls.inputs | {*inputs}, [*outputs, self._notice, self._prompt]
        button.click(answer, every_input, every_output, concurrency_id=MODEL_QUEUE, api_visibility="private")


def _lines(results: Sequence[Result]) -> str:
    return "\n\n".join(format_lines(results, "text").decode().splitlines())
