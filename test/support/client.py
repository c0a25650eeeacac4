"""Statements as plain text, so that a failure can print what to paste into psql."""

import json
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import psycopg
from psycopg.pq import DiagnosticField, ExecStatus

T = TypeVar("T")

# Only a hang takes this long, in seconds.
PATIENCE = 300


class Reply(NamedTuple):
    """Rows of text, or an error. A lost connection counts as SQLSTATE 08006."""

    rows: list[tuple]
    code: str | None = None
    message: str = ""


def send(connection: psycopg.Connection, query: str) -> Reply:
    """Goes straight to libpq: psycopg's cursors cost more than the calls under test."""
    try:
        result = connection.pgconn.exec_(query.encode())
    # psycopg takes libpq's lack of a result on a broken connection for a lack of memory.
    except (psycopg.OperationalError, MemoryError) as error:
        return Reply([], "08006", str(error))
    if result.status == ExecStatus.FATAL_ERROR:
        code = result.error_field(DiagnosticField.SQLSTATE) or b"08006"
        return Reply([], code.decode(), result.error_message.decode(errors="replace"))
    columns = range(result.nfields)
    return Reply([tuple(decoded(result.get_value(row, column)) for column in columns)
                  for row in range(result.ntuples)])


def decoded(value: bytes | None) -> str | None:
    return None if value is None else value.decode()


def must(connection: psycopg.Connection, query: str) -> list[tuple]:
    reply = send(connection, query)
    assert reply.code is None, f"{query[:2000]}\n{reply.message}"
    return reply.rows


def scalar(connection: psycopg.Connection, query: str) -> str:
    [(value,)] = must(connection, query)
    return value


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(value: Any) -> str:
    """Lists and tuples become text arrays, and dictionaries JSON."""
    if value is None:
        return "NULL"
    if isinstance(value, (bool, int)):
        return str(value)
    if isinstance(value, (list, tuple)):
        return f"ARRAY[{', '.join(map(literal, value))}]::text[]"
    if isinstance(value, dict):
        return json_literal(value)
    return "'" + value.replace("'", "''") + "'"


def json_literal(value: Any) -> str:
    return literal(json.dumps(value, ensure_ascii=False))


def together(tasks: Collection[Callable[[], T]]) -> list[T]:
    with ThreadPoolExecutor(len(tasks)) as pool:
        return [future.result() for future in [pool.submit(task) for task in tasks]]
