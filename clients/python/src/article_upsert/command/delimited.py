"""Reads CSV and TSV. The work is done a column at a time, which keeps Python's share small."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat

from psycopg import sql

from . import MAX_VALUE, Refusal
from .cells import Numbers
from .source import BLANKS, BLOCK, NOT_TEXT, ORD, STAGE, Source, not_text
from .target import Target

DELIMITERS = ",;\t|"
LINE_END = re.compile(r"\r\n|\r|\n")
TOTAL = re.compile(r"(?:grand ?|sub ?)?totals?:?|sum:?", re.IGNORECASE)
# In COPY's text, a row whose first filled cell is that word.
TOTAL_ROW = re.compile(rf"\n\t*+(?:{TOTAL.pattern})(?=\t)".encode(), re.IGNORECASE)
HEADER_SEARCH = 30  # lines
VIEW = "article_upsert_input"


@dataclass(frozen=True)
class Layout:
    """What the user said about the file's form."""

    delimiter: str | None = None
    skip_lines: int = 0
    trust_layout: bool = False


class Delimited(Source):
    def __init__(self, blocks: Iterable[list[str]], target: Target, layout: Layout,
                 nulls: frozenset[str]) -> None:
        """`blocks` are the file's lines, some at a time."""
        super().__init__()
        self.target, self.layout, self.nulls = target, layout, nulls
        self.last_line = "\n"
        text = islice(chain.from_iterable(map(self._note_end, blocks)), layout.skip_lines, None)
        start = list(islice(text, HEADER_SEARCH))
        skipped, self.delimiter = self._find_header(start)
        self.offset = layout.skip_lines + skipped

        csv.field_size_limit(MAX_VALUE)
        self.reader = csv.reader(chain(start[skipped:], text), strict=True,
                                 delimiter=self.delimiter, skipinitialspace=True)
        [header], _ = self._read_rows(1)
        self.headings = [cell.strip(BLANKS) for cell in header]
        while not self.headings[-1]:
            self.headings.pop()
        if "" in self.headings and not target.drops_unknown:
            raise Refusal(f"line {self.offset + 1}: cell {self.headings.index('') + 1} of the "
                          "header has no name. Name that column, or remove it.")
        self.fields = target.find_all(self.headings, self.offset + 1)
        # The first row settles how many empty cells end a row. An extra one in another row is a
        # sign that a delimiter in a value has pushed the cells along.
        self.width: tuple[int, int] | None = None  # the cells, and the line that has so many

        self.readers = {place: target.readers[field] for place, field in enumerate(self.fields)
                        if field in target.readers}
        self.numbers = [reader for reader in self.readers.values() if isinstance(reader, Numbers)]
        for numbers in self.numbers:
            numbers.doubts_points = self.delimiter == ";"
        # A cell stays as it was, for the rejects file. If it has to change, that goes beside it.
        self.staged = [*(f"cell{place}" for place in range(len(self.fields))),
                       *(f"read{place}" for place in self.readers)]

    def _note_end(self, lines: list[str]) -> list[str]:
        self.last_line = lines[-1] if lines else self.last_line
        return lines

    def _find_header(self, start: list[str]) -> tuple[int, str]:
        """Returns the number of lines before the header, and the delimiter."""
        delimiters = self.layout.delimiter or DELIMITERS
        filled = [(place, line) for place, line in enumerate(start)
                  if line.strip(BLANKS + DELIMITERS + '"')]
        if filled and (hint := re.fullmatch(r'"?sep=(.)"?[\s,;]*', filled[0][1], re.IGNORECASE)):
            delimiters = self.layout.delimiter or hint[1]
            del filled[0]
        if not filled:
            raise Refusal("the file is empty: it has no header")

        def fit(line: str, delimiter: str) -> tuple[int, int]:
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            return sum(bool(self.target.candidates(cell)) for cell in cells), len(cells)

        def names_in(line: str) -> int:
            return max(fit(line, delimiter)[0] for delimiter in delimiters)

        place, first = filled[0]
        number = self.layout.skip_lines + place + 1
        if NOT_TEXT.search(first):
            raise not_text(number)
        best, line = max(filled, key=lambda pair: names_in(pair[1]))
        if best != place and first.count('"') % 2 == 0:
            best += self.layout.skip_lines
            raise Refusal(f"line {number} seems to be a title, and line {best + 1} the header. "
                          f"Remove the title, or pass --skip-lines={best}.")
        if not names_in(line):
            raise Refusal(f"line {number} must be a header, but names no column of table "
                          f"{self.target.name}: {first.strip()[:200]}\n"
                          f"The columns are {', '.join(self.target.columns)}.")
        return place, max(delimiters, key=lambda delimiter: fit(first, delimiter))

    def _read_rows(self, count: int) -> tuple[list[list[str]], Sequence[int]]:
        """Returns the next rows, and the line on which each begins."""
        first = self.offset + self.reader.line_num + 1
        rows: list[list[str]] = []
        try:
            rows.extend(islice(self.reader, count))
        except csv.Error as error:
            line = first + sum(map(height, rows))
            if "field limit" in str(error):
                raise Refusal(f"line {line} has a stray quote, or a cell of more than "
                              f"{MAX_VALUE:,} characters") from error
            if "end of data" in str(error):
                raise Refusal(f"line {line} has a quote that is never closed. It is a stray "
                              "quote, or the file is cut short.") from error
            raise Refusal(f'line {line} has a stray quote. In a quoted cell, write a quote as "", '
                          "and put nothing after the closing one.") from error
        if self.offset + self.reader.line_num + 1 - first == len(rows):
            return rows, range(first, first + len(rows))

        lines = []
        for row in rows:
            lines.append(first)
            first += height(row)
            if first - lines[-1] > 1 and not self.layout.trust_layout and self._holds_rows(row):
                raise Refusal(f"line {lines[-1]} seems to have a stray quote: a cell runs on to "
                              f"line {first - 1}, though each of those lines looks like a row. If "
                              "it is one cell, pass --trust-layout.")
        return rows, lines

    def _holds_rows(self, row: list[str]) -> bool:
        """Whether two stray quotes could have made this one row out of several."""
        text = self.delimiter.join(cell if LINE_END.search(cell) else "" for cell in row)
        return all(line.count(self.delimiter) == len(row) - 1
                   for line in LINE_END.split(text) if line)

    def chunks(self) -> Iterator[bytes]:
        count = 1
        last_row: list[str] = []
        while True:
            rows, lines = self._read_rows(count)
            if not rows:
                break
            columns, lines = self._columns(rows, lines)
            if not lines:
                continue
            last_row = [cells[-1] for cells in columns]
            for place, reader in self.readers.items():
                read = reader.read(columns[place], lines)
                columns.append([""] * len(lines) if read is columns[place] else read)
            chunk = self.copy_text(columns, lines)
            self._check_totals(chunk, columns, lines)
            yield chunk
            count = max(1, min(count * 2, BLOCK * len(lines) // len(chunk)))
        self._check_end(last_row)

    def _check_totals(self, chunk: bytes, columns: list[Sequence[str]],
                      lines: Sequence[int]) -> None:
        """Anywhere in the file, the word with no other words beside it is taken for a total."""
        for found in () if self.layout.trust_layout else TOTAL_ROW.finditer(b"\n" + chunk):
            place = chunk.count(b"\n", 0, found.start())
            row = [cells[place] for cells in columns[:len(self.fields)]]
            if len(row) > 1 and sum(any(map(str.isalpha, cell)) for cell in row) == 1:
                raise total_at(lines[place])

    def _check_end(self, last_row: list[str]) -> None:
        if ("" in last_row and TOTAL.fullmatch(next(filter(None, last_row), ""))
                and not self.layout.trust_layout):
            raise total_at(self.lines[-1])
        for numbers in self.numbers:
            if numbers.doubt:
                raise numbers.doubt
        if not self.last_line.endswith(("\n", "\r")):
            self.warnings.append(f"line {self.offset + self.reader.line_num} has no line end. "
                                 "Check that the file is not cut short.")

    def _columns(self, rows: list[list[str]],
                 lines: Sequence[int]) -> tuple[list[Sequence[str]], Sequence[int]]:
        """Returns the cells by column, trimmed and without blank rows, and those rows' lines."""
        named = len(self.fields)
        columns = trimmed(rows) if self.width and {*map(len, rows)} == {self.width[0]} else []
        if (not columns or any(map(any, columns[named:])) or self.headings[0] in columns[0]
                or ("" in columns[0] and not all(map(any, zip(*columns))))):
            kept = [(row, line) for row, line in zip(rows, lines) if self._is_data(row, line)]
            columns, lines = trimmed([row for row, _ in kept]), [line for _, line in kept]
        if self.nulls:
            columns = [["" if cell in self.nulls else cell for cell in cells] for cells in columns]
        return columns[:named], lines

    def _is_data(self, row: list[str], line: int) -> bool:
        cells = [cell.strip(BLANKS) for cell in row]
        if not any(cells):
            return False
        named = len(self.fields)
        if cells[:named] == self.headings:
            raise Refusal(f"line {line} repeats the header. Remove it.")
        if len(cells) < named or any(cells[named:]):
            raise wrong_width(line, len(cells), "the header", named)
        self.width = self.width or (len(cells), line)
        if len(cells) != self.width[0]:
            raise wrong_width(line, len(cells), f"line {self.width[1]}", self.width[0])
        return True

    def prepare_call(self) -> tuple[sql.Composed | None, sql.Composed, dict[str, str]]:
        columns = [sql.SQL(f"coalesce(read{place}, cell{place}) AS {{}}" if place in self.readers
                           else f"cell{place} AS {{}}").format(sql.Identifier(field))
                   for place, field in enumerate(self.fields) if field]
        view = sql.SQL("CREATE TEMP VIEW {} AS SELECT {}, {} FROM {}").format(
            sql.Identifier(VIEW), sql.Identifier(ORD), sql.SQL(", ").join(columns), STAGE)
        return view, sql.SQL("{}::regclass").format(f"pg_temp.{VIEW}"), {"order_by": ORD}


def trimmed(rows: list[list[str]]) -> list[Sequence[str]]:
    return [list(map(str.strip, cells, repeat(BLANKS))) for cells in zip(*rows)]


def height(row: list[str]) -> int:
    return 1 + len(LINE_END.findall(",".join(row)))


def total_at(line: int) -> Refusal:
    return Refusal(f"line {line} seems to be a total, and not a row. Remove it, or pass "
                   "--trust-layout.")


def wrong_width(line: int, cells: int, other: str, expected: int) -> Refusal:
    advice = ("Is a cell missing, or the file cut short?" if cells < expected else
              "A value that holds the delimiter, such as a decimal comma, needs quotes.")
    return Refusal(f"line {line} has {cells} cell{'s' * (cells != 1)}, and {other} has {expected}. "
                   f"{advice}")
