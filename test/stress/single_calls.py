"""Random calls of upsert_row on random tables must do what the model does."""

import json
from collections import Counter
from random import Random
from typing import Any

import psycopg

from .calls import Call, RowSource, random_call
from .client import json_literal, must, scalar, send
from .model import Model, Refusal
from .settings import seeded
from .shrink import shrunk
from .tables import FIRST_DRAWN_ID, Row, Table, random_table

CALLS_PER_TABLE = 60

Step = tuple[Call, Row]

SNAPSHOT = """
    SELECT (SELECT coalesce(jsonb_object_agg(tableoid || ctid::text, t), '{}') FROM t),
           (SELECT last_value + is_called::int FROM ids)"""


def check(connection: psycopg.Connection, tables: int) -> Counter:
    """Returns how often each action and SQLSTATE came up."""
    outcomes: Counter = Counter()
    for case in range(tables):
        with seeded(case) as random:
            table = random_table(random, connection.info.server_version)
            steps = random_steps(random, table)
            if first_fault(connection, table, steps, outcomes):
                steps = shrunk(steps, lambda rest: first_fault(connection, table, rest, Counter()))
                script = "".join(f"{statement(step)};\n" for step in steps)
                fault = first_fault(connection, table, steps, Counter())
                raise AssertionError(f"\n{table.definition()}{script}-- {fault}")
    return outcomes


def random_steps(random: Random, table: Table) -> list[Step]:
    source = RowSource(random, table, spread=random.choice([3, 6, 20]), bad_share=0.06)
    steps: list[Step] = []
    call = random_call(random, table)
    for _ in range(CALLS_PER_TABLE):
        if random.random() < 0.3:
            call = random_call(random, table)
        like = random.choice(steps)[1] if steps and random.random() < 0.7 else {}
        steps.append((call, source.row(source.fields(call), like)))
    return steps


def statement(step: Step) -> str:
    call, data = step
    return f"{call.setting()}SELECT * FROM {call.single(json_literal(data))}"


def loaded(document: str | None) -> Any:
    """Keeps the digits of a price, as 1.0 over 1 is a change."""
    row = json.loads(document or "null", parse_float=str)
    return row and {name: with_price_as_text(name, value) for name, value in row.items()}


def with_price_as_text(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_price_as_text(key, member) for key, member in value.items()}
    return str(value) if name == "price" and value is not None else value


def first_fault(connection: psycopg.Connection, table: Table, steps: list[Step],
                outcomes: Counter) -> str | None:
    must(connection, f"BEGIN; {table.definition()}")
    try:
        now = json.loads(scalar(connection, "SELECT to_jsonb(now())"))
        versions: dict[str, Row] = {}
        next_id = FIRST_DRAWN_ID
        for step in steps:
            model = Model(table, [dict(row) for row in versions.values()], step[0], now, next_id)
            expected = prediction(model, step[1])

            reply = send(connection, f"SAVEPOINT step; {statement(step)}")
            must(connection, "ROLLBACK TO step; RELEASE step" if reply.code else "RELEASE step")
            [(stored, counter)] = must(connection, SNAPSHOT)
            old_versions, versions = versions, loaded(stored)
            old_next_id, next_id = next_id, int(counter)
            actual = {"outcome": reply.code, "table": in_order(versions.values()),
                      "new row versions": len(versions.keys() - old_versions.keys()),
                      "ids drawn": next_id - old_next_id}
            for position, action, row_id, record, error in reply.rows:
                actual |= {"outcome": action, "result": (position, row_id, loaded(record), error)}

            outcomes[actual["outcome"]] += 1
            for aspect, allowed in expected.items():
                if actual[aspect] not in allowed:
                    return f"{aspect}: expected {allowed}, got {actual[aspect]}\n{reply.message}"
        return None
    finally:
        must(connection, "ROLLBACK")


def prediction(model: Model, data: Row) -> dict[str, list]:
    """The values that each aspect of the call may have."""
    try:
        action, row = model.upsert(data)
    except Refusal as refusal:
        return {"outcome": list(refusal.args), "table": [in_order(model.rows)],
                **({} if refusal.tried_insert else {"ids drawn": [0]})}
    wanted = model.call.options.get("return_columns", ["*"])
    record = {name: value for name, value in row.items() if {name, "*"} & set(wanted)}
    row_id = str(row["id"]) if model.table.primary_key else None
    return {"outcome": [action], "result": [("1", row_id, record or None, None)],
            "table": [in_order(model.rows)],
            "new row versions": [int(action in ("inserted", "updated"))],
            "ids drawn": [int(action == "inserted" and row.get("id") == model.next_id)]}


def in_order(rows: Any) -> list[str]:
    return sorted(json.dumps(row, sort_keys=True) for row in rows)
