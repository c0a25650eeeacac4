-- The arguments of upsert_sync, and the options that it shares with upsert.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_options;
SET search_path = sync_options, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, n int, tags text[], doc jsonb, at timestamp, raw json);
CALL store('1,A 2,B');

-- Each of these is refused with 22023. The query lists those that are not.
SELECT options, outcome
FROM unnest(ARRAY['[]', 'null', '1',
  '{"scopes": {"n": 1}}', '{"delete_when": {"op": "d"}}', '{"lock_unchanged": false}',
  '{"scope": null}', '{"scope": 1}', '{"scope": "n = 1"}', '{"scope": ["n"]}', '{"scope": {}}',
  '{"within": null}', '{"within": 1}', '{"within": {"n": 1}}', '{"within": [null]}', '{"within": []}',
  '{"delete": null}', '{"delete": "no"}', '{"delete": 0}',
  '{"max_deletes": null}', '{"max_deletes": -2}', '{"max_deletes": 1.5}', '{"max_deletes": true}',
  '{"max_deletes": "%"}', '{"max_deletes": "-1%"}', '{"max_deletes": "101%"}', '{"max_deletes": "10%%"}',
  '{"max_deletes": "NaN%"}', '{"max_deletes": "ten"}',
  '{"duplicates": "first"}', '{"duplicates": true}', '{"park": "code"}', '{"park": null}',
  '{"dry_run": "yes"}', '{"dry_run": null}', '{"results": "none"}', '{"order_by": "id"}',
  '{"columns": {"n": "add"}}', '{"columns": {"tags": "append"}}', '{"columns": {"n": "revision"}}',
  '{"columns": {"*": "add"}}', '{"columns": {"id": "greatest"}}',
  '{"scope": {"n": 1}, "columns": {"n": "ignore"}}', '{"within": "n", "columns": {"n": "ignore"}}'
  ]::jsonb[]) AS options, try('1,A', options) AS outcome
WHERE outcome <> 'fails with 22023';

-- Names that are no columns, and values or columns of the wrong type.
SELECT try('1,A', '{"scope": {"nope": 1}}');  -- fails with 42703
SELECT try('1,A', '{"scope": {"nope": 1}, "unknown_fields": "ignore"}');  -- fails with 42703
SELECT try('1,A', '{"within": "nope"}');  -- fails with 42703
SELECT try('1,A', '{"park": {"nope": 1}}');  -- fails with 42703
SELECT try('1,A', '{"soft_delete": "nope"}');  -- fails with 42703
SELECT try('1,A', '{"soft_delete": "n"}');  -- fails with 42804
SELECT try('1,A', '{"scope": {"n": "x"}, "max_rejects": -1}');  -- fails with 22P02
SELECT try('1,A', '{"scope": {"n": [1, 2]}, "max_rejects": -1}') LIKE 'fails with 22%';  -- t
SELECT try('1,A', '{"park": {"id": "x"}, "max_rejects": -1}');  -- fails with 22P02
SELECT try('1,A', '{"scope": {"raw": {}}}');  -- fails with 42883
SELECT try('1,A', '{"within": "raw"}');  -- fails with 42883
SELECT try('1,A', keys => '{n}');  -- fails with 42P10
SELECT try('1,A', keys => '{}');  -- fails with 22023
SELECT try('1,A', keys => NULL);  -- fails with 22004
SELECT try('1,A', NULL);  -- fails with 22004
SELECT FROM upsert_sync(1, '[]', '{id}');  -- 42809
SELECT FROM upsert_sync(NULL::stored, '[]', '{rows}');  -- 42809
SELECT FROM upsert_sync(NULL::t, 1, '{id}');  -- 42804

-- A misspelt option gets the nearest name.
\set VERBOSITY default
SELECT FROM upsert_sync(NULL::t, '[]', '{id}', '{"dryrun": true}');
\set VERBOSITY sqlstate
-- upsert takes none of the options of a sync.
SELECT FROM upsert(NULL::t, '[]', '{id}', '{"dry_run": true}');  -- 22023
SELECT FROM upsert(NULL::t, '[]', '{id}', '{"within": "v"}');  -- 22023

