-- After a sync the row of every input is there, whatever else has written to the table.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_result;
SET search_path = sync_result, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

-- One partition has a foreign key to itself.
CREATE TABLE t (id int, parent int, part int DEFAULT 1, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
CREATE TABLE t1 PARTITION OF t (UNIQUE (id)) FOR VALUES IN (1);
ALTER TABLE t1 ADD FOREIGN KEY (parent) REFERENCES t1 (id) ON DELETE CASCADE;
CALL store('1,,1 2,1,1 3,2,1 4,,1');
SELECT try('2,1 3,2 4', '{"max_deletes": 1}', '{"id,part"}');  -- fails with 23503
SELECT try('2,1 3,2 4', '{"max_rejects": 1}', '{"id,part"}');  -- 23503 1 => 1,,1 2,1,1 3,2,1 4,,1
SELECT try('2,null 3,2 4', '{}', '{"id,part"}');  -- 1 updated, deleted 1 => 2,,1 3,2,1 4,,1
SELECT try('1 2 3 4', '{"park": {"id": 0}}', '{"id,part"}');  -- fails with 22023

-- The partitioned table has it.
ALTER TABLE t1 DROP CONSTRAINT t1_parent_fkey, DROP CONSTRAINT t1_id_key;
ALTER TABLE t ADD FOREIGN KEY (parent, part) REFERENCES t ON DELETE CASCADE;
SELECT try('2,1 3,2 4', '{"max_deletes": 1}', '{"id,part"}');  -- fails with 23503
SELECT try('2,null 3,2 4', '{}', '{"id,part"}');  -- 1 updated, deleted 1 => 2,,1 3,2,1 4,,1
SELECT try('1 2 3 4', '{"park": {"id": 0}}', '{"id,part"}');  -- fails with 22023
DROP TABLE t;

-- The target is a partition, whose parent has the foreign key and other column numbers.
CREATE TABLE whole (parent int, id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE t (id int NOT NULL, parent int);
ALTER TABLE whole ATTACH PARTITION t DEFAULT;
ALTER TABLE whole ADD FOREIGN KEY (parent) REFERENCES whole ON DELETE SET NULL;
CALL store('1 2,1');
SELECT try('2,1');  -- fails with 23503
SELECT try('2');  -- deleted 1 => 2
DROP TABLE whole;

-- The way leads through another table.
CREATE TABLE t (id int PRIMARY KEY, dept int, name text);
CREATE TABLE dept (id int PRIMARY KEY, head int REFERENCES t ON DELETE CASCADE);
CALL store('1 2,10 3,10');
INSERT INTO dept VALUES (10, 1);
ALTER TABLE t ADD FOREIGN KEY (dept) REFERENCES dept ON DELETE SET NULL;
SELECT try('2,10');  -- fails with 23503
SELECT try('2,10', '{"max_rejects": -1}');  -- fails with 23503
SELECT try('2,10,Ann');  -- fails with 23503
SELECT try('2 3,10');  -- fails with 23503
SELECT try('2,x', '{"max_rejects": 1}');  -- fails with 23503
SELECT try('2', '{"scope": {"dept": 10}}');  -- deleted 3 => 1 2,10
-- A row whose input does not give the column follows the foreign key.
SELECT try('2 3,null');  -- 2 updated, deleted 1 => 2 3
SELECT try('2,,Ann');  -- 1 updated, deleted 1, deleted 3 => 2,,Ann
\set VERBOSITY default
SELECT * FROM upsert_sync(NULL::t, '[{"id": 2, "dept": 10}]', '{id}');
\set VERBOSITY sqlstate
DROP TABLE t, dept;

-- The foreign key takes a row out of the scope.
CREATE TABLE t (id int PRIMARY KEY, root int REFERENCES t ON DELETE SET NULL, name text);
CALL store('1,1 2,1');
SELECT try('2', '{"scope": {"root": 1}}');  -- fails with 23503
SELECT try('2,,Ann', '{"scope": {"root": 1}}');  -- fails with 23503
DROP TABLE t;

-- A trigger stores keys in lower case.
CREATE TABLE t (id serial PRIMARY KEY, email text UNIQUE, gone boolean);
CREATE FUNCTION lower_new() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN NEW.email := lower(NEW.email); RETURN NEW; END';
CREATE TRIGGER lower BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION lower_new();
CALL store('100,ann 101,bob');
SELECT try(',Ann ,bob', '{}', '{email}');  -- fails with 27000
SELECT try(',Ann ,bob', '{"soft_delete": "gone", "max_rejects": 1}', '{email}');  -- fails with 27000
SELECT try(',Ann ,bob', '{"delete": false, "max_rejects": 1}', '{email}');  -- 1 23505 => 100,ann 101,bob
SELECT sync('100,Ann', '{}', '{id,email}');  -- 1 updated, deleted 101
DROP TRIGGER lower ON t;

CREATE FUNCTION lower_stored() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN UPDATE t SET email = lower(email) WHERE id = NEW.id; RETURN NULL; END';
CREATE TRIGGER lower AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION lower_stored();
TRUNCATE t;
SELECT sync(',Ann', '{}', '{email}');  -- 1 inserted
SELECT try(',Ann', '{}', '{email}');  -- fails with 27000
SELECT try(',Ann', '{"soft_delete": "gone", "max_rejects": 1}', '{email}');  -- fails with 27000
\set VERBOSITY default
SELECT * FROM upsert_sync(NULL::t, '[{"email": "Ann"}]', '{email}');
\set VERBOSITY sqlstate
-- That holds under a policy too, while a collision with a row that it hides is just a reject.
CALL store('100,ann 101,hidden');
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON t USING (email <> 'hidden') WITH CHECK (true);
GRANT USAGE ON SCHEMA sync_result TO pg_monitor;
GRANT ALL ON t, t_id_seq TO pg_monitor;
SET ROLE pg_monitor;
SELECT try(',Ann', '{"soft_delete": "gone", "max_rejects": 1}', '{email}');  -- fails with 27000
SELECT action, error->>'code' FROM upsert_sync(NULL::t, '[{"email": "hidden"}]', '{email}',
  '{"soft_delete": "gone", "max_rejects": 1, "returning": []}');
RESET ROLE;
DROP TABLE t;

-- Triggers delete an input's row, on any table and by any statement.
CREATE TABLE base (id int, v int);
CREATE TABLE t (PRIMARY KEY (id)) INHERITS (base);
CREATE TABLE log (id int);
CREATE VIEW t_view AS SELECT * FROM t;
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN EXECUTE TG_ARGV[0]; RETURN NULL; END';
CREATE FUNCTION after_update(statement text, rows text DEFAULT '1,1 2', options jsonb DEFAULT '{}')
RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE OR REPLACE TRIGGER run AFTER UPDATE ON t FOR EACH ROW
                  WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION run(%L)', statement);
  RETURN try(rows, options);
END $$;
CALL store('1 2');
SELECT after_update('DELETE FROM t WHERE id = 2');  -- fails with 27000
SELECT after_update('DELETE FROM t WHERE id = 1');  -- fails with 27000
SELECT after_update('DELETE FROM t WHERE id = 2', options => '{"delete": false, "max_rejects": -1}');  -- fails with 27000
SELECT after_update('DELETE FROM t WHERE id = 2', '1,1 2,x', '{"max_rejects": -1}');  -- fails with 27000
SELECT after_update('DELETE FROM t WHERE id = 2', '1,1 2 2', '{"max_rejects": -1}');  -- fails with 27000
SELECT after_update('DELETE FROM base WHERE id = 2');  -- fails with 27000
SELECT after_update('DELETE FROM t_view WHERE id = 2');  -- fails with 27000
SELECT after_update('WITH gone AS (DELETE FROM t WHERE id = 2) SELECT');  -- fails with 27000
SELECT after_update($$SELECT upsert(NULL::t, '{"id": 2, "op": 1}', '{id}', '{"delete_when": {"op": 1}}')$$);  -- fails with 27000
CREATE RULE prune AS ON INSERT TO log DO ALSO DELETE FROM t WHERE id = NEW.id;
SELECT after_update('INSERT INTO log VALUES (2)');  -- fails with 27000
DROP RULE prune ON log;
CREATE TRIGGER run AFTER INSERT ON log EXECUTE FUNCTION run('DELETE FROM t WHERE id = 2');
SELECT after_update('INSERT INTO log VALUES (2)');  -- fails with 27000

-- They may keep other columns up to date, delete other rows, and change keys if nothing is deleted.
SELECT after_update('UPDATE t SET v = 7 WHERE id = 2');  -- 1 updated => 1,1 2,7
SELECT after_update('DELETE FROM t WHERE id = 2', '1,1', '{"delete": false}');  -- 1 updated => 1,1
CALL store('1 2 3');
SELECT after_update('UPDATE t SET v = 7 WHERE id = 2');  -- 1 updated, deleted 3 => 1,1 2,7
SELECT after_update('UPDATE t SET id = 9 WHERE id = 2');  -- fails with 27000
SELECT sync('1,1 2 3');  -- 1 updated
TABLE stored;  -- 1,1 3 9
DROP TABLE t CASCADE;

-- The row of an input without a key must stay too.
CREATE TABLE t (id serial PRIMARY KEY, code text, v int);
CREATE TRIGGER run AFTER INSERT ON t EXECUTE FUNCTION run('DELETE FROM t WHERE code = ''bad''');
SELECT sync(',good', '{"keyless": "insert", "delete": false}');  -- 1 inserted
SELECT try('1 ,bad', '{"keyless": "insert"}');  -- fails with 27000
SELECT try(',bad', '{"keyless": "insert", "delete": false}');  -- fails with 27000
CREATE OR REPLACE TRIGGER run AFTER INSERT ON t EXECUTE FUNCTION run('UPDATE t SET v = 1');
SELECT sync(',good ,better', '{"keyless": "insert", "max_deletes": -1}');  -- 1 inserted, 2 inserted, deleted 1
DROP TABLE t;

-- A new row that has a key of a deleted one does not stand for it.
CREATE TABLE t (id serial PRIMARY KEY, a int UNIQUE, b int UNIQUE);
CALL store('101,8,8 102,2,4');
CREATE TRIGGER run AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION run('DELETE FROM t WHERE id = 101');
SELECT sync(',6,1 ,8,2 ,2,8', '{"max_rejects": -1}', '{b,a}');  -- fails with 27000
TABLE stored;  -- 101,8,8 102,2,4
DROP TABLE t;

-- A value that its rule refuses makes no key.
CREATE TABLE t (id jsonb);
CREATE UNIQUE INDEX ON t ((id->>'k'));
SELECT sync('[{"id": null}]', '{"delete": false, "columns": {"id": "merge"}, "max_rejects": 1}');  -- 1 22023
DROP TABLE t;

-- A trigger that writes to a parked row does not stop a swap.
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, edits int);
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN UPDATE t SET edits = 1 WHERE id = NEW.id; RETURN NULL; END';
CREATE TRIGGER count_edit AFTER UPDATE OF code ON t FOR EACH ROW EXECUTE FUNCTION count_edit();
CALL store('1,A 2,B');
SELECT try('1,B 2,A', '{"park": {"code": "~"}}');  -- 1 updated, 2 updated => 1,B,1 2,A,1
DROP TRIGGER count_edit ON t;

-- An input with an unreadable key may mean any row, unless another key finds one.
CALL store('1,A 2,B');
SELECT try('1.000,C 2,B', '{"max_rejects": 1}', '{id,code}');  -- fails with 22P02
SELECT try('[{"ID": 1, "code": "C"}, {"id": 2}]', '{"max_rejects": 1}', '{id,code}');  -- fails with 42703
SELECT try('1.000,A', '{"max_rejects": 1}', '{id,code}');  -- 1 22P02, deleted 2 => 1,A
SELECT try('1.000,C 1 2', '{"max_rejects": 1}', '{id,code}');  -- 1 22P02 => 1,A 2,B
SELECT try('3,C,x 1', '{"max_rejects": 1}', '{id,code}');  -- 1 22P02, deleted 2 => 1,A
SELECT sync('1.000,A 1,A', '{"max_rejects": 1, "duplicates": "last"}', '{id,code}');  -- fails with 22P02
CALL store('1,A 2,B 3,C');
SELECT sync('1.000,A 2,A', '{"max_rejects": 2, "duplicates": "last"}', '{id,code}');  -- 1 22P02, 2 23U01, deleted 3
DROP TABLE t;

-- Of duplicates, the last of the highest version counts.
CREATE TABLE t (id int PRIMARY KEY, ts int, v text, gone boolean);
SELECT try('1,2,new 1,1,old', '{"version": "ts", "duplicates": "last"}');  -- 1 inserted, 2 skipped => 1,2,new
SELECT sync('1,2,a 1,2,b 1,1,c', '{"version": "ts", "duplicates": "last"}');  -- 1 skipped, 2 inserted, 3 skipped
SELECT sync('1,3,a 1,x,b', '{"version": "ts", "duplicates": "last", "max_rejects": 1}');  -- 1 skipped, 2 22P02

-- A row that left comes back with the version that it had, but not with an older one.
CALL store('1,2,a,t');
SELECT try('1,2,a', '{"version": "ts", "ties": "stale", "soft_delete": "gone"}');  -- 1 updated => 1,2,a,f
SELECT try('1,1,a', '{"version": "ts", "ties": "stale", "soft_delete": "gone"}');  -- 1 stale => 1,2,a,t
DROP TABLE t;

-- Rows give different ones of very many columns, which is too much for one statement.
SELECT format('CREATE TABLE t (id int PRIMARY KEY, %s)', string_agg(format('c%s int DEFAULT 0', n), ', ')) AS create
FROM generate_series(1, 850) AS n \gset
:create;
SELECT count(*) FROM upsert_sync(NULL::t, (SELECT jsonb_agg(jsonb_build_object('id', n, 'c' || n, 1))
                                           FROM generate_series(1, 850) AS n), '{id}');  -- 850
SELECT sum(c1), sum(c850) FROM t;  -- 1|1

DROP SCHEMA sync_result CASCADE;
