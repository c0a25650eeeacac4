"""A random batch must give the results and the table of single calls in input order."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import zip_longest
from random import Random
from typing import Any

import psycopg

from .calls import BAD_VALUES, Call, RowSource, random_call
from .client import json_literal, literal, must, quoted, scalar, send
from .settings import seeded
from .shrink import shrunk
from .tables import FIRST_DRAWN_ID, KEY_COLUMNS, Row, Table, random_table

SMALL = range(2, 80)
LARGE = range(9000, 12000)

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

TRIGGER = """CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {} END $$;
CREATE TRIGGER fire {} INSERT OR UPDATE ON t FOR EACH {} EXECUTE FUNCTION fire()"""

EXTRAS = [
    "CREATE TABLE parent (k int PRIMARY KEY); INSERT INTO parent VALUES (0), (1);\n"
    "ALTER TABLE t ADD FOREIGN KEY (amount) REFERENCES parent",
    TRIGGER.format("RETURN NULL;", "AFTER", "STATEMENT"),
    TRIGGER.format("RETURN CASE WHEN NEW.amount = 2 THEN NULL ELSE NEW END;", "BEFORE", "ROW"),
    TRIGGER.format("NEW.name := upper(NEW.name); RETURN NEW;", "BEFORE", "ROW"),
    TRIGGER.format("IF NEW.price = 2.5 THEN RAISE 'too dear'; END IF; RETURN NULL;",
                   "AFTER", "ROW")]

UNPARTITIONED_EXTRAS = [
    "ALTER TABLE t ADD EXCLUDE (price WITH =, a WITH =)",
    "ALTER TABLE t ADD UNIQUE (name, a) DEFERRABLE"]

# Rows that one statement wrote share these two system columns.
WROTE_A_SET = """
    SELECT count(*) > count(DISTINCT (xmin::text, cmin::text)) FROM t
    WHERE xmin::text <> ALL ({})"""


@dataclass
class Case:
    table: Table
    call: Call
    stored: list[Row]
    rows: list[Row]
    source: dict[str, str] | None  # for upsert_from: the type of each column
    spare_rejects: int | None  # max_rejects less the number of bad rows; None for no limit

    def set_up(self) -> str:
        script = self.table.definition() + self.call.setting()
        if self.stored:
            script += ("INSERT INTO t (" + ", ".join(map(quoted, self.stored[0])) + ") VALUES\n  "
                       + ",\n  ".join(map(values, self.stored)) + " ON CONFLICT DO NOTHING;\n")
        if self.source:
            columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in self.source.items())
            script += f"CREATE TABLE stage (line int, {columns});\n"
            lines = [values({"line": line} | row) for line, row in enumerate(self.rows)]
            if lines:
                script += "INSERT INTO stage VALUES\n  " + ",\n  ".join(reversed(lines)) + ";\n"
        return script

    def batch(self, max_rejects: int) -> str:
        arguments = f"{self.call.arguments()}, max_rejects => {max_rejects}"
        if self.source:
            return f"upsert_from('t', 'stage', {arguments}, order_by => 'line')"
        return f"upsert_rows('t', {json_literal(self.rows)}, {arguments})"


def values(row: Row) -> str:
    return "(" + ", ".join(json_literal(value) if isinstance(value, list) else literal(value)
                           for value in row.values()) + ")"


def check(connection: psycopg.Connection, cases: int, sizes: range) -> Counter:
    """Returns how often each action and SQLSTATE came up, and the numbers of batches."""
    outcomes: Counter = Counter()
    must(connection, "CREATE EXTENSION IF NOT EXISTS citext; SET log_min_messages = fatal")
    for number in range(cases):
        with seeded(number) as random:
            case = random_case(random, connection, random.choice(sizes))
            if fault(connection, case, outcomes):
                for part in ("rows", "stored"):
                    case = replace(case, **{part: shrunk(getattr(case, part), lambda rest: fault(
                        connection, replace(case, **{part: rest}), Counter()))})
                raise AssertionError(f"\n{case.set_up()}{fault(connection, case, Counter())}")
    return outcomes


def random_case(random: Random, connection: psycopg.Connection, size: int) -> Case:
    table = random_table(random, connection.info.server_version)
    call = random_call(random, table)
    call.options.setdefault("return_columns", ["*"])
    source = RowSource(random, table, size * random.choice([1, 4, 50]), bad_share=0)
    every_field = [name for name, column in table.columns.items() if not column.doubles]
    stored = [source.row(every_field, {}) for _ in range(random.choice([0, size // 2, size]))]
    stored = [row for row in stored if all(row[name] is not None for name in every_field
                                           if table.columns[name].not_null)]
    if random.random() < 0.2:
        table.extras.append(random_extra(random, table))
    if "DEFERRABLE" in "".join(table.extras) and call.keys == ["*"]:
        call.locking = "table"

    # These can refuse the stored rows, or do not allow ON CONFLICT.
    if any(word in "".join(table.extras) for word in ("FOREIGN", "RAISE", "DEFERRABLE")):
        stored = []

    from_table = random.random() < 0.4
    shapes = [source.fields(call) for _ in range(1 if from_table else random.choice([1, 2, 8]))]
    source.bad_share = random.choice([0, 0, 2 / size, 0.1])
    rows = tangled_rows(random, source, shapes, stored, size)
    if random.random() < 0.3:
        retype_keys(random, table)
    types = None
    if from_table and shapes[0]:
        rows = [{name: row[name] for name in shapes[0]} for row in rows]
        types = {name: "text" if name in BAD_VALUES and source.bad_share or random.random() < 0.3
                 else table.columns[name].type for name in shapes[0]}
    case = Case(table, call, stored, rows, types, random.choice([None, None, 0, 0, 0, -1]))

    # One violation sends its whole chunk down the one-row path, so most batches keep few or none.
    if (keep := random.choice([0, 0, 0, 1, 1, None])) is not None:
        bad = violations(connection, case)
        dropped = set(random.sample(bad, max(len(bad) - keep, 0)))
        case.rows = [row for position, row in enumerate(rows) if position not in dropped]
    return case


def random_extra(random: Random, table: Table) -> str:
    extras = list(EXTRAS)
    if not table.partitioned_by:
        extras += UNPARTITIONED_EXTRAS
        if table.columns["a"].type == table.columns["b"].type:
            extras.append("ALTER TABLE t ADD UNIQUE (a), ADD FOREIGN KEY (b) REFERENCES t (a)")
    return random.choice(extras)


def retype_keys(random: Random, table: Table) -> None:
    """To types whose equal values differ in their bytes, or that have no hash function."""
    fixed = {table.partitioned_by, *(column.doubles for column in table.columns.values())}
    if "REFERENCES t" not in "".join(table.extras):
        for column in (table.columns[name] for name in KEY_COLUMNS if name not in fixed):
            column.type = random.choice({"text": ["citext", "varchar(9)", "char(9)"],
                                         "int": ["numeric", "money", "bigint"]}[column.type])


def tangled_rows(random: Random, source: RowSource, shapes: list[list[str]], stored: list[Row],
                 size: int) -> list[Row]:
    """New rows, changes of stored ones, repeats, and rows that take over another's key."""
    tangle = random.choice([0.02, 0.2, 0.6])
    untouched = random.sample(stored, len(stored))
    met: list[Row] = []
    rows = []
    for _ in range(size):
        near = met[-random.choice([2, 20, size]):]
        if near and random.random() < tangle:
            like = random.choice(near)
            if random.random() < 0.5:
                name = random.choice(random.choice(source.table.indexes).columns)
                name = source.table.columns[name].doubles or name
                heir = untouched.pop() if untouched and random.random() < 0.5 else {}
                like = heir | {name: like[name]} if name in like else heir
        else:
            like = untouched.pop() if untouched and random.random() < 0.6 else {}
        rows.append(source.row(random.choice(shapes), like))
        met += [like, rows[-1]]
    return rows


def begin(connection: psycopg.Connection, case: Case) -> None:
    must(connection, f"BEGIN; {case.set_up()}"
         f"{ONE_BY_ONE.format(arguments=case.call.arguments())} SAVEPOINT untouched")


def one_by_one(connection: psycopg.Connection, case: Case) -> list[tuple]:
    return must(connection, f"SELECT * FROM one_by_one({json_literal(case.rows)})")


def violations(connection: psycopg.Connection, case: Case) -> list[int]:
    """The positions of the rows that the table, not the extension, would refuse."""
    begin(connection, case)
    results = one_by_one(connection, case)
    must(connection, "ROLLBACK")
    return [position for position, (*_, error) in enumerate(results)
            if error and json.loads(error)["code"].startswith("235")]


def fault(connection: psycopg.Connection, case: Case, outcomes: Counter) -> str | None:
    begin(connection, case)
    try:
        older = scalar(connection, "SELECT ARRAY(SELECT DISTINCT xmin::text FROM t)")
        results = one_by_one(connection, case)
        expected = comparable(connection, results)
        must(connection, "ROLLBACK TO untouched")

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
    finally:
        must(connection, "ROLLBACK")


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
