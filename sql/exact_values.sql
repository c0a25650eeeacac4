-- A value is stored exactly as meant, whichever way it reaches its column and whatever the settings.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA exact_values;
SET search_path = exact_values, public;
SET client_min_messages = warning;
SET datestyle = iso;
SET intervalstyle = postgres;
SET timezone = utc;

-- The fields of an interval column say how its text is read.
CREATE TABLE spans (id int PRIMARY KEY, hours interval hour, lap interval minute to second, days interval day);
SELECT new FROM upsert(NULL::spans, '{"id": 1, "hours": 5, "lap": "1:30", "days": "3"}', '{id}');
SELECT new FROM upsert(NULL::spans, (SELECT q FROM (SELECT 2 AS id, '5'::text AS hours, 3 AS days) q), '{id}');
SELECT new FROM upsert(NULL::spans, '{"id": 1, "hours": 2, "lap": null}', '{id}', '{"columns": {"hours": "add"}}');

-- An element that is too long for its domain is not cut.
CREATE DOMAIN code AS varchar(3);
CREATE DOMAIN mask AS bit(3);
CREATE TABLE lists (id int PRIMARY KEY, codes code[], masks mask[]);
SELECT new FROM upsert(NULL::lists, (SELECT q FROM (SELECT 1 AS id, ARRAY['abcdef'] AS codes) q), '{id}');
SELECT new FROM upsert(NULL::lists, (SELECT q FROM (SELECT 1 AS id, ARRAY[123456] AS codes) q), '{id}');
SELECT new FROM upsert(NULL::lists, (SELECT q FROM (SELECT 1 AS id, ARRAY['11111'::varbit] AS masks) q), '{id}');
SELECT new FROM upsert(NULL::lists, (SELECT q FROM (SELECT 1 AS id, ARRAY['a,b', NULL, ''] AS codes,
                                                           ARRAY['101'::varbit] AS masks) q), '{id}');

-- An array keeps its bounds and its NULLs.
CREATE TABLE series (id int PRIMARY KEY, counts int[], labels text[]);
SELECT new FROM upsert(NULL::series, (SELECT q FROM (SELECT 1 AS id, '[0:1]={1,2}'::int8[] AS counts) q), '{id}');

SET array_nulls = off;
SELECT (new).labels[1] FROM upsert(NULL::series, (SELECT q FROM (SELECT 2 AS id, ARRAY[NULL] AS labels) q), '{id}')
WHERE (new).labels[1] IS NOT NULL;
RESET array_nulls;

-- A typed field keeps its type although a path could give its column too.
CREATE TABLE notes (id int PRIMARY KEY, title text, body jsonb);
SELECT new FROM upsert(NULL::notes, (SELECT q FROM (SELECT 1 AS id, 'ab'::char(4) AS title, '[1]'::text AS body) q), '{id}',
                       '{"rename": {"data.title": "title", "data.body": "body"}}');
SELECT new FROM upsert(NULL::notes, (SELECT q FROM (SELECT 2 AS id, 'ab'::char(4) AS "data.title") q), '{id}',
                       '{"rename": {"data.title": "title"}}');

-- A typed mark is compared by its text.
SELECT action FROM upsert(NULL::notes, (SELECT q FROM (SELECT 1 AS id, 'd'::char(3) AS op) q), '{id}',
                          '{"delete_when": {"op": "d"}}');
SELECT action FROM upsert(NULL::notes, (SELECT q FROM (SELECT 2 AS id, '2020-01-01'::timestamp AS at) q), '{id}',
                          '{"delete_when": {"op": "2020-01-01 00:00:00"}, "rename": {"at": "op"}}');

-- Of the spellings that a key takes for equal, a lookup inserts the first.
CREATE TABLE tags (id serial PRIMARY KEY, name text);
CREATE UNIQUE INDEX ON tags (lower(name));
CREATE TABLE posts (id int PRIMARY KEY, tag_id int REFERENCES tags);
SELECT count(*) FROM upsert(NULL::posts,
  '[{"id": 1, "tag": "sql"}, {"id": 2, "tag": "SQL"}, {"id": 3, "tag": "GO"}, {"id": 4, "tag": "go"}]', '{id}',
  '{"lookup": {"tag_id": {"by": {"name": "tag"}, "missing": "insert"}}}');
SELECT p.id, name FROM posts p JOIN tags t ON t.id = tag_id ORDER BY 1;

-- A field that is a column too is looked up as that column reads it.
CREATE TABLE prices (id int PRIMARY KEY, amount numeric(5, 1), tag_id int REFERENCES tags);
SELECT count(*) FROM upsert(NULL::prices, '[{"id": 1, "amount": 1.26}, {"id": 2, "amount": "007"}, {"id": 3, "amount": null}, {"id": 4}]',
                            '{id}', '{"lookup": {"tag_id": {"by": {"name": "amount"}, "missing": "insert"}}}');
SELECT p.id, amount, name FROM prices p LEFT JOIN tags t ON t.id = tag_id ORDER BY 1;

-- The typed field of a lookup is converted as one for a column is.
SELECT action FROM upsert(NULL::posts, (SELECT q FROM (SELECT 1 AS id, 'sql'::char(5) AS tag) q), '{id}',
                          '{"lookup": {"tag_id": {"by": {"name": "tag"}, "missing": "insert"}}}');

