-- upsert_sync on tables with unusual keys, columns, partitions and triggers.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_tables;
SET search_path = sync_tables, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

-- Values are compared as they are stored, and need no equality operator.
CREATE TABLE t (id numeric PRIMARY KEY, n numeric, f float8, j json, p point, rounded numeric(3, 1));
CALL store('1,1,0 2,1,NaN');
SELECT try('1,1,0 2,1,NaN');  -- nothing => 1,1,0 2,1,NaN
SELECT try('1,1.0 2,,NaN');  -- 1 updated => 1,1.0,0 2,1,NaN
SELECT try('1,,-0 2');  -- 1 updated => 1,1,-0 2,1,NaN
SELECT try('1.0 2');  -- 1 updated => 1.0,1,0 2,1,NaN
SELECT try('1 2 2.0');  -- fails with 23U03
SELECT try('[{"id": 1, "j": [1], "p": "(1,2)", "rounded": 1.26}]');  -- 1 updated, deleted 2 => 1,1,0,[1],"1,2",1.3

-- A long value is the same whether it is stored compressed, out of line or not at all.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, body text);
CREATE VIEW long AS SELECT 1 AS id, repeat('x', 100000) AS body
  UNION ALL SELECT 2, string_agg(md5(n::text), '') FROM generate_series(1, 1000) AS n;
SELECT action FROM upsert_sync(NULL::t, 'long'::regclass, '{id}');  -- inserted, inserted
SELECT action FROM upsert_sync(NULL::t, 'long'::regclass, '{id}', '{"results": "all"}');  -- unchanged, unchanged
SELECT action, length((old).body) FROM upsert_sync(NULL::t, '[{"id": 1, "body": ""}]', '{id}');  -- updated|100000, deleted|32000

-- The index says which values match, and which are duplicates.
DROP TABLE t;
CREATE TABLE t (id int, email text, gone boolean DEFAULT false);
CREATE UNIQUE INDEX ON t (lower(email)) WHERE NOT gone;
CALL store('1,ann,f 2,bob,f');
SELECT try(',ANN ,bob', keys => '{email}');  -- 1 updated => 1,ANN,f 2,bob,f
SELECT try(',ann ,bob ,cy ,CY', keys => '{email}');  -- fails with 23U03
SELECT try('x,ANN', '{"max_rejects": 1}', '{email}');  -- 1 22P02, deleted 2 => 1,ann,f
-- A row outside a partial index matches nothing.
CALL store('1,ann,t 2,ann,f');
SELECT try(',ann', '{"soft_delete": "gone"}', '{email}');  -- nothing => 1,ann,t 2,ann,f
SELECT try(',ann', keys => '{email}');  -- deleted 1 => 2,ann,f
SELECT sync(',ann,t', '{"insert": false, "delete": false}', '{email}');  -- 1 updated

-- A key is completed by defaults, or computed from other fields.
DROP TABLE t;
CREATE TABLE t (id int, region text DEFAULT 'eu', code text, lowered text GENERATED ALWAYS AS (lower(code)) STORED UNIQUE,
                UNIQUE (id, region));
INSERT INTO t VALUES (1, 'eu', 'A'), (1, 'us', 'B');
SELECT try('1,,X', keys => '{"id,region"}');  -- 1 updated, deleted 1 => 1,eu,X,x
SELECT try('1 1,eu', keys => '{"id,region"}');  -- fails with 23U03
SELECT try(',,b', keys => '{lowered}');  -- 1 updated, deleted 1 => 1,us,b,b
SELECT try('1,,A,a', keys => '{"id,region"}');  -- fails with 428C9

-- Matched rows keep their ids, and only inserts draw one.
DROP TABLE t;
CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code text UNIQUE, v int);
INSERT INTO t (code) VALUES ('A'), ('B'), ('C');
SELECT sync(',B,1 ,A ,D', keys => '{code}');  -- 1 updated, 3 inserted, deleted 3
SELECT sync('1,X ,B 4', keys => '{id,code}');  -- 1 updated
TABLE stored;  -- 1,X 2,B,1 4,D
SELECT last_value FROM t_id_seq;  -- 4

