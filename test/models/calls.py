"""Random keys, options and input rows for a random table."""

from dataclasses import dataclass
from random import Random
from typing import Any

from support import IS_PORTABLE
from support.client import literal

from .forms import Form
from .tables import FORBIDDEN_AMOUNT, KEY_COLUMNS, Column, Row, Table

BAD_VALUES = {"amount": [FORBIDDEN_AMOUNT, "many"], "name": ["too long"], "doc": [[1], None],
              "revision": [None], "nmae": ["x"]}
NO_VALUE = (None, "", " ", "f", "no", "OFF", "0", 0, False)
RULE_OPTIONS = ("insert_only", "set_once", "merge", "merge_shallow", "touch")


@dataclass
class Call:
    """The keys and options of a call of upsert_row, upsert_rows or upsert_from."""

    # What a result says about its row, as one value.
    VALUES = "nullif(jsonb_build_array(id, record), '[null, null]')"

    keys: list[str]
    options: dict[str, Any]
    locking: str

    def arguments(self) -> str:
        """Those that follow the data."""
        named = [f"{name} => {literal(value)}" for name, value in self.options.items()]
        return ", ".join([literal(self.keys), *named])

    def single(self, data: str) -> str:
        return f"upsert_row('t', {data}, {self.arguments()})"

    def batch(self, form: Form, rows: list[Row], max_rejects: int) -> str:
        arguments = f"{form.argument(rows)}, {self.arguments()}, max_rejects => {max_rejects}"
        if form.name == "table":
            return f"upsert_from('t', {arguments}, order_by => 'line')"
        return f"upsert_rows('t', {arguments})"

    def upsert_options(self) -> dict[str, Any]:
        """The options with which upsert would do the same."""
        rules = {name: rule for rule in RULE_OPTIONS for name in self.options.get(rule, ())}
        return self.options | {"columns": rules}

    def marks(self) -> list[str]:
        """The fields that can mark a delete."""
        marks = self.options.get("delete_when", {})
        return [marks] if isinstance(marks, str) else list(marks)

    def deletes(self, row: Row) -> bool:
        marks = self.options.get("delete_when", {})
        if isinstance(marks, str):
            return row.get(marks) not in NO_VALUE
        return any(row.get(field) == value for field, value in marks.items())

    def payload(self, row: Row) -> Row:
        """The input that stands for these columns' values."""
        return row

    def payload_types(self, types: dict[str, str]) -> dict[str, str]:
        return types

    def setting(self) -> str:
        return f"SET article_upsert.locking = '{self.locking}';\n"


def random_keys(random: Random, table: Table) -> tuple[list[str], str]:
    """Returns the keys, and the way of locking."""
    indexes = random.sample(table.indexes, random.randint(1, len(table.indexes)))
    keys = list(dict.fromkeys(index.name if random.random() < 0.2 else ",".join(index.columns)
                              for index in indexes))
    if random.random() < 0.15:
        keys = ["*"]
    locking = "table" if random.random() < 0.1 and not IS_PORTABLE else "row"
    if locking == "table" and keys != ["*"] and random.random() < 0.5:
        keys.append("amount")
    return keys, locking


def random_call(random: Random, table: Table) -> Call:
    keys, locking = random_keys(random, table)
    # Options that name the same column may contradict each other, so each has its own.
    free = random.sample([*KEY_COLUMNS, "amount", "name", "price"], 4)
    if "id" in table.columns and random.random() < 0.2:
        free[0] = "id"
    candidates = {
        "insert_only": free[:random.randint(1, 2)],
        "set_once": free[2:random.randint(3, 4)],
        random.choice(["merge", "merge_shallow"]): ["doc"],
        "touch": ["seen"],
        "version": "revision",
        "skip_nulls": True,
        "return_columns": random.choice([[], ["*"], ["*"], ["doc", "Mixed Case"]])}
    options = {name: value for name, value in candidates.items() if random.random() < 0.3}
    if random.random() < 0.05:
        options = {"insert_only": ["*"]}
    return Call(keys, options, locking)


@dataclass
class RowSource:
    """Makes inputs that keep meeting each other: `spread` is the number of values for a key."""

    BAD_VALUES = BAD_VALUES

    random: Random
    table: Table
    spread: int
    bad_share: float
    quirks: float = 1

    def fields(self, call: Call) -> list[str]:
        def share(column: Column) -> float:
            if column.name == "revision" and "version" in call.options:
                return 1
            if column.name == "gone":
                return 0.2 * self.quirks
            if column.name == "seen" or column.drawn:
                return 0.25
            if column.not_null:
                return 0.9
            return 0.9 - 0.06 * self.quirks if column.name in KEY_COLUMNS else 0.5

        return [column.name for column in self.table.columns.values()
                if not column.doubles and self.random.random() < share(column)]

    def row(self, fields: list[str], like: Row) -> Row:
        """Most values come from `like`, so that keys match together, or change one at a time."""
        random = self.random
        loyalty = random.choice([0.6, 0.9, 1])
        row = {name: like[name] if name in like and random.random() < loyalty else self.value(name)
               for name in fields}
        if random.random() < self.bad_share:
            name = random.choice(list(self.BAD_VALUES))
            row[name] = random.choice(self.BAD_VALUES[name])
        return row

    def field_types(self, fields: list[str], rows: list[Row], table: Table) -> dict[str, str]:
        """For a typed source of these rows. A bad value can only be staged as text."""
        return {name: "text" if any(row[name] in self.BAD_VALUES.get(name, ()) for row in rows)
                else self.field_type(name, table) for name in fields}

    def field_type(self, name: str, table: Table) -> str:
        return "text" if self.random.random() < 0.3 else table.columns[name].type

    def value(self, name: str) -> Any:
        random = self.random
        if name == "doc":
            return self.document(2)
        if name == "gone":
            return random.choice([None, None, 1])
        if random.random() < 0.08 and name not in ("id", "revision"):
            return None
        if name == "id" or name in KEY_COLUMNS:
            # Quirks favour 0, which is also the default of some columns.
            number = random.randrange(self.spread) * (random.random() > 0.1 * (self.quirks - 1))
            is_text = self.table.columns[name].type == "text"
            return f"{random.choice('kkkK')}{number}" if is_text else number
        return random.choice({
            "amount": [0, 1, 2], "name": ["ann", "Ann", "", "é'\""], "price": ["1", "1.0", "2.5"],
            "revision": [1, 2, 3, 10],
            "seen": ["2020-01-01T00:00:00+00:00", "2021-01-01T00:00:00+00:00"]}[name])

    def document(self, depth: int) -> dict:
        random = self.random
        return {key: self.document(depth - 1) if depth and random.random() < 0.4
                else random.choice([None, 0, 1, "s", [None]])
                for key in random.sample(["p", "q", "r"], random.randint(0, 2))}
