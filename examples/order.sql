-- An order in one call: with its lines and tags, and its customer found by email.
\set ON_ERROR_STOP on

CREATE TABLE customers (id serial PRIMARY KEY, email text UNIQUE);
CREATE TABLE orders (id serial PRIMARY KEY, number text UNIQUE, customer_id int REFERENCES customers);
CREATE TABLE order_lines (
    id serial PRIMARY KEY, order_id int REFERENCES orders, sku text, qty int, UNIQUE (order_id, sku));
CREATE TABLE tags (id serial PRIMARY KEY, name text UNIQUE);
CREATE TABLE order_tags (
    order_id int REFERENCES orders, tag_id int REFERENCES tags, PRIMARY KEY (order_id, tag_id));
INSERT INTO customers (email) VALUES ('ann@example.com');

PREPARE save_order (jsonb) AS
SELECT action, (new).*, changed
FROM upsert(NULL::orders, $1, '{number}', '{
    "lookup": {"customer_id": {"by": {"email": "customer"}}},
    "children": {
        "lines": {"table": "order_lines", "keys": "order_id,sku"},
        "tags": {"table": "order_tags", "keys": "order_id,tag_id", "as": "tag",
                 "lookup": {"tag_id": {"by": {"name": "tag"}, "missing": "insert"}}}}}');

PREPARE show_order AS
SELECT id AS line_id, sku, qty,
       (SELECT array_agg(name) FROM order_tags JOIN tags ON tags.id = tag_id) AS order_tags
FROM order_lines ORDER BY sku;

\echo 'Ann orders A and B as a gift. The tag does not exist yet, so it is made.'
EXECUTE save_order('{"number": "N1", "customer": "ann@example.com", "tags": ["gift"],
                     "lines": [{"sku": "A", "qty": 2}, {"sku": "B", "qty": 1}]}');
EXECUTE show_order;

\echo 'She drops A, takes more of B, and adds C. B keeps its id, and the tags, not sent, stay.'
EXECUTE save_order('{"number": "N1", "lines": [{"sku": "B", "qty": 3}, {"sku": "C", "qty": 1}]}');
EXECUTE show_order;
