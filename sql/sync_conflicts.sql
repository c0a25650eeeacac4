-- The option conflicts of upsert_sync.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_conflicts;
SET search_path = sync_conflicts, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE FUNCTION first_key(rows text, options jsonb DEFAULT '{}', keys text[] DEFAULT '{id,code}') RETURNS text
RETURN try(rows, options || '{"conflicts": "first_key"}', keys);

-- Returns the detail of each rejected input. It leaves the table as it was.
CREATE FUNCTION why(rows text, options jsonb, keys text[] DEFAULT '{id,code}') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  details text;
BEGIN
  EXECUTE $query$SELECT string_agg(error->>'detail', ' ') FROM upsert_sync(NULL::t, $1, $2, $3) WHERE error->>'code' = '23505'$query$
  INTO details USING feed(rows), keys, options || '{"conflicts": "first_key", "max_rejects": -1}';
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
  RETURN details;
END $$;

CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, v int, gone bool, mail text UNIQUE);
CALL store('1,A 2,B');

-- The row that only a weaker key matches is missing from the feed, and counts as a delete.
SELECT try('1,B', '{"conflicts": "error"}', '{id,code}');  -- fails with 23U01
SELECT first_key('1,B');  -- 1 updated, deleted 2 => 1,B
SELECT first_key('1,B', '{"max_deletes": 0}');  -- fails with 23U04
SELECT first_key('1,B', '{}', '{code,id}');  -- 1 updated, deleted 1 => 1,B
SELECT sync('1,B', '{"conflicts": "first_key", "dry_run": true}', '{id,code}');  -- 1 updated, deleted 2
-- A row that another input claims is none of those.
SELECT first_key('1,B 2,C');  -- 1 updated, 2 updated => 1,B 2,C
CALL store('1,A 2,B 3,C,,,m 4,D');
SELECT first_key('1,B,,,m 5,D', '{}', '{id,code,mail}');  -- 1 updated, 2 updated, deleted 2, deleted 3 => 1,B,,,m 5,D
SELECT first_key('1,B,,,m 5,C', '{}', '{id,code,mail}');  -- fails with 23505
SELECT first_key('1,B,,,m 5,C,,,n', '{}', '{id,code,mail}');  -- 1 updated, 2 updated, deleted 2, deleted 4 => 1,B,,,m 5,C,,,n

-- If the row stays and keeps the value, the input is 23505, and the detail says why.
CALL store('1,A,1 2,B,2');
SELECT first_key('1,B', '{"delete": false}');  -- fails with 23505
SELECT why('1,B', '{"delete": false, "dry_run": true}');
SELECT why('1,B,1', '{"within": "v"}');
SELECT why('1,B', '{"unless": {"v": 2}}');
SELECT why('1,B', '{"soft_delete": "gone"}');
SELECT first_key('1,B', '{"soft_delete": "gone", "max_rejects": 1}');  -- 1 23505, deleted 2 => 1,A,1 2,B,2,t
UPDATE t SET gone = true WHERE id = 2;
SELECT why('1,B', '{"soft_delete": "gone"}');
CALL store('1,A,1 2,B,2');
CREATE TABLE child (id int REFERENCES t);
INSERT INTO child VALUES (2);
SELECT first_key('1,B');  -- fails with 23503
SELECT first_key('1,B', '{"max_rejects": 2}');  -- 1 23505, 23503 2 => 1,A,1 2,B,2
SELECT why('1,B', '{}');
DROP TABLE child;

-- It may stay if the input does not take the value.
SELECT first_key('1,B,7', '{"delete": false, "columns": {"code": "insert_only"}}');  -- 1 updated => 1,A,7 2,B,2
SELECT first_key('1,B,0', '{"delete": false, "version": "v"}');  -- 1 stale => 1,A,1 2,B,2

-- An input that cannot be read, or is a duplicate, keeps every row that its keys match.
SELECT first_key('1,B,x', '{"max_rejects": -1}');  -- 1 22P02 => 1,A,1 2,B,2
SELECT first_key('1,B 1,C', '{"max_rejects": -1}');  -- 1 23U03, 2 23U03 => 1,A,1 2,B,2
CALL store('1,A 2,B,,,m 3,C');
SELECT why('1,B 3,C,x,,m', '{}', '{id,code,mail}');
-- One that is superseded keeps just the row that it stands for.
SELECT sync('1,B 1,B 3', '{"conflicts": "first_key", "duplicates": "last", "dry_run": true}', '{id,code}');  -- 1 skipped, 2 updated, deleted 2
SELECT why('2,B 1,B 3', '{"duplicates": "last"}');