-- Every form of data.
CREATE TABLE stage (line int, id int, code text);
INSERT INTO stage VALUES (2, 7, 'last'), (1, 7, 'first');
BEGIN;
SELECT action FROM upsert_sync(NULL::t, '{"id": 1}', '{id}');  -- deleted
SELECT action FROM upsert_sync(NULL::t, '[{"id": 2}]'::json, '{id}');  -- inserted, deleted
SELECT action FROM upsert_sync(NULL::t, '[{"id": 3}]'::varchar, '{id}');  -- inserted, deleted
SELECT action FROM (SELECT 4 AS id) q, upsert_sync(NULL::t, q, '{id}');  -- inserted, deleted
SELECT action FROM upsert_sync(NULL::t, ARRAY(SELECT q FROM (VALUES (4::bigint), (5)) q (id)), '{id}');  -- inserted
SELECT ord, action FROM upsert_sync(NULL::t, 'stage'::regclass, '{id}', '{"order_by": "line", "duplicates": "last"}');
                                                  -- 1|skipped, 2|inserted, NULL|deleted, NULL|deleted
TABLE stored;  -- 7,last
-- The table itself as the source, also through a view that changes it, is read as it stood.
SELECT count(*) FROM upsert_sync(NULL::t, 't'::regclass, '{id}');  -- 0
CREATE VIEW shifted AS SELECT id + 1 AS id, code FROM t;
SELECT action FROM upsert_sync(NULL::t, 'shifted'::regclass, '{id}');  -- inserted, deleted
TABLE stored;  -- 8,last
ROLLBACK;
SELECT FROM upsert_sync(NULL::t, 'stage'::regclass, '{id}', '{"max_rejects": -1}');  -- 42703

-- Each rule that a sync allows, where the stored value stays and where it does not.
CALL store('1,A,5 2,B,5 3,C');
SELECT try('1,,4 2,,6 3,,1', '{"columns": {"n": "greatest"}}');  -- 2 updated, 3 updated => 1,A,5 2,B,6 3,C,1
SELECT try('1,,4 2,,6 3,,null', '{"columns": {"n": "least"}}');  -- 1 updated => 1,A,4 2,B,5 3,C
SELECT try('1,,4 2 3,,1', '{"columns": {"n": "fill"}}');  -- 3 updated => 1,A,5 2,B,5 3,C,1
SELECT try('1,,4 2 3 4,,1', '{"columns": {"n": "insert_only"}}');  -- 4 inserted => 1,A,5 2,B,5 3,C 4,,1
SELECT try('1,,x 2 3 4,,1', '{"columns": {"n": "ignore"}}');  -- 4 inserted => 1,A,5 2,B,5 3,C 4
SELECT try('1,,4 2,X,4 3', '{"columns": {"n": "touch"}}');  -- 2 updated => 1,A,5 2,X,4 3,C
SELECT try('1,,5 2,,4 3,,1', '{"columns": {"n": "set_once"}, "max_rejects": 1}');  -- 2 23U02, 3 updated => 1,A,5 2,B,5 3,C,1
SELECT try('1,X,4 2,Y,5 3,Z,1', '{"version": "n"}');  -- 1 stale, 2 updated, 3 updated => 1,A,5 2,Y,5 3,Z,1
-- An input that equals its row is still judged by only_if and by ties.
SELECT try('1,A,5 2,B,5 3,C', '{"only_if": {"code": ["A", "C"]}}');  -- 2 skipped => 1,A,5 2,B,5 3,C
SELECT try('1,A,5 2,B,5 3,C,1', '{"version": "n", "ties": "stale"}');  -- 1 stale, 2 stale, 3 updated => 1,A,5 2,B,5 3,C,1
-- A value that a rule leaves in place is not given up, and one that it drops is not needed.
SELECT try('1,B 2,A 3', '{"columns": {"code": "insert_only"}}');  -- nothing => 1,A,5 2,B,5 3,C
SELECT try('1,B,9 2,X,1 3,C,1', '{"version": "n", "max_rejects": 1}');  -- 1 23505, 2 stale, 3 updated => 1,A,5 2,B,5 3,C,1

TRUNCATE t;
INSERT INTO t (id, tags, doc) VALUES (1, '{a}', '{"a": {"b": 1}}');
SELECT try('[{"id": 1, "tags": ["b", "a", "b"]}]', '{"columns": {"tags": "union"}}');  -- 1 updated => 1,,,"{a,b}","{""a"": {""b"": 1}}"
SELECT try('[{"id": 1, "doc": {"a": {"b": null}}}]', '{"columns": {"doc": "merge"}}');  -- 1 updated => 1,,,{a},"{""a"": {}}"
SELECT try('[{"id": 1, "doc": {"a": 2}}]', '{"columns": {"doc": "merge_shallow"}}');  -- 1 updated => 1,,,{a},"{""a"": 2}"
-- A patch that equals the stored document still removes the keys that are null in it.
UPDATE t SET doc = '{"a": null}';
SELECT try('[{"id": 1, "doc": {"a": null}}]', '{"columns": {"doc": "merge"}}');  -- 1 updated => 1,,,{a},{}

DROP SCHEMA sync_options CASCADE;
