"""A change stream leaves the same table in any order, however often its events are delivered."""

from collections import Counter
from functools import partial
from random import Random

import psycopg
from models.tables import Row
from support import Database
from support.client import PATIENCE, json_literal, must, together

from .settings import seeded

TABLE = """DROP TABLE IF EXISTS replica;
    CREATE TABLE replica (id int PRIMARY KEY, name text, size int, lsn bigint, seq int, gone {})"""

# A delete does not write its other values, so those of a deleted row depend on the order.
CONTENTS = """
    SELECT id, lsn, seq, live, CASE WHEN live THEN name END, CASE WHEN live THEN size END
    FROM replica, LATERAL (SELECT coalesce(gone::text, 'false') = 'false') AS state (live)
    ORDER BY id"""


def check(database: Database, streams: int, events: int) -> Counter:
    """Returns how often each action came up out of order."""
    outcomes: Counter = Counter()
    connections = [database.connect() for _ in range(3)]
    for connection in connections:
        must(connection, f"SET statement_timeout = '{PATIENCE}s'; SET deadlock_timeout = '10ms'")
    for number in range(streams):
        with seeded(number) as random:
            outcomes += replay(connections, random, random_stream(random, events))
    return outcomes


def random_stream(random: Random, length: int) -> list[Row]:
    """Rows are created, changed, deleted and created again. Several events may share an lsn."""
    ids = range(length // random.choice([3, 10, 50]) + 1)
    live: set[int] = set()
    events = []
    for position in range(length):
        row_id = random.choice(ids)
        event = {"id": row_id, "lsn": 2 ** 60 + position // 3, "seq": position % 3}
        if row_id in live and random.random() < 0.35:
            live.remove(row_id)
            events.append(event | {"op": "d"})
        else:
            events.append(event | {"op": "u" if row_id in live else "c",
                                   "name": random.choice(["a", "b", None]),
                                   "size": random.randrange(3)})
            live.add(row_id)
    return events


def replay(connections: list[psycopg.Connection], random: Random, events: list[Row]) -> Counter:
    table = TABLE.format(random.choice(["boolean", "boolean DEFAULT false", "timestamptz"]))
    options = {"version": ["lsn", "seq"], "delete_when": {"op": "d"}, "soft_delete": "gone",
               "ties": random.choice(["apply", "stale"]), "lock_unchanged": random.random() < 0.5}
    first, expected = connections[0], last_words(events)

    must(first, table)
    in_order = deliver(first, options, in_batches(random, events))
    assert not in_order["stale"], f"{options}: {in_order}"
    assert_contents(first, expected, f"in order, with {options}")

    must(first, table)
    deliveries = events + random.choices(events, k=len(events) // 2)
    random.shuffle(deliveries)
    batches = in_batches(random, deliveries)
    consumers = connections[:random.choice([1, len(connections)])]
    outcomes = together([partial(deliver, consumer, options, batches[number::len(consumers)])
                         for number, consumer in enumerate(consumers)])
    assert_contents(first, expected, f"shuffled, with {options} and {len(consumers)} consumers")

    again = deliver(first, options, batches)
    assert set(again) <= {"stale", "unchanged"}, f"once more, with {options}: {again}"
    return sum(outcomes, Counter())


def in_batches(random: Random, events: list[Row]) -> list[list[Row]]:
    batches, start = [], 0
    while start < len(events):
        batches.append(events[start:start + random.choice([1, 2, 10, 100, len(events) // 4 + 1])])
        start += len(batches[-1])
    return batches


def deliver(connection: psycopg.Connection, options: dict, batches: list[list[Row]]) -> Counter:
    return Counter(action for batch in batches for (action,) in must(
        connection, f"SELECT action FROM upsert(NULL::replica, {json_literal(batch)}, '{{id}}',"
                    f" {json_literal(options)})"))


def last_words(events: list[Row]) -> list[tuple]:
    """The CONTENTS that the last event for each id gives."""
    last = {event["id"]: event for event in events}
    return [tuple(None if value is None else str(value) for value in (
        row_id, event["lsn"], event["seq"], "f" if event["op"] == "d" else "t", event.get("name"),
        event.get("size"))) for row_id, event in sorted(last.items())]


def assert_contents(connection: psycopg.Connection, expected: list[tuple], how: str) -> None:
    actual = must(connection, CONTENTS)
    assert actual == expected, (f"{how}: expected {sorted(set(expected) - set(actual), key=str)},"
                                f" got {sorted(set(actual) - set(expected), key=str)}")
