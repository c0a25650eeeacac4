"""Random calls of upsert and upsert_sync, mostly wrong in some way."""

import json
from collections.abc import Callable
from typing import Any

from support.client import literal, quoted

from .arguments import KEYS, ODD_NAMES, OTHER_RELATIONS, SCALARS, Arguments

RULES = ["replace", "insert_only", "set_once", "merge", "merge_shallow", "touch", "add", "greatest",
         "least", "append", "union", "fill", "revision", "ignore"]
# The columns that most rules accept, or else few calls would get past their options.
FITTING = {"merge": ["value", "document"], "add": ["positive", "amount"], "touch": ["at"],
           "append": ["pairs", "numbers", "value", "document"], "revision": ["positive"]}
FITTING |= {"merge_shallow": FITTING["merge"], "union": FITTING["append"]}

FORMATS = {"unix_seconds": "at", "unix_millis": "at", "unix_micros": "at", "base64": "bytes",
           "hex": "bytes", "json_text": "value"}
# Each with a column whose type it takes, if there is one.
FUNCTIONS = {"int4or": "k", "int4div": "k", "pg_catalog.numeric_add": "amount", "textcat": "v",
             "jsonb_concat": "value", "array_cat": "numbers", "booland_statefunc": "flag",
             "nullif": "k", "max": "k", "generate_series": "k", "pg_advisory_lock": "k",
             "int4or(int, int)": "k", "a.b.c.d": "k", '"': "k", "": "k"}
PATHS = ["value.k", "value.k.v", "pair.k", "numbers.1", "k.k", "value.", ".", "value" + ".k" * 5000]

ODD_TARGETS = ["NULL::int", "NULL::record", "ROW(1, 2)", "NULL::zoo[]", "'zoo'::regclass",
               "'zoo'::text", "NULL::pair", "NULL::texts", "NULL::frozen", "NULL::zoo_row",
               "NULL::pg_tables", "(SELECT zoo FROM zoo LIMIT 1)", "ROW()::bare"]
ODD_DATA = ["NULL", "NULL::jsonb", "NULL::text", "NULL::zoo", "NULL::zoo[]", "NULL::regclass",
            "NULL::record", "1", "true", "'zoo'", "'zoo'::text", "'zoo'::name", "'{}'::bytea",
            "'{}'::char(2)", "ROW()", "ROW(1, 'a')", "ROW(NULL)",
            "ARRAY[ROW(1), ROW('a'::text, 2)]",
            "ARRAY[NULL::pair]", "'{}'::pair[]", "ARRAY[[(1, 'a')::pair], [(2, 'b')::pair]]",
            """'[-3:-2]={"(1,a)",NULL}'::pair[]""", "(1, 'a')::pair", "(1, 'a')::checked_pair",
            "ARRAY[(1, 'a')::checked_pair]", "ARRAY['{}'::jsonb]", "ARRAY[1]", "'{}'::document",
            "(SELECT q FROM (SELECT 1 AS k, 2 AS k) AS q)", "(SELECT q FROM (SELECT) AS q)",
            "ARRAY[(SELECT q FROM (SELECT 1 AS k) AS q), (SELECT q FROM (SELECT 'a' AS v) AS q)]",
            "ARRAY(SELECT zoo FROM zoo)", "ARRAY(SELECT texts FROM texts)",
            "ARRAY(SELECT misfits FROM misfits)"]
# What text or json can hold, but jsonb cannot; and what is no JSON at all.
ODD_JSON = [r'{"k": 1, "v": "\u0000"}', r'{"k": 1, "\u0000": 1}', r'{"k": 2, "v": "\ud83d"}',
            r'{"k": 3, "value": ["\udca5"]}', '{"k": 1, "k": 2}', '{"k": 1e999999}', "", "{", "[",
            '{"k": 1} x', "[" * 20000, '{"k": 1, "value": ' + "[" * 20000 + "]" * 20000 + "}"]
TYPED_VALUES = ["1", "2", "3", "NULL", "NULL::int", "'a'", "'1'::text", "1.5", "2::bigint", "true",
                "now()", "'\\x00'::bytea", "point(1, 2)", "'{}'::json", "'[1]'::jsonb", "ARRAY[1]",
                "ROW(1, 'a')", "(1, 'a')::pair", "ARRAY[(1, 'a')::pair]", "'a'::mood",
                "2::positive", "repeat('long ', 2000)", "'1 day'::interval", "'NaN'::float8"]


