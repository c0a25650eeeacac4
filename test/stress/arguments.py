"""Random arguments, mostly wrong in some way, must never give a crash, XX000 or a hang."""

from collections import Counter

import psycopg

from models.arguments import DEFINITION, KEYS, Arguments
from support.client import PATIENCE, Reply, must, send

from .settings import seeded

CALLS_PER_CASE = 50


def is_alarming(reply: Reply) -> bool:
    """A syntax error means that an argument became SQL, unless it is about a qualified name."""
    if reply.code == "42601":
        return "too many dotted names" not in reply.message
    return (reply.code or "").startswith(("XX", "08", "57", "40"))


def check(connection: psycopg.Connection, calls: int,
          arguments: type[Arguments] = Arguments) -> Counter:
    """Returns how often each SQLSTATE came up."""
    must(connection, f"{DEFINITION} SET statement_timeout = '{PATIENCE}s'")
    columns = {table: [name for (name,) in must(connection, f"""
        SELECT attname FROM pg_attribute
        WHERE attrelid = '{table}'::regclass AND attnum > 0 AND NOT attisdropped
        ORDER BY attnum""")] for table in KEYS}
    outcomes: Counter = Counter()
    for case in range(calls // CALLS_PER_CASE):
        with seeded(case) as random:
            locking = random.choice(["row", "row", "table", "table_nowait"])
            must(connection, f"BEGIN; SET article_upsert.locking = '{locking}'")
            for _ in range(CALLS_PER_CASE):
                query = f"SELECT * FROM {arguments(random, columns).call()}"
                reply = send(connection, f"SAVEPOINT call; {query}")
                assert not is_alarming(reply), f"locking = {locking}\n{query}\n{reply.message}"
                for row in reply.rows:
                    assert '"code": "XX' not in (row[-1] or ""), f"{query}\n{row}"
                must(connection, "ROLLBACK TO call; RELEASE call" if reply.code else "RELEASE call")
                outcomes[reply.code or "succeeded"] += 1
            must(connection, "ROLLBACK")
    return outcomes
