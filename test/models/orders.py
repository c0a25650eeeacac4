"""The manual's example of related tables: an order with its customer, lines and tags."""

from typing import Any

from support.client import json_literal

TABLES = """
    DROP TABLE IF EXISTS order_tags, order_lines, orders, tags, customers;
    CREATE TABLE customers (id bigserial PRIMARY KEY, email text NOT NULL UNIQUE);
    CREATE TABLE tags (id bigserial PRIMARY KEY, name text NOT NULL UNIQUE);
    CREATE TABLE orders (id bigserial PRIMARY KEY, number text NOT NULL UNIQUE,
                         customer_id bigint REFERENCES customers, note text);
    CREATE TABLE order_lines (order_id bigint REFERENCES orders, sku text, qty int CHECK (qty > 0),
                              PRIMARY KEY (order_id, sku));
    CREATE TABLE order_tags (order_id bigint REFERENCES orders, tag_id bigint REFERENCES tags,
                             PRIMARY KEY (order_id, tag_id));"""

CUSTOMER = {"customer_id": {"by": {"email": "customer"}, "missing": "insert"}}
LINES = {"lines": {"table": "order_lines", "keys": "order_id,sku"}}
TAGS = {"tags": {"table": "order_tags", "keys": "order_id,tag_id", "as": "tag",
                 "lookup": {"tag_id": {"by": {"name": "tag"}, "missing": "insert"}}}}
OPTIONS = {"lookup": CUSTOMER, "children": LINES | TAGS}

# Gives each order as the input that would make it, with its lists in order.
AS_INPUTS = """
    SELECT jsonb_build_object(
      'number', number, 'customer', (SELECT email FROM customers WHERE id = customer_id),
      'lines', ARRAY(SELECT jsonb_build_object('sku', sku, 'qty', qty) FROM order_lines
                     WHERE order_id = o.id ORDER BY sku),
      'tags', ARRAY(SELECT name FROM order_tags JOIN tags ON id = tag_id
                    WHERE order_id = o.id ORDER BY name))
    FROM orders AS o ORDER BY number"""


def edition(number: str, version: int) -> dict[str, Any]:
    """An order whose editions share few rows, so that a mixture of two equals none."""
    return {"number": number, "customer": f"{version // 4}@example.com",
            "lines": [{"sku": f"{version}-{line}", "qty": 1} for line in range(1 + version % 3)]
            + [{"sku": "shared", "qty": 1 + version % 2}],
            "tags": [f"{version + tag:06}" for tag in range(version % 4)]}


def version_of(order: dict[str, Any]) -> int:
    return int(order["lines"][0]["sku"].partition("-")[0])


def call(function: str, inputs: Any, **options: Any) -> str:
    return (f"{function}(NULL::orders, {json_literal(inputs)}::jsonb, '{{number}}',"
            f" {json_literal(OPTIONS | options)})")
