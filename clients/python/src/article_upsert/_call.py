"""One call of `upsert` or `upsert_sync`: its statement, its results and its errors."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from ._model import Field, Model, quote_name
from ._request import Request, listed, unfilled_message
from ._values import dumps, quote_element
from .errors import BY_SQLSTATE
from .options import Keys, Rows
from .results import Result

T = TypeVar("T")
Function = Literal["upsert", "upsert_sync"]

# As JSON text, these reach us alike from every driver. IS NULL would also hold for a row of NULLs.
SUMMARY = ("CAST(json_build_array(r.ord, r.action, r.changed, r.error, "
           "num_nonnulls(r.new), num_nonnulls(r.old)) AS text)")


def keys_literal(keys: Iterable[str]) -> str:
    return "{%s}" % ",".join(map(quote_element, keys))


class Call:
    def __init__(self, function: Function, model: Model, rows: Rows, keys: Keys,
                 options: Mapping[str, Any]) -> None:
        self.function = function
        self.model = model
        self.rows = [rows] if isinstance(rows, Mapping) else list(rows)

        if options.get("returning"):
            options = {**options, "returning": [*listed(options["returning"]), *model.identity]}
        self.request = Request(model, keys, options, syncs=function == "upsert_sync")
        self.options = self.request.options
        if self.options.get("returning"):
            self.options["returning"] = list(dict.fromkeys(self.options["returning"]))

        encoded = [self.request.encode(row) for row in self.rows]
        self.request.finish()
        self.data = dumps(encoded)
        self.keys = keys_literal(self.request.key_names())

    def returned_fields(self) -> list[Field]:
        columns = self.options.get("returning")
        return [field for field in self.model.fields if columns is None or field.column in columns]

    def statement(self, columns: Iterable[str] | None) -> tuple[str, list[str]]:
        """The SQL and its parameters, for a driver that takes %s. None selects every column."""
        names = ["*"] if columns is None else [quote_name(column) for column in columns]
        selected = [SUMMARY, *(f"(r.{row}).{name}" for row in ("new", "old") for name in names)]
        start = f"SELECT {', '.join(selected)} FROM {self.function}(NULL::{self.model.sql_name()}"
        return (start.replace("%", "%%") + ", %s::text, %s::text::text[], %s::text::jsonb) AS r",
                [self.data, self.keys, dumps(self.options)])

    def results(self, records: Iterable[Sequence[Any]],
                make_row: Callable[[Sequence[Any]], T]) -> list[Result[T]]:
        """Each record holds SUMMARY, the columns of `new`, and then those of `old`."""
        results = []
        name_of = self.model.name_of
        for record in records:
            ord, action, changed, error, has_new, has_old = json.loads(record[0])
            middle = 1 + len(record) // 2
            if error and ord:
                error["input"] = self.rows[ord - 1]
            if error and not error.get("path"):
                for match in error.get("matches") or ():
                    match["key"] = ",".join(map(name_of, match["key"].split(",")))
            results.append(Result(ord, action,
                                  make_row(record[1:middle]) if has_new else None,
                                  make_row(record[middle:]) if has_old else None,
                                  changed and [name_of(column) for column in changed], error))
        return results

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            sqlstate, *texts = diagnostics(error)
            if sqlstate in BY_SQLSTATE:
                raise BY_SQLSTATE[sqlstate](*texts) from error
            if sqlstate == "23502":
                for field in self.request.unfilled:
                    if f'"{field.column}"' in texts[0]:
                        error.add_note(unfilled_message(field))
            raise


def diagnostics(error: Any) -> tuple[Any, ...]:
    """The SQLSTATE, message, detail and hint of a driver's error, which an ORM may wrap."""
    while error is not None:
        match error:
            case object(diag=diag):  # psycopg 2 and 3
                return diag.sqlstate, diag.message_primary, diag.message_detail, diag.message_hint
            case object(sqlstate=sqlstate, message=message, detail=detail, hint=hint):  # asyncpg
                return sqlstate, message, detail, hint
        error = error.__cause__
    return (None,)
