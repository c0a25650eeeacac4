"""Random one-row calls on random tables must do what the model does."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from random import Random

import psycopg

from models.model import Model
from models.model_rules import Refusal
from models.shrink import shrunk
from models.steps import Step, loaded
from models.tables import FIRST_DRAWN_ID, Row, Table
from support.client import must, scalar, send

from .settings import seeded

SNAPSHOT = """
    SELECT (SELECT coalesce(jsonb_object_agg(tableoid || ctid::text, t), '{}') FROM t),
           (SELECT last_value + is_called::int FROM ids)"""

# Given the server's version, makes a table and calls on it.
Steps = Callable[[Random, int], tuple[Table, list[Step]]]


def check(connection: psycopg.Connection, tables: int, make: Steps) -> Counter:
    """Returns how often each action and SQLSTATE came up, and how often with each option."""
    outcomes: Counter = Counter()
    must(connection, "SET log_min_messages = fatal; SET client_min_messages = warning")
    for case in range(tables):
        with seeded(case) as random:
            table, steps = make(random, connection.info.server_version)
            if first_fault(connection, table, steps, outcomes):
                raise AssertionError(shortest_script(connection, table, steps))
    return outcomes


def shortest_script(connection: psycopg.Connection, table: Table, steps: list[Step]) -> str:
    steps = shrunk(steps, lambda rest: first_fault(connection, table, rest, Counter()))
    script = "".join(f"{step.statement()};\n" for step in steps)
    return f"\n{table.definition()}{script}-- {first_fault(connection, table, steps, Counter())}"


def first_fault(connection: psycopg.Connection, table: Table, steps: list[Step],
                outcomes: Counter) -> str | None:
    must(connection, f"BEGIN; {table.definition()}")
    try:
        now = json.loads(scalar(connection, "SELECT to_jsonb(now())"))
        versions: dict[str, Row] = {}
        next_id = FIRST_DRAWN_ID
        for step in steps:
            model = Model(table, [dict(row) for row in versions.values()], step.call, now, next_id)
            outcome, expected = prediction(model, step)

            reply = send(connection, f"SAVEPOINT step; {step.statement()}")
            must(connection, "ROLLBACK TO step; RELEASE step" if reply.code else "RELEASE step")
            [(stored, counter)] = must(connection, SNAPSHOT)
            old_versions, versions = versions, loaded(stored)
            old_next_id, next_id = next_id, int(counter)
            results = [[action, *map(loaded, rest)] for action, *rest in reply.rows]
            actual = {"result": reply.code or results, "table": in_order(versions.values()),
                      "new row versions": len(versions.keys() - old_versions.keys()),
                      "ids drawn": next_id - old_next_id}

            outcomes[outcome] += 1
            outcomes.update(f"{outcome} with {name}" for name in step.call.options)
            for aspect, allowed in expected.items():
                if actual[aspect] not in allowed:
                    return (f"{aspect}: expected one of {allowed}\n-- got {actual[aspect]}\n"
                            f"{reply.message}")
        return None
    finally:
        send(connection, "ROLLBACK")


def prediction(model: Model, step: Step) -> tuple[str, dict[str, list]]:
    """The action or a SQLSTATE, and the values that each aspect of the call may have."""
    try:
        outcome = model.upsert(step.data)
    except Refusal as refusal:
        return refusal.args[0], {
            "result": [way for code in refusal.args for way in step.refusals(model, code)],
            "table": [in_order(model.rows)], **({} if refusal.tried_insert else {"ids drawn": [0]})}
    writes = outcome.action in ("inserted", "updated", "deleted") and outcome.new is not None
    return outcome.action, {
        "result": [step.results(model, outcome)], "table": [in_order(model.rows)],
        "new row versions": [int(writes)],
        "ids drawn": [int(writes and outcome.new.get("id") == model.next_id)]}


def in_order(rows: Iterable[Row]) -> list[str]:
    return sorted(json.dumps(row, sort_keys=True) for row in rows)
