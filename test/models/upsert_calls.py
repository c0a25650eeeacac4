"""Random options and input rows for upsert, on tables with a column for each of its rules."""

from dataclasses import dataclass, replace
from random import Random
from typing import Any

from support.client import json_literal, literal

from .calls import BAD_VALUES, Call, RowSource, random_keys
from .forms import Form
from .tables import KEY_COLUMNS, LOWEST_STOCK, Column, Row, Table

LONG_AGO = "2019-01-01T00:00:00+00:00"

# The rules that each column may get. Of the others, the model knows no order or sum.
ORDERED = ["greatest", "least", "fill"]
RULES = {"amount": ["add", "add", *ORDERED], "price": ["add", *ORDERED], "stock": ["add"],
         "name": [*ORDERED, "ignore"], "seen": ["touch", "touch", *ORDERED], "born": ORDERED,
         "tags": ["append", "union"], "items": ["append", "union"],
         "doc": ["merge", "merge_shallow"], "edition": ["revision"], "bytes": ["ignore"]}
UNORDERED = ["stock", "tags", "items", "doc"]
FOR_ANY_COLUMN = ["replace", "insert_only", "set_once", "fill"]

VALUES = {"stock": [LOWEST_STOCK, LOWEST_STOCK, 0, 1, 2], "seq": [1, 2], "edition": [0, 1, 1, 2],
          "hidden": [False, False, True], "bytes": ["\\x", "\\x00ff", "\\x5c78"],
          "born": ["2020-02-29", "1969-12-31"], "junk": ["x"]}
ELEMENTS = {"tags": ["x", "y", "a,b", None], "items": [0, "0", {"p": 0}, [0], None]}

# Each field that can mark a delete: its type, the value that does, and those that do not.
MARKS = {"op": ("text", "d", ["u", "D", None]), "kind": ("int", 3, [1, 30]),
         "hidden": ("boolean", True, [False, None])}


class UpsertCall(Call):
    """Its options are those of upsert."""

    # Whether a rejected row shows `old` is left open.
    VALUES = ("nullif(jsonb_build_array(new, CASE WHEN error IS NULL THEN old END, changed),"
              " '[null, null, null]')")

    def single(self, data: str) -> str:
        return self.text(data, self.options)

    def batch(self, form: Form, rows: list[Row], max_rejects: int) -> str:
        options = self.options | {"max_rejects": max_rejects}
        if form.name == "table":
            options["order_by"] = "line"
        return self.text(form.argument(rows), options)

    def text(self, data: str, options: dict) -> str:
        return f"upsert(NULL::t, {data}, {literal(self.keys)}, {json_literal(options)})"

    def upsert_options(self) -> dict[str, Any]:
        return self.options

    def renamed(self, row: Row) -> Row:
        fields = {column: field for field, column in self.options.get("rename", {}).items()}
        return {fields.get(name, name): value for name, value in row.items()}


def with_rule_columns(random: Random, table: Table) -> Table:
    """`gone`, which the partial indexes read, becomes a time, so that it can mark a delete."""
    gone = table.columns["gone"]
    added = [replace(gone, type="timestamptz", default=gone.default and LONG_AGO),
             Column("stock", "stock"), Column("tags", "text[]"), Column("items", "jsonb"),
             Column("seq", "int"), Column("edition", "int", default=random.choice([None, 1])),
             Column("hidden", "boolean", default=random.choice([None, False])),
             Column("bytes", "bytea"), Column("born", "date")]
    return replace(table, columns=table.columns | {column.name: column for column in added},
                   types=[f"CREATE DOMAIN stock AS int CHECK (VALUE >= {LOWEST_STOCK})"])


