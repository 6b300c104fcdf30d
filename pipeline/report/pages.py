"""Sections as one HTML file that needs no network."""

import os
from collections.abc import Sequence
from datetime import UTC, date, datetime
from importlib.metadata import distribution
from pathlib import Path

import jinja2

from pipeline.report.blocks import Section, spelled

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("pipeline.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"spelled": spelled, "kind": lambda value: type(value).__name__}
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "default": date.isoformat}


def write_page(path: Path, title: str, subtitle: str, sections: Sequence[Section], with_names: bool = True) -> Path:
    # Only Plotly's JavaScript is used. Its Python package is slow to import.
    library = Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js")))
    page = _TEMPLATES.get_template("page.html").render(
        title=title,
        subtitle=subtitle,
        written=datetime.now(UTC),
        sections=[section.shown(with_names) for section in sections],
        plotly=library.read_text("utf-8"),
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.write_text(page, "utf-8")
    return draft.replace(path)
