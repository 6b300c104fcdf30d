"""JSON that is not one record a line: arrays, pretty-printed objects, and envelopes around a list of records."""

import codecs
import json
import re
from collections.abc import Iterator

from pipeline.reading import json_lines
from pipeline.reading.errors import DamagedFileError
from pipeline.reading.names import expected, loose
from pipeline.reading.records import MAX_DEPTH, Records, Span
from pipeline.reading.settings import Source
from pipeline.reading.streams import BLOCK_BYTES, BOM, MAX_RECORD_BYTES, Stream, damage

ENVELOPES = {"statements", "batch", "events", "results", "data", "records", "rows", "items", "logs", "users", "labels"}
BETWEEN = re.compile(r"[\s,:]*")
HEAD_BYTES = 1 << 18


def open_records(stream: Stream, span: Span, source: Source) -> Records:
    head = stream.peek(HEAD_BYTES).removeprefix(BOM).decode(errors="replace").lstrip()
    envelope = source.record or _envelope(head, source)
    if not envelope and _is_lines(head):
        return json_lines.open_records(stream, span)
    return json_lines.from_texts(stream.name, _records(_Cursor(stream), envelope))


def _is_lines(head: str) -> bool:
    """Pretty-printed objects indent their lines, or at least start some with a key."""
    lines = [line for line in re.split(r"[\r\n]+", head, maxsplit=20)[:20] if line.strip()]
    whole = sum(isinstance(json_lines.decode(line), dict) for line in lines)
    if head.startswith("[") or ("}{" in lines[0] and not whole):
        return False
    return 2 * whole >= len(lines) or all(line.startswith('{"') for line in lines)


def _envelope(head: str, source: Source) -> str | None:
    """The key under which the first object keeps a list of records, unless it is a record itself."""
    decoder, position, keys = json.JSONDecoder(), 1, []
    found = None
    try:
        while head.startswith("{") and head[position := _skip(head, position)] == '"':
            key, position = decoder.raw_decode(head, position)
            keys.append(loose(key))
            position = _skip(head, position)
            if not found and key in ENVELOPES and re.match(r"\[\s*[]{]", head[position : position + 200]):
                found = key
            _, position = decoder.raw_decode(head, position)
    except (ValueError, IndexError, RecursionError):
        pass  # the head ends inside the first object
    return None if expected(source).intersection(keys) else found


def _skip(text: str, position: int) -> int:
    return match.end() if (match := BETWEEN.match(text, position)) else position


class _Cursor:
    """Steps through a document of any size, holding a block of it at a time."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._utf8 = codecs.getincrementaldecoder("utf-8-sig")()
        self._decode = json.JSONDecoder(strict=False).raw_decode
        self._text, self._at = "", 0

    def _more(self) -> bool:
        block = self._stream.read(BLOCK_BYTES)
        with damage(self._stream.name):
            self._text, self._at = self._text[self._at :] + self._utf8.decode(block), 0
        return bool(block)

    def peek(self) -> str:
        """The next character past spaces and punctuation, or "" at the end."""
        while True:
            self._at = _skip(self._text, self._at)
            if self._at < len(self._text) or not self._more():
                return self._text[self._at : self._at + 1]

    def enter(self, bracket: str) -> bool:
        """Steps over the bracket, if it is next."""
        found = self.peek() == bracket
        self._at += found
        return found

    def value(self) -> str:
        """The next value, as written."""
        name = self._stream.name
        self.peek()
        while True:
            try:
                _, end = self._decode(self._text, self._at)
                problem = None
            except RecursionError:
                raise DamagedFileError(f"{name} is nested over {MAX_DEPTH} deep.") from None
            except ValueError as error:
                end, problem = len(self._text), getattr(error, "msg", str(error))
            if end - self._at > MAX_RECORD_BYTES:
                raise DamagedFileError(f"{name} is not valid JSON, or has a record over {MAX_RECORD_BYTES >> 20} MB.")
            if end == len(self._text) and self._more():
                continue
            if problem:
                raise DamagedFileError(f"{name} is cut short or not valid JSON: {problem} in {self._text[:80]!r}")
            start, self._at = self._at, end
            return self._text[start:end]


def _records(cursor: _Cursor, envelope: str | None) -> Iterator[str]:
    while cursor.peek():
        if cursor.enter("["):
            yield from _elements(cursor)
        elif envelope and cursor.enter("{"):
            yield from _enveloped(cursor, envelope)
        else:
            yield cursor.value()


def _enveloped(cursor: _Cursor, envelope: str) -> Iterator[str]:
    """An object that lacks the list is passed on as a record, so that it is at least counted."""
    members, opened = [], False
    while not cursor.enter("}"):
        key = cursor.value()
        if json_lines.decode(key) == envelope and cursor.enter("["):
            opened = True
            yield from _elements(cursor)
        else:
            members.append(f"{key}: {cursor.value()}")
    if not opened:
        yield "{" + ", ".join(members) + "}"


def _elements(cursor: _Cursor) -> Iterator[str]:
    while not cursor.enter("]"):
        yield cursor.value()
