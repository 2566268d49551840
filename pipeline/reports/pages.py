"""Self-contained HTML pages."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from ..console import percent
from ..store.files import write_text

PAGE = "report.html"


def data_url(content: bytes, format: str) -> str:
    return f"data:image/{format};base64,{base64.b64encode(content).decode()}"


def write_page(folder: Path, template: str, **values: Any) -> Path:
    loader = jinja2.FileSystemLoader(Path(__file__).with_name("templates"))
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = percent
    write_text(folder / PAGE, environment.get_template(template).render(values))
    return folder / PAGE
