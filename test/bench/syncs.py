"""upsert_sync of a whole table and of a small scope, beside a DELETE and an upsert in plain SQL."""

import json
from collections.abc import Iterator
from functools import partial

from batches import KEYS, NATIVE_FROM_STAGE, once
from calls import callers
from comparison import ARTICLES, Work
from support import Database

ROWS = 1_000_000

# Of every 300 rows, one has left, one is new and one has changed.
SNAPSHOT = f"""
    DROP TABLE IF EXISTS stage;
    CREATE TABLE stage AS
    SELECT 'feed-' || k AS external_key, 'slug-' || k AS slug,
           CASE WHEN n % 300 = 1 THEN 'New title ' ELSE 'Title ' END || k AS title
    FROM generate_series(0, {ROWS - 1}) AS n,
      LATERAL (SELECT n + CASE WHEN n % 300 = 0 THEN {ROWS} ELSE 0 END) AS keys (k)
    ORDER BY md5(n::text);"""

SYNC = f"SELECT count(*) FROM upsert_sync(NULL::articles, 'stage'::regclass, {KEYS})"
DELETE = """
    DELETE FROM articles a
    WHERE NOT EXISTS (SELECT FROM stage s WHERE s.external_key = a.external_key);"""
MERGE = """
    MERGE INTO articles a USING stage s ON a.external_key = s.external_key {more}
    WHEN MATCHED AND (a.slug, a.title) IS DISTINCT FROM (s.slug, s.title)
      THEN UPDATE SET slug = s.slug, title = s.title
    WHEN NOT MATCHED THEN INSERT (external_key, slug, title)
      VALUES (s.external_key, s.slug, s.title)"""

ITEMS = """
    BEGIN; DROP TABLE IF EXISTS items; COMMIT;
    CREATE TABLE items (order_id int, line int, quantity int NOT NULL)
      WITH (autovacuum_enabled = off);
    {distribute}
    INSERT INTO items SELECT n / 10, n % 10, 1 FROM generate_series(0, {rows} - 1) AS n;
    ALTER TABLE items ADD PRIMARY KEY (order_id, line);"""

# Of an order's ten items, eight stay, one changes, and one gives way to a new one.
LINES = [{"line": line, "quantity": 1} for line in range(8)]
NEW_ITEMS = (f"""format('{json.dumps(LINES)[:-1]}, {{"line": 8, "quantity": %s}}, """
             """{"line": %1$s, "quantity": 1}]', :v::int + 9)::jsonb""")
SYNC_ORDER = f"""
SELECT * FROM upsert_sync(NULL::items, {NEW_ITEMS}, '{{"order_id,line"}}',
  jsonb_build_object('scope', jsonb_build_object('order_id', :k::int)));"""
REPLACE_ORDER = """
BEGIN;
DELETE FROM items
WHERE order_id = :k AND line <> ALL (ARRAY[0, 1, 2, 3, 4, 5, 6, 7, 8, :v::int + 9]);
INSERT INTO items AS i {rows}
ON CONFLICT (order_id, line) DO UPDATE SET quantity = excluded.quantity
WHERE i.quantity <> excluded.quantity RETURNING *;
COMMIT;""".format(rows="VALUES " + ", ".join(
    [*(f"(:k, {line}, 1)" for line in range(8)), "(:k, 8, :v::int + 9), (:k, :v::int + 9, 1)"]))


def one_order(database: Database, rows: int, transactions: int, distribute: str = "") -> Work:
    """Its rate counts orders."""
    orders = rf"""
        \set k random(0, {rows // 10 // 16 - 1}) * 16 + :client_id
        \set v random(1, 1000000)
        """
    scripts = {"ours": SYNC_ORDER, "DELETE, ON CONFLICT": REPLACE_ORDER}
    return Work("upsert_sync, one order's 10 items", ITEMS.format(rows=rows, distribute=distribute),
                callers(database, orders, scripts, 16, transactions),
                table="items", columns="order_id, line, quantity")


def works(database: Database) -> Iterator[Work]:
    connection = database.connect()
    statements = {"ours": SYNC, "DELETE, ON CONFLICT": DELETE + NATIVE_FROM_STAGE}
    if connection.info.server_version >= 150000:
        statements["DELETE, MERGE"] = DELETE + MERGE.format(more="")
    if connection.info.server_version >= 170000:
        statements["MERGE BY SOURCE (PostgreSQL 17 and later)"] = MERGE.format(
            more="WHEN NOT MATCHED BY SOURCE THEN DELETE")

    yield Work("upsert_sync, 1,000,000 rows, 1% differ", ARTICLES.format(rows=ROWS),
               {name: partial(once, connection, text, ROWS) for name, text in statements.items()},
               SNAPSHOT)
    yield one_order(database, ROWS, 8000)
