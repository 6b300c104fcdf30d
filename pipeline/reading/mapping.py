"""Binds a source's fields to the columns of one file, and computes them for each batch."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import UserError
from pipeline.reading import engine
from pipeline.reading.expressions import Expression, alias, parse_expression, parse_statement
from pipeline.reading.names import loose, ordinary
from pipeline.reading.presets import Preset, presets
from pipeline.reading.records import Batch, Column, Records
from pipeline.reading.settings import Source
from pipeline.reading.values import as_plain_text

Partitions = tuple[tuple[str, str | None], ...]


class MappingError(UserError):
    """The source's fields do not fit the file's columns."""


@dataclass(frozen=True)
class Place:
    """Where a name's value is: a column, and a path into the JSON that the column holds."""

    column: Column
    inside: Column = ()
    seen: bool = True


@dataclass(frozen=True)
class Layout:
    """The columns that one file offers."""

    columns: tuple[Column, ...]
    partitions: tuple[str, ...] = ()
    sampled: bool = False

    def find(self, name: Column) -> list[Place]:
        """`context.sessionId` is a nested field, a flattened `context_session_id`, or a key in a JSON column."""
        for length in range(len(name), 0, -1):
            outer, inside = name[:length], name[length:]
            found = self._matches(outer)
            if found and inside and any(column[: len(found[0])] == found[0] != column for column in self.columns):
                return [Place(found[0] + inside, seen=False)] if self.sampled else []
            if found:
                return [Place(column, inside) for column in found]
        return [Place(name, seen=False)] if self.sampled else []

    def has(self, name: Column) -> bool:
        return any(place.seen for place in self.find(name))

    def _matches(self, name: Column) -> list[Column]:
        if name in self.columns:
            return [name]
        key = loose("".join(name))
        found = [column for column in self.columns if key and loose("".join(column)) == key]
        return found or [(partition,) for partition in self.partitions if loose(partition) == key]

    def __str__(self) -> str:
        names = [".".join(column) for column in self.columns] + list(self.partitions)
        return ", ".join(name[:40] for name in names[:40]) + (", ..." if len(names) > 40 else "")


@dataclass(frozen=True)
class Mapping:
    fields: dict[str, Expression]
    described: dict[str, str]  # each field as a setting would give it; those of a preset are left out
    absent: tuple[str, ...]  # fields that the settings map to a column this file lacks
    places: dict[Column, list[Place]]
    layout: Layout

    @property
    def columns(self) -> list[Column]:
        """The columns to read from the file: at least one, since rows must be counted."""
        wanted = dict.fromkeys(place.column for places in self.places.values() for place in places)
        stored = [column for column in wanted if column in self.layout.columns or not self._is_partition(column)]
        return stored or [*self.layout.columns, ("",)][:1]

    def _is_partition(self, column: Column) -> bool:
        return len(column) == 1 and column[0] in self.layout.partitions

    def apply(self, batch: Batch, partitions: Partitions) -> dict[str, pa.Array]:
        """Each mapped field. A plain column keeps its type; an expression sees every column as text."""
        inputs = self._inputs(batch, partitions)
        result = {field: inputs[rule.names[0]] for field, rule in self.fields.items() if rule.sql is None}
        if computed := {field: rule for field, rule in self.fields.items() if rule.sql}:
            names = dict.fromkeys(name for rule in computed.values() for name in rule.names)
            table = {alias(name): as_plain_text(inputs[name]) for name in names} or {"row": pa.nulls(batch.size)}
            result |= zip(computed, engine.select(_statement(computed), pa.table(table)), strict=True)
        return result

    def _inputs(self, batch: Batch, partitions: Partitions) -> dict[Column, pa.Array]:
        values = {Place(column): array for column, array in batch.values.items()}
        nested = defaultdict(list)
        for place in dict.fromkeys(place for places in self.places.values() for place in places):
            if Place(place.column) not in values:
                value = pa.scalar(dict(partitions)[place.column[0]], pa.string())
                values[Place(place.column)] = pa.repeat(value, batch.size)
            if place.inside:
                nested[place.column].append(place.inside)
        for column, paths in nested.items():
            found, _ = engine.json_fields(as_plain_text(values[Place(column)]), paths)
            values |= {Place(column, path): array for path, array in zip(paths, found, strict=True)}

        def first_present(places: list[Place]) -> pa.Array:
            arrays = [values[Place(place.column, place.inside)] for place in places] or [pa.nulls(batch.size)]
            return arrays[0] if len(arrays) == 1 else pc.coalesce(*map(as_plain_text, arrays))

        return {name: first_present(places) for name, places in self.places.items()}


def _statement(fields: dict[str, Expression]) -> str:
    # TRY, so that one bad value makes one reject and does not stop the run.
    return "SELECT " + ", ".join(f"TRY({rule.sql})" for rule in fields.values()) + " FROM records"


def layout_of(records: Records, partitions: Partitions) -> Layout:
    return Layout(records.columns, tuple(key for key, _ in partitions), records.sampled)


