"""upsert_sync against the model, and against itself: shuffled, repeated and as a dry run."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import psycopg

from models.shrink import shrunk
from models.sync_cases import Case, random_case
from models.sync_model import Model, Result
from models.sync_promise import broken_promises
from models.sync_tables import (COLUMNS, EDITS, FIRST_NEW_ID, LONG_AGO, NOW, WITH_OTHER_WRITERS,
                                Row, Table, random_table)
from models.sync_writes import Unspecified
from support import IS_PORTABLE
from support.client import PATIENCE, must, send

from .settings import seeded

CASES_PER_TABLE = 8


@dataclass
class Run:
    """What one call did. `versions` are the rows' ctids, and `written` what a trigger saw."""

    code: str | None
    message: str
    results: list[dict]
    rows: list[Row]
    versions: list[str]
    written: list[Row]
    was_meddled_with: bool


def comparable(row: Row | None) -> Row | None:
    """Without the values that differ from run to run."""
    if row is None:
        return None
    times = {column: NOW for column in ("touched", "gone_at")
             if row[column] not in (None, LONG_AGO)}
    row = {column: row[column] for column in COLUMNS}
    drawn = {column: None for column in ("id", "a") if (row[column] or 0) >= FIRST_NEW_ID}
    return row | times | drawn


def text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=sorted)


def assert_same(what: str, actual: list, expected: list) -> None:
    """In any order."""
    got, wanted = Counter(map(text, actual)), Counter(map(text, expected))
    assert got == wanted, "\n".join([f"{what}:", *(f"  got      {item}" for item in got - wanted),
                                     *(f"  expected {item}" for item in wanted - got)])


def modelled_code(code: str | None) -> str | None:
    """PostgreSQL 18 has a code of its own for ON DELETE RESTRICT."""
    return "23503" if code == "23001" else code


def execute(connection: psycopg.Connection, call: str, keep: bool = False) -> Run:
    reply = send(connection, f"SELECT setval('meddled', 1); SAVEPOINT call; {call}")
    assert reply.code != "08006", reply.message
    must(connection, "ROLLBACK TO call" if reply.code else "RESET ROLE")
    [(*state, meddled)] = must(connection, """
        SELECT jsonb_agg(t), jsonb_agg(tableoid || ctid::text),
               (SELECT jsonb_agg(new) FROM written), (SELECT last_value > 1 FROM meddled)
        FROM t""")
    rows, versions, written = (json.loads(part or "[]") for part in state)
    must(connection, "DROP TABLE IF EXISTS stage" if keep else "ROLLBACK TO call")
    must(connection, "RELEASE call")
    results = [json.loads(result) for (result,) in reply.rows]
    for result in results:
        result |= {side: comparable(result[side]) for side in ("new", "old")}
        if EDITS in (result["changed"] or ()):
            result["changed"].remove(EDITS)
        if result["error"]:
            result["error"]["code"] = modelled_code(result["error"]["code"])
    return Run(modelled_code(reply.code), reply.message, results, list(map(comparable, rows)),
               sorted(versions), list(map(comparable, written)), meddled == "t")


def summary(result: dict) -> list:
    """The row of a reject is given only where it is known, and its message may vary."""
    is_rejected = result["action"] == "rejected"
    return [result["ord"], result["action"], result["new"], None if is_rejected else result["old"],
            result["changed"]]


def expected_summary(case: Case, result: Result) -> list:
    columns = case.options.get("returning", list(COLUMNS))
    new, old = (row and {column: row[column] if column in columns else None for column in COLUMNS}
                if columns else None for row in (result.new, result.old))
    changed = None
    if result.action == "updated":
        changed = [column for column in COLUMNS if result.new[column] != result.old[column]]
    return summary({"ord": result.ord, "action": result.action, "new": new, "old": old,
                    "changed": changed})


