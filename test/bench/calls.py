"""Single calls through pgbench: prepared statements, each in a durable transaction."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from comparison import ARTICLES, Sample, Work, checksum
from support import Database

ROWS = 100_000
CLIENTS = 16
TRANSACTIONS = 32_000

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
GENERAL = f"""
SELECT * FROM upsert_row('articles',
  jsonb_build_object('external_key', {KEY}, 'slug', {SLUG}, 'title', {TITLE}),
  '{{external_key,slug}}');"""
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

    for name, keys, target in ("updates", EXISTING, 0.95), ("new rows", NEW, 0.85):
        yield Work(f"upsert_article_either_key, {name}", articles + LOCKING_FUNCTION,
                   on(keys, pair | racy | locking),
                   {"ON CONFLICT": target, "table lock from the client": 6})
    yield Work("merge_config_key, existing rows", CONFIGS,
               on(EXISTING, {"ours": SAVE, "ON CONFLICT": NATIVE_SAVE}), {"ON CONFLICT": 0.95},
               checksum("scope, kind, value", "school_configs"))
    for name, keys in ("updates", EXISTING), ("new rows", NEW):
        yield Work(f"upsert_row, {name}", articles,
                   on(keys, {"ours": GENERAL, "upsert_article_either_key": FIXED}),
                   {"upsert_article_either_key": 0.85})
    yield Work("updates, one client", articles, on(EXISTING, pair, 1, TRANSACTIONS // 4))
    yield Work("updates of one hot row", articles,
               on(HOT, pair | {"ON CONFLICT": NATIVE_ON_HOT_ROW}, transactions=TRANSACTIONS // 4),
               state=checksum("external_key, slug, title LIKE 'New%'"))
    yield Work("updates with an updated_at trigger", articles + TRIGGER, on(EXISTING, pair))