class UpsertArguments(Arguments):
    FUNCTION = "upsert"

    def call(self) -> str:
        random = self.random
        self.target = random.choice(["zoo"] * 8 + list(KEYS))
        target = random.choice(ODD_TARGETS) if self.rarely() else f"NULL::{self.target}"
        return (f"{self.FUNCTION}({target}, {self.data()}, {self.names(KEYS[self.target])},"
                f" {self.document(self.upsert_options())})")

    def data(self) -> str:
        random = self.random
        rows = [self.row() for _ in range(random.choice([0, 1, 3, 20]))]
        match random.randrange(12):
            case 0:
                return random.choice(ODD_DATA)
            case 1:
                source = self.relation([*KEYS, *OTHER_RELATIONS[:3] * 3, *[self.target] * 3])
                return f"{literal(source)}::regclass"
            case 2:
                elements = [*map(json.dumps, rows), random.choice(ODD_JSON)]
                random.shuffle(elements)
                text = elements[0] if len(elements) == 1 else f"[{', '.join(elements)}]"
                return literal(text) + random.choice(["", "::text", "::varchar", "::json"])
            case 3:
                return self.records("", "")
            case 4 | 5:
                return self.records("ARRAY", f"FROM generate_series(1, {len(rows)}) AS n")
        return (self.document(random.choice([rows, self.row()]))
                + random.choice(["", "::jsonb", "::json", "::text"]))

    def records(self, constructor: str, source: str) -> str:
        random = self.random
        names = [*self.columns[self.target][:2][-1:], *(self.name() for _ in range(2))]
        values = TYPED_VALUES + ["n", "n % 3"] * 10 * bool(source) + ["1", "2"] * 5
        fields = ", ".join(f"{random.choice(values)} AS {quoted(name)}"
                           for name in dict.fromkeys(names) if name and random.random() < 0.8)
        return f"{constructor}(SELECT q FROM (SELECT {fields} {source}) AS q)"

    def choices(self) -> dict[str, Callable[[], Any]]:
        """How to make a value for each option that is only there at times."""
        random = self.random
        return {
            "version": self.name_list, "ties": lambda: random.choice(["apply", "stale"]),
            "only_if": self.condition, "unless": self.condition, "insert": self.flag,
            "delete_when": lambda: random.choice([self.condition(), self.field(),
                                                  {self.field(): self.value()}]),
            "soft_delete": lambda: random.choice(["flag", "at", self.name()]),
            "rename": lambda: {self.field(): self.name()},
            "unknown_fields": lambda: random.choice(["error", "ignore"]), "skip_nulls": self.flag,
            "returning": self.name_list, "results": lambda: random.choice(["all", "changes"]),
            "lock_unchanged": self.flag, "scope": self.condition, "formats": self.formats}

    def upsert_options(self) -> dict[str, Any]:
        random, choices = self.random, self.choices()
        options = {name: make() for name, make in choices.items()
                   if random.random() < 1.5 / len(choices)}
        options["columns"] = dict(self.rule() for _ in range(random.choice([0, 0, 1, 1, 2])))
        options["max_rejects"] = random.choice([-1] * 20 + [0, 0, 1, -2, 2 ** 63, 0.5])
        if self.rarely():
            options["order_by"] = self.name_list()
        if self.rarely():
            options[random.choice([*choices, "columns", self.name() or ""])] = self.value()
        return options

    def rule(self) -> tuple[str, Any]:
        random = self.random
        if random.random() < 0.15:
            function, column = random.choice(list(FUNCTIONS.items()))
            return (random.choice([column, column, self.name() or "*"]),
                    {"function": self.value() if self.rarely() else function})
        rule = random.choice(RULES)
        name = random.choice([self.name() or "", "*", *FITTING.get(rule, [self.name() or ""]) * 3])
        return name, random.choice(SCALARS) if self.rarely() else rule

    def field(self) -> str:
        return self.random.choice([self.name() or "", self.random.choice(PATHS)])

    def formats(self) -> dict[str, Any]:
        format, column = self.random.choice(list(FORMATS.items()))
        return {self.random.choice([column, column, self.name() or ""]):
                self.value() if self.rarely() else format}

    def name_list(self) -> Any:
        names = [self.name() for _ in range(self.random.choice([0, 1, 1, 2, 3]))]
        return self.random.choice([names, self.name()])

    def condition(self) -> dict[str, Any]:
        return {self.name() or "": self.value() for _ in range(self.random.choice([0, 1, 1, 1, 2]))}

    def flag(self) -> bool:
        return self.random.random() < 0.5


