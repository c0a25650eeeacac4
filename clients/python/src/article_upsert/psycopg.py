"""For psycopg 3. Rows name the table's columns, and come back as dictionaries."""

from collections.abc import Coroutine, Mapping
from datetime import datetime
from typing import Any, Unpack, overload

from psycopg import AsyncConnection, AsyncCursor, Connection, Cursor
from psycopg.adapt import PyFormat, Transformer
from psycopg.rows import tuple_row
from psycopg.types.json import Json, Jsonb

from . import install_sql
from ._call import Call, Function
from ._model import Model
from ._values import JsonText, document, encode
from .options import Keys, Rows, SyncOptions, UpsertOptions
from .results import Result

__all__ = ["install", "sync_table", "upsert"]

Results = list[Result[dict[str, Any]]]
AnyConnection = Connection[Any] | AsyncConnection[Any]


@overload
def upsert(connection: Connection[Any], table: str, rows: Rows, *, keys: Keys,
           **options: Unpack[UpsertOptions]) -> Results: ...


@overload
def upsert(connection: AsyncConnection[Any], table: str, rows: Rows, *, keys: Keys,
           **options: Unpack[UpsertOptions]) -> Coroutine[Any, Any, Results]: ...


def upsert(connection: AnyConnection, table: str, rows: Rows, *, keys: Keys,
           **options: Any) -> Any:
    """Inserts each row, or updates the row that shares any of the keys with it."""
    return _run("upsert", connection, table, rows, keys, options)


@overload
def sync_table(connection: Connection[Any], table: str, rows: Rows, *, keys: Keys,
               **options: Unpack[SyncOptions]) -> Results: ...


@overload
def sync_table(connection: AsyncConnection[Any], table: str, rows: Rows, *, keys: Keys,
               **options: Unpack[SyncOptions]) -> Coroutine[Any, Any, Results]: ...


def sync_table(connection: AnyConnection, table: str, rows: Rows, *, keys: Keys,
               **options: Any) -> Any:
    """Inserts, updates and deletes until the table holds these rows."""
    return _run("upsert_sync", connection, table, rows, keys, options)


def install(connection: Connection[Any]) -> None:
    """Installs or updates whichever edition the server allows."""
    connection.execute(install_sql().encode(connection.info.encoding))


class _Table(Model):
    def __init__(self, name: str, connection: AnyConnection) -> None:
        super().__init__(name)
        self.connection = connection
        self.adapters = Transformer(connection)

    def child(self, table: Any) -> Model:
        return _Table(table, self.connection)

    def encode_other(self, value: Any) -> JsonText:
        if isinstance(value, Json | Jsonb):
            return document(value.obj, value.dumps)
        if isinstance(value, list):
            return encode([self.encode_other(element) for element in value])
        # psycopg writes it as a record, which a JSON column would take for a string.
        if type(value) is tuple:
            raise TypeError("a tuple cannot be sent: give a list, or a dict for a composite")
        # A subclass of int or str, such as an enum, may have a dumper of its own.
        if isinstance(value, int | str) and type(value) not in (int, str, bool):
            value = self._text_of(value)
        return encode(value, self._text_of)

    def _text_of(self, value: Any) -> str:
        if isinstance(value, bytes | bytearray | memoryview):
            return "\\x" + value.hex()
        # A date or a timestamp without a zone then gets what INSERT would give it.
        if isinstance(value, datetime) and value.tzinfo:
            value = value.astimezone(self.connection.info.timezone)
        text = self.adapters.get_dumper(value, PyFormat.TEXT).dump(value)
        return bytes(text or b"").decode(self.connection.info.encoding)


def _run(function: Function, connection: AnyConnection, table: str, rows: Rows, keys: Keys,
         options: Mapping[str, Any]) -> Any:
    call = Call(function, _Table(table, connection), rows, keys, options)
    query, parameters = call.statement(call.options.get("returning"))
    statement = query.encode(connection.info.encoding)

    def results(cursor: Cursor[Any] | AsyncCursor[Any], records: list[Any]) -> Results:
        names = [column.name for column in cursor.description or ()][1:]
        return call.results(records, lambda values: dict(zip(names, values)))

    # The cursors are our own, since the connection's may take other placeholders or give dicts.
    async def run_async(connection: AsyncConnection[Any]) -> Results:
        async with AsyncCursor(connection, row_factory=tuple_row) as cursor:
            with call.translating_errors():
                await cursor.execute(statement, parameters, prepare=False)
            return results(cursor, await cursor.fetchall())

    if isinstance(connection, AsyncConnection):
        return run_async(connection)
    with Cursor(connection, row_factory=tuple_row) as cursor, call.translating_errors():
        # A prepared statement would fail once the table has gained a column.
        cursor.execute(statement, parameters, prepare=False)
        return results(cursor, cursor.fetchall())
