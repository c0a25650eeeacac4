import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from django.db import IntegrityError, connections, models, router


class KeyConflict(Exception):
    """The keys of one input match different rows. Trying again does not help."""


class Result(NamedTuple):
    action: str
    row: models.Model | None
    error: dict[str, Any] | None


def upsert(objects: Sequence[models.Model], keys: list[str], update_fields: list[str],
           **options: Any) -> list[Result]:
    """Upserts objects of one model. A new row gets every field, a matched one update_fields."""
    if not objects:
        return []
    model, meta = type(objects[0]), objects[0]._meta
    alias = router.db_for_write(model)  # raw() by itself would ask for a database to read from
    connection = connections[alias]
    quote = connection.ops.quote_name
    fields = [f for f in meta.concrete_fields if f is not meta.auto_field or f.column in keys]
    values = [f.get_db_prep_save(f.pre_save(o, True), connection) for o in objects for f in fields]
    rules = {meta.get_field(name).column: "replace" for name in update_fields}
    options["columns"] = {"*": "insert_only", **rules, **options.get("columns", {})}
    row = f"({', '.join(['%s'] * len(fields))})"
    query = model._default_manager.raw(f"""
        SELECT action AS _action, error::text AS _error, (new).*
        FROM upsert(NULL::{quote(meta.db_table)},
                    ARRAY(SELECT q FROM (VALUES {', '.join([row] * len(objects))})
                                     AS q ({', '.join(quote(f.column) for f in fields)})),
                    %s, %s)""", [*values, keys, json.dumps(options)], using=alias)
    try:
        # raw() is lazy: nothing is written until this loop runs.
        return [Result(o._action, None if o.pk is None else o, o._error and json.loads(o._error))
                for o in query]
    except IntegrityError as error:
        if error.__cause__.diag.sqlstate == "23U01":
            raise KeyConflict(error.__cause__.diag.message_detail) from error
        raise
