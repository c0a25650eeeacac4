-- The forms in which upsert takes its rows, and what it returns.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_forms;
SET search_path = upsert_forms, public;
SET client_min_messages = warning;
SET datestyle = ISO;
SET intervalstyle = postgres;
SET timezone = UTC;

CREATE TABLE t (id int PRIMARY KEY, dropped int, s text, n int DEFAULT 7);
ALTER TABLE t DROP dropped;

-- JSON in each of its types. An object is one row, and an array a batch.
SELECT * FROM upsert(NULL::t, '{"id": 1, "s": "literal"}', '{id}');  -- 1|inserted|(1,literal,7)|NULL|NULL|NULL
SELECT * FROM upsert(NULL::t, '{"id": 1, "s": "json"}'::json, '{id}');  -- 1|updated|(1,json,7)|(1,literal,7)|{s}|NULL
SELECT new FROM upsert(NULL::t, '{"id": 1, "s": "jsonb"}'::jsonb, '{id}');  -- (1,jsonb,7)
SELECT new FROM upsert(NULL::t, E' \n{"id": 1, "s": "text"}'::text, '{id}');  -- (1,text,7)
SELECT new FROM upsert(NULL::t, '{"id": 1, "s": "varchar"}'::varchar, '{id}');  -- (1,varchar,7)
SELECT ord, action FROM upsert(NULL::t, ' [{"id": 2}, {"id": 1}]', '{id}');  -- 1|inserted, 2|unchanged
SELECT ord, action FROM upsert(NULL::t, '[{"id": 2}, {"id": 3}]'::json, '{id}');  -- 1|unchanged, 2|inserted
SELECT ord, action FROM upsert(NULL::t, '[{"id": 4}, {"id": 4}]'::jsonb, '{id}');  -- 1|inserted, 2|unchanged
SELECT count(*) FROM upsert(NULL::t, '[]', '{id}');  -- 0
CREATE DOMAIN document AS jsonb;
SELECT action FROM upsert(NULL::t, '{"id": 1}'::document, '{id}');  -- unchanged
PREPARE save(text) AS SELECT action FROM upsert(NULL::t, $1, '{id}');
EXECUTE save('{"id": 5}');  -- inserted
SELECT action FROM upsert(keys => '{id}', data => '{"id": 5}', target => NULL::t);  -- unchanged

-- Only the type of the target counts.
SELECT new FROM upsert((9, 'x', 9)::t, '{"id": 6}', '{id}');  -- (6,,7)

-- What jsonb cannot hold is the fault of its own row. Broken JSON fails the call.
TRUNCATE t;
SELECT action, error->>'code', error->'input'
FROM upsert(NULL::t, '[{"id": 1}, {"id": 2, "s": "a\u0000"}, {"id": 3}]'::json, '{id}', '{"max_rejects": 1}');
                                              -- inserted, rejected|22P05|the row as a string, inserted
SELECT action, error->>'code', error->'input'
FROM upsert(NULL::t, '[{"id": 4, "s": "\ud83d"}, 5, null, {"id": 5}]', '{id}', '{"max_rejects": -1}');
                                              -- rejected|22P02, rejected|22023|5, rejected|22023|null, inserted
SELECT action, error->>'code' FROM upsert(NULL::t, '{"id": 6, "s": "\u0000"}', '{id}', '{"max_rejects": 1}');  -- rejected|22P05
SELECT action FROM upsert(NULL::t, '[{"id": 7}, {"id": 8', '{id}', '{"max_rejects": -1}');  -- 22P02
SELECT action FROM upsert(NULL::t, '[{"id": 7}, {"id": "x"}, {"id": "y"}]', '{id}', '{"max_rejects": 1}');  -- 22P02
SELECT string_agg(id::text, ' ' ORDER BY id) FROM t;  -- 1 3 5

