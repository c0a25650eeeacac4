"""Batches of shuffled rows, each in one statement of one client."""

import json
import time
from collections.abc import Callable, Iterator
from functools import partial

import psycopg
from comparison import ARTICLES, Sample, Work
from support import Database

ROWS = 100_000
ROWS_PER_CALL = 1000

STAGE = """
    DROP TABLE IF EXISTS stage, documents;
    CREATE TABLE stage AS
    SELECT 'feed-' || k AS external_key, 'slug-' || k AS slug,
           CASE WHEN n % 100 < {new} + {changed} THEN 'New title ' ELSE 'Title ' END || k AS title
    FROM generate_series(0, {rows} - 1) AS n,
      LATERAL (SELECT 2 * n + CASE WHEN n % 100 < {new} THEN 2 * {rows} ELSE 0 END) AS keys (k)
    ORDER BY md5(n::text);
    CREATE TABLE documents AS SELECT jsonb_agg(s) AS data
    FROM (SELECT row_number() OVER () - 1, stage FROM stage) AS numbered (n, s)
    GROUP BY n / {rows_per_call} ORDER BY n / {rows_per_call};"""

KEYS = "'{external_key,slug}'"
UPSERT_FROM = f"SELECT count(id) FROM upsert_from('articles', 'stage', {KEYS})"
UPSERT_ROWS = f"SELECT count(id) FROM upsert_rows('articles', %s::jsonb, {KEYS})"
NATIVE = """
    WITH written AS (
      INSERT INTO articles AS a (external_key, slug, title)
      SELECT external_key, slug, title FROM {source}
      ON CONFLICT (external_key) DO UPDATE SET slug = excluded.slug, title = excluded.title
      WHERE (a.slug, a.title) IS DISTINCT FROM (excluded.slug, excluded.title) RETURNING id)
    SELECT count(id) FROM written"""
NATIVE_FROM_STAGE = NATIVE.format(source="stage")
NATIVE_FROM_JSON = NATIVE.format(source="jsonb_populate_recordset(NULL::articles, %s::jsonb)")
MERGE = """
    MERGE INTO articles a USING stage s ON a.external_key = s.external_key OR a.slug = s.slug
    WHEN MATCHED AND (a.external_key, a.slug, a.title) <> (s.external_key, s.slug, s.title)
      THEN UPDATE SET external_key = s.external_key, slug = s.slug, title = s.title
    WHEN NOT MATCHED THEN INSERT (external_key, slug, title)
      VALUES (s.external_key, s.slug, s.title)"""
LOOP = """
    DO $$
    DECLARE
      s stage;
      found_row articles;
    BEGIN
      FOR s IN TABLE stage LOOP
        SELECT * INTO found_row FROM articles
        WHERE external_key = s.external_key OR slug = s.slug FOR UPDATE;
        IF NOT FOUND THEN
          INSERT INTO articles (external_key, slug, title) SELECT s.*;
        ELSIF (found_row.external_key, found_row.slug, found_row.title) <> ROW(s.*) THEN
          UPDATE articles SET (external_key, slug, title) = ROW(s.*) WHERE id = found_row.id;
        END IF;
      END LOOP;
    END $$"""

MIXES = {"all new": (100, 0), "all changed": (0, 100), "90% unchanged": (5, 5)}
CHANGES_ONLY = {"lock_unchanged": False, "results": "changes"}


def upsert(data: str, **options: object) -> str:
    """Like the peers, it returns ids."""
    return (f"SELECT count((new).id) FROM upsert(NULL::articles, {data}, {KEYS}, "
            f"'{json.dumps({'returning': 'id', **options})}')")


def stored(rows: int = ROWS) -> str:
    return ARTICLES.format(rows=2 * rows)


def inputs(mix: str, rows: int = ROWS) -> str:
    new, changed = MIXES[mix]
    return STAGE.format(new=new, changed=changed, rows=rows, rows_per_call=ROWS_PER_CALL)


def once(connection: psycopg.Connection, statement: str, rows: int = ROWS) -> Sample:
    start = time.perf_counter()
    connection.execute(statement)
    return Sample(rows, time.perf_counter() - start)


def for_each_document(connection: psycopg.Connection, statement: str) -> Sample:
    documents = connection.execute("SELECT data::text FROM documents").fetchall()
    start = time.perf_counter()
    for document in documents:
        connection.execute(statement, document)
    return Sample(ROWS, time.perf_counter() - start)


def works(database: Database) -> Iterator[Work]:
    connection = database.connect()

    def work(name: str, mix: str, statements: dict[str, str], how: Callable = once) -> Work:
        return Work(name, stored(), {who: partial(how, connection, statement)
                                     for who, statement in statements.items()},
                    inputs(mix))

    pair = {"ours": upsert("'stage'::regclass"), "ON CONFLICT": NATIVE_FROM_STAGE}
    merge = {"MERGE": MERGE} if connection.info.server_version >= 150000 else {}
    for mix in MIXES:
        yield work(f"upsert from a table, {mix}", mix, pair | (
            {"PL/pgSQL loop": LOOP} | merge if mix == "90% unchanged" else {}))
    yield work("upsert from a table, 90% unchanged, not locked", "90% unchanged",
               pair | {"ours": upsert("'stage'::regclass", **CHANGES_ONLY)})
    for mix in "all new", "all changed":
        yield work(f"upsert from JSON, {mix}", mix,
                   {"ours": upsert("%s::jsonb"), "ON CONFLICT": NATIVE_FROM_JSON},
                   for_each_document)
