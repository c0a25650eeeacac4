"""Calls that use every option, on tables whose names can be chosen, and a schema full of traps."""

import json
import re

from support.client import literal, quoted
from support.database import PORTABLE_SCRIPT

PLAIN = {name: name for name in (
    "things parts kinds id code n at doc tags bytes mood ver rev gone tenant kind twice note "
    "thing place label").split()}
# These are what the statements call their own things, and what a template or a quote could trip on.
ODD = dict(zip(PLAIN, [
    'th"in%sgs', "i", "t; --", "t", "s", "r", "e", "ord", "w", "tid", "%1$s", "it's", "a\\b",
    "$1", "outcome", "x", "c2", "*/ step", "whole", "@schema@", "é new"], strict=True))

TABLES = """
    CREATE TYPE public.feeling AS ENUM ('low', 'high');
    CREATE DOMAIN public.count AS int CHECK (VALUE > -100);
    CREATE TABLE {kinds} ({id} serial PRIMARY KEY, {label} citext UNIQUE);
    CREATE TABLE {things} (
      {id} serial PRIMARY KEY, {code} varchar(9), {n} public.count, {at} timestamptz(3),
      {doc} jsonb DEFAULT jsonb_build_object('a', 1), {tags} int[], {bytes} bytea,
      {mood} public.feeling, {ver} numeric(5, 1), {rev} int, {gone} boolean DEFAULT false,
      {tenant} int DEFAULT abs(-1), {kind} int REFERENCES {kinds},
      {twice} int GENERATED ALWAYS AS ({id} * 2) STORED UNIQUE, {note} text);
    CREATE UNIQUE INDEX ON {things} (lower({code}), {tenant}) WHERE {tenant} > 0 AND {code} <> '';
    CREATE TABLE {parts} ({thing} int REFERENCES {things}, {place} int, {note} text,
                          PRIMARY KEY ({thing}, {place}));
    CREATE VIEW source AS
      SELECT g AS {id}, 'c' || g AS {code}, 1.5::float8 AS {ver}, 'null'::jsonb AS {doc}
      FROM generate_series(1, 70) AS g"""

# Every operator, and every function and type that the script names, is shadowed by one that fails.
TRAPS = """
    CREATE SCHEMA hostile;
    DO $$
    DECLARE
      trap constant text := 'LANGUAGE plpgsql AS ''BEGIN RAISE SQLSTATE ''''TRAP0''''; END''';
      unusable constant regtype[] := '{internal,cstring,\\"any\\"}';
      each record;
    BEGIN
      FOR each IN SELECT proname, oidvectortypes(proargtypes) AS types FROM pg_proc
                  WHERE pronamespace = 'pg_catalog'::regnamespace AND proname = ANY (NAMES)
                    AND NOT proargtypes::regtype[] && unusable LOOP
        EXECUTE format('CREATE FUNCTION hostile.%I(%s) RETURNS bool %s',
                       each.proname, each.types, trap);
      END LOOP;
      FOR each IN SELECT oprname, oprleft::regtype AS a, oprright::regtype AS b FROM pg_operator
                  WHERE oprkind = 'b' AND NOT ARRAY[oprleft, oprright]::regtype[] && unusable LOOP
        EXECUTE format('CREATE OR REPLACE FUNCTION hostile.trap(%s, %s) RETURNS bool %s;
                        CREATE OPERATOR hostile.%s (LEFTARG = %1$s, RIGHTARG = %2$s,
                                                    FUNCTION = hostile.trap)',
                       each.a, each.b, trap, each.oprname);
      END LOOP;
      FOR each IN SELECT DISTINCT typname FROM pg_type WHERE typname = ANY (NAMES) LOOP
        EXECUTE format('CREATE DOMAIN hostile.%I AS point CHECK (false)', each.typname);
      END LOOP;
    END $$"""


def tables(names):
    return TABLES.format(**{word: quoted(name) for word, name in names.items()})


