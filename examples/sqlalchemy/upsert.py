import itertools
import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, Session, make_transient_to_detached


class KeyConflict(Exception):
    """The keys of one input match different rows. Trying again does not help."""


class Result(NamedTuple):
    action: str
    row: Any
    error: dict[str, Any] | None


def upsert(session: Session, objects: Iterable[Any], keys: list[str],
           **options: Any) -> list[Result]:
    """Upserts new objects. An attribute that was not set keeps its stored value; None clears it.

    Neighbours that set the same attributes share one call.
    """
    session.flush()
    results = []
    for (mapper, names), group in itertools.groupby(objects, given_attributes):
        columns = [sa.column(mapper.columns[n].name, mapper.columns[n].type) for n in names]
        rows = sa.values(*columns, name="q").data([[getattr(o, n) for n in names] for o in group])
        data = sa.func.array(sa.select(sa.column("q")).select_from(rows).scalar_subquery())
        quote = session.get_bind(mapper).dialect.identifier_preparer
        target = sa.text(f"NULL::{quote.format_table(mapper.local_table)}")
        stored = {name: sa.literal_column(f"(new).{quote.format_column(column)}", column.type)
                  for name, column in mapper.columns.items()}
        query = sa.select(sa.column("action"), sa.column("error", sa.JSON),
                          sa.column("new").is_(None), *stored.values())
        call = sa.func.upsert(target, data, keys, json.dumps(options))
        try:
            returned = session.execute(query.select_from(call), bind_arguments={"mapper": mapper})
        except sa.exc.IntegrityError as error:
            if error.orig.diag.sqlstate == "23U01":
                raise KeyConflict(error.orig.diag.message_detail) from error
            raise
        for action, reject, has_no_row, *values in returned:
            row = None if has_no_row else adopt(session, mapper.class_(**dict(zip(stored, values))))
            results.append(Result(action, row, reject))
    return results


def given_attributes(instance: Any) -> tuple[Mapper, list[str]]:
    state = sa.inspect(instance)
    return state.mapper, [name for name in state.mapper.columns.keys() if name in state.dict]


def adopt(session: Session, instance: Any) -> Any:
    """Returns the session's own object for this row, brought up to date without a query."""
    make_transient_to_detached(instance)
    return session.merge(instance, load=False)
