"""A call with `children` and `lookup` must give the results and tables of calls made one by one."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import psycopg

from models.family_calls import Call, Generator, Row
from models.family_tables import Tree, random_tree
from models.shrink import shrunk
from support.client import PATIENCE, must, scalar, send

from .one_by_one import OneByOne
from .settings import seeded
from .sync_states import assert_same

CALLS_PER_TREE = 8

# The clock stands still in a transaction, so a touch would not show on a row that has had one.
FORGET_TOUCHES = "UPDATE {} SET touched = NULL WHERE touched IS NOT NULL;"


def check(connection: psycopg.Connection, trees: int) -> Counter:
    """Returns how many calls reached each situation."""
    must(connection, f"SET statement_timeout = '{PATIENCE}s'; SET log_min_messages = fatal;"
                     " SET client_min_messages = error")
    situations: Counter = Counter()
    for number in range(trees):
        with seeded(number) as random:
            tree = random_tree(random)
            generator, calls = Generator(random, tree), []
            try:
                with tables_of(connection, tree):
                    for _ in range(CALLS_PER_TREE):
                        calls.append(generator.call(revisions(connection, tree)))
                        situations.update(check_call(connection, calls[-1]) | {"calls"})
            except AssertionError as error:
                raise AssertionError(report(connection, calls, str(error))) from None
    return situations


@contextlib.contextmanager
def tables_of(connection: psycopg.Connection, tree: Tree) -> Iterator[None]:
    try:
        must(connection, f"BEGIN; {tree.definition()}")
        yield
    finally:
        send(connection, "ROLLBACK")


def revisions(connection: psycopg.Connection, tree: Tree) -> dict[tuple, int]:
    return {tuple(map(int, key)): int(revision or 0) for revision, *key
            in must(connection, f"SELECT rev, {', '.join(tree.root.key_columns)} FROM t")}


def contents(connection: psycopg.Connection, tree: Tree, last_id: int) -> list:
    """All rows but the labels. Ids come in any order, so a new one gives way to its row's key."""
    must(connection, "RESET ROLE")
    names = {int(id): name for id, name in must(connection, "SELECT id, lower(name) FROM labels")}
    rows = must(connection, "TABLE audit")
    for node in tree.root.walk():
        for (text,) in must(connection, f"SELECT to_jsonb(r) FROM {node.name} AS r"):
            row = {column: names.get(value, value) if column.endswith("_id") else value
                   for column, value in json.loads(text).items()}
            if row["id"] > last_id:
                names[row["id"]] = row["id"] = f"new {[row[name] for name in node.key_columns]}"
            rows.append([node.name, {name: row[name] for name in row if row[name] is not None}])
    return rows


def summary(result: Row) -> list:
    """Without `total`, which shows whether the parent was last written before its children."""
    new = result["new"] and {name: result["new"][name]
                             for name in ("code", "v", "ver", "rev", "touched", "gone")}
    return [result["ord"], result["action"], new,
            result["changed"] and [name for name in result["changed"] if name != "total"]]


def check_error(call: Call, expected: Row, code: str, path: str | None) -> None:
    """An input with several faults may report any of them."""
    planted = call.planted_faults(call.inputs[expected["ord"] - 1]) if expected["ord"] else set()
    if (code, path) in planted:
        return
    # These come from other rows, so the input does not say where.
    codes = {"23505", "23503", *["23U03"] * (path is None)}
    tree = call.tree
    if not (tree.has_policy or tree.features() & {"global key", "keeper trigger"}):
        codes &= {expected["error"]["code"]} - {planted_code for planted_code, at in planted if at}
    assert code in codes or code == expected["error"]["code"] == "23U03" and path is None, (
        f"input {expected['ord']}: {code} at {path}; expected {planted or expected['error']}")


def check_call(connection: psycopg.Connection, call: Call) -> set[str]:
    tree = call.tree
    last_id = int(scalar(connection, f"{call.preparation()} SELECT nextval('ids')"))
    must(connection, "SAVEPOINT call")
    one_by_one = OneByOne(connection, call)
    expected = one_by_one.results()
    tables = contents(connection, tree, last_id)
    rejects = {each["ord"]: each for each in expected if each["error"]}

    reply = send(connection, f"ROLLBACK TO call; {call.statement()}")
    if reply.code == "27000" and rejects and call.may_suspect_a_trigger():
        must(connection, "ROLLBACK TO call; RESET ROLE")
        return {"a hidden row or a rewritten key"}
    if rejects and "max_rejects" not in call.options:
        assert (reply.code or "").startswith(("22", "23", "P0")), f"expected {rejects}: {reply}"
        must(connection, "ROLLBACK TO call; RESET ROLE")
        return {"failed as a whole"}
    assert not reply.code, reply.message
    results = [json.loads(each) for (each,) in reply.rows]
    assert_same("results", list(map(summary, results)), list(map(summary, expected)))
    errors = [(each["ord"], each["error"]) for each in results if each["error"]]
    for ord, error in errors:
        check_error(call, rejects[ord], error["code"], error.get("path"))
    assert_same("tables", contents(connection, tree, last_id), tables)
    must(connection, f"RELEASE call; {clean_up(tree)}")
    return one_by_one.seen | tree.features() | {
        call.form, *(each["action"] for each in results), *(error["code"] for _, error in errors),
        *(f"path of {error['path'].count('[')}" for _, error in errors if error.get("path"))}


def clean_up(tree: Tree) -> str:
    return ("RESET ROLE; SET LOCAL session_replication_role = replica; DELETE FROM audit; "
            + " ".join(FORGET_TOUCHES.format(node.name) for node in tree.root.walk())
            + " SET LOCAL session_replication_role = origin;")


def report(connection: psycopg.Connection, calls: list[Call], fault: str) -> str:
    """The shortest failing series of calls that is found, as a script for psql."""
    def fails(tried: list[Call]) -> str | None:
        try:
            with tables_of(connection, tree):
                for call in tried:
                    check_call(connection, call)
        except AssertionError as error:
            return str(error)
        return None

    if not calls:
        return fault
    tree = calls[0].tree
    if not connection.broken:
        calls = shrunk(calls, fails)
        for place in reversed(range(len(calls))):
            def with_inputs(inputs: list[Row]) -> list[Call]:
                return [*calls[:place], replace(calls[place], inputs=inputs), *calls[place + 1:]]

            calls = with_inputs(shrunk(calls[place].inputs, lambda rest: fails(with_inputs(rest))))
        fault = fails(calls) or fault
    script = f"{clean_up(tree)}\n".join(f"{c.preparation()}{c.statement()};\n" for c in calls)
    return f"{fault}\nBEGIN;\n{tree.definition()}{script}ROLLBACK;"
