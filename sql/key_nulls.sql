-- Keys that are NULLS NOT DISTINCT, which PostgreSQL has from 15 on.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT current_setting('server_version_num')::int < 150000 AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA key_nulls;
SET search_path = key_nulls, public;
SET client_min_messages = warning;

CREATE TABLE t (
  id serial PRIMARY KEY, a int, b int, u int UNIQUE, v text, UNIQUE NULLS NOT DISTINCT (a, b));
PREPARE put (jsonb) AS SELECT action, id FROM upsert_row('t', $1, '{"a,b",u}');

-- A NULL, given or by default, matches a NULL and nothing else.
EXECUTE put('{"a": 1, "b": null}');  -- inserted|1
EXECUTE put('{"a": 1, "v": "x"}');  -- updated|1
EXECUTE put('{"a": 1, "b": 1, "u": 1}');  -- inserted|2
EXECUTE put('{"a": null, "b": 1}');  -- inserted|3
EXECUTE put('{"a": null, "b": null}');  -- inserted|4
EXECUTE put('{"a": null, "v": "x"}');  -- updated|4
EXECUTE put('{"a": 1, "b": null, "u": 1}');  -- 23U01

-- The key still takes part only if the input gives one of its columns.
EXECUTE put('{"u": 1, "v": "x"}');  -- updated|2
EXECUTE put('{"v": "y"}');  -- 22004
EXECUTE put('{"u": 2}');  -- 23505

-- In a batch, against stored rows and against each other.
SELECT action, record FROM upsert_rows('t',
  '[{"a": 1, "v": "1"}, {"b": 1, "v": "2"}, {"a": 5, "v": "3"}, {"a": 5, "b": null, "v": "4"}]',
  '{"a,b"}', return_columns => '{a,b,v}');  -- updated, updated, inserted, updated

-- A composite value whose fields are all NULL is not NULL to an index.
CREATE TYPE pair AS (x int, y int);
CREATE TABLE pairs (id serial PRIMARY KEY, p pair UNIQUE NULLS NOT DISTINCT);
INSERT INTO pairs (p) VALUES ('(,)');
SELECT action, id FROM upsert_row('pairs', '{"p": null}', '{p}');  -- inserted|2
SELECT action, id FROM upsert_row('pairs', '{"p": null}', '{p}');  -- unchanged|2
SELECT action, id FROM upsert_row('pairs', '{"p": {}}', '{p}');  -- unchanged|1

DROP SCHEMA key_nulls CASCADE;
