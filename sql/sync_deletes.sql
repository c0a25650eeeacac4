-- upsert_sync never deletes by accident.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_deletes;
SET search_path = sync_deletes, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, code varchar(3) UNIQUE, born date, v int CHECK (v > 0));
CALL store('1,A 2,B 3,C');

-- A rejected input keeps its row, whatever its fault. Row 3 shows that the call does delete.
SELECT try('1,A 2,B,never');  -- fails with 22007
SELECT try('1,A 2,B,never', '{"max_rejects": 1}');  -- 2 22007, deleted 3 => 1,A 2,B
SELECT try('1,A 2,long', '{"max_rejects": 1}');  -- 2 22001, deleted 3 => 1,A 2,B
SELECT try('1,A 2,B,,0', '{"max_rejects": 1}');  -- 2 23514, deleted 3 => 1,A 2,B
SELECT try('1,A 2,A', '{"max_rejects": 1}');  -- 2 23505, deleted 3 => 1,A 2,B
SELECT try('1,A 2,B 2,X', '{"max_rejects": 2}');  -- 2 23U03, 3 23U03, deleted 3 => 1,A 2,B
SELECT try('[{"id": 1}, {"id": 2, "a": 1}]', '{"max_rejects": 1}');  -- 2 42703, deleted 3 => 1,A 2,B
SELECT try('1,A 2,X', '{"max_rejects": 1, "columns": {"code": "set_once"}}');  -- 2 23U02, deleted 3 => 1,A 2,B
SELECT try('1,A,,1 2,B', '{"max_rejects": 1, "version": "v"}');  -- 1 updated, 2 22004, deleted 3 => 1,A,,1 2,B

-- Any readable key protects, also when another key, or an earlier field, is the fault.
SELECT try('1,A x,B', '{"max_rejects": 1}', '{id,code}');  -- 2 22P02, deleted 3 => 1,A 2,B
SELECT try('1,A 2,long', '{"max_rejects": 1}', '{code,id}');  -- 2 22001, deleted 3 => 1,A 2,B
SELECT try('1,A x,B,never,x', '{"max_rejects": 1}', '{id,code}') LIKE '%deleted 3 => 1,A 2,B';  -- t
SELECT try('1,B,never', '{"max_rejects": 1}', '{id,code}');  -- 1 22007, deleted 3 => 1,A 2,B
SELECT try('[{"Key": 1}, {"Key": 2, "born": "never"}]', '{"max_rejects": 1, "rename": {"Key": "id"}}');
                                                              -- 2 22007, deleted 3 => 1,A 2,B
-- The same from a staging table and from records.
CREATE TABLE stage (born text, id text);
INSERT INTO stage VALUES (NULL, '1'), ('never', '2');
BEGIN;
SELECT action, (old).id FROM upsert_sync(NULL::t, 'stage'::regclass, '{id}', '{"max_rejects": 1}');  -- rejected|2, deleted|3
SELECT action, (old).id FROM upsert_sync(NULL::t, ARRAY(SELECT stage FROM stage), '{id}', '{"max_rejects": 1}');  -- rejected|2
TABLE stored;  -- 1,A 2,B
ROLLBACK;

-- A rejected input with no readable key could mean any row, so it fails the call.
SELECT try('1,A x,B', '{"max_rejects": -1}');  -- fails with 22P02
SELECT try('1,A ,B', '{"max_rejects": -1}');  -- fails with 22004
SELECT try('1,A null,B', '{"max_rejects": -1}');  -- fails with 22004
SELECT try('1,A null,B', '{"max_rejects": -1, "skip_nulls": true}');  -- fails with 22004
SELECT try('1,A x,null', '{"max_rejects": -1}', '{id,code}');  -- fails with 22P02
SELECT try('[{"id": 1}, {"ID": 2}]', '{"max_rejects": -1}');  -- fails with 42703
SELECT try('[{"id": 1}, {"ID": 2}]', '{"max_rejects": -1, "unknown_fields": "ignore"}');  -- fails with 22004
SELECT try('[{"id": 1}, {}]', '{"max_rejects": -1}');  -- fails with 22004
SELECT try('[{"id": 1}, 2]', '{"max_rejects": -1}');  -- fails with 22023
SELECT try('[{"id": 1}, null]', '{"max_rejects": -1}');  -- fails with 22023
SELECT try('1,A ,B', '{"max_rejects": -1, "insert": false}');  -- fails with 22004
SELECT FROM upsert_sync(NULL::t, ARRAY[(1, 'A', NULL, NULL)::t, NULL], '{id}', '{"max_rejects": -1}');  -- 22023
SELECT try('1,A x,B', '{"max_rejects": -1, "delete": false}');  -- 2 22P02 => 1,A 2,B 3,C
-- No key is readable in an element that jsonb cannot hold.
SELECT FROM upsert_sync(NULL::t, '[{"id": 1}, {"id": 2, "code": "\u0000"}, {"id": 3}]'::json, '{id}', '{"max_rejects": 1}');  -- 22P05

