-- How upsert_sync matches inputs to rows, and what it reports.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_matching;
SET search_path = sync_matching, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

SET DateStyle = ISO;
-- No input gives "local", so it shows which stored row an input became.
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, born date, local text DEFAULT 'new');

-- A first load.
SELECT try('1,A 2,B');  -- 1 inserted, 2 inserted => 1,A,,new 2,B,,new
SELECT try('');  -- nothing => empty

-- The first key claims first, and a claimed row is no match for another input.
CALL store('1,A,,one');
SELECT try('2,A 1,B', keys => '{id,code}');  -- 1 inserted, 2 updated => 1,B,,one 2,A,,new
SELECT try('2,A 1,B', keys => '{code,id}');  -- 1 updated, 2 inserted => 1,B,,new 2,A,,one
SELECT try('3,A');  -- 1 inserted, deleted 1 => 3,A,,new
SELECT try('3,A', keys => '{id,code}');  -- 1 updated => 3,A,,one
SELECT try(',A,2001-02-03', keys => '{id,code}');  -- 1 updated => 1,A,2001-02-03,one
-- '{*}' finds the row, but does not allow a change of its primary key.
SELECT try('3,A', keys => '{*}');  -- nothing => 1,A,,one

-- An input that equals its row claims it too.
SELECT try('1 2,A', '{"max_rejects": -1}', '{id,code}');  -- 2 23505 => 1,A,,one

-- A second key that matches an unclaimed row is a conflict. As a reject it keeps both rows.
CALL store('1,A,,one 2,B,,two');
SELECT try('1,B', keys => '{id,code}');  -- fails with 23U01
SELECT try('1,B', '{"max_rejects": 1}', '{id,code}');  -- 1 23U01 => 1,A,,one 2,B,,two
SELECT try('1,B', '{"delete": false}', '{id,code}');  -- fails with 23U01
SELECT error->'ids', old FROM upsert_sync(NULL::t, feed('1,B'), '{id,code}', '{"max_rejects": 1}');  -- ["1", "2"]|NULL
SELECT try('1,B 2,C', keys => '{id,code}');  -- 1 updated, 2 updated => 1,B,,one 2,C,,two
SELECT try('1,B');  -- 1 updated, deleted 2 => 1,B,,one

-- Inputs that share a key value are all rejected, whether they are new, changed or equal.
SELECT try('1,A 2,B 3,C 4,C', keys => '{id,code}');  -- fails with 23U03
SELECT try('1,A 2,B 3,C 4,C', '{"max_rejects": 1}', '{id,code}');  -- fails with 23U03
SELECT try('1,A 2,B 3,C 4,C', '{"max_rejects": 2}', '{id,code}');  -- 3 23U03, 4 23U03 => 1,A,,one 2,B,,two
SELECT try('1,A 2,B 1,A', '{"max_rejects": -1}');  -- 1 23U03, 3 23U03 => 1,A,,one 2,B,,two
SELECT try('1,A 2,B 1,C', '{"max_rejects": -1}');  -- 1 23U03, 3 23U03 => 1,A,,one 2,B,,two
SELECT try('1,A 2,B 3,A', '{"max_rejects": -1}', '{id,code}');  -- 1 23U03, 3 23U03 => 1,A,,one 2,B,,two
SELECT try('1,A 2,A', '{"max_rejects": -1}', '{id,code}');  -- 1 23U03, 2 23U03 => 1,A,,one 2,B,,two
SELECT try('1,A 2,B 01,A', '{"max_rejects": -1}');  -- 1 23U03, 3 23U03 => 1,A,,one 2,B,,two
-- NULL is no shared value.
SELECT try('1,null 2,null 3,null', keys => '{id,code}');  -- 1 updated, 2 updated, 3 inserted => 1,,,one 2,,,two 3,,,new
-- The detail gives the positions.
SELECT ord, error->>'detail'
FROM upsert_sync(NULL::t, feed('7,X 1,A 7,Y 2,B 7,Z'), '{id}', '{"max_rejects": -1}');

