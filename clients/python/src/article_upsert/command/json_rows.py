"""Reads a JSON array of objects, or objects that follow each other, as in JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

from psycopg import sql

from .._values import JsonText, dumps, refuse_constant
from . import MAX_VALUE, Refusal
from .source import BLANKS, BLOCK, NOT_TEXT, ORD, STAGE, Source, not_text
from .target import Target

NOT_SPACE = re.compile(r"[^ \t\r\n]")

# JsonText keeps every digit of a number.
DECODER = json.JSONDecoder(parse_float=JsonText, parse_constant=refuse_constant)

Row = tuple[dict[str, Any], str, int]  # an object, its text and its line

# An object at any depth, and the place in the chunk of the row that holds it.
Held = tuple[dict[str, Any], int]


class Scanner:
    """Hands the standard decoder one row at a time, so that the file is never all in memory."""

    def __init__(self, read: Callable[[int], str], start: str) -> None:
        self.read = read
        self.text = start
        self.place = 0
        self._line, self._counted = 1, 0  # the line of a place that has been passed

    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.place)
        self._counted = self.place
        return self._line

    def _read_more(self) -> bool:
        more = self.read(max(BLOCK, len(self.text) - self.place))
        self.line()
        self.text, self.place, self._counted = self.text[self.place:] + more, 0, 0
        return bool(more)

    def peek(self) -> str:
        """Skips white space, and returns the next character, or "" at the end."""
        while not (found := NOT_SPACE.search(self.text, self.place)):
            self.place = len(self.text)
            if not self._read_more():
                return ""
        self.place = found.start()
        return found[0]

    def take(self, character: str) -> bool:
        found = self.peek() == character
        self.place += found
        return found

    def unexpected(self, wanted: str) -> Refusal:
        if not self.peek():
            return Refusal(f"line {self.line()}: the JSON ends too soon. Is the file cut short?")
        if NOT_TEXT.match(self.peek()):
            return not_text(self.line())
        found = self.text[self.place:self.place + 30].splitlines()[0]
        return Refusal(f"line {self.line()}: expected {wanted}, but found: {found}")

    def row(self, first: str) -> Row:
        """`first` is what peek() has just returned."""
        if first != "{":
            raise self.unexpected("a row as a JSON object")
        while True:
            try:
                row, end = DECODER.raw_decode(self.text, self.place)
                break
            except json.JSONDecodeError as error:
                line = self.line() + self.text.count("\n", self.place, error.pos)
                # The decoder points at the start of a word or an escape that is not all there.
                is_cut = error.msg.startswith("Unterminated") or len(self.text) - error.pos < 12
                if is_cut and len(self.text) - self.place > MAX_VALUE:
                    raise Refusal(f"line {self.line()} has a row of more than {MAX_VALUE:,} "
                                  "characters") from error
                if not is_cut or not self._read_more():
                    is_cut &= "}" not in error.doc[error.pos:]
                    raise Refusal(f"line {line} is not JSON: {error.msg.removesuffix(' at')}."
                                  + " Is the file cut short?" * is_cut) from error
            except (ValueError, RecursionError) as error:
                raise Refusal(f"line {self.line()}: {error}") from error
        found = row, self.text[self.place:end], self.line()
        self.place = end
        return found

    def rows(self) -> Iterator[Row]:
        if not self.take("["):
            yield from map(self.row, iter(self.peek, ""))
            return
        if not self.take("]"):
            yield self.row(self.peek())
            while self.take(","):
                yield self.row(self.peek())
            if not self.take("]"):
                raise self.unexpected('"," or "]"')
        if self.peek():
            raise self.unexpected("the end of the file")


class JsonRows(Source):
    headings = ["row"]
    staged = ["original", "read"]

    def __init__(self, scanner: Scanner, target: Target) -> None:
        super().__init__()
        self.scanner, self.target = scanner, target
        if not scanner.peek():
            raise Refusal("the file is empty")

    def chunks(self) -> Iterator[bytes]:
        rows: list[Row] = []
        size = 0
        for row in self.scanner.rows():
            rows.append(row)
            size += len(row[1])
            if size > BLOCK:
                yield self._chunk(rows)
                rows, size = [], 0
        if rows:
            yield self._chunk(rows)

    def _chunk(self, rows: list[Row]) -> bytes:
        objects, originals, lines = zip(*rows)
        read = [""] * len(rows)
        for place in set(correct(self.target, list(zip(objects, count())), lines)):
            read[place] = dumps(objects[place])
        return self.copy_text([originals, read], lines)

    def prepare_call(self) -> tuple[sql.Composed | None, sql.Composed, dict[str, str]]:
        # A table's row cannot lack a field, so the rows go as one JSON array.
        array = sql.SQL("""(SELECT concat('[', string_agg(coalesce(read, original), ','), ']')
                            FROM (SELECT * FROM {} ORDER BY {}) AS rows)""")
        return None, array.format(STAGE, sql.Identifier(ORD)), {}


def correct(target: Target, objects: list[Held], lines: Sequence[int]) -> Iterator[int]:
    """Gives the objects the table's names and clear values. Yields the rows that this changes."""
    for row, owner in objects:
        if not target.names.issuperset(row):
            members = list(zip(target.find_all(row, lines[owner]), row.values()))
            row.clear()
            row.update((field, value) for field, value in members if field)
            yield owner

    # Rows whose keys are blank must not find each other.
    for name in target.key_fields:
        for holder, key, owner in strings_at(objects, name):
            if not holder[key].strip(BLANKS) and isinstance(holder, dict):
                holder[key] = None
                yield owner

    for name, reader in target.readers.items():
        places = strings_at(objects, name)
        cells = [holder[key] for holder, key, _ in places]
        read = reader.read(cells, [lines[owner] for _, _, owner in places])
        for (holder, key, owner), text in zip(places, () if read is cells else read):
            holder[key] = text
            yield owner

    for name, child in target.children.items():
        lists = [(row[name], owner) for row, owner in objects if type(row.get(name)) is list]
        if child.element_field:
            for elements, _ in lists:
                elements[:] = [one if type(one) is dict else {child.element_field: one}
                               for one in elements]
        yield from correct(child, [(one, owner) for elements, owner in lists for one in elements
                                   if type(one) is dict], lines)


def strings_at(objects: list[Held], path: str) -> list[tuple[Any, Any, int]]:
    """Where the strings of a field are: each one's object or list, its key there, and its row."""
    places: list[tuple[Any, Any, int]] = [
        (row, path, owner) for row, owner in objects if type(row.get(path)) is str]
    if len(places) < len(objects):
        places += [(row[path], index, owner)
                   for row, owner in objects if type(row.get(path)) is list
                   for index, element in enumerate(row[path]) if type(element) is str]
    outer, dot, rest = path.partition(".")
    if dot:
        places += strings_at([(row[outer], owner) for row, owner in objects
                              if path not in row and type(row.get(outer)) is dict], rest)
    return places
