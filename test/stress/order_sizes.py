"""Many children: the result is right, and neither memory nor the statements grow with them."""

from typing import NamedTuple

import psycopg

from models import orders
from support import Database
from support.client import json_literal, must, scalar

from .sync_sizes import Cost, cost_of


class Job(NamedTuple):
    function: str
    lines_per_order: int | None  # None for all in one


JOBS = {"one parent": Job("upsert", None), "many parents": Job("upsert", 5),
        "many parents in a sync": Job("upsert_sync", 5)}


def prepare(connection: psycopg.Connection, job: Job, size: int) -> str:
    """Returns a call with `size` lines, of which half are new and a tenth changed.

    With many parents, half of the orders are new. Each stored order loses a line.
    """
    number = f"n / {job.lines_per_order or size}"
    must(connection, f"""
        DROP TABLE IF EXISTS wanted, stage; {orders.TABLES}
        CREATE UNLOGGED TABLE wanted AS
        SELECT 'N' || {number} AS number, 'S' || n AS sku, 1 + (n % 10 = 0)::int AS qty, n
        FROM generate_series(0, {size - 1}) AS n;
        CREATE UNLOGGED TABLE stage AS
        SELECT number, hashtext(number) % 50 || '@example.com' AS customer,
               jsonb_agg(jsonb_build_object('sku', sku, 'qty', qty)) AS lines
        FROM wanted GROUP BY number ORDER BY md5(number);
        SET session_replication_role = replica;
        INSERT INTO orders (number) SELECT DISTINCT number FROM wanted WHERE n < {size // 2};
        INSERT INTO order_lines
        SELECT id, sku, 1 FROM wanted JOIN orders USING (number) WHERE n < {size // 2}
        UNION ALL SELECT id, 'dropped', 1 FROM orders;
        RESET session_replication_role;
        ANALYZE wanted, stage, orders, order_lines""")
    options = {"lookup": orders.CUSTOMER, "children": orders.LINES, "returning": "id"}
    return (f"SELECT count(*) FROM {job.function}(NULL::orders, 'stage'::regclass, '{{number}}',"
            f" {json_literal(options)})")


def assert_result(connection: psycopg.Connection) -> None:
    differences = must(connection, """
        SELECT * FROM (orders JOIN order_lines ON order_id = id)
          FULL JOIN wanted USING (number, sku, qty)
        WHERE n IS NULL OR customer_id IS NULL LIMIT 5""")
    assert not differences, f"the tables differ from the input: {differences}"


def check(database: Database, job: Job, size: int) -> Cost:
    with database.connect() as connection:
        cost = cost_of(database, prepare(connection, job, size))
        assert_result(connection)
    return cost


def statements(database: Database, job: Job, size: int) -> int:
    """How many the call runs, besides the checks of foreign keys, which are one for each row."""
    plans: list[str] = []
    with database.connect() as connection:
        call = prepare(connection, job, size)
        connection.add_notice_handler(lambda notice: plans.append(notice.message_primary))
        must(connection, """
            LOAD 'auto_explain'; SET auto_explain.log_nested_statements = on;
            SET auto_explain.log_level = notice; SET auto_explain.log_min_duration = 0""")
        scalar(connection, call)
        must(connection, "RESET auto_explain.log_min_duration")
        assert_result(connection)
    return sum("FOR KEY SHARE OF x" not in plan for plan in plans)
