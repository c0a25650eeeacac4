"""Random calls of upsert, mostly wrong in some way, for the check in arguments.py."""

import json
from typing import Any

from support.client import literal, quoted

from .arguments import KEYS, OTHER_RELATIONS, SCALARS, Arguments

RULES = ["replace", "insert_only", "set_once", "merge", "merge_shallow", "touch", "add", "greatest",
         "least", "append", "union", "fill", "revision", "ignore"]
# The columns that most rules accept, or else few calls would get past their options.
FITTING = {"merge": ["value", "document"], "add": ["positive", "amount"], "touch": ["at"],
           "append": ["pairs", "numbers", "value", "document"], "revision": ["positive"]}
FITTING |= {"merge_shallow": FITTING["merge"], "union": FITTING["append"]}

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
    def call(self) -> str:
        random = self.random
        self.target = random.choice(["zoo"] * 8 + list(KEYS))
        target = random.choice(ODD_TARGETS) if self.rarely() else f"NULL::{self.target}"
        return (f"upsert({target}, {self.data()}, {self.names(KEYS[self.target])},"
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

    def upsert_options(self) -> dict[str, Any]:
        random = self.random
        choices = {
            "version": self.name_list, "ties": lambda: random.choice(["apply", "stale"]),
            "only_if": self.condition, "insert": self.flag, "delete_when": self.condition,
            "soft_delete": lambda: random.choice(["flag", "at", self.name()]),
            "rename": lambda: {self.name() or "": self.name()},
            "unknown_fields": lambda: random.choice(["error", "ignore"]), "skip_nulls": self.flag,
            "returning": self.name_list, "results": lambda: random.choice(["all", "changes"]),
            "lock_unchanged": self.flag}
        options = {name: make() for name, make in choices.items() if random.random() < 0.12}
        options["columns"] = dict(self.rule() for _ in range(random.choice([0, 0, 1, 1, 2])))
        options["max_rejects"] = random.choice([-1] * 20 + [0, 0, 1, -2, 2 ** 63, 0.5])
        if self.rarely():
            options["order_by"] = self.name_list()
        if self.rarely():
            options[random.choice([*choices, "columns", "scope", self.name() or ""])] = self.value()
        return options

    def rule(self) -> tuple[str, Any]:
        random = self.random
        rule = random.choice(RULES)
        name = random.choice([self.name() or "", "*", *FITTING.get(rule, [self.name() or ""]) * 3])
        return name, random.choice(SCALARS) if self.rarely() else rule

    def name_list(self) -> Any:
        names = [self.name() for _ in range(self.random.choice([0, 1, 1, 2, 3]))]
        return self.random.choice([names, self.name()])

    def condition(self) -> dict[str, Any]:
        return {self.name() or "": self.value() for _ in range(self.random.choice([0, 1, 1, 1, 2]))}

    def flag(self) -> bool:
        return self.random.random() < 0.5
