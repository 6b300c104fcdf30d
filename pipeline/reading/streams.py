"""From a file's bytes to blocks of whole records in UTF-8, through any archives around them."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from lzma import LZMAError
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.reading.errors import DamagedFileError
from pipeline.reading.files import NOT_DATA
from pipeline.reading.records import Span

BLOCK_BYTES = 8 << 20
ENCODING_BYTES = 8 << 20
PIECE_BYTES = 32 << 20
MAX_RECORD_BYTES = 16 << 20
# Logs shrink 5 to 50 times. Bombs shrink a thousand times and more.
MAX_EXPANSION = 250
MIN_ALLOWANCE = 256 << 20
MAX_ARCHIVE_DEPTH = 3

CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh91AY": "bz2"}
BOM = b"\xef\xbb\xbf"


@contextmanager
def damage(name: str) -> Iterator[None]:
    """Reports what a library raises on bad bytes as damage to the file."""
    try:
        yield
    except (OSError, EOFError, ValueError, pa.ArrowException, zipfile.BadZipFile, zlib.error, LZMAError) as error:
        raise DamagedFileError(f"{name} is cut short or damaged: {str(error).strip()}") from None


class Allowance:
    """The bytes that one file may still unpack to."""

    def __init__(self, packed: int) -> None:
        self.limit = self.left = max(MIN_ALLOWANCE, MAX_EXPANSION * packed)

    def require(self, size: int, name: str) -> None:
        if size > self.left:
            raise DamagedFileError(
                f"{name} unpacks to more than {self.limit >> 20:,} MB, over {MAX_EXPANSION} times its size. "
                "If it is a real log, unpack it first."
            )


class Stream:
    """Bytes that can be looked at before they are read. Only a plain file, with no allowance, can seek."""

    closed = False

    def __init__(self, name: str, raw: Any, allowance: Allowance | None = None) -> None:
        self.name = name
        self.seekable = allowance is None
        self._raw = raw
        self._allowance = allowance
        self._ahead = b""

    def peek(self, size: int) -> bytes:
        if len(self._ahead) < size:
            with damage(self.name):
                more = self._raw.read(size - len(self._ahead))
            if self._allowance:
                self._allowance.require(len(more), self.name)
                self._allowance.left -= len(more)
            self._ahead += more
        return self._ahead[:size]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self._ahead = self._ahead[len(data) :]
        return data

    def close(self) -> None:
        """The file under a stream belongs to whoever opened it."""

    def random_access(self) -> pa.NativeFile:
        """For formats that keep their index at the end. Inside an archive, they are unpacked into memory."""
        if self.seekable:
            return self._raw
        return pa.BufferReader(b"".join(iter(lambda: self.read(BLOCK_BYTES), b"")))

    def as_utf8(self, encoding: str | None) -> "Stream":
        encoding = encoding or _detect_encoding(self.peek(ENCODING_BYTES), self.name)
        if encoding in ("utf-8", "utf-8-sig"):
            return self
        text = Stream(self.name, pa.transcoding_input_stream(pa.PythonFile(self, "r"), encoding, "utf-8"))
        text.seekable = False
        return text

    def blocks(self, span: Span, last_end: Callable[[bytes], int]) -> Iterator[bytes]:
        """Blocks of whole records. They are the same blocks whichever cut the span starts at."""
        if span.start:
            self._raw.seek(span.start)
            self._ahead = b""
        position, size = span.start, BLOCK_BYTES
        while window := self.peek(size if span.stop is None else min(size, span.stop - position)):
            end = len(window) if len(window) < size else last_end(window)
            if len(window) > MAX_RECORD_BYTES and not end:
                # A quote that never closes is a bad line. A line that never ends is a bad file.
                end = last_line_end(window)
                if not end:
                    raise DamagedFileError(f"{self.name} has a line longer than {MAX_RECORD_BYTES >> 20} MB.")
            if end:
                yield self.read(end)
            position, size = position + end, BLOCK_BYTES if end else MAX_RECORD_BYTES + 1

    def cuts(self, last_end: Callable[[bytes], int]) -> list[int]:
        """Offsets of records about `PIECE_BYTES` apart."""
        cuts, position = [0], 0
        for block in self.blocks(Span(), last_end) if self.seekable else ():
            if position - cuts[-1] > PIECE_BYTES - BLOCK_BYTES:
                cuts.append(position)
            position += len(block)
        return cuts[1:]


def last_line_end(window: bytes) -> int:
    return (window.rfind(b"\n") + 1) or (window.rfind(b"\r") + 1)


def unpack(stream: Stream, allowance: Allowance, depth: int = 0) -> Iterator[Stream]:
    """The files inside any gzip, zstd and zip layers, whatever their names say. A workbook stays whole."""
    magic = stream.peek(8)
    codec = next((codec for start, codec in CODECS.items() if magic.startswith(start)), None)
    if not codec and not magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        yield stream
    elif depth == MAX_ARCHIVE_DEPTH:
        raise DamagedFileError(f"{stream.name} is nested in more than {MAX_ARCHIVE_DEPTH} archives.")
    elif codec:
        unpacked = pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec)
        yield from unpack(Stream(stream.name, unpacked, allowance), allowance, depth + 1)
    else:
        for member in _members(stream, allowance):
            yield from [member] if member.seekable else unpack(member, allowance, depth + 1)


def _members(stream: Stream, allowance: Allowance) -> Iterator[Stream]:
    file = stream.random_access()
    try:
        with damage(stream.name):
            archive = zipfile.ZipFile(file)
        allowance.require(sum(member.file_size for member in archive.infolist()), stream.name)
        if "META-INF/manifest.xml" in archive.namelist():
            raise DamagedFileError(f"{stream.name} is an OpenDocument file. Save it as xlsx or CSV.")
        if "[Content_Types].xml" in archive.namelist():
            file.seek(0)
            yield Stream(stream.name, file)
            return
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            if not member.is_dir() and not NOT_DATA.search(member.filename.removeprefix("./")):
                with damage(stream.name):
                    opened = archive.open(member)
                yield Stream(f"{stream.name}/{member.filename}", opened, allowance)
    except (NotImplementedError, RuntimeError) as error:  # a password, or a method that zipfile lacks
        raise DamagedFileError(f"{stream.name} cannot be unpacked: {error}") from None


def _detect_encoding(head: bytes, name: str) -> str:
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head[:4]:
        sample, candidates = head[:64], ["utf_16", "utf_32", "utf_16_be" if head[0] == 0 else "utf_16_le"]
    elif head.isascii() or head.startswith(BOM):
        return "utf-8"
    else:
        # Only text beyond ASCII can tell. The first of it decides, so that a bad byte later on costs just its row.
        start = int(np.argmax(np.frombuffer(head, np.uint8) > 127))
        sample = re.findall(rb"[^\r\n]{1,32}[\x80-\xbf]{0,3}", head[start : start + 40])[0]
        candidates = ["utf_8", "cp1252"]
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, cp_isolation=candidates, threshold=100.0, preemptive_behaviour=False)
    # Its ranking would take some Cyrillic UTF-8 for Windows-1252, which fits nearly any bytes.
    fitting = [encoding for encoding in candidates if any(encoding in m.could_be_from_charset for m in matches)]
    if not fitting:
        raise DamagedFileError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. If it is text, set `encoding`.")
    return fitting[0].replace("_", "-")