-- An input that writes nothing still keeps its row.
CALL store('1,A,,5 2,B,,5 3,C,,5');
SELECT try('1,X,,4 2,Y,,5', '{"version": "v", "ties": "stale"}');  -- 1 stale, 2 stale, deleted 3 => 1,A,,5 2,B,,5
SELECT try('1,X 2,Y', '{"only_if": {"code": ["A", "C"]}}');  -- 1 updated, 2 skipped, deleted 3 => 1,X,,5 2,B,,5
-- only_if guards a delete too.
SELECT try('1,X', '{"only_if": {"code": ["A", "C"]}}');  -- 1 updated, skipped 2, deleted 3 => 1,X,,5 2,B,,5
SELECT try('1,X 2,Y', '{"columns": {"*": "insert_only"}}');  -- deleted 3 => 1,A,,5 2,B,,5
SELECT try('1,null null,B', '{"skip_nulls": true}', '{id,code}');  -- deleted 3 => 1,A,,5 2,B,,5
SELECT try('[{"id": 1, "a": 1}, {"id": 2}]', '{"unknown_fields": "ignore"}');  -- deleted 3 => 1,A,,5 2,B,,5
-- So does a duplicate that a later one overrides.
BEGIN;
SELECT sync('1,A 2,X 4,X', '{"duplicates": "last"}', '{id,code}');  -- 2 skipped, 3 inserted, deleted 3
TABLE stored;  -- 1,A,,5 2,B,,5 4,X
ROLLBACK;

-- An empty feed deletes nothing unless the caller allows it, in whatever form it comes.
TRUNCATE stage;
SELECT try('');  -- fails with 23U04
SELECT try('', '{"max_rejects": -1}');  -- fails with 23U04
SELECT FROM upsert_sync(NULL::t, '[]', '{id}');  -- 23U04
SELECT FROM upsert_sync(NULL::t, 'stage'::regclass, '{id}');  -- 23U04
SELECT FROM upsert_sync(NULL::t, ARRAY(SELECT stage FROM stage), '{id}');  -- 23U04
SELECT FROM upsert_sync(NULL::t, (SELECT jsonb_agg(stage) FROM stage), '{id}', '{"max_deletes": -1}');  -- 22004
SELECT FROM upsert_sync(NULL::t, 'null'::jsonb, '{id}', '{"max_deletes": -1}');  -- 22023
SELECT FROM upsert_sync(NULL::t, '', '{id}', '{"max_deletes": -1}');  -- 22P02
SELECT FROM upsert_sync(NULL::t, '{}', '{id}', '{"max_deletes": -1, "max_rejects": -1}');  -- 22004
SELECT FROM upsert_sync(NULL::t, '[{"id": 1}, {"id"'::text, '{id}', '{"max_rejects": -1}');  -- 22P02
SELECT try('', '{"max_deletes": -1}');  -- deleted 1, deleted 2, deleted 3 => empty
SELECT try('', '{"max_deletes": 3}');  -- deleted 1, deleted 2, deleted 3 => empty

-- A limit is a number, or a share of the rows in scope. It is never a reject.
SELECT try('1', '{"max_deletes": 2}');  -- deleted 2, deleted 3 => 1,A,,5
SELECT try('1,X 4', '{"max_deletes": 1, "max_rejects": -1}');  -- fails with 23U04
SELECT try('1 2', '{"max_deletes": 0}');  -- fails with 23U04
SELECT try('1 2 3,X', '{"max_deletes": 0}');  -- 3 updated => 1,A,,5 2,B,,5 3,X,,5
SELECT try('1 2 4 5 6', '{"max_deletes": "33%"}');  -- fails with 23U04
SELECT try('1 2', '{"max_deletes": "34%"}');  -- deleted 3 => 1,A,,5 2,B,,5
SELECT try('', '{"max_deletes": "100%"}');  -- deleted 1, deleted 2, deleted 3 => empty
-- The error gives the counts.
\set VERBOSITY default
\set SHOW_CONTEXT never
SELECT sync('1', '{"max_deletes": 1}');
SELECT sync('');
\set VERBOSITY sqlstate

