"""Orders with their lines, and lookups, beside handwritten SQL."""

import json
from collections.abc import Iterator
from functools import partial

from batches import once
from calls import CLIENTS, callers
from comparison import Work
from models import orders
from support import Database

ORDERS, LOOKUPS, CUSTOMERS = 10_000, 100_000, 20_000

# Orders N0, N2, N4 and so on, with the lines S0 to S4.
STORED = orders.TABLES + f"""
    ALTER TABLE orders SET (autovacuum_enabled = off);
    ALTER TABLE order_lines SET (autovacuum_enabled = off);
    SET session_replication_role = replica;
    INSERT INTO customers (email) SELECT n || '@example.com' FROM generate_series(1, {CUSTOMERS}) n;
    INSERT INTO orders (number, note)
    SELECT 'N' || 2 * n, 'old' FROM generate_series(0, {{}} - 1) AS n;
    INSERT INTO order_lines SELECT id, 'S' || n, 1 FROM orders, generate_series(0, {{}} - 1) AS n;
    RESET session_replication_role;
    ANALYZE customers, orders;"""

# Of a stored order's five lines, three stay, one changes, and one gives way to a new one.
LINES = """[{"sku": "S0", "qty": 1}, {"sku": "S1", "qty": 1}, {"sku": "S2", "qty": 1},
            {"sku": "S3", "qty": %1$s}, {"sku": "T%1$s", "qty": 1}]"""
STAGE = f"""
    DROP TABLE IF EXISTS stage;
    CREATE TABLE stage AS
    SELECT 'N' || n AS number, 'new' AS note, format('{LINES}', n + 2)::jsonb AS lines
    FROM generate_series(0, {ORDERS - 1}) AS n ORDER BY md5(n::text);"""

WITH_LINES = json.dumps({"children": orders.LINES, "returning": "id"})
SAVE_ALL = f"""SELECT count((new).id)
               FROM upsert(NULL::orders, 'stage'::regclass, '{{number}}', '{WITH_LINES}')"""
WRITE_ALL = """
    INSERT INTO orders AS o (number, note) SELECT number, note FROM stage
    ON CONFLICT (number) DO UPDATE SET note = excluded.note
    WHERE o.note IS DISTINCT FROM excluded.note;
    DELETE FROM order_lines d USING stage s JOIN orders o USING (number)
    WHERE d.order_id = o.id AND NOT s.lines @> jsonb_build_array(jsonb_build_object('sku', d.sku));
    INSERT INTO order_lines AS d SELECT o.id, l.sku, l.qty
    FROM stage s JOIN orders o USING (number), jsonb_to_recordset(lines) AS l (sku text, qty int)
    ON CONFLICT (order_id, sku) DO UPDATE SET qty = excluded.qty
    WHERE d.qty IS DISTINCT FROM excluded.qty"""

ONE_ORDER = rf"""
\set k (random(0, {LOOKUPS // CLIENTS - 1}) * {CLIENTS} + :client_id) * 2
\set v random(2, 1000000)
"""
SAVE_ONE = f"""
SELECT (new).id FROM upsert(NULL::orders,
  jsonb_build_object('number', 'N' || :k, 'note', 'new ' || :v,
                     'lines', format('{LINES}', :v::int)::jsonb), '{{number}}', '{WITH_LINES}');"""
WRITE_ONE = r"""
BEGIN;
INSERT INTO orders (number, note) VALUES ('N' || :k, 'new ' || :v)
ON CONFLICT (number) DO UPDATE SET note = excluded.note RETURNING id \gset
DELETE FROM order_lines
WHERE order_id = :id AND sku <> ALL (ARRAY['S0', 'S1', 'S2', 'S3', 'T' || :v]);
INSERT INTO order_lines AS d
VALUES (:id, 'S0', 1), (:id, 'S1', 1), (:id, 'S2', 1), (:id, 'S3', :v), (:id, 'T' || :v, 1)
ON CONFLICT (order_id, sku) DO UPDATE SET qty = excluded.qty
WHERE d.qty IS DISTINCT FROM excluded.qty;
COMMIT;"""

NAMED_CUSTOMERS = f"""
    DROP TABLE IF EXISTS by_id, by_email;
    CREATE TABLE by_id AS
    SELECT 'N' || n AS number, 1 + n * 7919::bigint % {CUSTOMERS} AS customer_id
    FROM generate_series(0, {LOOKUPS - 1}) AS n ORDER BY md5(n::text);
    CREATE TABLE by_email AS SELECT number, customer_id || '@example.com' AS customer FROM by_id;"""


def load(source: str, **options: object) -> str:
    return (f"SELECT count((new).id) FROM upsert(NULL::orders, '{source}'::regclass, '{{number}}',"
            f" '{json.dumps({'returning': 'id', **options})}')")


def works(database: Database) -> Iterator[Work]:
    connection = database.connect()

    def each_once(statements: dict[str, str], rows: int) -> dict:
        return {name: partial(once, connection, text, rows) for name, text in statements.items()}

    peer = "ON CONFLICT, DELETE, ON CONFLICT"
    whole = {"table": "order_lines",
             "columns": "(SELECT number || note FROM orders WHERE id = order_id), sku, qty"}
    yield Work("children, 10,000 orders of 5 lines, half new", STORED.format(ORDERS // 2, 5),
               each_once({"ours": SAVE_ALL, peer: WRITE_ALL}, ORDERS), STAGE, **whole)
    yield Work("children, one order of 5 lines", STORED.format(LOOKUPS, 5),
               callers(database, ONE_ORDER, {"ours": SAVE_ONE, peer: WRITE_ONE}, CLIENTS, 6400),
               **whole)
    by_email = load("by_email", lookup={"customer_id": {"by": {"email": "customer"}}})
    yield Work("lookup, 100,000 orders, half new", STORED.format(LOOKUPS // 2, 0),
               each_once({"ours": by_email, "upsert with the ids": load("by_id")}, LOOKUPS),
               NAMED_CUSTOMERS, "orders", "number, customer_id")
