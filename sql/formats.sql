-- The option formats, which says how the input for a column is written.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA formats;
SET search_path = formats, public;
SET client_min_messages = warning;
SET datestyle = ISO;
\set ECHO none
\i sql/feed_helpers.psql
\set ECHO all
SET timezone = 'Pacific/Auckland';

-- Unix time is the same instant in any time zone, and is in UTC for the types that have none.
CREATE TABLE t (id int PRIMARY KEY, tz timestamptz, ts timestamp, day date);
SELECT apply('[{"id": 1, "tz": 1700001215, "ts": 1700001215000, "day": 1700001215000000},
               {"id": 2, "tz": "1700001215.000200", "ts": " 1700001215123 ", "day": "0"},
               {"id": 3, "tz": -0.5, "ts": 0.0005, "day": -1}, {"id": 4, "tz": null, "ts": null, "day": null}, {"id": 5}]',
             '{"formats": {"tz": "unix_seconds", "ts": "unix_millis", "day": "unix_micros"}}');

-- The years 1 to 9999 work, and the others are 22008. Any other form is 22007.
TRUNCATE t;
SELECT apply('[{"id": 1, "ts": 253402300799}, {"id": 2, "ts": -62135596800}, {"id": 3, "ts": 253402300800},
               {"id": 3, "ts": -62135596801}, {"id": 3, "ts": 1700001215000}, {"id": 3, "ts": 1e1000},
               {"id": 3, "ts": "2026-03-01"}, {"id": 3, "ts": ""}, {"id": 3, "ts": "1.7e9"}, {"id": 3, "ts": "NaN"},
               {"id": 3, "ts": true}, {"id": 3, "ts": [1]}]', '{"formats": {"ts": "unix_seconds"}}');
SELECT error_of('{"id": 1, "ts": 1700001215000}', '{"formats": {"ts": "unix_seconds"}}');
SELECT error_of('{"id": 1, "ts": "2026-03-01"}', '{"formats": {"ts": "unix_seconds"}}');
SELECT error_of('{"id": 1, "ts": 1700001215}', '{}');

-- A typed field keeps all its digits. One that is a time already is in another form.
CREATE TABLE staging AS SELECT 1 AS id, 1700001215123456::float8 AS ts, 1700001215::bigint AS tz, jsonb '"86400"' AS day;
\set options '{"formats": {"ts": "unix_micros", "tz": "unix_seconds", "day": "unix_seconds"}}'
SELECT new FROM upsert(NULL::t, 'staging'::regclass, '{id}', :'options');
SELECT action FROM upsert_sync(NULL::t, 'staging'::regclass, '{id}', :'options');  -- deleted, for row 2
SELECT action FROM upsert(NULL::t, (SELECT q FROM (SELECT 1 AS id, now() AS tz) q), '{id}', :'options');  -- 22007
SELECT action FROM upsert(NULL::t, (SELECT q FROM (SELECT 1 AS id, 'inf'::float8 AS tz) q), '{id}', :'options');  -- 22007

-- The column's precision and domain apply. Keys, versions and rules see the time, and the values in
-- other options have no format.
DROP TABLE t;
CREATE DOMAIN recent AS timestamp(0) CHECK (VALUE > '2000-01-01');
CREATE TABLE t (id date PRIMARY KEY, at recent, last timestamp);
SELECT apply('[{"id": 0, "at": 1700001215.6, "last": 9}, {"id": 60, "at": 1700001215}, {"id": 60, "at": 1700001217, "last": 8},
               {"id": 86400, "at": 5}]',
             '{"formats": {"id": "unix_seconds", "at": "unix_seconds", "last": "unix_seconds"}, "version": "at",
               "columns": {"last": "greatest"}, "only_if": {"id": "1970-01-01"}}');  -- inserted, stale, updated, 23514

-- Bytes.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a bytea, b bytea);
SELECT apply('[{"id": 1, "a": "AQL/", "b": "0102Ff"}, {"id": 2, "a": "AQ\n==", "b": ""}, {"id": 3, "a": null},
               {"id": 4, "a": "AQ"}, {"id": 4, "a": "A-_A"}, {"id": 4, "b": "012"}, {"id": 4, "b": "\\x01"},
               {"id": 4, "b": 12}, {"id": 4, "a": [1]}]', '{"formats": {"a": "base64", "b": "hex"}}');
                                                     -- inserted three times, 22023 four times, 22P02 twice
SELECT error_of('{"id": 1, "b": 12}', '{"formats": {"b": "hex"}}');

-- JSON in a string. A json column keeps the text as it is.
DROP TABLE t;
CREATE TYPE pair AS (n int, day date);
CREATE TABLE t (id int PRIMARY KEY, doc jsonb, raw json, list int[], pair pair);
\set options '{"formats": {"doc": "json_text", "raw": "json_text", "list": "json_text", "pair": "json_text"}}'
SELECT apply('[{"id": 1, "doc": "{\"a\": 1}", "raw": "{\"b\":1,\"a\":2}", "list": "[1, 2.0]", "pair": "{\"n\": 1}"},
               {"id": 2, "doc": "null", "raw": null, "list": "null"}, {"id": 3, "doc": {"a": 1}}, {"id": 3, "doc": "{"},
               {"id": 3, "raw": ""}, {"id": 3, "list": "{1}"}, {"id": 3, "pair": "{\"day\": 1700001215}"}]', :'options');
                                                              -- inserted twice, 22P02 four times, 22008
SELECT apply('[{"id": 1, "doc": "{\"b\": 2}"}]', :'options'::jsonb || '{"columns": {"doc": "merge"}, "returning": "doc"}')
LIMIT 1;  -- {"a": 1, "b": 2}

-- In a sync, a value in another form keeps its row.
SELECT ord, action FROM upsert_sync(NULL::t, '[{"id": 1, "doc": {}}]', '{id}', :'options'::jsonb || '{"max_rejects": 1}');
                                                                                  -- rejected, deleted

-- A wrong option fails the call, even if no input has that field.
SELECT error_of('[]', '{"formats": {"doc": "unix_seconds"}}');
SELECT error_of('[]', '{"formats": {"list": "base64"}}');
SELECT error_of('[]', '{"formats": {"id": "json_text"}}');
SELECT error_of('[]', '{"formats": {"doc": "json_txt"}}');
SELECT error_of('[]', '{"formats": {"doc": null}}');
SELECT error_of('[]', '{"formats": {"docs": "json_text"}}');
SELECT error_of('[]', '{"formats": {"Doc": "json_text"}, "rename": {"Doc": "doc"}}');
SELECT error_of('[]', '{"formats": "hex"}');

DROP SCHEMA formats CASCADE;
