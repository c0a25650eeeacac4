"""This only has to pass mypy --strict, which also fails on an `ignore` that is not needed."""

from typing import Any, assert_type

import psycopg
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from article_upsert import Result
from article_upsert import psycopg as plain
from article_upsert.sqlalchemy import sync_table, upsert


class User:
    pass


async def use(session: Session, later: AsyncSession, connection: psycopg.Connection[Any]) -> None:
    assert_type(upsert(session, User, {"id": 1}, keys="id")[0].new, User | None)
    assert_type(await sync_table(later, User, [], keys=[("a", "b")]), list[Result[User]])
    plain.upsert(connection, "orders", [], keys="number", columns={"n": {"function": "int4or"}},
                 children={"tags": {"table": "tags", "keys": "order_id,name", "as": "name"}})

    upsert(session, User, [], keys="id", max_reject=1)  # type: ignore[call-overload]
    upsert(session, User, [], keys="id", dry_run=True)  # type: ignore[call-overload]
    upsert(session, User, [], keys="id", columns={"n": "sum"})  # type: ignore[dict-item]
    upsert(session, User, [], keys="id", lookup={"a": {"bye": {}}})  # type: ignore
