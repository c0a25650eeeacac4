"""Random options and input rows for upsert, on tables with a column for each of its rules."""

from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from support.client import json_literal, literal

from .calls import BAD_VALUES, NO_VALUE, Call, RowSource, random_keys
from .forms import Form
from .payloads import UNITS, encoded, nested
from .tables import KEY_COLUMNS, LOWEST_STOCK, Column, Row, Table

LONG_AGO = "2019-01-01T00:00:00+00:00"

# The rules that each column may get. Of the others, the model knows no order or sum.
ORDERED = ["greatest", "least", "fill"]
# A difference shows which of its arguments is the stored one.
FUNCTIONS = [{"function": "int4mi"}, {"function": "int4xor"}]
RULES = {"amount": ["add", "add", *FUNCTIONS, *ORDERED], "price": ["add", *ORDERED],
         "stock": ["add"],
         "name": [*ORDERED, "ignore"], "seen": ["touch", "touch", *ORDERED], "born": ORDERED,
         "tags": ["append", "union"], "items": ["append", "union"],
         "doc": ["merge", "merge_shallow"], "edition": ["revision"], "bytes": ["ignore"]}
UNORDERED = ["stock", "tags", "items", "doc"]
FOR_ANY_COLUMN = ["replace", "insert_only", "set_once", "fill"]

VALUES = {"stock": [LOWEST_STOCK, LOWEST_STOCK, 0, 1, 2], "seq": [1, 2], "edition": [0, 1, 1, 2],
          "hidden": [False, False, True], "bytes": ["\\x", "\\x00ff", "\\x5c78"],
          "born": ["2020-02-29", "1969-12-31"], "junk": ["x"]}
ELEMENTS = {"tags": ["x", "y", "a,b", None], "items": [0, "0", {"p": 0}, [0], None]}

FORMATS = {"seen": list(UNITS), "born": list(UNITS), "bytes": ["base64", "hex"],
           "doc": ["json_text"], "items": ["json_text"]}
RENAMES = [{"unitPrice": "price", "A": "a"}, {"a": "b", "b": "a"},
           {"data.A": "a", "data.object.name": "name", "data.object.when": "seen"},
           {"data.amount": "amount", "extra.doc": "doc"}]

# Each field that can mark a delete: its type, the values that do, and those that do not.
MARKS = {"op": ("text", ["d"], ["u", "D", None]), "kind": ("int", [3], [1, 30]),
         "hidden": ("boolean", [True], [False, None]), "data.op": ("text", ["d"], ["u", None]),
         "removed": ("text", [LONG_AGO, "t", 1700001215, True], NO_VALUE)}
BARE_MARK = "removed"


class UpsertCall(Call):
    """Its options are those of upsert."""

    nests = True  # or else its inputs have fields with a dot in their names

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

    def field_of(self, column: str) -> str:
        fields = {column: name for name, column in self.options.get("rename", {}).items()}
        return fields.get(column, column)

    def payload(self, row: Row) -> Row:
        formats = self.options.get("formats", {})
        row = {self.field_of(name): encoded(row[name], formats.get(name)) for name in row}
        return nested(row) if self.nests else row

    def payload_types(self, types: dict[str, str]) -> dict[str, str]:
        result = {}
        for column, kind in types.items():
            name = self.field_of(column)
            if format := self.options.get("formats", {}).get(column):
                kind = "bigint" if format in UNITS and kind != "text" else "text"
            if self.nests and "." in name:
                name, kind = name.partition(".")[0], "jsonb"
            result[name] = kind
        return result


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
    mark = random.choice(["op", *MARKS])
    candidates = {
        "version": (0.2, ["revision", ["revision"], ["revision", "seq"]]),
        "only_if": (0.15, [{"amount": [0, 1, 2]}, {"hidden": False}, {"seq": 1, "amount": [0, 1]},
                           {"name": ["ann", "", None]}]),
        "unless": (0.12, [{"amount": [2, None]}, {"hidden": True}, {"seq": 1, "amount": [0, 1]}]),
        "insert": (0.15, [False, False, True]),
        "delete_when": (0.4, [mark if mark == BARE_MARK else {mark: MARKS[mark][1][0]}]),
        "soft_delete": (0.25, ["gone"] + ["hidden"] * 2 * (mark != "hidden")),
        "rename": (0.25, RENAMES),
        "formats": (0.2, [{name: random.choice(formats) for name, formats in FORMATS.items()
                           if random.random() < 0.7}]),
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
    accumulates = any(rule in ("add", "append", *FUNCTIONS) for rule in rules.values())
    if "version" in options and (accumulates or random.random() < 0.3):
        options["ties"] = "stale"
    options["formats"] = {name: format for name, format in options.get("formats", {}).items()
                          if rules.get(name, rules.get("*")) != "ignore"}
    if random.random() < 0.2:
        taken = [mark, options.get("soft_delete"), *options.get("version", ()), *rules]
        options["scope"] = random_scope(random, table, taken)
    call = UpsertCall(keys, {name: value for name, value in options.items()
                             if value != {} or name == "columns"}, locking)
    call.nests = random.random() < 0.8
    return call


def random_scope(random: Random, table: Table, taken: list) -> Row:
    """On columns of keys or beside them, with values that many rows have."""
    usual = {name: "k0" if table.columns[name].type == "text" else 0 for name in ("a", "b")}
    usual |= {"seq": random.choice([1, None]), "hidden": random.choice([False, None])}
    return {name: usual[name] for name in random.sample(list(usual), random.choice([1, 1, 2]))
            if name not in taken}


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
    scope: Row = field(default_factory=dict)
    clock: float = 1  # versions mostly rise, or nearly every input would soon be stale

    def fields(self, call: Call) -> list[str]:
        options = call.options
        self.mark = next(iter(call.marks()), None)
        self.scope = options.get("scope", {})
        fields = [name for name in super().fields(call)
                  if name not in self.scope or self.random.random() < 0.5]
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
        row = super().row(fields, {name: like[name] for name in like if name not in renewed})
        return row | {name: value for name, value in self.scope.items()
                      if name in row and self.random.random() < 0.9}

    def value(self, name: str) -> Any:
        random = self.random
        if name == self.mark:
            _, deleting, others = MARKS[name]
            return random.choice(deleting if random.random() < 0.4 else others)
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
