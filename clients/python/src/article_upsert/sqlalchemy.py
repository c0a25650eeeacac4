"""For SQLAlchemy 2. Rows name the mapped attributes, and come back as the session's objects."""

from collections.abc import Coroutine, Iterator, Mapping, Sequence
from dataclasses import MISSING, replace
from datetime import datetime
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, overload

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql import functions, visitors

from . import install_sql
from ._call import SUMMARY, Call, Function, keys_literal
from ._model import Default, Field, Model
from ._request import Request
from ._values import NULL, JsonText, document, dumps, encode
from .options import Keys, Rows, SyncOptions, UpsertOptions
from .results import Result

if TYPE_CHECKING:  # It needs greenlet, which other users do without.
    from sqlalchemy.ext.asyncio import AsyncSession

__all__ = ["install", "sync_table", "upsert"]

M = TypeVar("M")
SyncSession = orm.Session | orm.scoped_session[Any]


@overload
def upsert(session: SyncSession, model: type[M], rows: Rows, *, keys: Keys,
           **options: Unpack[UpsertOptions]) -> list[Result[M]]: ...


@overload
def upsert(session: "AsyncSession", model: type[M], rows: Rows, *, keys: Keys,
           **options: Unpack[UpsertOptions]) -> Coroutine[Any, Any, list[Result[M]]]: ...


def upsert(session: Any, model: type[M], rows: Rows, *, keys: Keys, **options: Any) -> Any:
    """Inserts each row, or updates the row that shares any of the keys with it."""
    return _run(session, "upsert", model, rows, keys, options)


@overload
def sync_table(session: SyncSession, model: type[M], rows: Rows, *, keys: Keys,
               **options: Unpack[SyncOptions]) -> list[Result[M]]: ...


@overload
def sync_table(session: "AsyncSession", model: type[M], rows: Rows, *, keys: Keys,
               **options: Unpack[SyncOptions]) -> Coroutine[Any, Any, list[Result[M]]]: ...


def sync_table(session: Any, model: type[M], rows: Rows, *, keys: Keys, **options: Any) -> Any:
    """Inserts, updates and deletes until the model's table holds these rows."""
    return _run(session, "upsert_sync", model, rows, keys, options)


def install(connection: sa.Connection) -> None:
    """Installs or updates whichever edition the server allows. In Alembic, pass op.get_bind()."""
    connection.exec_driver_sql(install_sql(), execution_options={"no_parameters": True})


def _run(session: Any, function: Function, mapped: type[Any], rows: Rows, keys: Keys,
         options: Mapping[str, Any]) -> Any:
    if hasattr(session, "run_sync"):
        return session.run_sync(_run, function, mapped, rows, keys, options)
    mapper = orm.class_mapper(mapped)
    # A session that splits reads from writes looks at the clause.
    bind = {"mapper": mapper, "clause": sa.update(mapper)}
    serializer = getattr(session.get_bind(**bind).dialect, "_json_serializer", None)
    model = _writable_model(mapper, _neutral_dialect(serializer))
    session.flush()
    call = Call(function, model, rows, keys, options)
    names = [field.name for field in call.returned_fields()]
    with call.translating_errors():
        records = session.execute(_statement(call, mapper, names), bind_arguments=bind).all()
    results = call.results(records, partial(model.instance, names))
    return results if options.get("dry_run") else _refresh_session(session, call, names, results)


class _NullRow(sa.ColumnElement[Any]):
    """NULL::table. SQLAlchemy writes the name, so that schema_translate_map applies to it."""

    inherit_cache = True
    _traverse_internals = [("table", visitors.InternalTraversal.dp_clauseelement)]

    def __init__(self, table: Any) -> None:
        self.table = table


@compiles(_NullRow)
def _write_null_row(element: _NullRow, compiler: Any, **_: Any) -> str:
    return f"NULL::{compiler.preparer.format_table(element.table)}"


def _text(value: str) -> sa.ColumnElement[str]:
    return sa.cast(sa.bindparam(None, value, sa.Text), sa.Text)


def _statement(call: Call, mapper: orm.Mapper[Any], names: list[str]) -> Any:
    text_array = postgresql.ARRAY(sa.Text)
    options: sa.ColumnElement[Any] = sa.cast(_text(dumps(call.options)), postgresql.JSONB)
    for path, child in _descendants(call.request, []):
        table = sa.func.pg_typeof(_NullRow(orm.class_mapper(child.model.source).local_table))
        options = sa.func.jsonb_set(
            options, sa.cast(_text(keys_literal([*path, "table"])), text_array),
            sa.func.to_jsonb(sa.cast(table, sa.Text)))
    function = getattr(sa.func, call.function)(
        _NullRow(mapper.local_table), _text(call.data), sa.cast(_text(call.keys), text_array),
        options)
    columns = [_Part(row, mapper.columns[name]).label(f"{row}_{place}")
               for row in ("new", "old") for place, name in enumerate(names)]
    return sa.select(sa.literal_column(SUMMARY), *columns).select_from(function.alias("r"))


