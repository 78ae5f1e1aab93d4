"""The page's own HTML, styles and scripts. Templates escape every value, so a user's text stays text."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

_ASSETS = Path(__file__).with_name("assets")
_TEMPLATES = Environment(loader=FileSystemLoader(_ASSETS), autoescape=True, undefined=StrictUndefined)


def asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def render(name: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(name).render(values)


def data_url(content: bytes) -> str:
    """A download that is no file on the server."""
    return "data:application/octet-stream;base64," + base64.b64encode(content).decode()
