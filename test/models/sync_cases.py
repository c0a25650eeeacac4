"""Random calls of upsert_sync: stored rows, options, and a feed made by disturbing those rows."""

from dataclasses import dataclass
from random import Random
from typing import Any

from support.client import json_literal, literal

from .payloads import encoded, nested
from .sync_tables import (BLANK, COLUMNS, FAILS_CHECK, LONG_AGO, TRIGGER_RAISES, TRIGGER_SKIPS,
                          UNDELETABLE, Row, Table)

NOT_A_NUMBER = "x"
UNKNOWN_FIELD = "extra"
PARKED = {"a": -1, "b": "~b", "c": "~c"}

VALUES = {"v": [None, 1, 2, 3], "note": ["x", "y"], "ver": [1, 2, 2, 3],
          "tags": [None, [], ["p"], ["q", "p"], ["r", "r"]],
          "doc": [{}, {"p": 1}, {"p": None}, {"q": {"r": 1}}, {"q": {"s": 2}}]}
RULES = {"v": ["insert_only", "set_once", "greatest", "least", "fill", "ignore"],
         "tags": ["union"], "doc": ["merge", "merge_shallow"], "touched": ["touch"]}


@dataclass(frozen=True)
class Case:
    """`inputs` name columns; `rename` and `formats` are undone when they are written as SQL."""

    table: Table
    stored: list[Row]
    inputs: list[Row]
    options: dict[str, Any]
    form: str

    def loading(self) -> str:
        """No trigger sees the rows come, and no foreign key either."""
        return ("SET LOCAL session_replication_role = replica;\nINSERT INTO t SELECT * FROM"
                f" jsonb_populate_recordset(NULL::t, {json_literal(self.stored)});\n"
                "INSERT INTO links SELECT tenant, grp, a FROM t;\n"
                "SET LOCAL session_replication_role = origin;")

    def is_loadable(self) -> bool:
        present = {None, *map(self.table.indexes[0].value, self.stored)}
        return all(self.table.parent_of(row) in present for row in self.stored)

    def call(self, **further: Any) -> str:
        """Statements that end with the call, whose results come as JSON."""
        renamed = {column: field for field, column in self.options.get("rename", {}).items()}
        formats = self.options.get("formats", {})
        document = json_literal([
            nested({renamed.get(column, column): encoded(value, formats.get(column))
                    for column, value in row.items()}) for row in self.inputs])
        types = {}
        for column in (self.inputs or [{"a": None}])[0]:
            field, dot, _ = renamed.get(column, column).partition(".")
            types[field] = "jsonb" if dot else "text" if column in formats else self.type_of(column)
        fields = ", ".join(f'"{field}" {type}' for field, type in types.items())
        records = f"jsonb_to_recordset({document}) AS q ({fields})"
        statements, options = [], self.options | further
        if self.form == "regclass":
            statements += [f"CREATE TABLE stage AS SELECT row_number() OVER () AS line, *"
                           f" FROM {records};", "GRANT SELECT ON stage TO PUBLIC;"]
            options |= {"order_by": "line"}
        if self.table.has_policy:
            statements += ["SET LOCAL ROLE syncer;"]
        if options.get("dry_run"):
            statements += ["SET TRANSACTION READ ONLY;"]
        data = {"regclass": "'stage'::regclass", "records": f"ARRAY(SELECT q FROM {records})"}.get(
            self.form, f"{document}::{self.form}")
        keys = literal([",".join(key.columns) for key in self.table.keys])
        return "\n".join([*statements, f"SELECT to_jsonb(r) FROM upsert_sync(NULL::t,\n  {data},\n"
                                       f"  {keys}, {literal(options)}) AS r;"])

    def type_of(self, column: str) -> str:
        is_doubtful = any(row[column] == NOT_A_NUMBER for row in self.inputs if column in row)
        return "text" if is_doubtful else COLUMNS.get(column, "int")


