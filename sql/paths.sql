-- Paths such as "customer.id", with which an option reaches into nested objects.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA paths;
SET search_path = paths, public;
SET client_min_messages = warning;
SET datestyle = ISO;
\set ECHO none
\i sql/feed_helpers.psql
\set ECHO all
SET timezone = UTC;

CREATE TABLE t (id text PRIMARY KEY, created timestamptz, city text DEFAULT 'none');
\set rename '"rename": {"data.id": "id", "data.created": "created", "data.address.city": "city"}'

-- The outer field is known, and its other members are dropped.
SELECT apply('[{"data": {"id": "in_1", "created": 1700001215, "livemode": false}}]',
             ('{' || :'rename' || ', "formats": {"created": "unix_seconds"}}')::jsonb);
                                                   -- inserted (in_1,"2023-11-14 22:33:35+00",none)

-- A missing step makes the field missing, and a null step makes it null.
SELECT apply('[{"data": {"id": "in_2", "address": {"city": "Oslo"}}}, {"data": {"id": "in_2", "address": {}}},
               {"data": {"id": "in_2"}}, {"id": "in_2"}, {"data": {"id": "in_2", "address": null}},
               {"data": {"id": "in_3", "address": {"city": null}}}, {"data": null}]', ('{' || :'rename' || '}')::jsonb);
                      -- inserted Oslo, unchanged three times, updated to NULL, inserted NULL, 22004
SELECT apply('[{"id": "in_4", "data": null}]', ('{' || :'rename' || ', "skip_nulls": true}')::jsonb);  -- inserted (in_4,,none)

-- A step that is no object is its input's fault. So is a second value for a column.
TRUNCATE t;
SELECT apply('[{"data": {"id": "a", "address": "Oslo"}}, {"data": [{"id": "a"}]}, {"data": "{\"id\": \"a\"}"},
               {"data": {"id": {"id": "a"}}}, {"id": "a", "data": {"id": "a"}}]', ('{' || :'rename' || '}')::jsonb);
                                                                   -- 22023 three times, 22P02, 42701
SELECT error_of('{"data": {"id": "a", "address": "Oslo"}}', '{' || :'rename' || '}');
SELECT error_of('{"dta": {"id": "a"}}', '{' || :'rename' || '}');

-- A field with that very name comes first.
SELECT apply('[{"id": "a", "home.city": "Oslo", "home": {"city": "Rome"}}, {"id": "b", "home": {"city": "Rome"}}]',
             '{"rename": {"home.city": "city"}}');  -- Oslo, Rome

-- delete_when takes paths in both its forms. A delete does not follow the paths that it has no use for.
SELECT apply('[{"key": {"id": "a"}, "value": {"op": "d", "after": "gone"}}, {"key": {"id": "b"}, "value": {"op": "u", "after": {"city": "Bern"}}},
               {"key": {"id": "b"}, "value": 1}]',
             '{"rename": {"key.id": "id", "value.after.city": "city"}, "delete_when": {"value.op": "d"}}');
                                                                           -- deleted, updated, 22023
SELECT apply('[{"id": "b", "meta": {}}, {"id": "b", "meta": null}, {"id": "b", "meta": {"deleted": "2026-03-01"}}]',
             '{"delete_when": "meta.deleted"}');  -- unchanged, unchanged, deleted
SELECT apply('[{"id": "c", "after": {"city": "Oslo"}, "meta": {"op": "c"}}, {"id": "c", "after": null, "meta": {"op": "d"}}]',
             '{"rename": {"after.city": "city", "meta.op": "op"}, "delete_when": {"after": null, "op": "d"}}');  -- inserted, deleted

-- So does the rule ignore.
SELECT apply('[{"id": "d", "meta": {"a": 1}}, {"id": "e", "meta": 1}]', '{"columns": {"meta.a": "ignore"}}');  -- inserted twice

-- An outer field that is a column is written too. If a path leads to that same column, the field may
-- be the value itself or an object around it.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, payload jsonb, kind text, customer text);
SELECT apply('[{"id": 1, "payload": {"kind": "a", "more": 1}}, {"id": 2, "payload": [1]}]', '{"rename": {"payload.kind": "kind"}}');
                                                                     -- with the kinds a and NULL
-- But a path does not pass over the text of a document in silence: 22023.
SELECT apply('[{"id": 3, "payload": "{\"kind\": \"a\"}"}]', '{"rename": {"payload.kind": "kind"}, "formats": {"payload": "json_text"}}')
LIMIT 1;
TRUNCATE t;
SELECT apply('[{"id": 1, "customer": "cus_1"}, {"id": 1, "customer": {"id": "cus_2", "name": "Ann"}},
               {"id": 1, "customer": {"name": "Ann"}}, {"id": 1, "customer": null}]', '{"rename": {"customer.id": "customer"}}');
                                                     -- cus_1, cus_2, unchanged, updated to NULL

-- In a table or record, a path reaches into json, jsonb and composites.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, a text, b bytea, c date);
CREATE TYPE detail AS (blob bytea, doc jsonb);
CREATE DOMAIN document AS json;
CREATE TABLE staging (head document, detail detail, "x.y" int);
INSERT INTO staging VALUES ('{"id": 1, "a": "x"}', ('\x0102', '{"day": "2026-03-01"}'), 1), ('{"id": 2}', NULL, 2);
\set options '{"rename": {"head.id": "id", "head.a": "a", "detail.blob": "b", "detail.doc.day": "c"}, "unknown_fields": "ignore"}'
SELECT action, new FROM upsert(NULL::t, 'staging'::regclass, '{id}', :'options');  -- (1,x,"\\x0102",2026-03-01), (2,,,)
SELECT count(*) FROM upsert_sync(NULL::t, 'staging'::regclass, '{id}', :'options');  -- 0

-- In a sync, an input with a bad step keeps its row, unless that step leads to its key.
SELECT ord, action, error->>'code' FROM upsert_sync(NULL::t, '[{"head": {"id": 1}, "detail": 5}]', '{id}',
                                                    :'options'::jsonb || '{"max_rejects": 1}');  -- rejected|22023, deleted
SELECT action FROM upsert_sync(NULL::t, '[{"head": 1}]', '{id}', :'options'::jsonb || '{"max_rejects": 1}');  -- 22023

-- A source that lacks the outer field gets a warning.
ALTER TABLE staging DROP detail;
\set VERBOSITY terse
SELECT count(*) FROM upsert(NULL::t, 'staging'::regclass, '{id}', :'options');

DROP SCHEMA paths CASCADE;
