-- A wrong call of upsert says what to type instead, and writes nothing.
\set VERBOSITY default
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_messages;
SET search_path = upsert_messages, public;
SET client_min_messages = warning;
SET datestyle = ISO;
SET intervalstyle = postgres;
SET timezone = UTC;

CREATE TABLE t (id int PRIMARY KEY, email text, hits int, name text, doc json, docs json[], at timestamptz, gone bool);
CREATE UNIQUE INDEX ON t (lower(email)) WHERE hits > 0;
CREATE VIEW v AS TABLE t;
CREATE MATERIALIZED VIEW frozen AS TABLE t;
CREATE TYPE pair AS (id int, name text);

CREATE FUNCTION error_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
  hint text;
BEGIN
  EXECUTE 'SELECT FROM ' || call;
  RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
  RETURN concat_ws(E'\n  ', SQLSTATE || ': ' || SQLERRM, nullif(detail, ''), nullif(hint, ''));
END $$;
CREATE FUNCTION with_data(data text) RETURNS text
RETURN error_of(format($$upsert(NULL::t, %s, '{id}')$$, data));
CREATE FUNCTION with_options(options text, keys text DEFAULT '{id}') RETURNS text
RETURN error_of(format($$upsert(NULL::t, '{"id": 1}', %L, %L)$$, keys, options));

-- The target: 42809, except that the parser refuses a bare name with 42804.
SELECT error_of($$upsert('t'::regclass, '{"id": 1}', '{id}')$$);
SELECT error_of($$upsert(NULL::v, '{"id": 1}', '{id}')$$);
SELECT error_of($$upsert(NULL::frozen, '{"id": 1}', '{id}')$$);
SELECT error_of($$upsert(NULL::pair, '{"id": 1}', '{id}')$$);
SELECT error_of($$upsert(NULL::t[], '{"id": 1}', '{id}')$$);
SELECT error_of($$upsert('t', '{"id": 1}', '{id}')$$);

-- The data.
SELECT with_data('1');  -- 42804
SELECT with_data($$ARRAY['{"id": 1}'::jsonb]$$);  -- 42804
SELECT with_data('NULL');  -- 22004
SELECT with_data('NULL::t');  -- 22004
SELECT with_data($$'v'$$);  -- cast the name
SELECT with_data($$'"My table"'::text$$);  -- the same
SELECT with_data($$ROW(1, 'a')$$);  -- no names
SELECT with_data($$ARRAY[ROW(1, 'a')]$$);  -- the same
SELECT with_data($$to_jsonb('{"id": 1}'::text)$$);  -- encoded twice
SELECT with_data($$to_json('[{"id": 1}]'::text)::text$$);  -- the same
SELECT with_data($$ARRAY['{"id": 1}']::text$$);  -- an array of texts
SELECT with_data($$'[[{"id": 1}]]'$$);  -- one flat array
SELECT with_data($$'[{"id": 1}, {"id": 2, "emial": "a"}]'$$);  -- perhaps "email"
SELECT with_data($$'t_pkey'::regclass$$);  -- 42809

-- Unknown options, rules and values: 22023.
SELECT with_options('{"colums": {}}');
SELECT with_options('{"unknown_field": "ignore"}');
SELECT with_options('{"frobnicate": 1}');
SELECT with_options('{"merge": ["doc"]}');
SELECT with_options('{"hits": "add"}');
SELECT with_options('{"columns": {"hits": "gratest"}}');
SELECT with_options('{"columns": {"add": ["hits"]}}');
SELECT with_options('{"results": "changed"}');

-- Values of the wrong kind: 22023, and 22004 for SQL NULL.
SELECT with_options(to_jsonb('{"insert": false}'::text)::text);
SELECT with_options('[]');
SELECT with_options(NULL);
SELECT with_options('{"insert": null}');
SELECT with_options('{"version": null}');
SELECT with_options('{"insert": "false"}');
SELECT with_options('{"max_rejects": 1.5}');
SELECT with_options('{"max_rejects": -2}');
SELECT with_options('{"soft_delete": true}');
SELECT with_options('{"soft_delete": ["gone", "at"]}');
SELECT with_options('{"only_if": "NOT gone"}');
SELECT with_options('{"only_if": "{\"gone\": false}"}');
SELECT with_options('{"only_if": {"name": {"not": "x"}}}');
SELECT with_options('{"delete_when": {}}');
SELECT with_options('{"delete_when": {"op": []}}');
SELECT with_options('{"delete_when": {"op": {"a": 1}}}');
SELECT with_options('{"rename": {"a": null}}');

-- Names that are no columns: 42703. A value that does not fit its column: class 22.
SELECT with_options('{"columns": {"hit": "add"}}');
SELECT with_options('{"only_if": {"gon": false}}');
SELECT with_options('{"returning": "nmae"}');
SELECT with_options('{"rename": {"name": "fullName"}}');
SELECT with_options('{"rename": {"a": "nmae"}}');
SELECT with_options('{"only_if": {"hits": "> 1"}}');

-- A rule on the wrong type: 42804.
SELECT with_options('{"columns": {"name": "add"}}');
SELECT with_options('{"columns": {"at": "add"}}');
SELECT with_options('{"columns": {"doc": "greatest"}}');
SELECT with_options('{"columns": {"name": "append"}}');
SELECT with_options('{"columns": {"docs": "union"}}');
SELECT with_options('{"columns": {"at": "revision"}}');
SELECT with_options('{"columns": {"doc": "merge"}}');
SELECT with_options('{"soft_delete": "name"}');

-- Options that contradict each other: 22023.
SELECT with_options('{"columns": {"id": "add"}}');
SELECT with_options('{"columns": {"email": "least"}}', '{email}');
SELECT with_options('{"columns": {"hits": "revision"}}', '{email}');
SELECT with_options('{"columns": {"at": "greatest"}, "version": "at"}');
SELECT with_options('{"columns": {"hits": "add"}, "version": "at"}');
SELECT with_options('{"columns": {"docs": "append"}, "version": "at"}');
SELECT with_options('{"ties": "stale"}');
SELECT with_options('{"soft_delete": "at", "version": "at"}');
SELECT with_options('{"delete_when": {"id": 0}}');
SELECT with_options('{"order_by": "id"}');

-- A null in the only key: 22004. Only where the index could hold it does the hint say how.
CREATE TABLE stock (sku text NOT NULL, size text, UNIQUE (sku, size));
SELECT error_of($$upsert(NULL::stock, '{"sku": "a", "size": null}', '{"sku,size"}')$$);
SELECT error_of($$upsert(NULL::stock, '{"sku": null, "size": null}', '{"sku,size"}')$$);

-- If unknown fields are dropped, a field in rename that a typed source lacks gets a warning.
CREATE TABLE staging AS SELECT 'a' AS sku, 'L' AS "Size";
\set options '{"rename": {"sise": "size"}, "unknown_fields": "ignore", "insert": false}'
SELECT action FROM upsert(NULL::stock, 'staging'::regclass, '{"sku,size"}', :'options');
SELECT action FROM upsert(NULL::stock, (SELECT staging FROM staging), '{"sku,size"}', :'options');
TRUNCATE staging;
SELECT action FROM upsert_sync(NULL::stock, 'staging'::regclass, '{"sku,size"}', :'options');
-- There is none if another of its spellings gives the column.
SELECT action FROM upsert(NULL::stock, 'staging'::regclass, '{"sku,size"}',
                          '{"rename": {"sise": "size", "Size": "size"}, "unknown_fields": "ignore"}');

SELECT count(*) FROM t;  -- 0

DROP SCHEMA upsert_messages CASCADE;