-- By default, it takes both more than 100 rows and more than a quarter to stop a sync.
CREATE FUNCTION shrink(stored int, missing int, options jsonb DEFAULT '{}') RETURNS bigint LANGUAGE sql AS $$
  TRUNCATE t;
  INSERT INTO t SELECT generate_series(1, stored);
  SELECT count(*) FROM upsert_sync(NULL::t, ARRAY(SELECT q FROM generate_series(missing + 1, stored) id, LATERAL (SELECT id) q),
                                   '{id}', options) WHERE action = 'deleted' $$;
SELECT shrink(101, 100);  -- 100
SELECT shrink(102, 101);  -- 23U04
SELECT shrink(403, 101);  -- 23U04
SELECT shrink(404, 101);  -- 101
SELECT shrink(102, 101, '{"max_deletes": 101}');  -- 101
SELECT shrink(1000, 100, '{"max_deletes": "10%"}');  -- 100
SELECT shrink(1000, 101, '{"max_deletes": "10%"}');  -- 23U04
DROP FUNCTION shrink;

-- A delete that fails is a reject, and the row keeps its values.
CALL store('1,A 2,B 3,C');
CREATE TABLE child (id int REFERENCES t);
INSERT INTO child VALUES (2);
SELECT try('1');  -- fails with 23503
SELECT try('1', '{"max_rejects": 1}');  -- 23503 2, deleted 3 => 1,A 2,B
SELECT try('1,B', '{"max_rejects": 2}');  -- 1 23505, 23503 2, deleted 3 => 1,A 2,B
SELECT try('1,A,never', '{"max_rejects": 1}') LIKE 'fails with 2%';  -- t
DROP TABLE child;

-- A trigger can keep a row or refuse its delete, and a cancel undoes the deletes before it.
CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  CASE (CASE WHEN OLD.id = 2 THEN current_setting('test.reaction') END)
    WHEN 'keep' THEN RETURN NULL;
    WHEN 'raise' THEN RAISE 'no';
    WHEN 'cancel' THEN PERFORM pg_cancel_backend(pg_backend_pid()), pg_sleep(300);
    ELSE
  END CASE;
  RETURN coalesce(NEW, OLD);
END $$;
CREATE TRIGGER react BEFORE UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION react();
SET test.reaction = keep;
SELECT try('1');  -- skipped 2, deleted 3 => 1,A 2,B
SELECT try('1 2,X');  -- 2 skipped, deleted 3 => 1,A 2,B
SET test.reaction = raise;
SELECT try('1', '{"max_rejects": 1}');  -- P0001 2, deleted 3 => 1,A 2,B
SELECT try('1 2,X', '{"max_rejects": 1}');  -- 2 P0001, deleted 3 => 1,A 2,B
SET test.reaction = cancel;
SELECT sync('4', '{"max_rejects": -1}');  -- 57014
SELECT sync('2,C', '{"max_rejects": -1}');  -- 57014
TABLE stored;  -- 1,A 2,B 3,C

-- A source that fails half way is not a short feed.
CREATE VIEW failing AS SELECT id / sign(3 - id)::int AS id FROM generate_series(1, 3) AS id;
SELECT FROM upsert_sync(NULL::t, 'failing'::regclass, '{id}', '{"max_rejects": -1}');  -- 22012

-- A cascade within the table does not take a row that the feed has, or that a reject protects.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE, v int);
CALL store('1 2,1 3');
SELECT try('2,1 3');  -- fails with 23503
SELECT try('2 3', '{"max_rejects": -1}');  -- 23503 1 => 1 2,1 3
SELECT try('2,3,x 3', '{"max_rejects": -1}');  -- 1 22P02, 23503 1 => 1 2,1 3
SELECT try('2,9 3', '{"max_rejects": -1}');  -- 1 23503, 23503 1 => 1 2,1 3

-- Nor does SET NULL rewrite such a row. A child whose parent the feed does not give may follow.
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON DELETE SET NULL;
SELECT try('2,1 3');  -- fails with 23503
SELECT try('2,1 3', '{"max_rejects": -1}');  -- 23503 1 => 1 2,1 3
SELECT try('2,1,x 3', '{"max_rejects": -1}');  -- 1 22P02, 23503 1 => 1 2,1 3
SELECT try('2 3');  -- deleted 1 => 2 3

-- A delete that RESTRICT refuses is tried again after the one that clears its way.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY);
CREATE TABLE links (owner int REFERENCES t ON DELETE CASCADE, target int REFERENCES t ON DELETE RESTRICT);
CALL store('1 2 3');
INSERT INTO links VALUES (2, 1);
SELECT try('3');  -- deleted 1, deleted 2 => 3
DROP TABLE links;

