-- upsert_sync finds an order of writes that the table's constraints accept.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_order;
SET search_path = sync_order, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, v int CHECK (v > 0));

-- A value that one row gives up is free for another, in any order of the input.
CALL store('1,A 2,B 3,C');
SELECT DISTINCT try(concat_ws(' ', a, b, c), keys => keys)
FROM unnest(ARRAY['1,B', '2,C', '3,D']) a, unnest(ARRAY['1,B', '2,C', '3,D']) b, unnest(ARRAY['1,B', '2,C', '3,D']) c,
     (VALUES ('{id}'::text[]), ('{id,code}')) AS k (keys)
WHERE a <> b AND b <> c AND a <> c;  -- 1 updated, 2 updated, 3 updated => 1,B 2,C 3,D
-- A chain can start with an insert, and end with a delete or a NULL.
SELECT try('4,A 1,B 2,C');  -- 1 inserted, 2 updated, 3 updated, deleted 3 => 1,B 2,C 4,A
SELECT try('4,A 1,B 2,C 3,null');  -- 1 inserted, 2 updated, 3 updated, 4 updated => 1,B 2,C 3 4,A
-- It can run through the primary key.
SELECT try('2,A 3,B 4,C', keys => '{code,id}');  -- 1 updated, 2 updated, 3 updated => 2,A 3,B 4,C

-- A row that is rejected keeps its value, and so stops the rows before it, but not those after.
SELECT try('1,B 2,C 3,D,0', '{"max_rejects": -1}');  -- 1 23505, 2 23505, 3 23514 => 1,A 2,B 3,C
SELECT try('1,B 2,C,x 3,D', '{"max_rejects": -1}');  -- 1 23505, 2 22P02, 3 updated => 1,A 2,B 3,D
SELECT try('1,B 2,C 3,D,0', '{"max_rejects": 2}') LIKE 'fails with 23%';  -- t

-- A cycle fails, with a hint at both cures. As rejects, its rows do not stop the others.
SELECT try('1,B 2,A 3,C');  -- fails with 23505
SELECT try('1,B 2,A 3,D 4,C', '{"max_rejects": 2}');  -- 1 23505, 2 23505, 3 updated, 4 inserted => 1,A 2,B 3,D 4,C
SELECT try('1,B 2,C 3,A', '{"max_rejects": -1}', '{id,code}');  -- 1 23505, 2 23505, 3 23505 => 1,A 2,B 3,C
DO $$
DECLARE
  hint text;
BEGIN
  PERFORM sync('1,B 2,A 3,C');
EXCEPTION WHEN unique_violation THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  PERFORM set_config('test.hint', hint, false);
END $$;
SELECT current_setting('test.hint') ~* 'deferrable', current_setting('test.hint') ~ 'park';  -- t|t

-- With "park", one row of each cycle holds that value for a moment.
SELECT try('1,B 2,A 3,C', '{"park": {"code": "~"}}');  -- 1 updated, 2 updated => 1,B 2,A 3,C
SELECT try('1,B 2,C 3,A', '{"park": {"code": null}}', '{id,code}');  -- 1 updated, 2 updated, 3 updated => 1,B 2,C 3,A
SELECT try('2,A 1,B 3,C', '{"park": {"id": -1}}', '{code,id}');  -- 1 updated, 2 updated => 1,B 2,A 3,C
-- It does not help a cycle in another column, nor if a row already has the value.
SELECT try('1,B 2,A 3,C', '{"park": {"id": -1}, "max_rejects": -1}');  -- 1 23505, 2 23505 => 1,A 2,B 3,C
SELECT try('1,B 2,A 3,C', '{"park": {"code": "C"}, "max_rejects": -1}');  -- 1 23505, 2 23505 => 1,A 2,B 3,C
-- No row stays parked when a row of its cycle is rejected.
SELECT try('1,B,0 2,C 3,A', '{"park": {"code": "~"}, "max_rejects": -1}') LIKE '%=> 1,A 2,B 3,C';  -- t
SELECT try('1,B 2,C,0 3,A', '{"park": {"code": "~"}, "max_rejects": -1}') LIKE '%=> 1,A 2,B 3,C';  -- t
SELECT try('1,B 2,C 3,A,0', '{"park": {"code": null}, "max_rejects": -1}') LIKE '%=> 1,A 2,B 3,C';  -- t
-- The results do not show the parked value.
BEGIN;
SELECT new, old, changed FROM upsert_sync(NULL::t, feed('1,B 2,A 3,C'), '{id}', '{"park": {"code": "~"}}');
                                                        -- (1,B,)|(1,A,)|{code}, (2,A,)|(2,B,)|{code}
