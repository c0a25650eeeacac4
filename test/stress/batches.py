"""A random batch must give the results and the table of single calls in input order."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from random import Random
from typing import Any

import psycopg

from models.batch_cases import Case
from models.shrink import shrunk
from models.tables import FIRST_DRAWN_ID
from support.client import json_literal, literal, must, scalar, send

from .settings import seeded

# An error that is no row's fault ends the results, with the action "failed".
ONE_BY_ONE = """
CREATE FUNCTION one_by_one(data jsonb)
RETURNS TABLE (line bigint, outcome text, shown jsonb, fault jsonb) LANGUAGE plpgsql AS $$
DECLARE
  item jsonb;
BEGIN
  FOR item, line IN SELECT * FROM jsonb_array_elements(data) WITH ORDINALITY LOOP
    BEGIN
      RETURN QUERY SELECT line, action, {values}, error FROM {call};
    EXCEPTION
      WHEN data_exception OR integrity_constraint_violation OR undefined_column
          OR raise_exception THEN
        RETURN QUERY SELECT line, 'rejected', NULL::jsonb,
                            jsonb_build_object('code', SQLSTATE, 'message', SQLERRM);
      WHEN OTHERS THEN
        RETURN QUERY SELECT line, 'failed', NULL::jsonb,
                            jsonb_build_object('code', SQLSTATE, 'message', SQLERRM);
        RETURN;
    END;
  END LOOP;