def check_model(model: Model, run: Run) -> None:
    if model.errors or run.code:
        assert run.code in model.errors, f"expected {model.errors or 'success'}: {run.message}"
        return
    case = model.case
    expected = [result for result in model.results
                if result.action != "unchanged" or case.options.get("results") == "all"]
    codes = {result.ord: result.codes for result in expected if result.ord}
    for result in run.results:
        if result["error"] and result["ord"]:
            assert result["error"]["code"] in codes.get(result["ord"], ()), (
                f"expected {codes.get(result['ord']) or 'no error'}: {result}")
    assert_same("results", list(map(summary, run.results)),
                [expected_summary(case, result) for result in expected])
    assert [result["ord"] for result in run.results] == [result.ord for result in expected], (
        "the results are out of order")
    assert_same("table", run.rows, model.rows)


def check_nothing_is_lost(model: Model, run: Run) -> None:
    """Holds also where the model has no opinion, if only the sync has written."""
    case, missing = model.case, model.missing()
    after = {row["id"]: row for row in run.rows}
    named = [row for input in model.inputs for row in model.matches(input)]
    for row in case.stored:
        now = after.get(row["id"])
        if row in missing:
            continue
        assert now, f"deleted by accident: {row}"
        assert now == row or row in named and not now.get(case.table.tombstone), (
            f"changed by accident: {row} to {now}")


def check_no_value_is_made_up(case: Case, run: Run) -> None:
    park = case.options.get("park", {})
    for column in ("a", "b", "c"):
        given = {None, *(row.get(column) for row in case.stored + case.inputs)}
        assert {row[column] for row in run.rows} <= given, f"a made-up {column} is stored"
        assert {row[column] for row in run.written} <= given | {park.get(column)}, (
            f"a made-up {column} was written")


def shuffled(model: Model, random: Random) -> list[int]:
    """New positions. Under `duplicates: last`, duplicates keep their order among themselves."""
    order = random.sample(range(len(model.inputs)), len(model.inputs))
    if model.options.get("duplicates") != "last":
        return order
    uses = Counter(key for input in model.inputs for key in input.keys.items())
    fixed = [position for position, input in enumerate(model.inputs)
             if any(uses[key] > 1 for key in input.keys.items())]
    in_order = iter(fixed)
    return [next(in_order) if position in fixed else position for position in order]


def check_shuffle(connection: psycopg.Connection, model: Model, run: Run, order: list[int]) -> None:
    case = model.case
    other = execute(connection, replace(case, inputs=[case.inputs[n] for n in order]).call())
    what = f"with the input in the order {[n + 1 for n in order]}"
    assert bool(other.code) == bool(run.code), f"{what}: {other.message or run.message}"
    assert_same(f"table {what}", other.rows, run.rows)
    assert_same(f"results {what}",
                [summary(result | {"ord": result["ord"] and order[result["ord"] - 1] + 1})
                 for result in other.results], list(map(summary, run.results)))


def check_dry_run(model: Model, dry: Run, run: Run) -> None:
    if run.code == "23U04":
        # Past that limit, the plain-SQL edition may come to a cycle.
        allowed = {None, "0A000"} if IS_PORTABLE else {None}
        assert dry.code in model.errors - {"23U04"} | allowed, f"dry run: {dry.message}"
    elif not run.code:
        assert not dry.code, f"dry run: {dry.message}"
        assert_same("dry run", *([[*summary(result), (result["error"] or {}).get("code")]
                                  for result in results] for results in (dry.results, run.results)))


def route_of(table: Table) -> str:
    return table.meddler or f"foreign key, {table.reference.route}"


def may_be_refused(model: Model) -> bool:
    """These are the syncs that the plain-SQL edition leaves to the extension."""
    reference = model.case.table.reference
    return IS_PORTABLE and bool(model.has_cycle or reference and reference.route != "links")


