"""Orders with their lists, among racing clients, failures and cancels: each stays whole."""

import itertools
import json
from collections import Counter
from random import Random

import psycopg

from models import orders
from models.behaviours import trigger
from support import Database
from support.client import must, scalar, send

from .settings import seeded
from .sync_loads import run_clients

CLIENTS = 8
NUMBERS = [f"N{number:02}" for number in range(12)]
WRITTEN_TABLES = ("customers", "tags", "orders", "order_lines", "order_tags")


def stored_orders(connection: psycopg.Connection) -> list[dict]:
    """In one snapshot, in which each must be one of its editions."""
    stored = [json.loads(order) for (order,) in must(connection, orders.AS_INPUTS)]
    for order in stored:
        assert len(order["lines"]) > 1 and order == orders.edition(
            order["number"], orders.version_of(order)), f"a mixture: {order}"
    return stored


def racing_saves(database: Database, turns: int, with_syncs: bool = False) -> Counter:
    """Single saves, overlapping batches and deletes. Only syncs among them may deadlock."""
    # Editions move on together, so that clients keep wanting the same new customers and tags.
    clock = itertools.count()

    def step(connection: psycopg.Connection, random: Random) -> str:
        now = next(clock) // CLIENTS
        kind = random.choice(["single saves", "batches", "batches", *["syncs"] * with_syncs])
        numbers = random.sample(NUMBERS, random.randint(2, len(NUMBERS)))
        if kind == "single saves":
            numbers = [random.choice(NUMBERS[:2])]
        inputs = [orders.edition(number, now + random.randrange(4)) for number in numbers]
        if kind == "syncs":
            call = orders.call("upsert_sync", inputs, results="all")
        else:
            inputs = [order if random.random() < 0.9 else {"number": order["number"], "gone": True}
                      for order in inputs]
            call = orders.call("upsert", inputs, delete_when="gone")
        reply = send(connection, f"SELECT count(ord) FROM {call}")
        if with_syncs and reply.code == "40P01":
            return reply.code
        assert reply.rows == [(str(len(inputs)),)], f"{call}\n{reply.message}"
        stored_orders(connection)
        return kind

    must(database.connect(), orders.TABLES)
    with seeded() as random:
        return run_clients(database, [step] * CLIENTS, turns, random)


FAULTS = {"cancel": "PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(60);",
          "error": "RAISE 'refused';"}


def interrupted_saves(connection: psycopg.Connection, function: str, fault: str) -> Counter:
    """Stops a call at its first write of a row, then at its second, and so on to its end.

    A cancel must end the call. An error may reject one order, which then stays as it was.
    """
    before = [orders.edition(number, version) for version, number in enumerate(NUMBERS[:4])]
    after = [before[0], orders.edition(NUMBERS[1], 7), orders.edition(NUMBERS[2], 9),
             orders.edition(NUMBERS[4], 6)]
    call = orders.call(function, after, max_rejects=-1)
    if function == "upsert":
        call = orders.call(function, [*after, {"number": NUMBERS[3], "gone": True}],
                           max_rejects=-1, delete_when="gone")
    body = f"IF nextval('countdown') = 0 THEN {FAULTS[fault]} END IF;"
    must(connection, f"""
        BEGIN; {orders.TABLES} SELECT FROM {orders.call("upsert", before)};
        CREATE SEQUENCE countdown MINVALUE -1000000;""" + ";".join(
        trigger("AFTER INSERT OR UPDATE OR DELETE", body, table=table, name=f"stop_{table}")
        for table in WRITTEN_TABLES) + "; SAVEPOINT before")

    outcomes: Counter = Counter()
    for writes in itertools.count(1):
        reply = send(connection, f"""SELECT setval('countdown', -{writes});
            SELECT ord, (old).number FROM {call} WHERE action = 'rejected'""")
        where = f"with the {fault} at write {writes}"
        if reply.code:
            assert (fault, reply.code) == ("cancel", "57014"), f"{where}: {reply.message}"
            must(connection, "ROLLBACK TO before")
            outcomes["cancelled"] += 1
            continue
        rejected = {(after + before[3:])[int(ord) - 1]["number"] if ord else number
                    for ord, number in reply.rows}
        expected = ([order for order in before if order["number"] in rejected]
                    + [order for order in after if order["number"] not in rejected])
        assert len(rejected) <= 1, f"{where}: rejected {rejected}"
        expected.sort(key=lambda order: order["number"])
        assert stored_orders(connection) == expected, where
        if int(scalar(connection, "SELECT last_value FROM countdown")) < 0:
            break
        assert fault != "cancel", f"{where}: the call went on"
        must(connection, "ROLLBACK TO before")
        outcomes["rejected" if rejected else "overcome"] += 1
    must(connection, "ROLLBACK")
    return outcomes
