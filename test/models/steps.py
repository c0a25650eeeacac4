"""Random one-row calls, each with the result that it must give for the model's outcome."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations
from random import Random
from typing import Any

from support.client import json_literal

from .calls import Call, RowSource, random_call
from .forms import JSON_FORMS, Form
from .model import Model, Outcome, listed
from .tables import Row, Table, random_table
from .upsert_calls import UpsertRowSource, random_upsert_call, with_rule_columns

CALLS_PER_TABLE = 60

# A table without a primary key has its rows named by ctid, which the model does not know.
MATCHED_IDS = """(SELECT jsonb_agg(DISTINCT regexp_replace(match->>'id', '.*[(].*', 'ctid'))
                  FROM jsonb_array_elements(error->'matches') AS match)"""


@dataclass
class Step:
    """A call of upsert_row."""

    call: Call
    data: Row

    def statement(self) -> str:
        return (f"{self.call.setting()}SELECT action, ord, to_jsonb(id), record, error"
                f" FROM {self.call.single(json_literal(self.data))}")

    def results(self, model: Model, outcome: Outcome) -> list[list]:
        """The statement's rows, with each value as JSON."""
        wanted = self.call.options.get("return_columns", ["*"])
        record = {name: value for name, value in outcome.new.items() if {name, "*"} & set(wanted)}
        row_id = str(outcome.new["id"]) if model.table.primary_key else None
        return [[outcome.action, 1, row_id, record or None, None]]

    def refusals(self, model: Model, code: str) -> list:
        """The ways in which the statement may report that error."""
        return [code]


@dataclass
class UpsertStep(Step):
    form: Form
    max_rejects: int

    def statement(self) -> str:
        staging = self.form.staging([self.data])
        shown_input = "NULL" if staging else "error->'input'"
        return (f"{self.call.setting()}{staging and 'DROP TABLE IF EXISTS stage; ' + staging}"
                "SELECT coalesce(error->>'code', action), ord, to_jsonb(new), to_jsonb(old),"
                f" to_jsonb(changed), {shown_input}, {MATCHED_IDS}"
                f" FROM {self.call.batch(self.form, [self.data], self.max_rejects)}")

    def results(self, model: Model, outcome: Outcome) -> list[list]:
        action, new, old = outcome
        if action == "unchanged" and self.call.options.get("results") == "changes":
            return []
        changed = None
        if action == "updated":
            changed = [name for name in model.table.columns if new[name] != old[name]]
        return [[action, 1, self.returned(new), self.returned(old), changed, None, None]]

    def refusals(self, model: Model, code: str) -> list:
        if not self.max_rejects:
            return [code]
        ids = sorted({str(row.get("id", "ctid")) for row in model.conflicting}) or None
        listings = [ids]
        if ids and "amount" in self.call.keys:
            # Of the many rows that a key without an index can find, only two are listed.
            listings += [list(some) for count in range(2, 7) for some in combinations(ids, count)]
        return [[[code, 1, None, old, None, None if self.form.types else self.data, listing]]
                for old in (None, self.returned(model.matched)) for listing in listings]

    def returned(self, row: Row | None) -> Row | None:
        wanted = listed(self.call.options.get("returning", list(row or ())))
        if row is None or not wanted:
            return None
        return {name: value if name in wanted else None for name, value in row.items()}


def upsert_row_steps(random: Random, server_version: int) -> tuple[Table, list[Step]]:
    table = random_table(random, server_version)
    source = RowSource(random, table, spread=random.choice([3, 6, 20]), bad_share=0.06)
    return table, [Step(call, row) for call, row in calls_and_rows(source, random_call)]


def upsert_steps(random: Random, server_version: int) -> tuple[Table, list[Step]]:
    table = with_rule_columns(random, random_table(random, server_version))
    source = UpsertRowSource(random, table, spread=random.choice([2, 4, 12]), bad_share=0.05)
    steps: list[Step] = []
    for call, row in calls_and_rows(source, random_upsert_call):
        if call.deletes(row):
            # Whether a delete converts the values that it does not need is left open.
            row = {name: value for name, value in row.items()
                   if value not in source.BAD_VALUES.get(name, ())}
        form = Form(random.choice(JSON_FORMS), bare=random.random() < 0.7)
        # A field without a column fails the whole call if it comes with a type.
        if row and "nmae" not in row and random.random() < 0.2:
            form = Form(random.choice(["records", "records", "table"]),
                        call.payload_types(source.field_types(list(row), [row], table)), form.bare)
        steps.append(UpsertStep(call, call.payload(row), form, random.choice([0, 0, 1, -1])))
    return table, steps


def calls_and_rows(source: RowSource,
                   make_call: Callable[[Random, Table], Call]) -> Iterator[tuple[Call, Row]]:
    random = source.random
    rows: list[Row] = []
    call = make_call(random, source.table)
    for _ in range(CALLS_PER_TABLE):
        if random.random() < 0.3:
            call = make_call(random, source.table)
        like = random.choice(rows) if rows and random.random() < 0.7 else {}
        rows.append(source.row(source.fields(call), like))
        yield call, rows[-1]


def loaded(document: str | None) -> Any:
    """Keeps the digits of a price, as 1.0 over 1 is a change."""
    return with_price_as_text("", json.loads(document or "null", parse_float=str))


def with_price_as_text(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: with_price_as_text(key, member) for key, member in value.items()}
    return str(value) if name == "price" and value is not None else value
