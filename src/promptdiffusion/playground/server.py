"""The HTTP API, and starting the server."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import gradio as gr
from pydantic import ValidationError, validate_call
from starlette.middleware import Middleware
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from promptdiffusion.errors import PromptDiffusionError, first_line
from promptdiffusion.playground.environment import drop_gradio_variables
from promptdiffusion.playground.page import MODEL_QUEUE, build_page
from promptdiffusion.playground.rendering import asset
from promptdiffusion.playground.service import Service
from promptdiffusion.progress import collected_notices, notify
from promptdiffusion.writing.output import as_line

MAX_BODY_BYTES = 100_000
MAX_WAITING = 64
_FONT = gr.themes.LocalFont("Source Sans Pro", weights=(400, 700))  # Gradio's semi-bold file lacks Latin letters


def start(service: Service, host: str, port: int | None, *, share: bool) -> gr.Blocks:
    """It returns once the server answers."""
    drop_gradio_variables()
    host = host.removeprefix("[").removesuffix("]")
    with gr.Blocks(title="promptdiffusion", analytics_enabled=False) as blocks:
        build_page(service)
        _add_api(service)
    guards = [Middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES), Middleware(_without_files)]
    try:
        family, *_, address = socket.getaddrinfo(host, port or 0, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()  # Gradio tries only 127.0.0.1 before it starts a thread
        blocks.queue(max_size=MAX_WAITING, default_concurrency_limit=1, api_open=False).launch(
            server_name=f"[{host}]" if ":" in host else host,  # it goes into a URL
            server_port=port,
            share=share,
            app_kwargs={"middleware": guards},
            theme=gr.themes.Default(font=[_FONT, "sans-serif"]),
            css=asset("page.css"),
            footer_links=["api"],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            mcp_server=False,
            prevent_thread_lock=True,
            quiet=True,
        )
    except (OSError, UnicodeError):
        raise PromptDiffusionError(
            f"Cannot listen on {host} port {port}; give a free --port, and a --host that is this machine's."
        ) from None
    notify(f"Serving at {' and '.join(filter(None, [blocks.local_url, blocks.share_url]))}; Ctrl+C stops it.")
    return blocks


def _without_files(app: ASGIApp) -> ASGIApp:
    """Gradio would store uploads, and hand out any file of its cache. The page needs neither."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_for_files = scope.get("path", "").startswith(("/gradio_api/file", "/gradio_api/upload"))
        await (Response(status_code=403) if is_for_files else app)(scope, receive, send)

    return guarded


def _add_api(service: Service) -> None:
    def generate(request: dict[str, Any], n: int = 1, seed: int | None = None, verify: bool = False) -> dict:
        """Texts for a request, as the lines of `generate --format jsonl`. Edits and blends are requests too."""
        with _as_api_errors(), collected_notices() as notices:
            _check_types(n=n, seed=seed, verify=verify)
            return {"results": [*map(as_line, service.generate([request], n, seed, verify=verify))], "notices": notices}

    def watch(request: dict[str, Any], seed: int | None = None) -> list[dict]:
        """Each step's share of noise, and its text."""
        with _as_api_errors():
            _check_types(seed=seed)
            return [{"noise": step.noise, "text": step.text} for step in service.watch(request, seed)]

    def fields() -> dict[str, list[str]]:
        """The fields and values that the model knows."""
        return {field: [*values] for field, values in service.catalogue.fields.items()}

    for endpoint in (generate, watch, fields):
        gr.api(endpoint, concurrency_id=MODEL_QUEUE)


@validate_call(config={"strict": True})
def _check_types(n: int = 1, seed: int | None = None, verify: bool = False) -> None:
    """Gradio passes on whatever JSON it is sent."""


@contextmanager
def _as_api_errors() -> Iterator[None]:
    try:
        yield
    except (PromptDiffusionError, ValidationError) as error:
        raise gr.Error(first_line(error), print_exception=False) from None