-- A row outside the scope is in the way as ever, and is not named.
CALL store('1,A,1 2,B,2');
SELECT why('1,B', '{"scope": {"v": 1}}');

-- A partial index frees the value of a marked row.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text, gone bool NOT NULL DEFAULT false);
CREATE UNIQUE INDEX ON t (code) WHERE NOT gone;
INSERT INTO t VALUES (1, 'A'), (2, 'B');
SELECT first_key('1,B', '{"soft_delete": "gone"}');  -- 1 updated, deleted 2 => 1,B,f 2,B,t

-- With no unique index, all the rows of a weaker key go, and none is doubled. Two rows of the key
-- that claims are still a conflict.
DROP TABLE t;
CREATE TABLE t (id int, code text);
CALL store('1,A 2,B 3,B');
SET article_upsert.locking = 'table';
SELECT first_key('1,B');  -- 1 updated, deleted 2, deleted 3 => 1,B
SELECT first_key('1,B', '{"delete": false}');  -- fails with 23505
SELECT first_key('4,B');  -- fails with 23U01
-- If a row keeps a value that another has taken, the sync fails, whatever max_rejects is.
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_ARGV[0] = 'loudly' THEN RAISE 'no'; END IF;
  UPDATE t SET code = NULL WHERE id = OLD.id AND code IS NOT NULL AND TG_ARGV[0] = 'freeing';
  RETURN NULL;
END $$;
CREATE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW WHEN (OLD.id = 3) EXECUTE FUNCTION keep(loudly);
SELECT first_key('1,B 4,C', '{"max_rejects": -1}');  -- fails with 23505
CREATE OR REPLACE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW WHEN (OLD.id = 3) EXECUTE FUNCTION keep();
SELECT first_key('1,B');  -- fails with 23505
SELECT first_key('1,B', '{"columns": {"code": "insert_only"}}');  -- deleted 2, skipped 3 => 1,A 3,B
CREATE OR REPLACE TRIGGER keep BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION keep(freeing);
SELECT first_key('1,B');  -- 1 updated, skipped 2, skipped 3 => 1,B 2 3
DROP TRIGGER keep ON t;
-- That is so without first_key too: for an input that is rejected, stale, or silent on the value.
ALTER TABLE t ADD v int CHECK (v > 0);
CALL store('1,A,2 5,C,2');
SELECT try('1,B,0 5,A', '{"max_rejects": -1}', '{id,code}');  -- fails with 23505
SELECT try('1,B,1 5,A,2', '{"version": "v"}', '{id,code}');  -- fails with 23505
SELECT try('1 5 7,A', '{}', '{id,code}');  -- fails with 23505
SELECT try('1,C 5,A', '{}', '{id,code}');  -- 1 updated, 2 updated => 1,C,2 5,A,2
SELECT try('1,B 5,A,0 7,D', '{"max_rejects": -1}', '{id,code}');  -- 1 updated, 2 23514, 3 inserted => 1,B,2 5,C,2 7,D
-- Rows that had one value before may keep it.
CALL store('1,A 2,A');
SELECT try('1,A,3 2', '{}', '{id,code}');  -- 1 updated => 1,A,3 2,A
RESET article_upsert.locking;

-- The check of the result does not miss the displaced row.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, v int);
CALL store('1,A 2,B 3,C');
CREATE FUNCTION count_deletes() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE t SET v = 1 WHERE id = 3; RETURN NULL; END';
CREATE TRIGGER count_deletes AFTER DELETE ON t FOR EACH ROW EXECUTE FUNCTION count_deletes();
SELECT first_key('1,B 3,C');  -- 1 updated, deleted 2 => 1,B 3,C,1

\set VERBOSITY default
SELECT FROM upsert_sync(NULL::t, feed('1,B'), '{id,code}');
SELECT FROM upsert_sync(NULL::t, feed('1,B'), '{id,code}', '{"conflicts": "first_key", "delete": false}');
SELECT FROM upsert_sync(NULL::t, '[]', '{id}', '{"conflicts": "first"}');

DROP SCHEMA sync_conflicts CASCADE;