-- Odd names, a dropped column, and columns named like the results or the server's own words.
CREATE TABLE "Odd ""T" (dropped int, "K y" int PRIMARY KEY, ord int, action text, new int, old int, "a.b" int, "*" int);
ALTER TABLE "Odd ""T" DROP dropped;
INSERT INTO "Odd ""T" VALUES (1, 1, 'a', 1, 1, 1, 1), (2, 1, 'a', 1, 1, 1, 1), (3, 1, 'a', 1, 1, 2, 1);
SELECT ord, action, new, old FROM upsert_sync(NULL::"Odd ""T", '[{"K y": 1, "ord": 1, "new": 2}]', '{"K y"}',
                                              '{"scope": {"a.b": 1}, "within": "ord"}');
                   -- 1|updated|(1,1,a,2,1,1,1)|(1,1,a,1,1,1,1), NULL|deleted|NULL|(2,1,a,1,1,1,1)

-- Rows of different partitions share their ctids, and the partitions differ in column order.
DROP TABLE t;
CREATE TABLE t (id int, part int, code text, PRIMARY KEY (id, part), UNIQUE (code, part)) PARTITION BY LIST (part);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
CREATE TABLE t2 (code text, part int NOT NULL, id int NOT NULL);
ALTER TABLE t ATTACH PARTITION t2 FOR VALUES IN (2);
CALL store('1,1,A 2,1,B 3,2,A 4,2,B');
SELECT try('1,1 4,2', keys => '{"id,part"}');  -- deleted 2, deleted 3 => 1,1,A 4,2,B
SELECT try('1,1,B 2,1,C 3,2,B 5,2,A', keys => '{"id,part"}');  -- 1 updated, 2 updated, 3 updated, 4 inserted, deleted 4 => 1,1,B 2,1,C 3,2,B 5,2,A
SELECT try('3,,B 4,,A', '{"scope": {"part": 2}, "park": {"code": null}}', '{"id,part"}');  -- 1 updated, 2 updated => 1,1,A 2,1,B 3,2,B 4,2,A
SELECT try('1,1 5,3', '{"within": "part", "max_rejects": 1}', '{"id,part"}');  -- 2 23514, deleted 2 => 1,1,A 3,2,A 4,2,B
-- One partition as the target.
SELECT action, old FROM upsert_sync(NULL::t2, '[{"id": 3, "part": 2}]', '{"id,part"}');  -- deleted|(B,2,4)

-- A temporary table.
DROP TABLE t;
CREATE TEMP TABLE t (id int PRIMARY KEY, code text UNIQUE);
CALL store('1,A 2,B');
SELECT try('1,B 3,A');  -- 1 updated, 2 inserted, deleted 2 => 1,B 3,A
DROP TABLE t;

-- Row triggers fire for what is written and for nothing else, and "new" shows what they did.
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, edits int DEFAULT 0);
CALL store('1,A,0 2,B,0 3,C,0');
CREATE TABLE log (event text);
CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO log VALUES (concat_ws(' ', TG_OP, coalesce(NEW.id, OLD.id)));
  IF TG_OP = 'UPDATE' THEN
    NEW.edits := OLD.edits + 1;
  END IF;
  RETURN CASE WHEN TG_OP = 'DELETE' THEN OLD ELSE NEW END;
END $$;
CREATE TRIGGER react BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION react();
SELECT action, new, changed FROM upsert_sync(NULL::t, feed('4,B 1,A 2,C'), '{id}');
                                 -- inserted|(4,B,0)|NULL, updated|(2,C,1)|{code,edits}, deleted|NULL|NULL
