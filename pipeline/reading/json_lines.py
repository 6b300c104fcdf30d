"""JSON records, one text each: the lines of a file, or what a JSON or XML document was cut into."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.reading import engine
from pipeline.reading.records import MAX_DEPTH, Batch, Column, Records, Span
from pipeline.reading.streams import BLOCK_BYTES, BOM, Stream, last_line_end

SAMPLE_RECORDS = 200
SAMPLE_DEPTH = 4
WRAPPERS = ("message", "_source")  # RudderStack's and Elasticsearch's
STRING = re.compile(r'"(?:[^"\\]|\\.)*+"?')


def open_records(stream: Stream, span: Span) -> Records:
    sample = _sample(_split(stream.peek(BLOCK_BYTES).removeprefix(BOM)))
    texts = (_split(block.removeprefix(BOM)) for block in stream.blocks(span, last_line_end))
    return _records(stream.name, sample, texts, lambda: stream.cuts(last_line_end))


def from_texts(name: str, texts: Iterator[str]) -> Records:
    batches = _batched(texts)
    first = next(batches, pa.array([], pa.string()))
    return _records(name, _sample(first), chain([first], batches), list)


def _sample(texts: pa.Array) -> list[str]:
    """Records from all over the first block, since a log may open with many events of one kind."""
    return texts.take(np.unique(np.linspace(0, len(texts) - 1, min(len(texts), SAMPLE_RECORDS), dtype=int))).to_pylist()


def decode(text: str | bytes) -> Any:
    """None for what is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def _records(name: str, sample: list, texts: Iterable[pa.Array], cuts: Callable[[], list[int]]) -> Records:
    objects = [record for record in map(decode, sample) if isinstance(record, dict)]
    wrapped = (key for key in WRAPPERS if objects and all(isinstance(record.get(key), dict) for record in objects))
    root = tuple(key for key in wrapped if key == "_source" or all(len(record) <= 3 for record in objects))[:1]
    columns: dict[Column, None] = {}
    for record in objects:
        _note_columns(record[root[0]] if root else record, (), columns)

    def batches(wanted: Sequence[Column]) -> Iterator[Batch]:
        return (_parse(records, root, wanted) for records in texts)

    return Records(name, tuple(columns), batches, sampled=True, cuts=cuts)


def _note_columns(record: dict, above: Column, columns: dict[Column, None]) -> None:
    for key, value in record.items():
        if not key.isprintable():  # half an emoji is valid to Python's parser, and to no other
            continue
        columns[(*above, key)] = None
        if isinstance(value, dict) and len(above) + 1 < SAMPLE_DEPTH:
            _note_columns(value, (*above, key), columns)


def _batched(texts: Iterator[str]) -> Iterator[pa.Array]:
    batch, size = [], 0
    for text in texts:
        batch.append(text)
        size += len(text)
        if size >= BLOCK_BYTES:
            yield pa.array(batch, pa.string())
            batch, size = [], 0
    if batch:
        yield pa.array(batch, pa.string())


def _split(block: bytes) -> pa.Array:
    """The lines that are not blank, without a copy where there is none."""
    ends = np.flatnonzero(np.frombuffer(block, np.uint8) == (10 if b"\n" in block else 13)) + 1
    offsets = np.concatenate([[0], ends[ends < len(block)], [len(block)]]).astype(np.int32)
    lines = pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(block)])
    try:
        lines = lines.cast(pa.string())
    except pa.ArrowInvalid:
        lines = pa.array([_as_text(line) for line in lines.to_pylist()])
    blank = pc.ascii_is_space(lines)
    return lines.filter(pc.invert(blank)) if blank.true_count else lines[: len(lines) * bool(block)]


def _as_text(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return "\ufffd" + line.decode(errors="replace")  # no longer JSON, so it is rejected and not misread


def _parse(texts: pa.Array, root: Column, wanted: Sequence[Column]) -> Batch:
    deep = _too_deep(texts)
    safe = pc.if_else(np.isin(np.arange(len(texts)), deep), "", texts) if deep else texts
    values, valid = engine.json_fields(safe, [root + column for column in wanted])
    faults = dict.fromkeys(pc.indices_nonzero(pc.invert(valid)).to_pylist(), "not JSON")
    faults |= dict.fromkeys(deep, f"nested over {MAX_DEPTH} deep")

    def written(indices: Sequence[int]) -> list[str]:
        return [text.strip() for text in texts.take(indices).to_pylist()]

    return Batch(len(texts), dict(zip(wanted, values, strict=True)), written, faults)


def _too_deep(texts: pa.Array) -> list[int]:
    if (pc.max(pc.binary_length(texts)).as_py() or 0) <= 2 * MAX_DEPTH:
        return []
    offsets = np.frombuffer(texts.buffers()[1], np.int32)[texts.offset :][: len(texts) + 1]
    openers = np.flatnonzero(np.frombuffer(texts.buffers()[2], np.uint8) | 0x20 == ord("{"))  # [ is { less 0x20
    suspects = np.flatnonzero(np.diff(np.searchsorted(openers, offsets)) > MAX_DEPTH).tolist()
    return [index for index in suspects if _depth(texts[index].as_py()) > MAX_DEPTH]


def _depth(text: str) -> int:
    brackets = re.findall(r"[][{}]", STRING.sub("", text))
    return max(accumulate(1 if bracket in "[{" else -1 for bracket in brackets), default=0)