def random_upsert_call(random: Random, table: Table) -> UpsertCall:
    keys, locking = random_keys(random, table)
    mark = random.choice(["op", "op", "kind", "hidden"])
    candidates = {
        "version": (0.2, ["revision", ["revision"], ["revision", "seq"]]),
        "only_if": (0.15, [{"amount": [0, 1, 2]}, {"hidden": False}, {"seq": 1, "amount": [0, 1]},
                           {"name": ["ann", "", None]}]),
        "insert": (0.15, [False, False, True]),
        "delete_when": (0.4, [{mark: MARKS[mark][1]}]),
        "soft_delete": (0.25, ["gone"] + ["hidden"] * 2 * (mark != "hidden")),
        "rename": (0.15, [{"unitPrice": "price", "A": "a"}, {"a": "b", "b": "a"}]),
        "unknown_fields": (0.15, ["ignore", "ignore", "error"]),
        "skip_nulls": (0.2, [True]),
        "returning": (0.2, [[], "amount", ["doc", "Mixed Case", "tags"]]),
        "results": (0.1, ["changes", "changes", "all"]),
        "lock_unchanged": (0.25, [False])}
    # These three do most when they come together, which chance alone would seldom see to.
    certain = ("version", "delete_when", "soft_delete") if random.random() < 0.2 else ()
    options = {name: random.choice(choices) for name, (share, choices) in candidates.items()
               if name in certain or random.random() < share}
    options["columns"] = rules = random_rules(random, keys)
    if "version" in options and ({"add", "append"} & set(rules.values()) or random.random() < 0.3):
        options["ties"] = "stale"
    return UpsertCall(keys, options, locking)


def random_rules(random: Random, keys: list[str]) -> dict[str, str]:
    share = random.choice([0.1, 0.3, 0.6])
    rules = {name: random.choice(choices if random.random() < 0.8 else FOR_ANY_COLUMN)
             for name, choices in RULES.items() if random.random() < share and name not in keys}
    rules |= {name: random.choice(FOR_ANY_COLUMN) for name in KEY_COLUMNS if random.random() < 0.1}
    if random.random() < 0.1:
        rules["junk"] = "ignore"
    if random.random() < 0.2:
        rules["*"] = random.choice([*FOR_ANY_COLUMN, "insert_only", "greatest", "least", "ignore"])
        if rules["*"] in ("greatest", "least"):
            rules = dict.fromkeys(UNORDERED, "replace") | rules
    return rules


@dataclass
class UpsertRowSource(RowSource):
    BAD_VALUES = BAD_VALUES | {"stock": [LOWEST_STOCK - 1], "items": [{"p": 0}],
                               "born": ["2021-02-29"]}

    mark: str | None = None  # the field that marks a delete, in the rows now being made
    clock: float = 1  # versions mostly rise, or nearly every input would soon be stale

    def fields(self, call: Call) -> list[str]:
        options = call.options
        self.mark = next(iter(options.get("delete_when", ())), None)
        fields = super().fields(call)
        wanted = [self.mark] * bool(self.mark)
        wanted += ["seq"] * ("seq" in options.get("version", ()))
        wanted += ["edition"] * (options["columns"].get("edition") == "revision")
        wanted += ["junk"] * ("junk" in options["columns"]
                              or options.get("unknown_fields") == "ignore")
        if options.get("soft_delete") in fields and self.random.random() < 0.7:
            fields.remove(options["soft_delete"])
        return list(dict.fromkeys(fields + wanted))

    def row(self, fields: list[str], like: Row) -> Row:
        renewed = (self.mark, "revision" if self.random.random() < 0.7 else None)
        return super().row(fields, {name: like[name] for name in like if name not in renewed})

    def value(self, name: str) -> Any:
        random = self.random
        if name == self.mark:
            _, deleting, others = MARKS[name]
            return deleting if random.random() < 0.4 else random.choice(others)
        if name == "revision":
            self.clock += 0.5
            return random.randint(max(int(self.clock) - 4, 1), int(self.clock))
        if name == "gone":
            return random.choice([None, None, LONG_AGO])
        if name not in VALUES and name not in ELEMENTS:
            return super().value(name)
        if random.random() < (0.02 if name in ("seq", "edition") else 0.1):
            return None
        if name in ELEMENTS:
            return random.choices(ELEMENTS[name], k=random.randrange(4))
        return random.choice(VALUES[name])

    def field_type(self, name: str, table: Table) -> str:
        if name == "tags":
            return "text[]"
        if name == self.mark:
            return MARKS[name][0]
        if name not in table.columns:
            return "text"
        return "int" if name == "stock" else super().field_type(name, table)
