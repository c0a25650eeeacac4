"""Single calls through pgbench: prepared statements, each in a durable transaction."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from comparison import ARTICLES, Sample, Work
from support import Database

ROWS = 100_000
CLIENTS = 16
TRANSACTIONS = 12_800

# Each client has rows of its own and a fixed seed, so that the final table is known.
EXISTING = rf"""
\set k random(0, {ROWS // CLIENTS - 1}) * {CLIENTS} + :client_id
\set v random(1, 1000000000)
"""
NEW = rf"""
\set n :n + 1
\set k {ROWS} + permute(:n * {CLIENTS} + :client_id, 10000000)
\set v :k
"""
HOT = r"""
\set k 0
\set v random(1, 1000000000)
"""

KEY, SLUG, TITLE = "'feed-' || :k", "'slug-' || :k", "'New title ' || :v"
VALUES = f"{KEY}, {SLUG}, {TITLE}"

FIXED = f"SELECT * FROM upsert_article_either_key({VALUES});"
DOCUMENT = f"jsonb_build_object('external_key', {KEY}, 'slug', {SLUG}, 'title', {TITLE})"
UPSERT_ROW = f"SELECT * FROM upsert_row('articles', {DOCUMENT}, '{{external_key,slug}}');"
UPSERT = f"SELECT * FROM upsert(NULL::articles, {DOCUMENT}, '{{external_key,slug}}');"
NATIVE = f"""
INSERT INTO articles (external_key, slug, title) VALUES ({VALUES})
ON CONFLICT (external_key) DO UPDATE SET slug = excluded.slug, title = excluded.title
RETURNING id, external_key, slug, title;"""
# With the row's own slug in VALUES, callers racing for one row get 23505 from the slug's index.
NATIVE_ON_HOT_ROW = f"""
INSERT INTO articles (external_key, slug, title) VALUES ({KEY}, 'spare-' || :client_id, {TITLE})
ON CONFLICT (external_key) DO UPDATE SET slug = {SLUG}, title = excluded.title
RETURNING id, external_key, slug, title;"""
MERGE = f"""
MERGE INTO articles a USING (VALUES ({VALUES})) AS i (external_key, slug, title)
ON a.external_key = i.external_key OR a.slug = i.slug
WHEN MATCHED THEN UPDATE SET external_key = i.external_key, slug = i.slug, title = i.title
WHEN NOT MATCHED THEN INSERT (external_key, slug, title) VALUES (i.external_key, i.slug, i.title);
"""
CLIENT_RECIPE = rf"""
BEGIN;
LOCK TABLE articles IN SHARE ROW EXCLUSIVE MODE;
SELECT coalesce(sum(id), 0) AS id FROM articles WHERE external_key = {KEY} OR slug = {SLUG} \gset
\if :id
UPDATE articles SET (external_key, slug, title) = ({VALUES}) WHERE id = :id RETURNING *;
\else
INSERT INTO articles (external_key, slug, title) VALUES ({VALUES}) RETURNING *;
\endif
COMMIT;"""

LOCKING_FUNCTION = """
    DROP FUNCTION IF EXISTS upsert_under_table_lock;
    CREATE FUNCTION upsert_under_table_lock(text, text, text, OUT result record)
    LANGUAGE plpgsql AS $$
    DECLARE
      ids bigint[];
    BEGIN
      LOCK TABLE articles IN SHARE ROW EXCLUSIVE MODE;
      ids := ARRAY(SELECT id FROM articles WHERE external_key = $1 OR slug = $2);
      IF cardinality(ids) > 1 THEN
        RAISE 'key conflict';
      ELSIF cardinality(ids) = 1 THEN
        UPDATE articles SET (external_key, slug, title) = ($1, $2, $3) WHERE id = ids[1]
        RETURNING * INTO result;
      ELSE
        INSERT INTO articles (external_key, slug, title) VALUES ($1, $2, $3)
        RETURNING * INTO result;
      END IF;
    END $$;"""
LOCKING = f"SELECT upsert_under_table_lock({VALUES});"

TRIGGER = """
    ALTER TABLE articles ADD updated_at timestamptz;
    CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN NEW.updated_at := now(); RETURN NEW; END';
    CREATE TRIGGER touch BEFORE UPDATE ON articles FOR EACH ROW EXECUTE FUNCTION touch();"""

CONFIGS = f"""
    DROP TABLE IF EXISTS school_configs;
    CREATE TABLE school_configs (
      id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, scope text NOT NULL, kind text NOT NULL,
      value jsonb NOT NULL DEFAULT '{{}}', UNIQUE (scope, kind)) WITH (autovacuum_enabled = off);
    INSERT INTO school_configs (scope, kind, value)
    SELECT 'school-' || n, 'display', '{{"theme": "dark", "editorDayCutover": 4}}'
    FROM generate_series(0, {ROWS - 1}) AS n;"""
SAVE = "SELECT merge_config_key('school-' || :k, 'display', 'design', to_jsonb(:v::int));"
NATIVE_SAVE = """
INSERT INTO school_configs AS c (scope, kind, value)
VALUES ('school-' || :k, 'display', jsonb_build_object('design', :v::int))
ON CONFLICT (scope, kind) DO UPDATE SET value = c.value || excluded.value RETURNING value;"""

COUNTERS = f"""
    DROP TABLE IF EXISTS counters;
    CREATE TABLE counters (name text PRIMARY KEY, n bigint NOT NULL)
      WITH (autovacuum_enabled = off);
    INSERT INTO counters SELECT 'page-' || n, 0 FROM generate_series(0, {ROWS - 1}) AS n;"""
COUNT = """
SELECT (new).n FROM upsert(NULL::counters, jsonb_build_object('name', 'page-' || :k, 'n', 1),
                           '{name}', '{"columns": {"n": "add"}}');"""
NATIVE_COUNT = """
INSERT INTO counters AS c VALUES ('page-' || :k, 1)
ON CONFLICT (name) DO UPDATE SET n = c.n + 1 RETURNING n;"""


def pgbench(database: Database, script: str, clients: int, *options: str) -> Sample:
    output = database.run("pgbench", "--no-vacuum", "--protocol=prepared", "--random-seed=1",
                          f"--client={clients}", "--define=n=0", "--file=-", *options, input=script)
    if re.search(r"failed transactions: [1-9]", output):
        raise SystemExit(output)
    count = int(re.search(r"actually processed: (\d+)", output)[1])
    return Sample(count, count / float(re.search(r"tps = ([\d.]+)", output)[1]))


def callers(database: Database, keys: str, scripts: dict[str, str], clients: int = CLIENTS,
            transactions: int = TRANSACTIONS) -> dict[str, Callable[[], Sample]]:
    return {name: partial(pgbench, database, keys + script, clients,
                          f"--transactions={transactions // clients}")
            for name, script in scripts.items()}


def works(database: Database) -> Iterator[Work]:
    articles = ARTICLES.format(rows=ROWS)
    on = partial(callers, database)
    pair = {"ours": FIXED, "ON CONFLICT": NATIVE}
    has_merge = database.connect().info.server_version >= 150000
    racy = {"MERGE": MERGE} if has_merge else {}
    locking = {"table lock from the client": CLIENT_RECIPE, "table lock in PL/pgSQL": LOCKING}
    few = TRANSACTIONS // 4

    for name, keys in ("updates", EXISTING), ("new rows", NEW):
        yield Work(f"upsert, {name}", articles,
                   on(keys, {"ours": UPSERT, "ON CONFLICT": NATIVE, "upsert_row": UPSERT_ROW}))
    yield Work("upsert, a counter", COUNTERS,
               on(EXISTING, {"ours": COUNT, "ON CONFLICT": NATIVE_COUNT}),
               table="counters", columns="name, n")
    yield Work("merge_config_key, updates", CONFIGS,
               on(EXISTING, {"ours": SAVE, "ON CONFLICT": NATIVE_SAVE}),
               table="school_configs", columns="scope, kind, value")

    fixed = "upsert_article_either_key"
    yield Work(f"{fixed}, updates", articles, on(EXISTING, pair | racy))
    yield Work(f"{fixed}, updates", articles + LOCKING_FUNCTION,
               on(EXISTING, {"ours": FIXED} | locking, transactions=few))
    yield Work(f"{fixed}, new rows", articles, on(NEW, pair))
    yield Work(f"{fixed}, one client", articles, on(EXISTING, pair, 1, few))
    yield Work(f"{fixed}, one hot row", ARTICLES.format(rows=1000),
               on(HOT, pair | {"ON CONFLICT": NATIVE_ON_HOT_ROW}, transactions=few),
               columns="external_key, slug, title LIKE 'New%'")
    yield Work(f"{fixed}, updated_at trigger", articles + TRIGGER, on(EXISTING, pair))