class _Part(sa.ColumnElement[Any]):
    """(r.new).column, read as the column's type."""

    inherit_cache = True
    _traverse_internals = [("row", visitors.InternalTraversal.dp_string),
                           ("column", visitors.InternalTraversal.dp_clauseelement)]

    def __init__(self, row: str, column: Any) -> None:
        self.row, self.column, self.type = row, column, column.type


@compiles(_Part)
def _write_part(element: _Part, compiler: Any, **_: Any) -> str:
    return f"(r.{element.row}).{compiler.preparer.format_column(element.column)}"


def _descendants(request: Request, path: list[str]) -> Iterator[tuple[list[str], Request]]:
    for name, child in request.children.items():
        yield [*path, "children", name], child
        yield from _descendants(child, [*path, "children", name])


def _refresh_session(session: orm.Session, call: Call, names: list[str],
                     results: list[Result[Any]]) -> list[Result[Any]]:
    """Brings loaded objects up to date, and makes each `new` the session's own object."""
    mapper = orm.class_mapper(call.model.source)
    # Without rows in the results, all that we know is which tables were written.
    unseen = [child.model.source for _, child in _descendants(call.request, [])]
    unseen += [] if names else [mapper.class_]
    if unseen and any(result.action != "unchanged" for result in results):
        classes = tuple(orm.class_mapper(one).base_mapper.class_ for one in unseen)
        for loaded in session.identity_map.values():
            if isinstance(loaded, classes):
                session.expire(loaded)

    def loaded_as(instance: Any) -> Any:
        return session.identity_map.get(mapper.identity_key_from_instance(instance))

    def forget_old(result: Result[Any]) -> None:
        if result.old is None or result.action == "rejected":
            return
        loaded = loaded_as(result.old)
        if loaded is not None and (result.new is None or loaded_as(result.new) is not loaded):
            session.expunge(loaded)

    # A sync's results are not in the order of its writes, and one row may take another's id.
    is_sync = call.function == "upsert_sync"
    for result in results if is_sync else ():
        forget_old(result)
    refreshed = []
    for result in results:
        if not is_sync:
            forget_old(result)
        refreshed.append(result if result.new is None
                         else _adopt(session, result, loaded_as(result.new), names))
    return refreshed


def _adopt(session: orm.Session, result: Result[Any], loaded: Any, names: list[str]) -> Result[Any]:
    if loaded is not None and result.action in ("updated", "deleted"):
        # merge() sets the returned attributes. These others may have changed with them.
        mapper = orm.object_mapper(loaded)
        changed = set(result.changed or mapper.attrs.keys())
        columns = {mapper.columns[name] for name in changed if name in mapper.columns}
        outdated = changed.difference(names) & set(mapper.attrs.keys())
        outdated.update(name for name, column in mapper.columns.items()
                        if not isinstance(column, sa.Column))
        outdated.update(link.key for link in mapper.relationships if link.local_columns & columns)
        outdated.update(composite.key for composite in mapper.composites)
        if outdated:
            session.expire(loaded, outdated)
    if loaded is not None:
        session.expire(loaded, names)  # merge() refuses another version counter than it has seen
    orm.make_transient_to_detached(result.new)
    return replace(result, new=session.merge(result.new, load=False))


@cache
def _neutral_dialect(serializer: Any) -> sa.Dialect:
    """A dialect with no driver, whose types give plain values where a driver's give wrappers."""
    dialect: sa.Dialect = postgresql.base.PGDialect(  # type: ignore[no-untyped-call]
        json_serializer=partial(document, serialize=serializer))
    dialect.supports_native_decimal = True
    return dialect


def _writable_model(mapper: orm.Mapper[Any], dialect: sa.Dialect) -> "_Model":
    model, name = _Model(mapper, dialect), mapper.class_.__name__
    if len(mapper.tables) != 1 or not isinstance(mapper.local_table, sa.Table):
        raise TypeError(f"{name} spans several tables, and a call writes one")
    if mapper.single and (not model.discriminator or mapper.polymorphic_identity is None):
        raise TypeError(f"no column tells the rows of {name} from the others in its table")
    if model.rules and mapper.version_id_generator.__module__ != orm.Mapper.__module__:
        raise TypeError(f"only SQLAlchemy can run the version_id_generator of {name}")
    return model


