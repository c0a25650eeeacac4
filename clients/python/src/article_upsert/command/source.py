"""What the readers of tables and of JSON have in common."""

import re
from abc import ABC, abstractmethod
from array import array
from collections.abc import Iterator, Sequence

from psycopg import sql

from . import Refusal

# How many characters are handled at a time: few enough to stay in the processor's cache.
BLOCK = 30_000

BLANKS = " \t\r\n\xa0\u202f\u3000\u200b\ufeff"
COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})

# The decoder turns each byte that it cannot read into a surrogate.
NOT_TEXT = re.compile("[\0\ud800-\udfff]")

STAGE = sql.Identifier("pg_temp", "article_upsert_stage")
ORD = "article_upsert_ord"


class Source(ABC):
    """A file on its way into STAGE, which has a text column for each of `staged`, and ORD."""

    # The headings of the rejects file. They are for the first columns of `staged`.
    headings: list[str]
    staged: list[str]

    def __init__(self) -> None:
        self.lines = array("I")  # the line on which each row begins
        self.warnings: list[str] = []

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """The rows in COPY's text format, where an empty cell is NULL."""

    @abstractmethod
    def prepare_call(self) -> tuple[sql.Composed | None, sql.Composed, dict[str, str]]:
        """A statement to run first, the call's argument `data`, and the options that it needs."""

    def copy_text(self, columns: Sequence[Sequence[str]], lines: Sequence[int]) -> bytes:
        text = "\n".join(map("\t".join, zip(*columns))) + "\n"
        if ("\\" in text or "\r" in text or text.count("\n") != len(lines)
                or text.count("\t") != len(lines) * (len(columns) - 1)):
            text = "".join(["\t".join([cell.translate(COPY_ESCAPES) for cell in row]) + "\n"
                            for row in zip(*columns)])
        self.lines.extend(lines)
        try:
            if "\0" not in text:
                return text.encode()
        except UnicodeEncodeError:
            pass
        raise not_text(next(line for line, row in zip(lines, text.split("\n"))
                            if NOT_TEXT.search(row)))


def not_text(line: int) -> Refusal:
    return Refusal(f"line {line} is not text in the expected encoding. Save the file as UTF-8, or "
                   "name its encoding, as in --encoding=cp1252 or --encoding=utf-16.")
