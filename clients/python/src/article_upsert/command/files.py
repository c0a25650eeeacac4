"""Opens a file as a table or as JSON."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import PurePath
from typing import BinaryIO, TextIO

from . import Refusal
from .cells import Spelling
from .delimited import Delimited, Layout
from .json_rows import JsonRows, Scanner
from .source import BLOCK, Source
from .target import Target

# How some files begin that are no text at all.
SIGNATURES = {
    b"PK\3\4": "a workbook or a zip archive. Save the sheet as CSV UTF-8.",
    b"\xd0\xcf\x11\xe0": "a workbook. Save the sheet as CSV UTF-8.",
    b"\x1f\x8b": "compressed. Pipe it in through gunzip.",
}


@contextmanager
def open_source(file: BinaryIO, name: str, encoding: str, target: Target, layout: Layout,
                spelling: Spelling) -> Iterator[Source]:
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    with io.TextIOWrapper(buffered, encoding, errors="surrogateescape", newline="") as text:
        for signature, advice in SIGNATURES.items():
            if buffered.peek(4).startswith(signature):
                raise Refusal(f"the file is {advice}")
        yield choose_reader(text, name, target, layout, spelling)


def choose_reader(text: TextIO, name: str, target: Target, layout: Layout,
                  spelling: Spelling) -> Source:
    # JSON may be one long line, so only its start is read here.
    start = [text.readline(1000).removeprefix("\ufeff")]
    while start[-1].isspace():
        start.append(text.readline(1000))
    begins_as_json = start[-1].lstrip().startswith(("[", "{"))
    suffix = PurePath(name).suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or (
            begins_as_json and suffix not in (".csv", ".tsv") and not layout.delimiter):
        if spelling.nulls:
            raise Refusal("--null is for CSV and TSV. In JSON, write null.")
        return JsonRows(Scanner(text.read, "".join(start)), target)
    first_lines = io.StringIO("".join(start) + text.readline(), newline="").readlines()
    blocks = chain([first_lines], iter(lambda: text.readlines(BLOCK), []))
    return Delimited(blocks, target, layout, spelling.nulls)
