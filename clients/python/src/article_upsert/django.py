"""For Django. Rows name the model's fields, and come back as instances."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from typing import Any, TypeVar, Unpack

from django.core.files import File
from django.db import connections, migrations, models, router

from . import install_sql
from ._call import Call, Function
from ._model import Default, Field, Model
from ._request import listed
from ._values import NULL, JsonText, document, encode, quote_element
from .options import Keys, Rows, SyncOptions, UpsertOptions
from .results import Result

__all__ = ["install", "sync_table", "upsert"]

M = TypeVar("M", bound=models.Model)

# These only coerce a value: 12.5 becomes 12, and a list its repr. The server checks it instead.
_COERCING = (models.BooleanField, models.CharField, models.DecimalField, models.FloatField,
             models.IntegerField, models.TextField, models.UUIDField)
_PLAIN = (str, int, float, bool, Decimal, list, dict)


def upsert(model: type[M], rows: Rows, *, keys: Keys, using: str | None = None,
           **options: Unpack[UpsertOptions]) -> list[Result[M]]:
    """Inserts each row, or updates the row that shares any of the keys with it."""
    return _run("upsert", model, rows, keys, using, options)


def sync_table(model: type[M], rows: Rows, *, keys: Keys, using: str | None = None,
               **options: Unpack[SyncOptions]) -> list[Result[M]]:
    """Inserts, updates and deletes until the model's table holds these rows."""
    return _run("upsert_sync", model, rows, keys, using, options)


def install() -> migrations.RunSQL:
    """A migration's operation that installs or updates whichever edition the server allows."""
    return migrations.RunSQL([install_sql()], migrations.RunSQL.noop)


def _run(function: Function, model: Any, rows: Rows, keys: Keys, using: str | None,
         options: Mapping[str, Any]) -> list[Result[Any]]:
    connection = connections[using or router.db_for_write(model)]
    primary = [field.name for field in model._meta.pk_fields]
    keys = [primary if key == "pk" else key for key in listed(keys)]
    call = Call(function, _Model(model, connection), rows, keys, options)

    fields = [model._meta.get_field(field.name) for field in call.returned_fields()]
    names = [field.attname for field in fields]
    columns = [field.cached_col for field in fields]
    converters = [(place, column, convert) for place, column in enumerate(columns)
                  for convert in (*connection.ops.get_db_converters(column),
                                  *column.get_db_converters(connection))]

    def instance(record: Sequence[Any]) -> Any:
        values = list(record)
        for place, column, convert in converters:
            values[place] = convert(values[place], column, connection)
        return model.from_db(connection.alias, names, values)

    with connection.cursor() as cursor, call.translating_errors():
        cursor.execute(*call.statement(field.column for field in fields))
        return call.results(cursor.fetchall(), instance)


class _Model(Model):
    def __init__(self, model: Any, connection: Any) -> None:
        self.connection = connection
        meta = model._meta
        self.unique = _unique_names(meta)
        super().__init__(model, map(self._describe, meta.concrete_fields))
        for field in meta.concrete_fields:
            self.by_name[field.attname] = self.by_name[field.name]
        if len(meta.pk_fields) == 1:
            self.by_name["pk"] = self.by_name[meta.pk.name]
        self.refused = {field.name: "has no column: name its model in `children`, or give the "
                                    "fields that it stands for"
                        for field in meta.get_fields() if field.name not in self.by_name}

    def sql_name(self) -> Any:
        if self.source._meta.concrete_model._meta.parents:
            raise TypeError(f"{self.source.__name__} spans several tables, and a call writes one")
        return self.connection.ops.quote_name(self.source._meta.db_table)

    def child(self, table: Any) -> Model:
        if not hasattr(table, "_meta"):
            raise TypeError(f"the table of children must be a model, not {table!r}")
        return _Model(table, self.connection)

    def referenced(self, name: str) -> Model:
        field = self.find(name)
        related = field and self.source._meta.get_field(field.name).related_model
        return _Model(related, self.connection) if related else Model(None)

    def _describe(self, field: Any) -> Field:
        send = partial(self._encode, field)
        default = on_update = None
        if getattr(field, "auto_now", False) or getattr(field, "auto_now_add", False):
            default = Default(lambda: send(field.pre_save(SimpleNamespace(), add=True)))
            on_update = default if field.auto_now else None
        elif field.has_default():
            if field.default is not None:
                default = Default(lambda: send(field.get_default()), not callable(field.default))
        elif not field.has_db_default() and not field.generated and field.get_default() is not None:
            default = Default(lambda: send(field.get_default()), is_constant=True)  # "" or b""
        return Field(field.name, field.column, send, default, on_update,
                     defaults_to_null=field.null and not field.has_db_default(),
                     is_primary=field in field.model._meta.pk_fields,
                     is_unique=field.unique or not self.unique.isdisjoint(
                         (field.name, field.attname)))

    def _encode(self, field: Any, value: Any) -> JsonText:
        if field.is_relation:
            if isinstance(value, field.related_model._meta.concrete_model):
                parent, value = value, getattr(value, field.target_field.attname)
                if value is None or not parent._is_pk_set():
                    raise ValueError(f"the {type(parent).__name__} has not been saved")
            return self._encode(field.target_field, value)
        if type(value) in _PLAIN and _only_coerces(field):
            return encode(value)
        if hasattr(value, "resolve_expression") or isinstance(value, models.Model):
            raise TypeError(f"a value of type {type(value).__name__} cannot be sent")
        if isinstance(value, File) and not getattr(value, "_committed", False):
            raise TypeError("only a file's name would be stored: save the file first")
        if _is_wrapped_in_sql(field):
            raise TypeError(f"a {type(field).__name__} is written through SQL of its own")
        return self._unwrap(field, field.get_db_prep_save(value, self.connection))

    def _unwrap(self, field: Any, value: Any) -> JsonText:
        """Encodes what Django has prepared for psycopg 3 or 2."""
        match value:
            case None:
                return NULL
            case list():
                return encode([self._unwrap(field, element) for element in value])
            case object(obj=inner, dumps=dumps) | object(adapted=inner, dumps=dumps):
                return document(inner, dumps)
            case object(obj=inner) | object(adapted=inner):
                return encode(inner)
            case object(addr=address):
                return encode(address)
            case dict() if field.db_type(self.connection).startswith("hstore"):
                return encode(",".join(
                    f"{quote_element(key)}=>{'NULL' if text is None else quote_element(text)}"
                    for key, text in value.items()))
            # A column without a zone, which Django did not make, drops the offset.
            case datetime() if value.tzinfo:
                return encode(value.astimezone(self.connection.timezone))
        return encode(value)


def _only_coerces(field: Any) -> bool:
    return type(field).__module__ == models.Field.__module__ and isinstance(field, _COERCING)


def _is_wrapped_in_sql(field: Any) -> bool:
    """Whether INSERT would put the value into a function, as fields that encrypt do."""
    method = getattr(field, "get_placeholder_sql", None) or getattr(field, "get_placeholder", None)
    return method is not None and not method.__module__.startswith(
        ("django.db.", "django.contrib.postgres."))


def _unique_names(meta: Any) -> set[str]:
    names = {name for together in meta.unique_together for name in together}
    names.update(field.name for field in meta.pk_fields)
    for constraint in meta.constraints:
        if isinstance(constraint, models.UniqueConstraint):
            names.update(constraint.fields)
            names.update(models.Q(*constraint.expressions).referenced_base_fields)
    return names