class _Model(Model):
    def __init__(self, mapper: orm.Mapper[Any], dialect: sa.Dialect) -> None:
        self.mapper, self.dialect = mapper, dialect
        table: Any = mapper.local_table
        self.unique = {part for index in (*table.constraints, *table.indexes)
                       if isinstance(index, sa.UniqueConstraint | sa.PrimaryKeyConstraint)
                       or getattr(index, "unique", False) for part in index.columns}
        columns = {name: column for name, column in mapper.columns.items()
                   if table.c.contains_column(column)}
        names: dict[Any, str] = {column: name for name, column in columns.items()}
        self.discriminator = names.get(mapper.polymorphic_on)
        super().__init__(mapper.class_, [self._describe(*pair) for pair in columns.items()])

        self.refused = {name: "is not a column: give the columns that it stands for, or use "
                              "`lookup` or `children`"
                        for name in mapper.all_orm_descriptors.keys() if name not in columns}
        if self.discriminator:
            self.identity.append(self.discriminator)
            if mapper.single:
                self.scope = {self.discriminator: mapper.polymorphic_identity}
        if mapper.version_id_col in names and mapper.version_id_generator is not False:
            self.rules = {names[mapper.version_id_col]: "revision"}

    def sql_name(self) -> Any:
        return None  # _statement() has SQLAlchemy write it.

    def child(self, table: Any) -> Model:
        return _writable_model(orm.class_mapper(table), self.dialect)

    def referenced(self, name: str) -> Model:
        keys = self.mapper.columns[name].foreign_keys if self.find(name) else ()
        tables = {key.column.table for key in keys}
        mappers = [mapper for mapper in self.mapper.registry.mappers
                   if mapper.local_table in tables and not mapper.single]
        return _Model(mappers[0], self.dialect) if len(mappers) == 1 else Model(None)

    def instance(self, names: list[str], values: Sequence[Any]) -> Any:
        """An object as a query would load it, without a call of __init__ or of a validator."""
        row = dict(zip(names, values))
        mapper = self.mapper
        if self.discriminator:
            mapper = mapper.polymorphic_map.get(row[self.discriminator], mapper)
        instance = mapper.class_manager.new_instance()
        orm.attributes.instance_dict(instance).update(row)
        return instance

    def _describe(self, name: str, column: Any) -> Field:
        send = self._encoder(column.type.dialect_impl(self.dialect))
        default = _default(column.default, send)
        declared = getattr(self.mapper.class_, "__dataclass_fields__", {}).get(name)
        if declared and declared.default_factory is not MISSING:
            default = Default(lambda: send(declared.default_factory()))
        identity = self.mapper.polymorphic_identity
        if name == self.discriminator and identity is not None:
            default = Default(lambda: send(identity), is_constant=True)
        return Field(name, column.name, send, default, _default(column.onupdate, send),
                     defaults_to_null=column.nullable and column.server_default is None,
                     is_primary=column in self.mapper.primary_key, is_unique=column in self.unique)

    def _encoder(self, kind: Any) -> Any:
        process = kind.bind_processor(self.dialect)
        is_wrapped = kind.bind_expression(sa.bindparam("value", type_=kind)) is not None
        stored = kind
        while isinstance(stored, sa.TypeDecorator | sa.ARRAY):
            stored = stored.item_type if isinstance(stored, sa.ARRAY) else stored.impl_instance
        has_zone = isinstance(stored, sa.DateTime) and stored.timezone

        def check_zone(value: Any) -> None:
            if isinstance(value, list):
                for element in value:
                    check_zone(element)
            elif isinstance(value, datetime) and value.tzinfo and not has_zone:
                raise ValueError("the column has no time zone, so it would lose the value's")

        def send(value: Any) -> JsonText:
            if value is None and isinstance(stored, sa.JSON):
                return NULL
            if is_wrapped:
                raise TypeError(f"a {type(kind).__name__} is written through SQL of its own")
            if isinstance(value, sa.ClauseElement) or hasattr(value, "__clause_element__"):
                raise TypeError("an SQL expression cannot be sent")
            value = process(value) if process else value
            check_zone(value)
            return encode(value)

        return send


def _default(default: Any, send: Any) -> Default | None:
    if default is None:
        return None
    if default.is_scalar:
        return Default(lambda: send(default.arg), is_constant=True)
    if default.is_clause_element and isinstance(default.arg,
                                                functions.now | functions.current_timestamp):
        return Default(lambda: encode("now"))
    if default.is_callable:
        return Default(lambda: send(default.arg(_NoContext())))
    return Default(None)


class _NoContext:
    def __getattr__(self, name: str) -> Any:
        raise TypeError("a default that reads SQLAlchemy's execution context cannot be computed "
                        "here: give its field in every row")
