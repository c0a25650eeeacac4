"""Tells what a call did: its counts, its first changes, and the file of rejects."""

import csv
import json
import re
from collections.abc import Sequence
from typing import Any, TextIO

from psycopg import Connection, sql
from rich import box
from rich.table import Table
from rich.text import Text

from .source import ORD, STAGE, Source

OUTCOME = sql.Identifier("pg_temp", "article_upsert_outcome")
ACTIONS = ("inserted", "updated", "deleted", "unchanged", "stale", "skipped", "unmatched",
           "rejected")
SHOWN_FOR_EACH_ACTION = 10
SHOWN_CHARACTERS = 60

# A spreadsheet runs a cell that begins so, unless it is a plain number.
FORMULA = re.compile(r"(?!-\d+(?:[.,]\d+)?\Z)(?:\s*[-=+@\uff0d\uff1d\uff0b\uff20]|[\t\r\n])")


class Report:
    """Reads OUTCOME, which holds the call's results without the unchanged rows."""

    def __init__(self, connection: Connection[Any], source: Source) -> None:
        self.connection, self.source = connection, source
        counted = connection.execute(sql.SQL(
            "SELECT action, count(*), count(ord) FROM {} GROUP BY action").format(OUTCOME))
        self.counts = dict.fromkeys(ACTIONS, 0)
        self.counts["unchanged"] = len(source.lines)
        self.rejects_all = False
        for action, results, inputs in counted:
            self.counts[action] = results
            self.counts["unchanged"] -= inputs
            self.rejects_all |= action == "rejected" and 0 < inputs == len(source.lines)

    def summary(self) -> str:
        return ", ".join(f"{count:,} {action}" for action, count in self.counts.items()
                         if count or action in ("inserted", "updated", "unchanged"))

    def first_changes(self, key_columns: Sequence[str]) -> Table | None:
        results: list[Any] = []
        for action, count in self.counts.items():
            if count and action != "unchanged":
                results += self.connection.execute(sql.SQL(
                    """SELECT ord, action, to_json(o.new)::text, to_json(o.old)::text,
                              changed, error
                       FROM {} AS o WHERE action = %s LIMIT %s""").format(OUTCOME),
                    [action, SHOWN_FOR_EACH_ACTION])
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("line", justify="right")
        table.add_column("action", no_wrap=True)
        table.add_column("row", overflow="fold")
        table.add_column("details", overflow="fold")
        results.sort(key=lambda result: result[0] or float("inf"))
        for ord, action, new_text, old_text, changed, error in results:
            new, old = (json.loads(text or "{}", parse_float=str) for text in (new_text, old_text))
            row = new or old or (error or {}).get("input")
            row = row if isinstance(row, dict) else {}
            names = [name for name in key_columns if row.get(name) is not None] or list(row)[:1]
            details = self.reason(error) if error else "\n".join(
                f"{name}: {shown(old[name])} -> {shown(new[name])}" if name in new else name
                for name in changed or ())
            table.add_row(str(self.line(ord)), action,
                          Text(", ".join(shown(row[name]) for name in names)), Text(details))
        if sum(self.counts.values()) - self.counts["unchanged"] > len(results):
            table.caption = f"The first {SHOWN_FOR_EACH_ACTION} of each action."
        return table if results else None

    def line(self, ord: int | None) -> int | str:
        return self.source.lines[ord - 1] if ord else ""

    def reason(self, error: dict[str, Any]) -> str:
        return explain(self.source, error["message"], error.get("detail"), error.get("path"))

    def write_rejects(self, file: TextIO) -> None:
        writer = csv.writer(file)
        writer.writerow(map(as_text, ["line", "code", "reason", *self.source.headings]))
        cells = self.source.staged[:len(self.source.headings)]
        with self.connection.cursor("rejects") as cursor:
            cursor.execute(sql.SQL(
                """SELECT ord, error, {} FROM {} LEFT JOIN {} ON ord = {}
                   WHERE action = 'rejected' ORDER BY ord""").format(
                sql.SQL(", ").join(map(sql.Identifier, cells)), OUTCOME, STAGE,
                sql.Identifier(ORD)))
            for ord, error, *values in cursor:
                writer.writerow([self.line(ord), error["code"],
                                 *map(as_text, [self.reason(error), *values])])
        file.flush()


def explain(source: Source, message: str, detail: str | None, path: str | None = None) -> str:
    """The server counts inputs, and a file's reader counts lines."""
    def line(number: re.Match[str]) -> str:
        return str(source.lines[int(number[0]) - 1])

    inputs = re.match(r"Inputs ((?:\d+, )*\d+(?: and \d+\b(?! more))?)", detail or "")
    if detail and inputs and not path:
        detail = "Lines " + re.sub(r"\d+", line, inputs[1]) + detail[inputs.end():]
    return printable(f"{path + ': ' if path else ''}{message}{'. ' + detail if detail else ''}")


def printable(text: str) -> str:
    """Keeps a value from sending control codes to the terminal."""
    return re.sub(r"[\0-\x1f\x7f-\x9f]", lambda code: repr(code[0])[1:-1], text)


def shown(value: Any) -> str:
    text = ("NULL" if value is None else value if isinstance(value, str)
            else json.dumps(value, ensure_ascii=False))
    return printable(text if len(text) <= SHOWN_CHARACTERS else text[:SHOWN_CHARACTERS] + "...")


def as_text(cell: str | None) -> str | None:
    return "'" + cell if cell and FORMULA.match(cell) else cell