ROLLBACK;

-- Only values that the caller gave are written: the parked one once for a cycle, and not for a chain.
CREATE TABLE written (code text);
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN INSERT INTO written VALUES (NEW.code); RETURN NULL; END';
CREATE TRIGGER note AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
CALL store('1,A 2,B 3,C 4,D 5,E 6,F');
TRUNCATE written;
SELECT sync('1,B 2,A 3,D 4,C 5,F 6,G', '{"park": {"code": "~"}}');  -- 1 updated, 2 updated, 3 updated, 4 updated, 5 updated, 6 updated
SELECT string_agg(coalesce(code, 'null'), ' ' ORDER BY code COLLATE "C") FROM written;  -- A B C D F G ~ ~

-- Nor does a row stay parked when a trigger cancels a write of its cycle.
CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS
  'BEGIN RETURN CASE WHEN NEW.v IS DISTINCT FROM 9 THEN NEW END; END';
CREATE TRIGGER veto BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION veto();
CALL store('1,A 2,B');
SELECT try('1,B,9 2,A', '{"park": {"code": "~"}, "max_rejects": -1}') LIKE '%=> 1,A 2,B';  -- t
SELECT try('1,B 2,A,9', '{"park": {"code": "~"}, "max_rejects": -1}');  -- 1 23505, 2 23505 => 1,A 2,B

-- A parked value that the column refuses rejects the cycle.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE CHECK (code <> '~'));
CALL store('1,A 2,B');
SELECT try('1,B 2,A', '{"park": {"code": "~"}, "max_rejects": -1}') LIKE '%=> 1,A 2,B';  -- t

-- A deferrable constraint needs no parking, and is as strict afterwards as it was before.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE DEFERRABLE, v int CHECK (v > 0));
CALL store('1,A 2,B 3,C');
SELECT try('1,B 2,A 3,C');  -- 1 updated, 2 updated => 1,B 2,A 3,C
SELECT try('1,B,1 2,C 3,A 4,D');  -- 1 updated, 2 updated, 3 updated, 4 inserted => 1,B,1 2,C 3,A 4,D
SELECT try('1,B 2,A,0 3,D', '{"max_rejects": -1}');  -- 1 23514, 2 23514, 3 updated => 1,A 2,B 3,D
SELECT try('1,B 2,A 3,C 4,C', '{"max_rejects": -1}');  -- 1 updated, 2 updated, 4 23505 => 1,B 2,A 3,C
BEGIN;
SELECT sync('1,B 2,A 3,C');  -- 1 updated, 2 updated
UPDATE t SET code = 'A' WHERE id = 3;  -- 23505
ROLLBACK;
-- And as lax, where the caller has deferred it.
BEGIN;
SET CONSTRAINTS ALL DEFERRED;
UPDATE t SET code = 'Z' WHERE id > 1;
SELECT sync('1,B 2,A 3,C');  -- 1 updated, 2 updated, 3 updated
SELECT sync('1,A 2,B 3,C');  -- 1 updated, 2 updated
UPDATE t SET code = 'A' WHERE id = 3;
COMMIT;  -- 23505

-- Chains through several indexes, of which one is on an expression and one is partial.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text, grp int, is_default boolean);
CREATE UNIQUE INDEX ON t (lower(code));
CREATE UNIQUE INDEX ON t (grp) WHERE is_default;
CALL store('1,a,1,t 2,b,1,f 3,c,1,f');
SELECT try('3,B 2,d,,t 1,,,f');  -- 1 updated, 2 updated, 3 updated => 1,a,1,f 2,d,1,t 3,B,1,f
SELECT try('1,A 2,b 3,c');  -- 1 updated => 1,A,1,t 2,b,1,f 3,c,1,f
-- A cycle that runs through both.
SELECT try('1,B,,f 2,d,,t 3');  -- fails with 23505
SELECT try('1,B,,f 2,d,,t 3', '{"park": {"code": null}}');  -- 1 updated, 2 updated => 1,B,1,f 2,d,1,t 3,c,1,f

