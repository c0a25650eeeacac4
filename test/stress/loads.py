"""Overlapping batches, alone and beside other writers, must lose nothing."""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from random import Random

from models.shapes import PLAIN
from support import Database
from support.client import PATIENCE, must, together

from .ledger import Ledger, Writer, batch, plain_insert, plain_update, single_call
from .settings import seeded

MIXED = [batch] * 4 + [single_call] * 2 + [plain_insert, plain_update]


def check(database: Database, writers: Sequence[Writer], writes_each: int, slugs_per_key: int = 1,
          batch_size: int = 20, allowed: Collection[str] = (),
          deadlock_timeout: str = "10ms") -> Counter:
    """Runs one client for each writer. Counts what was committed, and the allowed SQLSTATEs."""
    ledger = Ledger(slugs_per_key, batch_size)

    def run_client(writer: Writer, random: Random) -> Counter:
        outcomes: Counter = Counter()
        with database.connect() as connection:
            must(connection, f"SET deadlock_timeout = '{deadlock_timeout}'")
            must(connection, f"SET statement_timeout = '{PATIENCE}s'")
            for _ in range(writes_each):
                reply = ledger.write(connection, random, writer)
                assert reply.code in (None, *allowed), reply.message
                outcomes[reply.code or "committed"] += 1
        return outcomes

    connection = database.connect()
    must(connection, PLAIN.definition)
    with seeded() as random:
        outcomes = together([partial(run_client, writer, Random(random.random()))
                             for writer in writers])
        ledger.verify(connection)
    return sum(outcomes, Counter())
