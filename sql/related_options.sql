-- A wrong table, foreign key, key or member gets an error that names the candidates.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA related_options;
SET search_path = related_options, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/related_helpers.psql
\set ECHO all

\set VERBOSITY default
\set SHOW_CONTEXT never
CREATE FUNCTION try(options jsonb) RETURNS text LANGUAGE sql
  AS $$ SELECT action FROM upsert(NULL::orders, '{"number": "N1"}', '{number}', options) $$;
CREATE TABLE moves (id int PRIMARY KEY, source int REFERENCES orders, target int REFERENCES orders);

SELECT try('{"children": {"lines": {"table": "lines", "keys": "id"}}}');
SELECT try('{"children": {"lines": {"table": "tags", "keys": "id"}}}');
SELECT try('{"children": {"lines": {"table": "stored", "keys": "id"}}}');
SELECT try('{"children": {"moves": {"table": "moves", "keys": "id"}}}');
SELECT try('{"children": {"moves": {"table": "moves", "keys": "id", "via": "id"}}}');
SELECT try('{"children": {"moves": {"table": "related_options.moves", "keys": "id", "via": "target"}}}');
SELECT try('{"children": {"lines": {"keys": "id"}}}');
SELECT try('{"children": {"lines": {"table": "order_lines"}}}');
SELECT try('{"children": {"lines": {"table": "order_lines", "keys": "sku"}}}');
SELECT try('{"children": {"lines": {"table": "order_lines", "keys": "id", "positon": "place"}}}');
SELECT try('{"children": {"lines": {"table": "order_lines", "keys": "id", "position": "plase"}}}');
SELECT try('{"children": {"lines": {"table": "order_lines", "keys": "id", "max_rejects": 1}}}');
SELECT try('{"children": {"lines": {"table": "order_lines", "keys": "id", "lookup": {"order_id": {"by": {"number": "n"}}}}}}');
SELECT try('{"children": {"lines": "order_lines"}}');
SELECT try(family() || '{"lock_unchanged": false}');

SELECT try('{"lookup": {"customer": {"by": {"email": "customer"}}}}');
SELECT try('{"lookup": {"version": {"by": {"email": "customer"}}}}');
SELECT try('{"lookup": {"customer_id": {"by": {"name": "customer"}}}}');
SELECT try('{"lookup": {"customer_id": {"by": {"emial": "customer"}}}}');
SELECT try('{"lookup": {"customer_id": {"by": "email"}}}');
SELECT try('{"lookup": {"customer_id": {"missing": "insert"}}}');
SELECT try('{"lookup": {"customer_id": {"by": {"email": "customer"}, "missing": "create"}}}');
SELECT try('{"lookup": {"customer_id": {"by": {"email": "customer"}, "mising": "insert"}}}');

-- Children nest to a depth of 8.
CREATE TABLE nodes (id int PRIMARY KEY, parent int REFERENCES nodes);
CREATE FUNCTION nested(depth int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  RETURN CASE depth WHEN 0 THEN '{}' ELSE jsonb_build_object('children', jsonb_build_object(
    'below', '{"table": "nodes", "keys": "id"}'::jsonb || nested(depth - 1))) END;
END $$;
SELECT action FROM upsert(NULL::nodes, '{"id": 1}', '{id}', nested(8));
SELECT action FROM upsert(NULL::nodes, '{"id": 1}', '{id}', nested(9));

-- An error that fails the call says where the child is.
\set SHOW_CONTEXT errors
SELECT action FROM upsert(NULL::orders, '[{"number": "N1", "lines": []}, {"number": "N2", "lines": [{"sku": "A"}, {"sku": "B", "qty": "x"}]}]', '{number}', family());

DROP SCHEMA related_options CASCADE;