-- One spare value is enough for a cycle, wherever it passes through the column that has it. Row i
-- takes the code of the next row if bit i of the mask is set, and else its slug.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, slug text UNIQUE);
CALL store('0,c0,s0 1,c1,s1 2,c2,s2 3,c3,s3 4,c4,s4');
SELECT count(*), split_part(try(rows, '{"park": {"code": "~"}}'), ' => ' || rows, 1)
FROM generate_series(1, 31) AS mask,
     LATERAL (SELECT string_agg(format(CASE mask >> i & 1 WHEN 1 THEN '%s,c%s,new%1$s' ELSE '%s,new%1$s,s%s' END,
                                       i, (i + 1) % 5), ' ' ORDER BY i)
              FROM generate_series(0, 4) AS i) AS cycle (rows)
GROUP BY 2;  -- 31|1 updated, 2 updated, 3 updated, 4 updated, 5 updated
-- Swaps that share rows may need several rows parked at once, which only NULL allows.
CALL store('1,A,a 2,B,b 3,C,c 4,D,d');
SELECT try('1,B,a 2,A,c 3,D,b 4,C,d', '{"park": {"code": null, "slug": null}}');
                                -- 1 updated, 2 updated, 3 updated, 4 updated => 1,B,a 2,A,c 3,D,b 4,C,d
DO $$
DECLARE
  hint text;
BEGIN
  PERFORM sync('1,B,a 2,A,c 3,D,b 4,C,d', '{"park": {"code": "~", "slug": "~"}}');
EXCEPTION WHEN unique_violation THEN
  GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
  PERFORM set_config('test.hint', hint, false);
END $$;
SELECT current_setting('test.hint') ~ 'Park null';  -- t

-- A unique generated column, and a composite index of which the input gives a part.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, position int, list int DEFAULT 1, twice int GENERATED ALWAYS AS (2 * position) STORED UNIQUE,
                UNIQUE (list, position));
INSERT INTO t VALUES (1, 1), (2, 2);
SELECT try('3,1 1,2 2,3');  -- 1 inserted, 2 updated, 3 updated => 1,2,1,4 2,3,1,6 3,1,1,2
SELECT try('1,2 2,1', '{"park": {"position": 0}}');  -- 1 updated, 2 updated => 1,2,1,4 2,1,1,2

-- A range that one row gives up is free for another.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, low int, high int, EXCLUDE USING gist (int4range(low, high) WITH &&));
CALL store('1,0,10 2,10,20 3,20,30');
SELECT try('1,0,15 2,15,25 4,25,40');  -- 1 updated, 2 updated, 3 inserted, deleted 3 => 1,0,15 2,15,25 4,25,40

-- A foreign key within the table holds in any order.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, parent int REFERENCES t, code text UNIQUE);
SELECT try('3,2 2,1 1');  -- 1 inserted, 2 inserted, 3 inserted => 1 2,1 3,2
SELECT try('1,1');  -- 1 inserted => 1,1
SELECT try('1,2 2,1');  -- 1 inserted, 2 inserted => 1,2 2,1
SELECT try('3,2 2,9 1', '{"max_rejects": -1}');  -- 1 23503, 2 23503, 3 inserted => 1
CALL store('1,,A 2,1,B 3,2,C');
-- A child leaves a parent that is deleted, also for one that is new.
SELECT try('1 3,1');  -- 2 updated, deleted 2 => 1,,A 3,1,C
SELECT try('3,4 4');  -- 1 updated, 2 inserted, deleted 1, deleted 2 => 3,4,C 4
-- The child takes the code of the parent that it leaves, or its new parent does.
SELECT try('1 3,1,B');  -- 2 updated, deleted 2 => 1,,A 3,1,B
SELECT try('1 3,4 4,1,B');  -- 2 updated, 3 inserted, deleted 2 => 1,,A 3,4,C 4,1,B
-- A whole branch goes, and a parent stays for as long as it has a child.
SELECT try('9');  -- 1 inserted, deleted 1, deleted 2, deleted 3 => 9
SELECT try('3');  -- fails with 23503
SELECT try('3', '{"max_rejects": -1}');  -- 23503 1, 23503 2 => 1,,A 2,1,B 3,2,C
CALL store('1,2 2,1 3');
SELECT try('3');  -- deleted 1, deleted 2 => 3
-- A row that gives up its id and the row that takes it wait for each other, and so fail together.
CALL store('1,,A');
SELECT try('5,,A 1,5,B', keys => '{code,id}');  -- 1 updated, 2 inserted => 1,5,B 5,,A
SELECT try('5,,A 1,9,B 2,,C', '{"max_rejects": -1}', '{code,id}');  -- 1 23503, 2 23503, 3 inserted => 1,,A 2,,C

