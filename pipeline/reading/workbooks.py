"""Excel and OpenDocument workbooks."""

import io
from collections.abc import Iterator, Sequence

from pipeline.errors import UserError
from pipeline.reading import grid
from pipeline.reading.errors import DamagedFileError
from pipeline.reading.records import Batch, Column, Records
from pipeline.reading.settings import Source
from pipeline.reading.streams import Stream


def open_records(stream: Stream, source: Source) -> Records:
    rows = _choose(_sheets(stream), source, stream.name)
    header, skipped = grid.find_header(rows[: grid.HEADER_SEARCH_ROWS], source)
    rows = rows[skipped:]

    def written(indices: Sequence[int]) -> list[str]:
        return ["\t".join(rows[index]) for index in indices]

    def batches(wanted: Sequence[Column]) -> Iterator[Batch]:
        yield grid.to_batch(rows, len(header), grid.positions(header, wanted, stream.name), written, {})

    return Records(stream.name, "workbook", tuple((name,) for name in dict.fromkeys(header) if name), batches)


def _sheets(stream: Stream) -> dict[str, list[list[str]]]:
    """The rows that have something in them, for each sheet that has such rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    file = stream.random_access()
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.read_at(file.size(), 0)))
        cells = {name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names}
    except CalamineError as error:
        raise DamagedFileError(f"{stream.name} is not a readable workbook: {error}") from None
    texts = {name: ([_spelled(cell) for cell in row] for row in rows) for name, rows in cells.items()}
    sheets = {name: [row for row in rows if "".join(row).strip()] for name, rows in texts.items()}
    return {name: rows for name, rows in sheets.items() if rows}


def _spelled(cell: object) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _choose(sheets: dict[str, list[list[str]]], source: Source, name: str) -> list[list[str]]:
    """The sheet that the settings name, or else the one whose header fits best."""
    if source.record in sheets:
        return sheets[source.record]
    fits = {
        title: max(grid.recognised(row, source) for row in rows[: grid.HEADER_SEARCH_ROWS])
        for title, rows in sheets.items()
    }
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if source.record or len(best) > 1:
        raise UserError(f"{name} has the sheets {', '.join(map(repr, sheets))}. Set `record` to the one to read.")
    return sheets[best[0]] if best else []