class Generator:
    def __init__(self, random: Random, table: Table, size: int) -> None:
        self.random, self.table, self.size = random, table, size
        # What else writes to a table shows only in a call that gets as far as its own writes.
        self.is_calm = table.has_other_writers and self.sometimes(0.7)
        self.options = self.random_options()
        self.scope = self.options.get("scope", {})
        self.unique = [index.column for index in table.indexes]
        self.fields = ["tenant", "grp", *self.unique, *["parent"] * bool(table.reference),
                       *(column for column in VALUES if self.sometimes(0.6)
                         or column in self.options.get("version", []))]

    def sometimes(self, share: float) -> bool:
        return self.random.random() < share

    def random_options(self) -> dict[str, Any]:
        choice, table = self.random.choice, self.table
        parkable = [index.column for index in table.indexes[1:] if not index.deferrable]
        chances = {
            "scope": (0.45, choice([{"tenant": 1}, {"tenant": 1}, {"tenant": 1, "grp": 1}])),
            "within": (0.25, choice([["grp"], "grp", ["tenant", "grp"]])),
            "delete": (0.1, False),
            "insert": (0.07, False),
            "max_deletes": (0.6, choice([-1] * 8 + [0, 1, 2, "25%", "50%", "100%"])),
            "max_rejects": (0.9, choice([-1] * 10 + [1, 2])),
            "duplicates": (0.3, choice(["last", "last", "error"])),
            "park": (0.4 * bool(parkable),
                     {column: choice([None, PARKED[column]]) for column in parkable}),
            "soft_delete": (bool(table.tombstone), table.tombstone),
            "version": (0.2, choice([["ver"], "ver"])),
            "only_if": (0.15, {"locked": choice([False, [False]])}),
            "unless": (0.12, choice([{"locked": True}, {"note": "y", "v": [None, 1]}])),
            "conflicts": (0.4, choice(["first_key", "first_key", "error"])),
            "keyless": (0.8 * table.draws_key, choice(["insert"] * 5 + ["error"])),
            "formats": (0.15, {"doc": "json_text"}),
            "skip_nulls": (0.25, True),
            "unknown_fields": (0.3, "ignore"),
            "rename": (0.25, choice([{"theKey": "a", "Value": "v"},
                                     {"key.of.row": "a", "data.v": "v"}])),
            "results": (0.7, choice(["all", "all", "changes"])),
            "returning": (0.1, choice([[], ["id"], ["id", "a", "v"]]))}
        options = {name: value for name, (share, value) in chances.items() if self.sometimes(share)}
        if self.is_calm:
            options |= {"max_deletes": -1}
        if "version" in options and self.sometimes(0.3):
            options["ties"] = "stale"
        if options.get("delete") is False:
            for name in ("within", "max_deletes"):
                options.pop(name, None)
        if "insert" in options:
            options.pop("keyless", None)
        options["columns"] = {column: choice(rules) for column, rules in RULES.items()
                              if self.sometimes(0.3)}
        return options

    def value(self, column: str) -> Any:
        """Unique columns have few more values than rows, so that they often collide."""
        number = self.random.randint(1, 2 * self.size + 3)
        match column:
            case "tenant":
                return self.random.choice([1, 1, 1, 2])
            case "grp":
                return self.random.choice([1, 1, 1, 2, 3])
            case "a":
                return number
            case "b" | "c":
                return f"{column.upper() if self.sometimes(0.1) else column}{number}"
            case "parent":
                return None
        return self.random.choice(VALUES[column])

    def stored_rows(self) -> list[Row]:
        rows: list[Row] = []
        taken: set[tuple] = set()
        for id in range(1, self.size + 1):
            row = BLANK | {column: self.value(column) for column in [*self.fields, *VALUES]}
            row |= {"id": id, "local": UNDELETABLE if self.sometimes(0.1) else f"row {id}",
                    "locked": self.sometimes(0.2), "touched": LONG_AGO,
                    "hidden": self.table.has_policy and self.sometimes(0.2)}
            row |= {column: None for column in self.unique
                    if column not in self.table.required and self.sometimes(0.04)}
            if self.table.tombstone and self.sometimes(0.25):
                row[self.table.tombstone] = True if self.table.tombstone == "gone" else LONG_AGO
            values = {(index, value) for index in self.table.indexes if (value := index.value(row))}
            if not values & taken:
                taken |= values
                self.adopt(row, rows)
                rows.append(row)
        return rows

    def adopt(self, row: Row, candidates: list[Row]) -> None:
        parents = [other.get("a") for other in candidates
                   if all(other[column] == row[column] for column in self.table.prefix)]
        if self.table.reference:
            row["parent"] = self.random.choice([None, *parents[-3:]])

    def new_input(self) -> Row:
        return {column: self.value(column) for column in self.fields} | self.scope

    def feed(self, stored: list[Row]) -> list[Row]:
        random = self.random
        kept = 0.7 if self.is_calm else random.choice([1, 0.9, 0.7, 0.7, 0.2])
        inputs = [{column: row[column] for column in self.fields} for row in stored
                  if self.scope.items() <= row.items() and self.sometimes(kept)
                  and any(key.value(row) for key in self.table.keys)
                  and (not row["hidden"] or self.sometimes(0.2))
                  and ("within" not in self.options or row["grp"] < 3)]
        for row in inputs:
            row |= {column: self.value(column) for column in VALUES
                    if column in row and self.sometimes(0.15)}
        if self.sometimes(0.6):
            for _ in range(random.choice([1, 1, 2])):
                self.pass_values_on(inputs)
        inputs += self.new_inputs(inputs, random.choice([0, 1, 2, self.size // 2]))
        if self.table.draws_key:
            inputs += self.keyless_inputs()
        if "conflicts" in self.options and len(self.table.keys) > 1 and inputs and stored:
            column = self.table.keys[-1].column
            random.choice(inputs)[column] = random.choice(stored)[column]
        # Left alone, the tree has children whose parents are missing from the feed.
        if self.table.reference and (self.table.has_plain_reference or self.sometimes(0.3)):
            self.rearrange_tree(inputs)
        for _ in range(random.choice([0, 0, 1, 1, 2, 3]) if inputs and not self.is_calm else 0):
            self.spoil(inputs)
        for row in inputs if self.table.lowers_key else ():
            if row["b"] and self.sometimes(0.15):
                row["b"] = row["b"].upper()
        if inputs and "unknown_fields" in self.options and self.sometimes(0.3):
            random.choice(inputs)[UNKNOWN_FIELD] = 1
        random.shuffle(inputs)
        return [] if self.sometimes(0.03) else inputs

    def new_inputs(self, inputs: list[Row], count: int) -> list[Row]:
        """They may take a value that a stored row gives up, but none that an input has."""
        new: list[Row] = []
        for row in (self.new_input() for _ in range(count)):
            if not any(index.value(row) == index.value(other)
                       for index in self.table.indexes for other in inputs + new):
                new.append(row)
        return new

    def keyless_inputs(self) -> list[Row]:
        """An edit form's new lines."""
        count = self.random.choice([0, 1, 2] if "keyless" in self.options else [0] * 9 + [1])
        return [{column: None if column in self.unique else value
                 for column, value in self.new_input().items() if column != "a"}
                for _ in range(count)]

    def pass_values_on(self, inputs: list[Row]) -> None:
        """Makes a cycle or a chain among rows that compete for the same values."""
        if not inputs:
            return
        column = self.random.choice(self.unique[1:] * 5 + self.unique)
        first = self.random.choice(inputs)
        rivals = [row for row in inputs
                  if all(row[name] == first[name] for name in self.table.prefix)]
        rows = self.random.sample(rivals, min(len(rivals), self.random.randint(1, self.size + 1)))
        values = [row.get(column) for row in rows]
        last = values[0] if self.sometimes(0.5) else self.value(column)
        for row, value in zip(rows, [*values[1:], last]):
            row[column] = value

    def rearrange_tree(self, inputs: list[Row]) -> None:
        """Most orphans find a parent, so that the new tree is mostly a valid one."""
        self.random.shuffle(inputs)
        present = {self.table.indexes[0].value(BLANK | row) for row in inputs} | {None}
        everyone = self.sometimes(0.3)
        for position, row in enumerate(inputs):
            if everyone or self.table.parent_of(row) not in present and self.sometimes(0.9) or (
                    row["parent"] is None and self.sometimes(0.4)):
                self.adopt(row, inputs[:position])

    def spoil(self, inputs: list[Row]) -> None:
        random = self.random
        row, column = random.choice(inputs), random.choice(self.unique)
        match random.randrange(12):
            case 0:
                inputs.append(dict(row))
            case 1:
                inputs.append(self.new_input() | {
                    name: row[name] for name in (*self.table.prefix, column) if name in row})
            case 2 | 3:
                row[column] = self.value(column)
            case 4 | 5:
                row["v"] = NOT_A_NUMBER
            case 6 | 7:
                row["v"] = random.choice([FAILS_CHECK, TRIGGER_SKIPS, TRIGGER_RAISES])
            case 8:
                row[UNKNOWN_FIELD] = 1
            case 9:
                row[random.choice([column, column, "note", "ver"])] = None
            case 10:
                row["tenant"] = 2
            case 11:
                row["a"] = NOT_A_NUMBER

    def case(self) -> Case:
        stored = self.stored_rows()
        inputs = self.feed(stored)
        if not self.table.has_plain_reference and self.sometimes(0.3):
            inputs = [{column: row[column] for column in row if column != "parent"}
                      for row in inputs]
        form = self.random.choice(["jsonb", "jsonb", "json", "text", "records", "regclass"])
        if form in ("records", "regclass"):
            inputs = self.with_equal_fields(inputs)
        else:
            inputs = [{column: value for column, value in row.items()
                       if column not in VALUES or self.sometimes(0.93)} for row in inputs]
        if self.sometimes(0.5) and all(self.scope.items() <= row.items() for row in inputs):
            inputs = [{column: value for column, value in row.items() if column not in self.scope}
                      for row in inputs]
        return Case(self.table, stored, inputs, self.options, form)

    def with_equal_fields(self, inputs: list[Row]) -> list[Row]:
        """Records all have the same fields, so an unknown one would fail the whole call."""
        fields = {column: None for row in inputs for column in row}
        if "unknown_fields" not in self.options:
            fields.pop(UNKNOWN_FIELD, None)
        return [{column: row.get(column) for column in fields} for row in inputs]


def random_case(random: Random, table: Table) -> Case:
    """A few cases are large enough for the default limit on deletes."""
    size = 260 if random.random() < 0.015 else random.choice([0, 2, 4, 4, 6, 6, 9, 14, 30])
    return Generator(random, table, max(size, 6 * table.has_other_writers)).case()
