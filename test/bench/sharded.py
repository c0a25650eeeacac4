"""Single calls, a batch and a sync on a Citus cluster, with rows distributed by tenant."""

from collections.abc import Iterator
from functools import partial

import syncs
from batches import once
from calls import KEY, SLUG, TITLE, VALUES, callers
from comparison import Work
from support import Database

ROWS = 50_000
TENANTS = 100
SMALL_TENANTS = 5000
# Citus deadlocks with itself if one transaction drops a sequence and distributes its successor.
ARTICLES = f"""
    BEGIN; DROP TABLE IF EXISTS articles; COMMIT;
    CREATE TABLE articles (
      tenant int, id bigserial, external_key text NOT NULL, slug text NOT NULL, title text NOT NULL,
      PRIMARY KEY (tenant, id), UNIQUE (tenant, external_key), UNIQUE (tenant, slug));
    SELECT create_distributed_table('articles', 'tenant');
    INSERT INTO articles (tenant, external_key, slug, title)
    SELECT n % {{0}}, 'feed-' || n, 'slug-' || n, 'Title'
    FROM generate_series(0, {ROWS - 1}) AS n;"""
STAGE = f"""
    DROP TABLE IF EXISTS stage;
    CREATE TABLE stage AS
    SELECT n % {{0}} AS tenant, 'feed-' || n AS external_key, 'slug-' || n AS slug,
           text 'New title' AS title
    FROM generate_series({ROWS // 2}, {ROWS // 2 + ROWS - 1}) AS n ORDER BY md5(n::text);"""

# Each client has rows of its own, and half of them are new.
CHOICE = rf"""
\set k random(0, {2 * ROWS // 16 - 1}) * 16 + :client_id
\set v random(1, 1000000000)
\set tenant :k % {TENANTS}
"""
KEYS = """'{"tenant,external_key","tenant,slug"}'"""
ONE_ROW = f"""
SELECT * FROM upsert(NULL::articles, jsonb_build_object(
  'tenant', :tenant::int, 'external_key', {KEY}, 'slug', {SLUG}, 'title', {TITLE}), {KEYS});"""
BATCH = f"""
SELECT count(*) FROM upsert(NULL::articles, 'stage'::regclass, {KEYS}, '{{"returning": []}}')"""
NATIVE = """
INSERT INTO articles (tenant, external_key, slug, title) {rows}
ON CONFLICT (tenant, external_key) DO UPDATE SET slug = excluded.slug, title = excluded.title"""


def works(database: Database) -> Iterator[Work]:
    scripts = {"ours": ONE_ROW,
               "ON CONFLICT": NATIVE.format(rows=f"VALUES (:tenant, {VALUES})") + " RETURNING *;"}
    yield Work("upsert, one row, new or changed", ARTICLES.format(TENANTS),
               callers(database, CHOICE, scripts, 16, 3200))

    run = partial(partial, once, database.connect(), rows=ROWS)
    for tenants in TENANTS, SMALL_TENANTS:
        yield Work(f"upsert from a table, {tenants:,} tenants, half new, half changed",
                   ARTICLES.format(tenants),
                   {"ours": run(BATCH), "ON CONFLICT": run(NATIVE.format(rows="TABLE stage"))},
                   STAGE.format(tenants))
    yield syncs.one_order(database, 100_000, 1600,
                          "SELECT create_distributed_table('items', 'order_id');")