def check_case(connection: psycopg.Connection, case: Case, seed: int) -> set[str]:
    """Returns the situations that the case reached."""
    model, unspecified = Model(case), None
    try:
        model.run()
    except Unspecified as reason:
        unspecified = str(reason)
    must(connection, f"ROLLBACK TO empty; {case.loading()}")
    dry = execute(connection, case.call(dry_run=True))
    run = execute(connection, case.call())
    assert not (run.code or "").startswith(("XX", "40")), run.message
    if run.code == "0A000" and may_be_refused(model):
        return {"refused"}

    if not run.code:
        broken = list(broken_promises(model, run.results, run.rows))
        assert not broken, "\n".join(broken)
    if run.code == "27000" and not run.was_meddled_with:
        # A collision with a hidden row looks just like one with a key that a trigger rewrote.
        assert ("soft_delete" in case.options and any(row["hidden"] for row in case.stored)
                and (case.table.trigger == "veto" or case.table.meddler)), run.message
        return {"unspecified: a hidden row or a rewritten key"}
    if run.was_meddled_with or unspecified == "cascade":
        return {f"{route_of(case.table)}: {run.code or 'succeeded'}"}

    check_nothing_is_lost(model, run)
    check_no_value_is_made_up(case, run)
    seen = {f"unspecified: {unspecified}"} if unspecified else model.seen | {"modelled"}
    if not unspecified:
        check_model(model, run)
        if not model.table_steps_in:
            check_dry_run(model, dry, run)
            seen.add("predicted")
    check_shuffle(connection, model, run, shuffled(model, Random(seed)))
    if run.code:
        return seen
    # A revived row enters the partial indexes, where the next run's rejected input can find it.
    finds_more = any(key.tombstone for key in case.table.keys) and "revived" in model.seen and any(
        result["error"] and result["error"]["code"] == "23505" for result in run.results)
    if not finds_more and not any(input.is_new for input in model.inputs):
        first = execute(connection, case.call(), keep=True)
        second = execute(connection, case.call())
        assert first.versions == second.versions, f"the second run wrote: {second.results}"
    table = case.table
    features = {"partitions": table.partition_by, "policy": table.has_policy,
                "foreign key": table.reference, f"{table.trigger} trigger": table.trigger,
                table.meddler: table.meddler, f"a {table.above}": table.above}
    return seen | {name for name, is_there in features.items() if is_there} | {
        case.form, *case.options, *case.options["columns"].values(),
        *(result["action"] for result in run.results),
        *(result["error"]["code"] for result in run.results if result["error"])}


def fault_of(connection: psycopg.Connection, case: Case, seed: int) -> str | None:
    if not case.is_loadable():
        return None
    try:
        check_case(connection, case, seed)
    except AssertionError as error:
        return str(error)
    return None


def report(connection: psycopg.Connection, case: Case, seed: int, fault: str) -> str:
    """The smallest failing case that is found, as a script for psql."""
    def fails(**changes: Any) -> str | None:
        return fault_of(connection, replace(case, **changes), seed)

    if not connection.broken:
        for _ in range(2):
            case = replace(case, inputs=shrunk(case.inputs, lambda rows: fails(inputs=rows)))
            case = replace(case, stored=shrunk(case.stored, lambda rows: fails(stored=rows)))
        # Without one of these, the case would fail for a reason that the model does not know.
        needed = {"columns", "soft_delete", "ties", "unknown_fields", "version"}
        for name in sorted(case.options.keys() - needed):
            options = {key: value for key, value in case.options.items() if key != name}
            if fails(options=options):
                case = replace(case, options=options)
        fault = fails() or fault
    return (f"{fault}\nBEGIN;\n{case.table.definition()}\n{case.loading()}\n{case.call()}\n"
            "TABLE t;\nROLLBACK;")


def check(connection: psycopg.Connection, tables: int, kind: str | None = None) -> Counter:
    """Returns how many cases reached each situation. `kind` is one of WITH_OTHER_WRITERS."""
    must(connection, f"SET statement_timeout = '{PATIENCE}s'; SET log_min_messages = fatal;"
                     " SET client_min_messages = error")
    situations: Counter = Counter()
    for number in range(tables):
        with seeded(number) as random:
            if kind:
                random = Random(f"{kind} {random.random()}")
            table = WITH_OTHER_WRITERS.get(kind, random_table)(random)
            must(connection, f"BEGIN; {table.definition()} SAVEPOINT empty")
            for _ in range(CASES_PER_TABLE):
                case, seed = random_case(random, table), random.getrandbits(32)
                try:
                    situations.update(check_case(connection, case, seed) | {"cases"})
                except AssertionError as error:
                    raise AssertionError(report(connection, case, seed, str(error))) from None
            must(connection, "ROLLBACK")
    return situations
