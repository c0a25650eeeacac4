"""Batches of shuffled rows, each in one statement of one client."""

import time
from collections.abc import Iterator
from functools import partial

import psycopg
from calls import TRIGGER
from comparison import ARTICLES, Sample, Work
from support import Database

STORED = 300_000
ROWS = 100_000
ROWS_PER_CALL = 1000

STAGE = f"""
    DROP TABLE IF EXISTS stage, documents;
    CREATE TABLE stage AS
    SELECT 'feed-' || k AS external_key, 'slug-' || k AS slug,
           CASE WHEN n % 100 < {{new}} + {{changed}} THEN 'New title ' ELSE 'Title ' END || k
             AS title
    FROM generate_series(0, {ROWS - 1}) AS n,
      LATERAL (SELECT 3 * n + CASE WHEN n % 100 < {{new}} THEN {STORED} ELSE 0 END) AS keys (k)
    ORDER BY md5(n::text);"""
DOCUMENTS = f"""
    CREATE TABLE documents AS SELECT jsonb_agg(s) AS data
    FROM (SELECT row_number() OVER () - 1, stage FROM stage) AS numbered (n, s)
    GROUP BY n / {ROWS_PER_CALL} ORDER BY n / {ROWS_PER_CALL};"""

KEYS = "'{external_key,slug}'"
FROM_STAGE = f"SELECT count(id) FROM upsert_from('articles', 'stage', {KEYS})"
FROM_JSON = f"SELECT count(id) FROM upsert_rows('articles', %s::jsonb, {KEYS})"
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


def tables(mix: str) -> str:
    new, changed = MIXES[mix]
    return ARTICLES.format(rows=STORED) + STAGE.format(new=new, changed=changed)


def once(connection: psycopg.Connection, statement: str) -> Sample:
    start = time.perf_counter()
    connection.execute(statement)
    return Sample(ROWS, time.perf_counter() - start)


def for_each_document(connection: psycopg.Connection, statement: str) -> Sample:
    documents = connection.execute("SELECT data::text FROM documents").fetchall()
    start = time.perf_counter()
    for document in documents:
        connection.execute(statement, document)
    return Sample(ROWS, time.perf_counter() - start)


def works(database: Database) -> Iterator[Work]:
    connection = database.connect()

    def running(statements: dict[str, str], how=once) -> dict:
        return {name: partial(how, connection, text) for name, text in statements.items()}

    pair = {"ours": FROM_STAGE, "ON CONFLICT": NATIVE_FROM_STAGE}
    others = {"ON CONFLICT, sorted": NATIVE.format(source="stage ORDER BY external_key"),
              "PL/pgSQL loop": LOOP,
              **({"MERGE": MERGE} if connection.info.server_version >= 150000 else {})}
    for mix, target in zip(MIXES, (1.0, 1.2, 1.2)):
        yield Work(f"upsert_from, {mix}", tables(mix), running(pair | others),
                   {"ON CONFLICT": target, "PL/pgSQL loop": 2})

    for mix in MIXES:
        yield Work(f"upsert_rows, {mix}", tables(mix) + DOCUMENTS,
                   running({"ours": FROM_JSON, "ON CONFLICT": NATIVE_FROM_JSON}, for_each_document),
                   {"ON CONFLICT": 1.0})
    yield Work("upsert_from, all changed, updated_at trigger", tables("all changed") + TRIGGER,
               running(pair))