-- ON DELETE CASCADE and SET NULL do not reach a child that the feed moves elsewhere.
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON DELETE CASCADE;
CALL store('1,,A 2,1,B 3,2,C');
SELECT try('1 3,1');  -- 2 updated, deleted 2 => 1,,A 3,1,C
SELECT try('1 3,1,B');  -- 2 updated, deleted 2 => 1,,A 3,1,B
SELECT try('1 3,4 4,1,B');  -- 2 updated, 3 inserted, deleted 2 => 1,,A 3,4,C 4,1,B
SELECT try('9');  -- 1 inserted, deleted 1, deleted 2, deleted 3 => 9
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON DELETE SET NULL;
SELECT try('1 3,1,B');  -- 2 updated, deleted 2 => 1,,A 3,1,B
SELECT try('9');  -- 1 inserted, deleted 1, deleted 2, deleted 3 => 9
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON DELETE RESTRICT;
SELECT try('1 3,1');  -- 2 updated, deleted 2 => 1,,A 3,1,C
SELECT try('9');  -- 1 inserted, deleted 1, deleted 2, deleted 3 => 9

-- Nor does an action reach the children of the row that takes over the id. Here all three changes would
-- wait for each other, if the old parent waited for its successor.
CALL store('1,,A 2,,B');
SELECT try('1,,B 2,1,C', '{"conflicts": "first_key"}', '{code,id}');  -- 1 updated, 2 inserted, deleted 1 => 1,,B 2,1,C
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON DELETE CASCADE;
SELECT try('1,,B 2,1,C', '{"conflicts": "first_key"}', '{code,id}');  -- the same
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON UPDATE RESTRICT;
SELECT try('3,,A 1,,B 2,1,C', keys => '{code,id}');  -- 1 updated, 2 updated, 3 inserted => 1,,B 2,1,C 3,,A

-- ON UPDATE CASCADE does not override the parent that the feed gives.
ALTER TABLE t DROP CONSTRAINT t_parent_fkey, ADD FOREIGN KEY (parent) REFERENCES t ON UPDATE CASCADE;
CALL store('1,,A 2,1,B');
SELECT try('5,,A 2,5,B', keys => '{code,id}');  -- 1 updated, 2 updated => 2,5,B 5,,A
SELECT try('5,,A 2,,B', keys => '{code,id}');  -- 1 updated => 2,5,B 5,,A
SELECT try('5,,A 2,1,B', keys => '{code,id}');  -- fails with 23503
SELECT try('5,,A 2,1,B 1,,C', keys => '{code,id}');  -- fails with 23503
CALL store('1,,A 2,,B 7,1,C 8,2,D');
SELECT try('2,,A 3,,B 7,2,C 8,3,D', keys => '{code,id}');  -- all updated => 2,,A 3,,B 7,2,C 8,3,D
SELECT try('2,,A 3,,B 7,,C 8,,D', keys => '{code,id}');  -- 1 updated, 2 updated => the same

-- A column that a foreign key refers to cannot be parked: its children would follow.
CREATE TABLE child (code text REFERENCES t (code) ON UPDATE CASCADE);
SELECT try('1,,B 2,,A 3', '{"park": {"code": "~"}}');  -- fails with 22023
SELECT try('1 2 3', '{"park": {"id": 0}}');  -- fails with 22023

DROP SCHEMA sync_order CASCADE;
