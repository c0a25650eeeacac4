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

from .batch_cases import Case
from .client import json_literal, literal, must, scalar, send
from .settings import seeded
from .shrink import shrunk
from .tables import FIRST_DRAWN_ID

ONE_BY_ONE = """
CREATE FUNCTION one_by_one(data jsonb) RETURNS SETOF upsert_result LANGUAGE plpgsql AS $$
DECLARE
  result upsert_result; item jsonb; ord bigint := 0;
BEGIN
  FOR item IN SELECT jsonb_array_elements(data) LOOP
    ord := ord + 1;
    BEGIN
      result := upsert_row('t', item, {arguments});
      result.ord := ord;
    EXCEPTION WHEN data_exception OR integrity_constraint_violation OR undefined_column
        OR raise_exception THEN
      result := (ord, 'rejected'::text, NULL::text, NULL::jsonb,
                 jsonb_build_object('code', SQLSTATE, 'message', SQLERRM));
    END;
    RETURN NEXT result;
  END LOOP;
END $$;
"""

# Rows that one statement wrote share these two system columns.
WROTE_A_SET = """
    SELECT count(*) > count(DISTINCT (xmin::text, cmin::text)) FROM t
    WHERE xmin::text <> ALL ({})"""

# Given the server's version, makes cases that differ only in their batch.
Cases = Callable[[Random, int], list[Case]]


def check(connection: psycopg.Connection, tables: int, make: Cases) -> Counter:
    """Returns how often each action and SQLSTATE came up, and the numbers of batches."""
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
    return None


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
    must(connection, f"BEGIN; {case.set_up()}"
         f"{ONE_BY_ONE.format(arguments=case.call.arguments())} SAVEPOINT untouched")
    yield
    must(connection, "ROLLBACK")


def one_by_one(connection: psycopg.Connection, case: Case) -> list[tuple]:
    return must(connection,
                f"ROLLBACK TO untouched; SELECT * FROM one_by_one({json_literal(case.rows)})")


def with_few_violations(connection: psycopg.Connection, random: Random, case: Case) -> Case:
    if case.most_violations is None:
        return case
    bad = [position for position, (*_, error) in enumerate(one_by_one(connection, case))
           if error and json.loads(error)["code"].startswith("235")]
    dropped = set(random.sample(bad, max(len(bad) - case.most_violations, 0)))
    return replace(case, rows=[row for position, row in enumerate(case.rows)
                               if position not in dropped])


def fault(connection: psycopg.Connection, case: Case, outcomes: Counter) -> str | None:
    results = one_by_one(connection, case)
    expected = comparable(connection, results)
    older = scalar(connection, f"ROLLBACK TO untouched; {case.staging()}"
                               " SELECT ARRAY(SELECT DISTINCT xmin::text FROM t)")

    rejects = [(position, json.loads(error)["code"])
               for position, *_, error in results if error]
    limit = -1 if case.spare_rejects is None else max(len(rejects) + case.spare_rejects, 0)
    query = f"SELECT * FROM {case.batch(limit)};\n"
    reply = send(connection, query)
    outcomes["batches"] += 1
    if 0 <= limit < len(rejects):
        position, code = rejects[limit]
        if reply.code == code and re.search(rf"CONTEXT:.*\b{position}\b", reply.message, re.S):
            outcomes["over max_rejects"] += 1
            return None
        return f"{query}-- expected {code} at row {position}, got {reply}"
    if reply.code:
        return f"{query}-- {reply.message}"

    outcomes["set-based"] += scalar(connection, WROTE_A_SET.format(literal(older))) == "t"
    outcomes["rows"] += len(results)
    outcomes.update(code for _, code in rejects)
    outcomes.update(action for _, action, *_ in results)
    for single, batch in zip_longest(expected, comparable(connection, reply.rows)):
        if single != batch:
            return f"{query}-- single calls: {single}\n-- batch:        {batch}"
    return None


def comparable(connection: psycopg.Connection, results: list[tuple]) -> list[Any]:
    """The results and then the table. Ids may be drawn in any order, so they are renumbered."""
    numbers: dict[str, str] = {}

    def renumbered(text: str | None) -> str | None:
        return text and re.sub(rf"(?<![.\d])\d{{{len(str(FIRST_DRAWN_ID))}}}\b", number, text)

    def number(match: re.Match) -> str:
        return numbers.setdefault(match[0], f"drawn {len(numbers)}")

    described = [(position, action, renumbered(row_id), renumbered(record),
                  error and [json.loads(error)[part] for part in ("code", "message")])
                 for position, action, row_id, record, error in results]
    table = must(connection, "SELECT to_jsonb(t) FROM t")
    return described + sorted(renumbered(row) for (row,) in table)