class RelatedArguments(UpsertArguments):
    """A row of zoo names its keeper and its mother, and has young, which have toys."""

    def call(self) -> str:
        random = self.random
        self.target = "zoo"
        function = random.choice(["upsert", "upsert", "upsert_sync"])
        options: dict[str, Any] = {"max_rejects": -1}
        if function == "upsert_sync":
            options["delete"] = random.random() < 0.3
        if random.random() < 0.3:
            options |= self.upsert_options()
        if random.random() < 0.5:
            options["lookup"] = self.lookup(random.choice(["keeper", "mother"]))
        options["children"] = self.members({
            "young": self.children("young", "zoo,k", lookup=self.lookup("keeper"), children={
                "toys": self.children("toys", "young,k", via="young")}),
            **({"cubs": self.children("zoo", "k")} if random.random() < 0.2 else {})})
        rows = [self.family(["young"], ["toys"]) for _ in range(random.choice([1, 3, 20]))]
        return f"{function}(NULL::zoo, {self.document(rows)}, '{{k}}', {self.document(options)})"

    def members(self, usual: dict[str, Any]) -> Any:
        """At times one is missing, or has another name or value."""
        random = self.random
        if random.random() < 0.95:
            return usual
        name = random.choice(list(usual))
        rest = {other: usual[other] for other in usual if other != name}
        return random.choice([rest, rest | {self.field(): usual[name]}, rest | {name: self.value()},
                              rest | {name: random.choice([*ODD_NAMES, *KEYS, *OTHER_RELATIONS])},
                              self.value()])

    def lookup(self, column: str) -> Any:
        return self.members({column: self.members({
            "by": self.members({"k": self.random.choice(["ref", "ref", "ref", "k", "ref.k"])}),
            "missing": self.random.choice(["error", "insert"])})})

    def children(self, table: str, keys: str, **further: Any) -> Any:
        random = self.random
        choices = SyncArguments(random, self.columns, table).choices() | {
            "as": lambda: "k", "position": lambda: random.choice(["k", "v", "value"])}
        options = {name: make() for name, make in choices.items()
                   if random.random() < (0.2 if name in ("as", "position") else 0.01)}
        return self.members({"table": table, "keys": keys, **further, **options})

    def family(self, *levels: list[str]) -> Any:
        random = self.random
        if self.rarely():
            return self.value()
        row = {"k": self.value() if self.rarely() else random.randrange(9)}
        if levels and random.random() < 0.4:
            row["ref"] = random.choice([0, 1, self.value()])
        for name in levels[0] + ["cubs"] * self.rarely() if levels else ():
            row[name] = (self.value() if self.rarely()
                         else [self.family(*levels[1:]) for _ in range(random.randrange(3))])
        return row


class SyncArguments(UpsertArguments):
    FUNCTION = "upsert_sync"

    def choices(self) -> dict[str, Callable[[], Any]]:
        choice = self.random.choice
        shared = {name: make for name, make in super().choices().items()
                  if name not in ("delete_when", "lock_unchanged")}
        return shared | {
            "within": self.name_list, "delete": self.flag, "dry_run": self.flag,
            "max_deletes": lambda: choice([-1, 0, 2 ** 63, "10%", "101%", "%", 0.5]),
            "duplicates": lambda: choice(["error", "last"]), "park": self.condition,
            "conflicts": lambda: choice(["error", "first_key"]),
            "keyless": lambda: choice(["error", "insert"])}

    def upsert_options(self) -> dict[str, Any]:
        # A sync that deletes fails at the first input without a key, which most batches have.
        return self.random.choice([{}, {"delete": False}]) | super().upsert_options()