SELECT event FROM log ORDER BY 1;  -- DELETE 3, INSERT 4, UPDATE 2
DROP TRIGGER react ON t;

-- A trigger that writes the table's other rows loses neither their inputs nor their deletes.
CREATE FUNCTION count_edit() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN UPDATE t SET edits = edits + 1; RETURN NULL; END';
CALL store('1,A,0 2,B,0 3,C,0 4,D,0');
CREATE TRIGGER count_edit AFTER INSERT OR UPDATE OF code OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION count_edit();
SELECT sync('1,X 2,Y 5,Z');  -- 1 updated, 2 updated, 3 inserted, deleted 3, deleted 4
SELECT id, code FROM t ORDER BY id;  -- 1|X, 2|Y, 5|Z
DROP TRIGGER count_edit ON t;

-- A row that a trigger adds during the call was not there at its start, and stays.
CREATE FUNCTION archive() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO t VALUES (OLD.id + 100); RETURN NULL; END';
CALL store('1,A 2,B');
CREATE TRIGGER archive AFTER UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION archive();
SELECT sync('1,X');  -- 1 updated, deleted 2
TABLE stored;  -- 1,X 101,,0 102,,0
DROP TRIGGER archive ON t;

-- A trigger can sync the children of the row that a sync writes.
CREATE TABLE letters (id int, letter text, PRIMARY KEY (id, letter));
CREATE FUNCTION spell() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM upsert_sync(NULL::letters, ARRAY(SELECT q FROM (SELECT string_to_table(NEW.code, NULL) AS letter) q), '{*}',
                      jsonb_build_object('scope', jsonb_build_object('id', coalesce(NEW.id, OLD.id)), 'max_deletes', -1));
  RETURN NULL;
END $$;
TRUNCATE t;
CREATE TRIGGER spell AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION spell();
SELECT sync('1,ab 2,cd');  -- 1 inserted, 2 inserted
SELECT sync('1,bc 3,ab');  -- 1 updated, 2 inserted, deleted 2
SELECT * FROM letters ORDER BY 1, 2;  -- 1|b, 1|c, 3|a, 3|b

-- The table lock allows a key with no unique index. Two rows with that key are a conflict.
DROP TABLE t;
CREATE TABLE t (id int, v int);
CALL store('1,1 2,1 2,2 3,1');
SET article_upsert.locking = 'table';
SELECT try('1,5 4');  -- 1 updated, 2 inserted, deleted 2, deleted 2, deleted 3 => 1,5 4
SELECT try('1 2,1', '{"max_rejects": 1}');  -- 2 23U01, deleted 3 => 1,1 2,1 2,2
RESET article_upsert.locking;

-- A schema change between two calls.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text);
CALL store('1,A 2,B');
SELECT try('1,B 2,C');  -- 1 updated, 2 updated => 1,B 2,C
ALTER TABLE t ADD UNIQUE (code), ADD v int DEFAULT 7, ALTER id TYPE bigint;
SELECT try('1,B 2,C');  -- 1 updated, 2 updated => 1,B,7 2,C,7
ALTER TABLE t ADD w int DEFAULT 8;
SELECT try('1,A,7,8 2,B,7,null');  -- 2 updated => 1,A,7,8 2,B,7

-- Operators and tables on the caller's search path are not used.
CREATE FUNCTION never(bigint, bigint) RETURNS boolean IMMUTABLE RETURN false;
CREATE OPERATOR = (FUNCTION = never, LEFTARG = bigint, RIGHTARG = bigint);
SET search_path = sync_tables, pg_catalog, public;
SELECT action FROM upsert_sync(NULL::t, '[{"id": 1}]', '{id}', '{"within": "id", "results": "all"}');  -- unchanged
SELECT action FROM upsert_sync(NULL::t, '[{"code": "X"}]', '{id}', '{"scope": {"id": 2}}');  -- updated

DROP SCHEMA sync_tables CASCADE;
