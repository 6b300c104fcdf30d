"""Writes the two reference pages from the code: `make docs`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

import pyarrow as pa
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from pipeline.catalog import TABLES
from pipeline.config import Config, section_of
from pipeline.stages import STAGES

NOTICE = "<!-- Written by `make docs`. Edit the code that it describes. -->"


def settings() -> Iterator[str]:
    yield "# Settings\n"
    yield f"{NOTICE}\n"
    yield "Every key of `prowess.toml`. An unknown one is an error. A section in double brackets may be repeated."
    yield from _section(Config, "")


def tables() -> Iterator[str]:
    yield "# Stages and tables\n"
    yield f"{NOTICE}\n"
    yield "## Stages\n"
    yield "| Stage | What it does | Runs with | Reads | Writes |\n|---|---|---|---|---|"
    for stage in STAGES:
        yield _row(f"`{stage.name}`", stage.summary, stage.source or "", _names(stage.reads), _names(stage.writes))
    yield "\n## Tables\n"
    yield "Times are UTC. `prowess query`, with no SQL, lists these with the views over them."
    for table in TABLES.values():
        yield f"\n### `{table.name}`\n\n{table.grain}\n"
        yield f"- Key: {_names(table.key)}" + (f". Partitioned by `{table.partition}`" if table.partition else "")
        yield "- Columns: " + ", ".join(f"`{field.name}` {_kind(field.type)}" for field in table.schema)


def _section(section: type[BaseModel], prefix: str) -> Iterator[str]:
    fields = section.model_fields
    yield "\n| Key | Default | Meaning |\n|---|---|---|"
    for name, field in fields.items():
        if not section_of(field.annotation):
            choices = _choices(field.annotation)
            yield _row(f"`{name}`", _default(field), f"{field.description}{f' Choices: {choices}.' * bool(choices)}")
    for name, field in fields.items():
        if inner := section_of(field.annotation):
            brackets = "[[{}]]" if get_origin(field.annotation) is list else "[{}]"
            yield f"\n## `{brackets.format(prefix + name)}`" + (f"\n\n{field.description}" if field.description else "")
            yield from _section(inner, f"{prefix}{name}.")


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, "", (), [], {}) else f"`{json.dumps(value, default=str)}`"


def _choices(annotation: Any) -> str:
    if get_origin(annotation) is Literal:
        return _names(get_args(annotation))
    return "".join(map(_choices, get_args(annotation)))


def _kind(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {_kind(kind.value_type)}"
    return str(kind).partition("[")[0].replace("date32", "date")


def _names(names: Any) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


PAGES = {Path(__file__).with_name(f"{page.__name__}.md"): "\n".join(page()) + "\n" for page in (settings, tables)}

if __name__ == "__main__":
    for path, text in PAGES.items():
        path.write_text(text)
