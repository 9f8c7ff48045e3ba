"""A CSV or Parquet table as text columns, however a spreadsheet saved it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from sedd_ops.base.errors import SeddError

_DELIMITERS = ",;\t|"
_LINES_SEARCHED = 30


def plain_name(header: str) -> str:
    """A header without case, spaces or punctuation: `Time of day` is `timeofday`."""
    return re.sub(r"[\W_]", "", header).lower()


def read_spreadsheet(name: str, content: bytes, *, known: Sequence[str]) -> pl.DataFrame:
    """Empty cells are null. The header is told from any title above it by a `known` plain name."""
    try:
        if content.startswith(b"PAR1"):
            table = _parquet(content)
        else:
            table = _csv(name, content.decode("utf-8-sig"), known)
    except UnicodeDecodeError:
        raise SeddError(f"{name} is not text in UTF-8: save it as 'CSV UTF-8'.") from None
    except (csv.Error, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0]
        raise SeddError(f"{name} is not a CSV or Parquet table ({cause}): save it again.") from None
    return table.select(pl.all().str.strip_chars("\0").str.strip_chars().replace("", None))


def _parquet(content: bytes) -> pl.DataFrame:
    table = pl.read_parquet(content)
    flat = [c.cast(pl.String) for c in table if not c.dtype.is_nested() and c.dtype != pl.Binary]
    return pl.DataFrame(flat)


def _csv(name: str, text: str, known: Sequence[str]) -> pl.DataFrame:
    def lines(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)

    def likeness(place: tuple[str, int, list[str]]) -> tuple[bool, int]:
        names = [plain_name(cell) for cell in place[2] if cell.strip()]
        return len(names) > 1 and any(name in known for name in names), len(names)

    places = [
        (delimiter, line, cells)
        for delimiter in _DELIMITERS
        for line, cells in enumerate(islice(lines(delimiter), _LINES_SEARCHED))
    ]
    if not places:
        raise csv.Error("it holds no text")
    delimiter, start, header = max(places, key=likeness)
    columns: list[list[str]] = [[] for _ in header]
    for line, cells in enumerate(islice(lines(delimiter), start + 1, None), start + 2):
        if any(cell.strip() for cell in cells[len(header) :]):
            raise SeddError(
                f"{name} has more cells than headers in row {line}: "
                f"put quotes around values that contain {delimiter!r}."
            )
        for column, cell in zip(columns, cells + [""] * len(header), strict=False):
            column.append(cell)
    named = zip(map(str.strip, header), columns, strict=True)
    return pl.DataFrame([pl.Series(title, cells, pl.String) for title, cells in named if title])