-- Records go by the names of their fields.
TRUNCATE t;
SELECT new FROM upsert(NULL::t, (1, 'a', NULL)::t, '{id}');  -- (1,a,)
SELECT new FROM upsert(NULL::t, (SELECT q FROM (SELECT 'b' AS s, 2::bigint AS id) q), '{id}');  -- (2,b,7)
SELECT u.new FROM (VALUES (3, 'c'), (4, 'd')) v (id, s), upsert(NULL::t, v, '{id}') u;  -- (3,c,7), (4,d,7)
SELECT action, new FROM upsert(NULL::t, ARRAY(SELECT q FROM (SELECT id + 2 AS id, s FROM t ORDER BY id) q), '{id}');
                                 -- updated|(3,a,7), updated|(4,b,7), inserted|(5,c,7), inserted|(6,d,7)
SELECT count(*) FROM upsert(NULL::t, ARRAY(SELECT t FROM t WHERE false), '{id}');  -- 0
SELECT ord, action, error->>'code', error->'input'
FROM upsert(NULL::t, ARRAY[(1, 'a', NULL), NULL, (NULL, 'x', 1)]::t[], '{id}', '{"max_rejects": 2}');
                        -- unchanged, rejected|22023|null, rejected|22004|{"n": 1, "s": "x", "id": null}
SELECT new FROM upsert(NULL::t, ARRAY[(SELECT q FROM (SELECT 7 AS id) q), (SELECT q FROM (SELECT 'e' AS s, 8 AS id) q)], '{id}');
                                                                                    -- (7,,7), (8,e,7)
SELECT action, new FROM upsert(NULL::t,
  ARRAY(SELECT q FROM (VALUES (7, 1, NULL, false, 0), (8, NULL, 'x', true, 0)) q ("Id", n, s, gone, extra)), '{id}',
  '{"rename": {"Id": "id"}, "columns": {"n": "add"}, "skip_nulls": true, "delete_when": {"gone": true},
    "unknown_fields": "ignore"}');  -- updated|(7,,8), deleted|NULL
SELECT action FROM upsert(NULL::t, ARRAY(SELECT q FROM (VALUES (5, 1.0), (6, 1.5)) q (id, op)), '{id}',
                          '{"delete_when": {"op": 1}}');  -- deleted, unchanged: as with JSON, 1.0 is 1
SELECT action FROM upsert(NULL::t, ARRAY(SELECT q FROM (VALUES (3, '"d"'::jsonb), (4, '"u"')) q (id, op)), '{id}',
                          '{"delete_when": {"op": "d"}}');  -- deleted, unchanged: the field is event->'op'
SELECT action FROM upsert(NULL::t, (SELECT q FROM (SELECT 1 AS id, 2 AS id) q), '{id}');  -- 42701
SELECT action FROM upsert(NULL::t, (SELECT q FROM (SELECT 1 AS id, 'd' AS op, 'u' AS op) q), '{id}',
                          '{"delete_when": {"op": "d"}}');  -- 42701

-- They keep their types.
CREATE TABLE people (id bigint PRIMARY KEY, avatar bytea, born date, weight float8, doc jsonb);
PREPARE typed(bigint, bytea, date) AS
  SELECT (new).* FROM upsert(NULL::people, (SELECT q FROM (SELECT $1 AS id, $2 AS avatar, $3 AS born,
                                                                  0.1::float8 + 0.2 AS weight, 'null'::jsonb AS doc) q), '{id}');
SET timezone = 'Pacific/Auckland';
EXECUTE typed(9007199254740993, '\x00ff', '2000-01-01');  -- 9007199254740993|\x00ff|2000-01-01|0.30000000000000004|null
SET timezone = UTC;

-- A table or view, in the order of columns that the target need not have.
TRUNCATE t;
CREATE TABLE staging (file int, line int, id text, s text);
INSERT INTO staging VALUES (2, 1, '1', 'last'), (1, 2, 'x', 'bad'), (1, 1, '1', 'first');
SELECT ord, action, new, error->'input'
FROM upsert(NULL::t, 'staging'::regclass, '{id}', '{"order_by": ["file", "line"], "max_rejects": 1}');
                                 -- inserted|(1,first,7), rejected with its four fields, updated|(1,last,7)
CREATE VIEW doubled AS SELECT id, n FROM t;
SELECT new FROM upsert(NULL::t, 'doubled'::regclass, '{id}', '{"columns": {"n": "add"}}');  -- (1,last,14)