-- A default is no stand-in for a misspelt part of a key.
DROP TABLE t;
CREATE TABLE t (id int, region text DEFAULT 'eu', PRIMARY KEY (id, region));
CALL store('1,us 2,us');
SELECT try('[{"id": 1, "Region": "us"}, {"id": 2, "region": "us"}]', '{"max_rejects": -1}', '{"id,region"}');
                                                              -- fails with 42703

-- A trigger that rewrites the key hides the row from its input. It is not replaced on every run.
DROP TABLE t;
CREATE TABLE t (id serial PRIMARY KEY, email text UNIQUE, v int CHECK (v > 0));
CREATE FUNCTION lower_email() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN NEW.email := lower(NEW.email); RETURN NEW; END';
CREATE TRIGGER lower_email BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION lower_email();
SELECT sync(',Ann', keys => '{email}');  -- 1 inserted
SELECT try(',Ann', '{"max_rejects": -1}', '{email}');  -- fails with 27000
SELECT try(',Ann ,bob,0', '{"max_rejects": -1}', '{email}');  -- fails with 27000
SELECT try(',Ann', '{"delete": false}', '{email}');  -- fails with 23505

-- A row that a trigger moves out of the call's reach is not deleted.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, grp int);
CALL store('1,1 2,1 3,1');
CREATE FUNCTION move_3() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN UPDATE t SET grp = 2 WHERE id = 3 AND grp = 1; RETURN OLD; END';
CREATE TRIGGER move_3 BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION move_3();
SELECT try('1,1', '{"scope": {"grp": 1}}');  -- fails with 27000
SELECT try('1,1', '{"within": "grp"}');  -- fails with 27000

-- An input needs a key even where the table generates it, or each run would replace its row.
DROP TABLE t;
CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY (START 10) PRIMARY KEY, v int);
CALL store('1,1 2,2');
SELECT try('1 ,2', '{"max_rejects": -1}');  -- fails with 22004
SELECT try('1 x,2', '{"max_rejects": -1}');  -- fails with 22P02
SELECT try('1 ,x', '{"max_rejects": -1}');  -- fails with 22P02
SELECT try('[{"id": 1}, {"ID": 2}]', '{"max_rejects": -1}');  -- fails with 42703

-- A soft delete keeps the row and its id, and happens once.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, gone boolean, local text, gone_at timestamptz, at timestamptz);
CALL store('1,A,f,one');
SELECT try('', '{"soft_delete": "gone"}');  -- fails with 23U04
SELECT action, new, old, changed FROM upsert_sync(NULL::t, '[]', '{id}', '{"soft_delete": "gone", "max_deletes": -1}');
                                                              -- deleted|(1,A,t,one,,)|(1,A,f,one,,)|NULL
SELECT try('', '{"soft_delete": "gone"}');  -- nothing => 1,A,t,one
SELECT try('2,B', '{"soft_delete": "gone", "max_deletes": 0}');  -- 1 inserted => 1,A,t,one 2,B
SELECT try('1,A', '{"soft_delete": "gone"}');  -- 1 updated => 1,A,f,one
SELECT try('1,A,t', '{"soft_delete": "gone"}');  -- nothing => 1,A,t,one
-- It gives up no value that the index still holds.
CALL store('1,A,f,one');
SELECT try('2,A', '{"soft_delete": "gone", "max_rejects": 1}');  -- 1 23505, deleted 1 => 1,A,t,one
-- A timestamp is set to now(), as are the touch columns.
BEGIN;
SELECT sync('2,B', '{"soft_delete": "gone_at", "columns": {"at": "touch"}}');  -- 1 inserted, deleted 1
SELECT gone_at = now(), at = now() FROM t WHERE id = 1;  -- t|t
SELECT sync('1,A 2,B', '{"soft_delete": "gone_at"}');  -- 1 updated
SELECT gone_at FROM t WHERE id = 1;  -- NULL
ROLLBACK;
-- A partial index lets the value go.
ALTER TABLE t DROP CONSTRAINT t_code_key;
CREATE UNIQUE INDEX ON t (code) WHERE gone IS NOT TRUE;
SELECT try('2,A', '{"soft_delete": "gone"}');  -- 1 inserted, deleted 1 => 1,A,t,one 2,A
CALL store('1,A,t,one 2,A,f,two');
SELECT try('1,A', '{"soft_delete": "gone"}');  -- 1 updated, deleted 2 => 1,A,f,one 2,A,t,two

DROP SCHEMA sync_deletes CASCADE;