def recognise(layout: Layout, kind: str) -> Preset | None:
    """The preset whose tool writes these columns."""

    def present(name: str) -> bool:
        return any(place.seen and not place.inside for place in layout.find(tuple(name.split("."))))

    fitting = (preset for preset in presets(kind).values() if any(all(map(present, s)) for s in preset.signatures))
    return next(fitting, None)


def bind(source: Source, records: Records, partitions: Partitions, strict: bool = True) -> Mapping:
    """Unless `strict`, a JSON file may lack a required key, and its records are then rejects."""
    layout = layout_of(records, partitions)
    try:
        return _bind(source, layout, strict)
    except MappingError as error:
        preset = None if source.statement else recognise(layout, source.KIND)
        hint = f'\nIt looks like an export from {preset.name}: try preset = "{preset.name}".' if preset else ""
        raise MappingError(f"{records.name}: {error}\nIts columns are: {layout}.{hint}") from None


@lru_cache(maxsize=256)
def _bind(source: Source, layout: Layout, strict: bool) -> Mapping:
    fields = dict(parse_statement(source.statement.sql)) if source.statement else {}
    described = {} if source.statement else _by_name(source, layout)
    described |= source.expressions
    for field, text in described.items():
        fields.pop(field, None)
        if text:
            fields[field] = _interpret(field, text, layout)

    def lacking(field: str) -> bool:
        return field not in fields or (bool(fields[field].names) and not any(map(layout.has, fields[field].names)))

    for field in source.REQUIRED:
        # A JSON file may hold nothing but a few bad records. Those are rejects, where the mapping is not in doubt.
        excused = layout.sampled and (not layout.columns or (field in fields and not strict))
        if lacking(field) and (field != "user_id" or lacking("device_id")) and not excused:
            problem = f"has no column for {field} = {described[field]!r}" if field in described else f"has no {field}"
            raise MappingError(f"{problem}. Set `{field}` under {source.heading} in prowess.toml to a column or SQL.")
    if layout.sampled and not source.statement:
        fields = {field: Expression(((field,),)) for field in source.FIELDS if field not in described} | fields
    absent = tuple(
        field for field, text in source.expressions.items() if text and not all(map(layout.has, fields[field].names))
    )
    places = {name: layout.find(name) for rule in fields.values() for name in rule.names}
    return Mapping(fields, described, absent, places, layout)


def _by_name(source: Source, layout: Layout) -> dict[str, str]:
    """The fields that the settings leave open and that a column's name gives away."""
    parents = {column[:-1] for column in layout.columns}
    names = [".".join(column) for column in layout.columns if column not in parents]
    free = {loose(name): name for name in reversed([*names, *layout.partitions])}
    for text in source.expressions.values():
        free.pop(loose(text), None)
    found = {}
    for field in (field for field in source.FIELDS if field not in source.expressions):
        key = next((key for key in map(loose, ordinary(field, source)) if key in free), None)
        if key:
            found[field] = free.pop(key)
    if "timestamp" in found and loose(found["timestamp"]) in ("time", "eventtime"):
        if day := free.get("date") or free.get("eventdate"):
            found["timestamp"] = f'date_and_time("{day}", "{found["timestamp"]}")'
    elif found.get("timestamp") in layout.partitions and loose(found["timestamp"]).endswith("date"):
        del found["timestamp"]  # a folder's day is no stand-in for a time column with an unusual name
    if "timestamp" not in source.FIELDS:
        found |= _by_position(source, [name for name in names if name in free.values()], found | source.expressions)
    return found


def _by_position(source: Source, left: list[str], taken: dict[str, str]) -> dict[str, str]:
    """In a table of users with no more columns than it needs, the user comes first and the answer second."""
    open_fields = [field for field in source.FIELDS[:2] if field not in taken]
    if len(left) > len(open_fields) and "label" in open_fields and "user_id" in taken:
        raise MappingError('has several columns that could be the label. Set `label` to one, or to "" for none.')
    return dict(zip(open_fields, left, strict=False)) if len(left) <= len(open_fields) else {}


def _interpret(field: str, text: str, layout: Layout) -> Expression:
    """A column's name needs no quotes, even where SQL would want them."""
    for column in layout.columns:
        if text == ".".join(column):
            return Expression((column,))
    if text.replace(" ", "").replace("_", "").isalnum() and not text.isdigit() and layout.has((text,)):
        return Expression(((text,),))
    if expression := parse_expression(text):
        if expression.sql:
            _check(field, text, expression)
        return expression
    if any(mark in text for mark in "('\"|"):
        raise MappingError(f"{field} = {text!r} is neither a column nor a valid SQL expression.")
    return Expression(((text,),))


def _check(field: str, text: str, expression: Expression) -> None:
    import duckdb

    empty = {alias(name): pa.nulls(0, pa.string()) for name in [("row",), *expression.names]}
    try:
        engine.select(_statement({field: expression}), pa.table(empty))
    except duckdb.Error as error:
        reason = str(error).partition("\n")[0]
        hint = "Columns are text in an expression, so cast one for arithmetic: ms::BIGINT."
        raise MappingError(f"{field} = {text!r} cannot be computed. {reason}\n{hint}") from None