-- With "last", the last one counts.
BEGIN;
SELECT sync('1,X 2,B 1,Y 3,C 3,D', '{"duplicates": "last"}');  -- 1 skipped, 3 updated, 4 skipped, 5 inserted
TABLE stored;  -- 1,Y,,one 2,B,,two 3,D,,new
SELECT sync('1,X 2,B 1,Y 3,D 3,D', '{"duplicates": "last"}');  -- 1 skipped, 4 skipped
SELECT sync('1,Y 2,B 3,D 1,Z', '{"duplicates": "last"}');  -- 1 skipped, 4 updated
-- An earlier one does not stand in for a last one that is rejected.
SELECT sync('1,Q 2,B 3,D 1,R,never', '{"duplicates": "last", "max_rejects": 1}');  -- 1 skipped, 4 22007
TABLE stored;  -- 1,Z,,one 2,B,,two 3,D,,new
ROLLBACK;

-- Every result column. The inputs come first and in order, then the deletes.
CALL store('1,A,,one 2,B,,two 3,C,,three 4,D,,four');
PREPARE results (jsonb) AS
  SELECT ord, action, new, old, changed, error->>'code', error->'input'
  FROM upsert_sync(NULL::t, feed('5,E 4,D,never 3,C 2,Z,2001-02-03'), '{id}', '{"max_rejects": 1}' || $1);
BEGIN;
SAVEPOINT start;
EXECUTE results('{}');
ROLLBACK TO start;
EXECUTE results('{"results": "all"}');
ROLLBACK TO start;
EXECUTE results('{"results": "all", "returning": "local"}');
ROLLBACK TO start;
EXECUTE results('{"returning": []}');
ROLLBACK TO start;
-- A LIMIT on the results does not limit the writes.
SELECT action FROM upsert_sync(NULL::t, feed('5,E 6,F'), '{id}') LIMIT 1;  -- inserted
TABLE stored;  -- 5,E,,new 6,F,,new
ROLLBACK;

-- Missing fields keep their values, and null clears them.
CALL store('1,A,2001-02-03,one 2,B,2001-02-03,two');
SELECT try('1 2,,null');  -- 2 updated => 1,A,2001-02-03,one 2,B,,two
SELECT try('1,null,null 2,C,null', '{"skip_nulls": true}');  -- 2 updated => 1,A,2001-02-03,one 2,C,2001-02-03,two

-- "insert": false only updates and deletes, "delete": false only updates and inserts.
CALL store('1,A,,one 2,B,,two');
SELECT try('1,C 3,D', '{"insert": false}');  -- 1 updated, 2 unmatched, deleted 2 => 1,C,,one
SELECT try('1,C 3,D', '{"delete": false}');  -- 1 updated, 2 inserted => 1,C,,one 2,B,,two 3,D,,new
SELECT try('', '{"delete": false}');  -- nothing => 1,A,,one 2,B,,two
SELECT try('3,B', '{"delete": false}');  -- fails with 23505

-- A third key.
DROP TABLE t;
CREATE TABLE t (id int UNIQUE, b int UNIQUE, c int UNIQUE, local text DEFAULT 'new');
CALL store('1,1,1,one 2,2,2,two 3,3,3,three');
SELECT try('9,9,3 8,2,1 1,7,7', keys => '{id,b,c}');  -- 1 updated, 2 updated, 3 updated => 1,7,7,one 8,2,1,two 9,9,3,three
SELECT try('8,2,3 1,1,1', '{"max_rejects": 1}', '{id,b,c}');  -- 1 23U01 => 1,1,1,one 2,2,2,two 3,3,3,three
SELECT try('8,1,2 1,7,7', keys => '{id,b,c}');  -- 1 updated, 2 updated, deleted 3 => 1,7,7,one 8,1,2,two

-- No input can name a row whose key is NULL, so it is missing from every feed.
CALL store('1,1,1,one ,2,2,two');
SELECT try('1');  -- deleted => 1,1,1,one

DROP SCHEMA sync_matching CASCADE;