-- The result. A rejected input has the one row that it matches as old.
CREATE TABLE r (id int PRIMARY KEY, code text UNIQUE, v int CHECK (v < 10), twice int GENERATED ALWAYS AS (v * 2) STORED, once int);
INSERT INTO r (id, code, v, once) VALUES (1, 'a', 1, 1), (2, 'b', 2, 2);
SELECT * FROM upsert(NULL::r, '{"v": 3, "code": "c", "id": 1, "once": 1}', '{id}');  -- updated|(1,c,3,6,1)|(1,a,1,2,1)|{code,v,twice}
SELECT action, new, old, changed, error - 'message' - 'detail' FROM upsert(NULL::r,
  '[{"id": 1, "v": 10}, {"id": 1, "once": 5}, {"id": 1, "code": "b"}, {"id": 3, "v": 10}, {"id": 2}]', '{id,code}',
  '{"max_rejects": -1, "columns": {"once": "set_once"}}');
                 -- 23514 and 23U02 with row 1, 23U01 with ids and no row, 23514 with no row, unchanged
SELECT new, old, changed FROM upsert(NULL::r, '{"id": 1, "v": 4}', '{id}', '{"returning": "code"}');  -- (,c,,,)|(,c,,,)|{v,twice}
SELECT new, old, changed FROM upsert(NULL::r, '[{"id": 1, "v": 5}, {"id": 3}]', '{id}', '{"returning": []}');
                                                                  -- NULL|NULL|{v,twice}, NULL|NULL|NULL
SELECT ord, action FROM upsert(NULL::r, '[{"id": 1}, {"id": 2, "v": 6}, {"id": 3}, {"id": 4}]', '{id}',
                               '{"results": "changes", "insert": false}');  -- 2|updated, 4|unmatched
SELECT count(*) FROM upsert(NULL::r, '{"id": 1}', '{id}', '{"results": "changes"}');  -- 0

-- A key conflict lists which key found which row, in the order of the keys, and names a key by its columns.
CREATE TABLE people_twice (id int PRIMARY KEY, email text, tenant int, code text, UNIQUE (code, tenant));
CREATE UNIQUE INDEX by_email ON people_twice (lower(email));
INSERT INTO people_twice VALUES (1, 'a', 7, 'x'), (2, 'b', 7, 'y');
\set input '{"id": 1, "email": "B", "tenant": 7, "code": "x"}'
SELECT error->'matches' FROM upsert(NULL::people_twice, :'input', '{id,by_email,"code,tenant"}', '{"max_rejects": 1}');
SELECT error->'matches' FROM upsert(NULL::people_twice, ('[{"id": 2}, ' || :'input' || ']')::jsonb, '{email,id}', '{"max_rejects": 1}');
SELECT error->'matches' FROM upsert_sync(NULL::people_twice, :'input', '{id,email,"code,tenant"}', '{"max_rejects": 1}');

-- A column that is left out is NULL even if its domain forbids that.
CREATE DOMAIN required AS text NOT NULL;
CREATE TABLE strict (id int PRIMARY KEY, s required);
SELECT to_jsonb(new) FROM upsert(NULL::strict, '{"id": 1, "s": "x"}', '{id}', '{"returning": "id"}');  -- {"s": null, "id": 1}

-- Calls that differ in one option share no cached work, and a prepared call follows the table.
SELECT (new).v FROM unnest('{add,least,greatest,replace}'::text[]) rule,
     upsert(NULL::r, '{"id": 1, "v": 2}', '{id}', jsonb_build_object('columns', jsonb_build_object('v', rule)));  -- 7, 2, 2, 2
PREPARE whole AS SELECT new FROM upsert(NULL::t, '{"id": 1}', '{id}');
EXECUTE whole;  -- (1,last,14)
DROP VIEW doubled;
ALTER TABLE t DROP s, ADD added text DEFAULT 'x', ALTER n TYPE numeric(4, 1);
EXECUTE whole;  -- (1,14.0,x)

-- Every row is written, however few results are read.
SELECT (upsert(NULL::t, '[{"id": 2}, {"id": 3}]', '{id}')).action LIMIT 1;  -- inserted
SELECT count(*) FROM t;  -- 3

DROP SCHEMA upsert_forms CASCADE;
