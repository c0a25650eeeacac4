"""Random arguments for the functions of 0.1.0, mostly wrong in some way."""

import json
from dataclasses import dataclass
from random import Random
from typing import Any

from support.client import json_literal, literal

from .shapes import tables

DEFINITION = tables() + '''
    CREATE TYPE mood AS ENUM ('a', 'b');
    CREATE TYPE pair AS (k int, v text);
    CREATE DOMAIN positive AS int NOT NULL DEFAULT 1 CHECK (VALUE > 0);
    CREATE DOMAIN document AS jsonb CHECK (VALUE <> '[]');
    CREATE TABLE zoo (
      id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, k int UNIQUE, dropped int, v varchar(3),
      mood mood, pair pair UNIQUE, pairs pair[], positive positive, numbers int[] UNIQUE,
      span int4range, point point, json json, value jsonb, document document, at timestamptz,
      bytes bytea, amount numeric(4, 1), flag boolean, uuid uuid DEFAULT gen_random_uuid() UNIQUE,
      twice bigint GENERATED ALWAYS AS (k * 2::bigint) STORED UNIQUE,
      "a,b" text UNIQUE, "*" text, "Q""uote" char(2), " " name, UNIQUE (v, mood));
    ALTER TABLE zoo DROP dropped;
    CREATE UNIQUE INDEX by_member ON zoo ((value->>'k')) WHERE flag;
    CREATE UNIQUE INDEX by_ratio ON zoo ((1 / amount)) INCLUDE (v);
    CREATE INDEX not_unique ON zoo (at);
    CREATE DOMAIN zoo_row AS zoo;
    CREATE DOMAIN checked_pair AS pair CHECK ((VALUE).k > 0);
    CREATE TABLE odd (k int, v text, value jsonb, at date, UNIQUE (v) DEFERRABLE);
    CREATE UNIQUE INDEX only_one ON odd ((true)) WHERE k = 0;
    CREATE UNIQUE INDEX whole_row ON odd ((odd));
    CREATE TABLE parted (k int PRIMARY KEY, v text, value jsonb) PARTITION BY RANGE (k);
    CREATE TABLE part PARTITION OF parted FOR VALUES FROM (0) TO (3);
    ALTER TABLE zoo ADD keeper int REFERENCES parted, ADD mother int REFERENCES zoo;
    CREATE TABLE young (id serial PRIMARY KEY, k int, v text, value jsonb,
                        zoo int REFERENCES zoo, keeper int REFERENCES parted, UNIQUE (zoo, k));
    CREATE TABLE toys (k int, young int REFERENCES young, giver int REFERENCES young,
                       UNIQUE (young, k));
    CREATE TEMP TABLE scratch (k text PRIMARY KEY, v int, value jsonb NOT NULL);
    CREATE TABLE bare ();
    INSERT INTO bare DEFAULT VALUES;
    CREATE VIEW texts AS SELECT k, v, value FROM unnest('{1,2,x,NULL}'::text[]) AS k,
      unnest('{a,long text}'::text[]) AS v, unnest(ARRAY['{"k": 1}', '[', NULL]) AS value;
    CREATE VIEW misfits AS SELECT point(1, 2) AS k, 1.5 AS v, '{}'::json AS value, 1 AS at;
    CREATE MATERIALIZED VIEW frozen AS SELECT 1 AS k, 'a' AS v;
    CREATE MATERIALIZED VIEW unfilled AS SELECT 1 AS k WITH NO DATA;
    SET log_min_messages = fatal;'''

KEYS = {"zoo": ["k", "id", "pair", "numbers", "uuid", "twice", "a,b", "v,mood", "by_member",
                "by_ratio", "value", "*"],
        "odd": ["k", "v", "only_one", "whole_row", "*"], "parted": ["k", "*"], "part": ["k"],
        "scratch": ["k", "scratch_pkey"], "articles": ["external_key", "slug", "id", "*"],
        "school_configs": ["scope,kind", "kind, scope"], "bare": ["*"],
        "young": ["zoo,k", "id"], "toys": ["young,k"]}
OTHER_RELATIONS = ["texts", "misfits", "frozen", "unfilled", "pair", "not_unique", "zoo_id_seq",
                   "pg_tables", "0", "4000000000"]
