"""Dates and numbers, which PostgreSQL would misread if it got them as people write them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Protocol

from . import Refusal

MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DAY = (r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|(?:19|20)\d{6}"
       rf"|(?:[a-z]+day,? |[a-z]{{3}}, )?(?:\d\d?[ -]{MONTH}[ -]|{MONTH} \d\d?,? )\d{{4}})")
TIME = r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?"
UTC = r" ?(?:Z|UTC|GMT|\+00(?::?00)?)"
ZONE = rf"(?:{UTC}| ?[+-]\d\d(?::?\d\d)?| [a-z]+/[a-z_/]+)"

# The spellings that can mean only one thing, and of which the type drops no part.
CLEAR_DATES = {
    "date": rf"{DAY}(?:[T ]00?:00(?::00(?:\.0+)?)?(?:{UTC})?)?",
    "timestamp": rf"{DAY}(?:{TIME}(?:{UTC})?)?",
    "timestamptz": rf"{DAY}(?:{TIME}{ZONE}?)?",
}
DATE_CONTAINERS = {"date[]", "timestamp[]", "timestamptz[]", "daterange", "tsrange", "tstzrange",
                   "datemultirange", "tsmultirange", "tstzmultirange"}
NUMBERS = {"int2", "int4", "int8", "float4", "float8", "numeric", "money"}


@dataclass(frozen=True)
class Spelling:
    """What the user said about the file's values."""

    date_formats: Sequence[str] = ()
    decimal: str | None = None
    nulls: frozenset[str] = frozenset()


class CellReader(Protocol):
    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[str]:
        """Returns a column's cells as the server must get them: `cells` itself if they are so."""


def reader_for(type_name: str | None, field: str, spelling: Spelling) -> CellReader | None:
    if type_name in CLEAR_DATES:
        return Dates(type_name, spelling.date_formats)
    if type_name in DATE_CONTAINERS:
        return DateContainers()
    if type_name in NUMBERS:
        return Numbers(field, spelling.decimal)
    return None


def unreadable(cell: str, reason: str) -> str:
    """No date or number has these words, so the server rejects the row and quotes them.

    Leaving the row out would not do, since a sync would then delete its stored row.
    """
    return f"{cell} ({reason})"


class Dates:
    def __init__(self, type_name: str, formats: Sequence[str]) -> None:
        self.formats = formats
        clear = f"(?:{CLEAR_DATES[type_name]}|-?infinity|)"
        self.all_clear = re.compile(rf"(?:{clear}\n)*+", re.ASCII | re.IGNORECASE).fullmatch
        self.read_one = lru_cache(maxsize=20_000)(self._read_one)

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[str]:
        if not self.formats and self.all_clear("\n".join(cells) + "\n"):
            return cells
        return list(map(self.read_one, cells))

    def _read_one(self, cell: str) -> str:
        text = cell
        for form in self.formats:
            try:
                text = datetime.strptime(cell, form).isoformat()
                break
            except ValueError:
                continue
        if self.all_clear(text + "\n"):
            return text
        if re.fullmatch(CLEAR_DATES["timestamptz"], text, re.IGNORECASE):
            return unreadable(cell, "the column would drop its time or its time zone")
        if self.formats:
            return unreadable(cell, "it does not fit --date-format")
        return unreadable(cell, "write the date as YYYY-MM-DD, or pass --date-format")


class DateContainers:
    YEAR_LAST = re.compile(r"(?<![\d:./-])\d\d?[-/.]\d\d?[-/.]\d")

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[str]:
        if not self.YEAR_LAST.search("\n".join(cells)):
            return cells
        return [unreadable(cell, "write each date as YYYY-MM-DD") if self.YEAR_LAST.search(cell)
                else cell for cell in cells]


class Numbers:
    """A comma stops the run rather than reject its row, as it changes what 1.234 means too."""

    GROUPED = {
        ".": re.compile(r"[+-]?\$?(?:[1-9]\d{0,2}(?:[,' \xa0\u202f]\d{3})+|\d*)(?:\.\d*)?"),
        ",": re.compile(r"[+-]?(?:[1-9]\d{0,2}(?:[.' \xa0\u202f]\d{3})+|\d*)(?:,\d*)?"),
    }
    MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")

    def __init__(self, field: str, decimal: str | None) -> None:
        self.field = field
        self.decimal = decimal
        # Spreadsheets save with semicolons where the comma is the decimal sign.
        self.doubts_points = False
        self.doubt: Refusal | None = None

    def read(self, cells: Sequence[str], lines: Sequence[int]) -> Sequence[str]:
        if self.decimal:
            return [self._convert(cell, self.decimal) for cell in cells]
        text = "".join(cells)
        if "," in text or (self.doubts_points and "." in text):
            for cell, line in zip(cells, lines):
                self._check(cell, line)
        return cells

    def _check(self, cell: str, line: int) -> None:
        if re.search(r",\d", cell):
            raise self._ask(cell, line, "a comma")
        if self.doubts_points and "." in cell:
            if self.MAY_BE_THOUSANDS.fullmatch(cell):
                self.doubt = self.doubt or self._ask(cell, line, "a point")
            elif self.GROUPED["."].fullmatch(cell):
                self.doubts_points, self.doubt = False, None

    def _ask(self, cell: str, line: int, sign: str) -> Refusal:
        return Refusal(f'line {line}: "{cell}" in {self.field} has {sign}, which may be a decimal '
                       "sign or separate thousands. Name the file's decimal sign: "
                       "--decimal=, or --decimal=.")

    def _convert(self, cell: str, decimal: str) -> str:
        digits, mark, exponent = cell.upper().partition("E")
        if self.GROUPED[decimal].fullmatch(digits):
            whole, point, fraction = digits.partition(decimal)
            return re.sub(r"[^-+\d]", "", whole) + (point and ".") + fraction + mark + exponent
        if "," in cell or "." in cell:
            return unreadable(cell, f"it does not fit --decimal={decimal}")
        return cell