-- So is a field in a list of records, at any depth.
CREATE TABLE orders (id int PRIMARY KEY);
CREATE TABLE lines (id int PRIMARY KEY, order_id int REFERENCES orders, sku text, weight float8);
CREATE TABLE parts (id int PRIMARY KEY, line_id int REFERENCES lines, sku text);
CREATE FUNCTION family() RETURNS jsonb RETURN '{"children": {"lines": {"table": "lines", "keys": "id",
  "children": {"parts": {"table": "parts", "keys": "id"}}}}}'::jsonb;
SELECT action FROM upsert(NULL::orders, (SELECT q FROM (SELECT 1 AS id, ARRAY(
  SELECT l FROM (SELECT 1 AS id, 'ab'::varchar AS sku, 0.1::float8 AS weight, ARRAY(
    SELECT p FROM (SELECT 1 AS id, 7 AS sku) p) AS parts) l) AS lines) q), '{id}', family());
SELECT l, p FROM lines l, parts p;

SELECT action FROM upsert(NULL::orders, (SELECT q FROM (SELECT 2 AS id, ARRAY(
  SELECT l FROM (SELECT 2 AS id, 0.1::float4 AS weight) l) AS lines) q), '{id}', family());
SELECT weight FROM lines WHERE id = 2;

SELECT action FROM upsert(NULL::orders, (SELECT q FROM (SELECT 3 AS id, ARRAY(
  SELECT l FROM (SELECT 3 AS id, ARRAY(
    SELECT p FROM (SELECT 3 AS id, '2020-01-01'::timestamp AS sku) p) AS parts) l) AS lines) q), '{id}', family());
SELECT sku FROM parts WHERE id = 3;

CREATE TYPE staged_line AS (id int, sku char(4));
CREATE VIEW staged AS SELECT 4 AS id, ARRAY[ROW(4, 'ab')::staged_line] AS lines;
SELECT action FROM upsert(NULL::orders, 'staged'::regclass, '{id}', family());
SELECT sku, length(sku) FROM lines WHERE id = 4;

-- A child's field may have no name.
SELECT action FROM upsert(NULL::orders, '{"id": 5, "lines": [{"id": 5, "": "x"}]}', '{id}',
                          '{"children": {"lines": {"table": "lines", "keys": "id", "rename": {"": "sku"}}}}');
SELECT sku FROM lines WHERE id = 5;

-- A parent is not taken for another whose key prints the same.
CREATE TABLE levels (id float8 PRIMARY KEY);
CREATE TABLE readings (id int PRIMARY KEY, level_id float8 REFERENCES levels);
INSERT INTO levels VALUES (0.3);
INSERT INTO readings VALUES (1, 0.3);
SET extra_float_digits = 0;
SELECT action FROM upsert(NULL::levels, '{"id": 0.30000000000000004, "readings": []}', '{id}',
                          '{"children": {"readings": {"table": "readings", "keys": "id"}}}');
RESET extra_float_digits;
TABLE readings;

-- A format says how inputs give a column, and does not apply to what its lookup finds.
CREATE TABLE builds (name text UNIQUE, hash bytea UNIQUE, began timestamptz UNIQUE, day date UNIQUE, label jsonb UNIQUE);
INSERT INTO builds VALUES ('a', '\x01ff', '2020-02-03 04:05:06.789012+02', '1969-12-30', '"12"');
CREATE TABLE deploys (id int PRIMARY KEY, hash bytea REFERENCES builds (hash), began timestamptz REFERENCES builds (began),
                      day date REFERENCES builds (day), label jsonb REFERENCES builds (label));
SELECT action
FROM (VALUES (1, 'hex', 'unix_seconds'), (2, 'base64', 'unix_millis'), (3, 'hex', 'unix_micros')) AS f (id, bytes, times),
     upsert(NULL::deploys, jsonb_build_object('id', id, 'build', 'a'), '{id}', jsonb_build_object(
       'formats', jsonb_build_object('hash', bytes, 'began', times, 'day', times, 'label', 'json_text'),
       'lookup', '{"hash": {"by": {"name": "build"}}, "began": {"by": {"name": "build"}},
                   "day": {"by": {"name": "build"}}, "label": {"by": {"name": "build"}}}'::jsonb));
SELECT count(*) FROM deploys NATURAL JOIN builds;  -- 3

-- A connection may take backslashes in strings for escapes from its first call on. PostgreSQL 19 cannot.
\connect
SET search_path = exact_values, public;
SET client_min_messages = error;
DO $$ BEGIN SET standard_conforming_strings = off; EXCEPTION WHEN feature_not_supported THEN NULL; END $$;
CREATE TABLE files (id int PRIMARY KEY, body bytea, made timestamp);
SELECT encode((new).body, 'hex') FROM upsert(NULL::files, '[{"id": 1, "body": "0102"}, {"id": 2}]', '{id}',
                                             '{"formats": {"body": "hex"}}');
SELECT action FROM upsert(NULL::files, '{"id": 1, "made": "1700001215"}', '{id}');
SELECT action FROM upsert(NULL::files, '[{"id": 1, "op": " "}, {"id": 2, "op": "s"}]', '{id}', '{"delete_when": "op"}');
RESET standard_conforming_strings;

DROP SCHEMA exact_values CASCADE;