ODD_NAMES = ["", " ", ",", "k,", ",k", "k,k", "k,*", "*", "K", '"k"', "zoo.k", "ctid", "xmin",
             "tableoid", "dropped", "........pg.dropped.3........", "not_unique", "lower(v)",
             "k); SELECT 1 --", "%s%n", "$1", "\\", "é" * 40, "k" * 5000, "k," * 40 + "k", None]
SCALARS = [None, True, 0, 1, 2, -1, 2 ** 31, 10 ** 30, 1.5, 1e308, "", "a", "b", "1", "{}", "{1,2}",
           "(1,a)", "(1,2)", "[1,2)", "null", '{"k": 1}', "2026-01-01", "infinity", "NaN", "\\x00",
           "'", "💥", "long " * 2000]
ODD_ARRAYS = ["NULL", "'{}'", "'{NULL}'", "'{{k},{v}}'", "'[-3:-3]={k}'"]
LIST_OPTIONS = ["insert_only", "set_once", "merge", "merge_shallow", "touch", "return_columns"]


@dataclass
class Arguments:
    random: Random
    columns: dict[str, list[str]]
    target: str = "zoo"

    def rarely(self) -> bool:
        return self.random.random() < 0.04

    def name(self) -> str | None:
        return self.random.choice(
            ODD_NAMES if self.rarely() else self.columns.get(self.target) or ["k"])

    def names(self, usual: list | None = None) -> str:
        if self.rarely():
            return self.random.choice(ODD_ARRAYS)
        return literal([self.random.choice(usual) if usual and not self.rarely() else self.name()
                        for _ in range(self.random.choice([1, 1, 1, 2, 3]))])

    def value(self, depth: int = 3) -> Any:
        random = self.random
        match random.randrange(10 if depth else 8):
            case 8:
                return [self.value(depth - 1) for _ in range(random.randrange(3))]
            case 9:
                return {random.choice(["k", "v", ""]): self.value(depth - 1)
                        for _ in range(random.randrange(3))}
            case 0 | 1 | 2:
                return random.choice(SCALARS)
        return random.choice([1, 2, 3, None])

    def row(self) -> Any:
        if self.rarely():
            return self.value()
        names = self.columns.get(self.target, [])[:2] * self.random.randrange(2)
        if self.target == "zoo":
            names = ["k"]
        names += [self.name() or "" for _ in range(self.random.randrange(5))]
        return {name: self.value() for name in names}

    def document(self, usual: Any) -> str:
        if self.rarely():
            return self.random.choice(["NULL", json_literal(self.value()),
                                       json_literal(json.dumps(usual))])
        return json_literal(usual)

    def text(self) -> str:
        return literal(self.random.choice(["a", "b", "c"] * 8 + ODD_NAMES))

    def relation(self, usual: list[str]) -> str | None:
        return self.random.choice([*OTHER_RELATIONS, None] if self.rarely() else usual)

    def options(self, *further: tuple[str, Any]) -> str:
        random = self.random
        options = {name: self.names(["value", "document"] if "merge" in name else None)
                   for name in LIST_OPTIONS}
        options |= {"version": literal(self.name()),
                    "skip_nulls": random.choice(["true"] * 9 + ["NULL"])}
        chosen = [(name, value) for name, value in options.items() if random.random() < 0.12]
        return self.names(KEYS.get(self.target)) + "".join(
            f", {name} => {value}" for name, value in [*chosen, *further])

    def call(self) -> str:
        random = self.random
        self.target = self.relation(["zoo"] * 8 + list(KEYS))
        target = literal(self.target)
        rejects = ("max_rejects", random.choice([-1] * 12 + [0, 1, -2, 2 ** 63 - 1, "NULL"]))
        match random.randrange(10):
            case 0:
                return f"upsert_article_either_key({self.text()}, {self.text()}, {self.text()})"
            case 1:
                return (f"merge_config_key({self.text()}, {self.text()}, {self.text()},"
                        f" {self.document(self.value())})")
            case 2 | 3 | 4:
                rows = [self.row() for _ in range(random.choice([0, 1, 3, 20]))]
                return f"upsert_rows({target}, {self.document(rows)}, {self.options(rejects)})"
            case 5 | 6:
                source = self.relation([*KEYS, *OTHER_RELATIONS[:3] * 3, *[self.target] * 3])
                order = ("order_by", literal(random.choice([None, self.name()])))
                return f"upsert_from({target}, {literal(source)}, {self.options(rejects, order)})"
        return f"upsert_row({target}, {self.document(self.row())}, {self.options()})"
