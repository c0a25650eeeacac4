"""Short batches on a small table whose triggers and expressions read and write as rows go in."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

from .batch_cases import Case
from .behaviours import ORDINARY, Behaviour
from .calls import Call
from .forms import Form
from .tables import Column, Index, Row, Table
from .upsert_calls import UpsertCall

BATCHES_PER_TABLE = 12

COLUMNS = [Column("id", "int", not_null=True), Column("code", "text"),
           Column("series", "int", default=0), Column("no", "int"), Column("parent", "int"),
           Column("amount", "int"), Column("flag", "boolean"), Column("note", "text"),
           Column("rank", "int"), Column("edits", "int", default=0), Column("stamp", "timestamptz")]
INDEXES = {"id": Index("t_pkey", ("id",), primary=True), "code": Index("by_code", ("code",)),
           "series,no": Index("by_number", ("series", "no"))}
TYPES = {"op": "text"} | {column.name: column.type for column in COLUMNS}
# How often an input has each field.
SHARES = {"id": 0.95, "code": 0.6, "series": 0.7, "no": 0.25, "parent": 0.6, "amount": 0.85,
          "flag": 0.7, "note": 0.4}


@dataclass(frozen=True)
class Lively:
    """Makes cases on a table with `behaviour`, and at times one of `companions` as well."""

    behaviour: Behaviour
    companions: Sequence[Behaviour] = tuple(ORDINARY)
    through_upsert: bool = False

    def __call__(self, random: Random, _server_version: int) -> list[Case]:
        random = Random(f"{self.behaviour.name} {random.random()}")
        behaviours = [self.behaviour]
        if self.companions and random.random() < 0.4:
            behaviours = list(dict.fromkeys([*behaviours, random.choice(self.companions)]))
        table, call = table_and_call(random, self.behaviour.key)
        if self.through_upsert:
            call = UpsertCall(call.keys, upsert_options(random), call.locking)
        source = Source(random, random.choice([5, 8, 16]))
        stored = source.stored()
        return [source.case(table, call, stored, behaviours) for _ in range(BATCHES_PER_TABLE)]


def table_and_call(random: Random, needed_key: str | None) -> tuple[Table, Call]:
    keys = random.choice([["id"], ["id"], ["id", "code"], ["id", "code"], list(INDEXES)])
    keys = list(dict.fromkeys([*keys, needed_key or "id"]))
    partitioned = keys == ["id"] and random.random() < 0.3
    indexes = [index for key, index in INDEXES.items()
               if key in keys or not partitioned and random.random() < 0.5]
    if needed_key and random.random() < 0.4:
        keys = [needed_key]
    table = Table({column.name: column for column in COLUMNS}, indexes,
                  "id" if partitioned else None)
    return table, Call(keys, {"return_columns": ["*"]}, "row")


def upsert_options(random: Random) -> dict[str, Any]:
    rule = random.choice(["add", "greatest", {"function": "int4xor"}])
    candidates = {"columns": (0.5, {"amount": rule, "note": "fill"}),
                  "delete_when": (0.7, {"op": "d"}), "soft_delete": (0.2, "flag"),
                  "only_if": (0.15, {"amount": [0, 1, 2, 3]}), "insert": (0.1, False),
                  "lock_unchanged": (0.3, False), "returning": (0.2, ["id"]),
                  "unless": (0.1, {"amount": 4}), "scope": (0.1, {"edits": 0})}
    return {name: value for name, (share, value) in candidates.items() if random.random() < share}


@dataclass
class Source:
    """Rows whose ids are below `spread`. Each id mostly comes with the same other keys."""

    random: Random
    spread: int

    def stored(self) -> list[Row]:
        ids = self.random.sample(range(self.spread), self.spread // 2)
        return [self.row(number, list(SHARES)) for number in ids]

    def case(self, table: Table, call: Call, stored: list[Row],
             behaviours: list[Behaviour]) -> Case:
        random = self.random
        size = random.randint(2, self.spread)
        ids = (random.sample(range(self.spread), size) if random.random() < 0.7
               else random.choices(range(self.spread), k=size))
        shapes = [[name for name, share in SHARES.items() if random.random() < share] or ["id"]
                  for _ in range(random.choice([1, 1, 3]))]
        if "delete_when" in call.options:
            shapes = [[*fields, "op"] for fields in shapes]
        rows = [self.row(number, random.choice(shapes)) for number in ids]
        form = Form("calls") if random.random() < 0.1 else Form()
        if len(shapes) == 1 and random.random() < 0.3:
            form = Form("table", {name: TYPES[name] for name in shapes[0]})
        return Case(table, call, stored, rows, form, behaviours,
                    spare_rejects=random.choice([None, None, 0, 0, 0, -1]),
                    most_violations=random.choice([0, 1, 1, None]))

    def row(self, number: int, fields: list[str]) -> Row:
        return {name: self.value(name, number) for name in fields}

    def value(self, name: str, number: int) -> Any:
        random = self.random
        any_id = random.randrange(self.spread)
        mostly_own = number if random.random() < 0.85 else any_id
        return random.choice({
            "id": [number], "code": [f"c{mostly_own}"], "series": [number % 2], "no": [mostly_own],
            "parent": [any_id, any_id, None], "amount": range(5), "flag": [True, False],
            "note": ["a", "A", "b"], "op": "duu"}[name])