def traps():
    words = set(re.findall(r"[a-z_]\w+", PORTABLE_SCRIPT.read_text() + TABLES))
    return TRAPS.replace("NAMES", f"{literal(sorted(words))}::name[]")


def calls(names):
    """Each gives ord, action, new, the number of changed columns, and an error's code."""
    def renamed(value):
        if isinstance(value, dict):
            return {names.get(key, key): renamed(member) for key, member in value.items()}
        if isinstance(value, list):
            return list(map(renamed, value))
        return names.get(value, value)

    def call(function, data, **options):
        text = json.dumps(renamed(options)).replace(
            '"TABLE"', json.dumps(f"public.{quoted(names['parts'])}"))
        keys = ", ".join(literal(name) for name in (names["id"], "*"))
        data = data if isinstance(data, str) else literal(json.dumps(renamed(data)))
        return (f"SELECT ord, action, new, pg_catalog.cardinality(changed),"
                f" pg_catalog.jsonb_extract_path_text(error, 'code') FROM public.{function}"
                f"(NULL::public.{quoted(names['things'])}, {data}, ARRAY[{keys}], {literal(text)})")

    full = {"n": 1, "at": "2026-01-01T00:00:00Z", "doc": {"b": {"c": 1}}, "tags": [1, 1.0, 2],
            "bytes": "\\x01", "mood": "low", "ver": 1, "note": "'); DROP TABLE source; --"}
    rules = {"n": "add", "doc": "merge", "tags": "union", "mood": "greatest", "note": "set_once",
             "at": "touch", "rev": "revision", "bytes": "fill", "ver": {"function": "numeric_add"}}
    rows = [{"code": "A", **full}, {"code": "B", **full}]
    family = {"lookup": {"kind": {"by": {"label": "sort"}, "missing": "insert"}},
              "children": {"list": {"table": "TABLE", "keys": "*", "as": "note",
                                    "position": "place"}}}
    record = f"(SELECT q FROM (SELECT 1 AS {quoted(names['id'])}, 2.5::real AS ver) AS q)"
    yield call("upsert", rows[0])
    yield call("upsert", rows)
    yield call("upsert", [row | {"rev": 0} for row in rows], columns=rules)
    yield call("upsert", rows, columns={"tags": "append", "doc": "merge_shallow", "n": "least"},
               version="ver", ties="stale", only_if={"mood": ["low"]}, unless={"n": 7})
    yield call("upsert", [{"code": "a", "id": 2}, {"n": "x"}, {"code": "C", "n": -100}, {"z": 1}],
               max_rejects=-1)
    yield call("upsert", [{"code": "A", "p": {"q": 1700000000}, "op": None},
                          {"code": "B", "op": "d"}], rename={"p.q": "at"}, skip_nulls=True,
               formats={"at": "unix_seconds"}, delete_when="op", scope={"tenant": 1},
               returning=["code", "at"])
    yield call("upsert", record, rename={"ver": "ver"} if names is PLAIN else {},
               columns={"*": "ignore"})
    yield call("upsert", {"code": "A", "sort": "Big", "list": ["one", "two"]}, **family)
    yield call("upsert_sync", [{"code": "A", "sort": "BIG", "list": ["one"]}], **family)
    for _ in range(2):
        yield call("upsert_sync", "'public.source'::pg_catalog.regclass", order_by="id")
    for options in ({"dry_run": True}, {"soft_delete": "gone"}, {}):
        yield call("upsert_sync", [{"id": 1, "code": "c2"}, {"id": 2, "code": "c0"}, {"id": 2},
                                   {"id": 3, "n": "x"}], scope={"tenant": 1}, max_deletes=-1,
                   max_rejects=-1, duplicates="last", conflicts="first_key", **options)
    yield call("upsert_sync", [{"id": 1, "tenant": 1, "code": "D"}], within="tenant")