END $$;
"""

# Rows that one statement wrote share these two system columns.
WROTE_A_SET = """
    SELECT count(*) > count(DISTINCT (xmin::text, cmin::text)) FROM t
    WHERE xmin::text <> ALL ({})"""

# A policy's refusal, a trigger that rewrites the row being written, and the triggers' own codes.
FOUNDED_FAILURES = ("42501", "27000", "X0001", "X0002")
# The server's answer to a trigger that changes the partition key. Its SQLSTATE has other uses.
MOVED_BY_TRIGGER = "moving row to another partition during a BEFORE FOR EACH ROW trigger"

DRAWN_ID = re.compile(rf"(?<![.\d])\d{{{len(str(FIRST_DRAWN_ID))}}}\b")

# Given the server's version, makes cases that differ only in their batch.
Cases = Callable[[Random, int], list[Case]]


def check(connection: psycopg.Connection, tables: int, make: Cases) -> Counter:
    """Returns how often each action and SQLSTATE came up, how often each behaviour had an effect,
    and the numbers of batches."""
    outcomes: Counter = Counter()
    must(connection, "CREATE EXTENSION IF NOT EXISTS citext; SET log_min_messages = fatal")
    for number in range(tables):
        with seeded(number) as random:
            cases = make(random, connection.info.server_version)
            if case := failing_case(connection, random, cases, outcomes):
                raise AssertionError(shortest_script(connection, case))
    return outcomes


def failing_case(connection: psycopg.Connection, random: Random, cases: list[Case],
                 outcomes: Counter) -> Case | None:
    with table_of(connection, cases[0]):
        for case in cases:
            case = with_few_violations(connection, random, case)
            if fault(connection, case, outcomes):
                return case
        must(connection, "ROLLBACK TO untouched")
        outcomes.update(effects_so_far(connection, cases[0]))
    return None


def effects_so_far(connection: psycopg.Connection, case: Case) -> Counter:
    return Counter({behaviour.name: int(scalar(
        connection, f"SELECT last_value - 1 + is_called::int FROM {behaviour.counter}"))
        for behaviour in case.behaviours})


def shortest_script(connection: psycopg.Connection, case: Case) -> str:
    def fault_afresh(tried: Case) -> str | None:
        with table_of(connection, tried):
            return fault(connection, tried, Counter())

    for part in ("rows", "stored"):
        case = replace(case, **{part: shrunk(
            getattr(case, part), lambda rest: fault_afresh(replace(case, **{part: rest})))})
    return f"\n{case.set_up()}{case.staging()}{fault_afresh(case)}"


@contextlib.contextmanager
def table_of(connection: psycopg.Connection, case: Case) -> Iterator[None]:
    function = ONE_BY_ONE.format(values=case.call.VALUES, call=case.call.single("item"))
    try:
        must(connection, f"BEGIN; {case.set_up()}{function} SAVEPOINT untouched")
        yield
    finally:
        send(connection, "ROLLBACK")


def one_by_one(connection: psycopg.Connection, case: Case) -> list[tuple]:
    query = case.as_caller(f"SELECT * FROM one_by_one({json_literal(case.rows)})")
    return must(connection, f"ROLLBACK TO untouched; {query}")


def with_few_violations(connection: psycopg.Connection, random: Random, case: Case) -> Case:
    if case.most_violations is None:
        return case
    bad = [int(position) - 1 for position, *_, error in one_by_one(connection, case)
           if error and json.loads(error)["code"].startswith("235")]
    dropped = set(random.sample(bad, max(len(bad) - case.most_violations, 0)))
    return replace(case, rows=[row for position, row in enumerate(case.rows)
                               if position not in dropped])


def fault(connection: psycopg.Connection, case: Case, outcomes: Counter) -> str | None:
    results = one_by_one(connection, case)
    expected = comparable(connection, case, results)
    older = scalar(connection, f"ROLLBACK TO untouched; {case.staging()}"
                               " SELECT ARRAY(SELECT DISTINCT xmin::text FROM t)")

    errors = [(position, action, json.loads(error)["code"])
              for position, action, _, error in results if error]
    limit = -1 if case.spare_rejects is None else max(len(errors) + case.spare_rejects, 0)
    if case.form.name == "calls":
        limit = 0
    query = f"{case.batch(limit)};\n"
    reply = send(connection, query)
    outcomes["batches"] += 1
    if complaint := unfounded_result(case, results):
        return f"{query}-- single calls: {complaint}"
    for count, (position, action, code) in enumerate(errors):
        if count == limit or action == "failed":
            blames_row = re.search(rf"CONTEXT:.*\b{position}\b", reply.message, re.S)
            need_not_blame = action == "failed" or case.form.name == "calls"
            if reply.code == code and (blames_row or need_not_blame):
                outcomes[code if action == "failed" else "over max_rejects"] += 1
                return None
            return f"{query}-- expected {code} at row {position}, got {reply}"
    if reply.code:
        return f"{query}-- {reply.message}"

    outcomes["set-based"] += scalar(connection, WROTE_A_SET.format(literal(older))) == "t"
    outcomes["rows"] += len(results)
    outcomes.update(code for *_, code in errors)
    outcomes.update(action for _, action, *_ in results)
    if difference := first_difference(expected, comparable(connection, case, reply.rows)):
        return f"{query}-- single calls: {difference[0]}\n-- batch:        {difference[1]}"
    return None


def unfounded_result(case: Case, results: list[tuple]) -> tuple | None:
    """One that would be wrong even if the batch agreed."""
    may_skip = (case.table.extras or {"only_if", "unless"} & case.call.options.keys()
                or any(behaviour.cancels for behaviour in case.behaviours))
    for result in results:
        _, action, _, error = result
        if action == "skipped" and not may_skip:
            return result
        if action == "failed" and not (json.loads(error)["code"] in FOUNDED_FAILURES
                                       or MOVED_BY_TRIGGER in error):
            return result
    return None


def first_difference(expected: list, actual: list) -> tuple | None:
    return next((pair for pair in zip_longest(expected, actual) if pair[0] != pair[1]), None)


def comparable(connection: psycopg.Connection, case: Case, results: list[tuple]) -> list[Any]:
    """The results and then the tables. Ids may be drawn in any order, so they are renumbered."""
    numbers: dict[str, str] = {}

    def renumbered(text: str | None) -> str | None:
        return text and DRAWN_ID.sub(
            lambda match: numbers.setdefault(match[0], f"drawn {len(numbers)}"), text)

    described = [(position, action, renumbered(shown),
                  error and [json.loads(error)[part] for part in ("code", "message")])
                 for position, action, shown, error in results]
    rows = sorted((row for (row,) in must(connection, case.contents())),
                  key=lambda row: DRAWN_ID.sub("", row))
    return described + sorted(map(renumbered, rows))
