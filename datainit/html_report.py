"""Prose, tables and pictures as one HTML page that needs nothing from the network."""

import base64
import html
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import mistune
lazy import nbformat  # It takes a second, which every notebook would pay.

from datainit.paths import atomic

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 58rem; margin: 2rem auto; padding: 0 1rem; }
img { max-width: 100%; display: block; margin: 1rem 0; }
table { border-collapse: collapse; font-size: 0.9rem; }
th, td { border-bottom: 1px solid #ccc; padding: 0.3rem 0.7rem; text-align: left; }
pre { background: #f4f4f4; padding: 0.7rem; overflow-x: auto; }
blockquote { border-left: 4px solid #E69F00; margin-left: 0; padding-left: 1rem; }
"""


class Picture(NamedTuple):
    png: bytes
    alt: str


type Part = str | Picture  # Text is Markdown.


def parts_of(notebook: Path) -> Iterator[Part]:
    """The prose and the results, without the code or the cells tagged "notebook-only"."""
    for cell in nbformat.read(notebook, as_version=4).cells:
        if "notebook-only" in cell.metadata.get("tags", []):
            continue
        if cell.cell_type == "markdown":
            yield cell.source
        for output in cell.get("outputs", []):
            data = output.get("data", {})
            if "image/png" in data:
                alt = output.metadata.get("image/png", {}).get("alt", "")
                yield Picture(base64.b64decode(data["image/png"]), alt)
            elif "text/markdown" in data:
                yield data["text/markdown"]


def write(parts: Iterable[Part], page: Path) -> None:
    body = "\n".join(map(_html, parts))
    title = re.search("<h1>(.*?)</h1>", body)
    head = f'<meta charset="utf-8"><title>{title[1] if title else ""}</title><style>{STYLE}</style>'
    with atomic(page) as file:
        file.write(f'<!doctype html>\n<html lang="en">{head}\n{body}</html>\n'.encode())


def _html(part: Part) -> str:
    if isinstance(part, Picture):
        encoded = base64.b64encode(part.png).decode()
        return f'<img alt="{html.escape(part.alt)}" src="data:image/png;base64,{encoded}">'
    return str(mistune.create_markdown(escape=True, plugins=["table"])(part))
