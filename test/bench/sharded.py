"""Single calls and a batch on a Citus cluster, with rows distributed by tenant."""

from collections.abc import Iterator
from functools import partial

from batches import ROWS, once
from calls import EXISTING, KEY, NEW, SLUG, TITLE, VALUES, callers
from comparison import Work
from support import Database

TENANTS = 100
# Citus deadlocks with itself if one transaction drops a sequence and distributes its successor.
ARTICLES = f"""
    BEGIN; DROP TABLE IF EXISTS articles; COMMIT;
    CREATE TABLE articles (
      tenant int, id bigserial, external_key text NOT NULL, slug text NOT NULL, title text NOT NULL,
      PRIMARY KEY (tenant, id), UNIQUE (tenant, external_key), UNIQUE (tenant, slug));
    SELECT create_distributed_table('articles', 'tenant');
    INSERT INTO articles (tenant, external_key, slug, title)
    SELECT n % {TENANTS}, 'feed-' || n, 'slug-' || n, 'Title' FROM generate_series(0, {ROWS - 1}) n;
    DROP TABLE IF EXISTS stage;
    CREATE TABLE stage AS
    SELECT n % {TENANTS} AS tenant, 'feed-' || n AS external_key, 'slug-' || n AS slug,
           text 'New title' AS title
    FROM generate_series({ROWS // 2}, {ROWS // 2 + ROWS - 1}) AS n ORDER BY md5(n::text);"""

KEYS = """'{"tenant,external_key","tenant,slug"}'"""
TENANT = f"\\set tenant :k % {TENANTS}\n"
OURS = f"""
SELECT * FROM upsert_row('articles', jsonb_build_object(
  'tenant', :tenant::int, 'external_key', {KEY}, 'slug', {SLUG}, 'title', {TITLE}), {KEYS});"""
NATIVE = """
INSERT INTO articles (tenant, external_key, slug, title) {rows}
ON CONFLICT (tenant, external_key) DO UPDATE SET slug = excluded.slug, title = excluded.title"""


def works(database: Database) -> Iterator[Work]:
    pair = {"ours": OURS, "ON CONFLICT": NATIVE.format(rows=f"VALUES (:tenant, {VALUES})")
            + " RETURNING *;"}
    for name, keys in ("updates", EXISTING), ("new rows", NEW):
        yield Work(f"upsert_row, {name}", ARTICLES,
                   callers(database, keys + TENANT, pair, transactions=8000))

    run = partial(partial, once, database.connect())
    yield Work("upsert_from, half new, half changed", ARTICLES, {
        "ours": run(f"SELECT count(*) FROM upsert_from('articles', 'stage', {KEYS})"),
        "ON CONFLICT": run(NATIVE.format(rows="TABLE stage"))})
