"""The page: a tab for each job, whose answer or error replaces the one before."""

import json
from functools import partial
from typing import Any

import gradio as gr

from promptdiffusion.errors import PromptDiffusionError
from promptdiffusion.playground.answers import grow_table
from promptdiffusion.playground.growing import Grown
from promptdiffusion.playground.jobs import SEED, Job, jobs_for
from promptdiffusion.playground.rendering import asset, data_url, render
from promptdiffusion.playground.service import Service
from promptdiffusion.playground.wording import in_page_words
from promptdiffusion.progress import collected_notices
from promptdiffusion.request import MAX_EXAMPLE_CHARACTERS
from promptdiffusion.seeds import new_seed

MODEL_QUEUE = "model"  # one call at a time, whichever tab or endpoint makes it
_FAILED = "The server gave no answer. It may be busy or stopped, or the boxes may hold too much text together."
# A long paste would be over the limit of a call. One character too many is enough to be told so.
_CLIP = f"""(...values) => values.map(function clip(value) {{
    if (Array.isArray(value)) return value.map(clip);
    if (typeof value !== "string") return value;
    return [...value].slice(0, {MAX_EXAMPLE_CHARACTERS + 1}).join("");
}})"""
_SAVE = "(file) => { if (file) Object.assign(document.createElement('a'), file).click(); }"


def build_page(service: Service) -> None:
    gr.HTML(render("heading.html"))
    with gr.Tabs(overflow_behavior="wrap"):
        for job in jobs_for(service.catalogue):
            with gr.Tab(job.title):
                _build_tab(service, job)


def _build_tab(service: Service, job: Job) -> None:
    with gr.Row():
        with gr.Column(scale=2):
            gr.HTML(render("message.html", kind="about", message=job.about))
            inputs = [box.build() for box in job.boxes]
            button = gr.Button(job.button, variant="primary")
            with gr.Accordion("Options", open=False):
                inputs += [box.build() for box in (*job.options, SEED)]
        with gr.Column(scale=3):
            waiting = render("message.html", kind="empty", message=f"Press “{job.button}” to try the example.")
            shown, grown = gr.HTML(waiting, js_on_load=asset("answer.js"), elem_classes="answer"), gr.State()
    button.click(None, None, shown, js=_showing("working", "Working…"))
    button.click(
        partial(answer_html, service, job),
        inputs,
        [shown, grown],
        js=_CLIP,
        show_progress="hidden",
        concurrency_id=MODEL_QUEUE,
        api_visibility="private",
    ).failure(None, None, shown, js=_showing("error", _FAILED))
    if job.run is grow_table:
        file = gr.JSON(visible=False)
        saving = shown.submit(_download, grown, [file, shown], show_progress="hidden", api_visibility="private")
        saving.success(None, file, js=_SAVE)
        saving.failure(None, None, shown, js=_showing("error", _FAILED))


def answer_html(service: Service, job: Job, *typed: Any) -> tuple[str, Grown | None]:
    boxes = [*job.boxes, *job.options, SEED]
    reworded = partial(in_page_words, labels={box.key: box.label for box in boxes}, fields=service.catalogue.fields)
    try:
        with collected_notices() as notices:
            read = {box.key: box.read(own) for box, own in zip(boxes, typed, strict=True)}
            values = {key: value for key, value in read.items() if value is not None}
            seed = values.pop(SEED.key, new_seed())
            answer = job.run(service, values, seed)
    except PromptDiffusionError as error:
        return render("message.html", kind="error", message=reworded(str(error))), None
    return render(answer.template, seed=seed, notices=notices, reworded=reworded, **answer.shown), answer.grown


def _download(grown: Grown | None, review: gr.EventData) -> tuple[dict[str, str] | None, Any]:
    if grown is None:
        return None, render("message.html", kind="error", message="These rows have expired; grow the table again.")
    name, content = grown.file(review.kept)
    return {"download": name, "href": data_url(content)}, gr.skip()


def _showing(kind: str, message: str) -> str:
    """A script, so that it works while the server is busy or gone."""
    return f"() => {json.dumps(render('message.html', kind=kind, message=message))}"
