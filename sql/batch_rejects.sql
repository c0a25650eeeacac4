-- Which errors cost a batch one row, and which the whole call.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA batch_rejects;
SET search_path = batch_rejects, public;
SET client_min_messages = warning;

CREATE TABLE parents (id int PRIMARY KEY);
CREATE TABLE t (
  id int PRIMARY KEY, k text UNIQUE, other text UNIQUE, once int, n int NOT NULL DEFAULT 1 CHECK (n > 0),
  short varchar(1), doc jsonb, parent int REFERENCES parents);
INSERT INTO t (id, k, other, once) VALUES (1, 'a', 'a', 1), (2, 'b', 'b', 1);

-- Every kind of bad row, between good ones.
SELECT ord, action, id, record, error->>'code', error->'ids' FROM upsert_rows('t', '[
  {"id": 3},
  {"id": 1, "k": "b"}, {"id": 1, "once": 2}, {"id": 4, "other": "a"}, {"id": 4, "n": null},
  {"id": 2, "n": 0}, {"id": 4, "parent": 1}, {"id": "x"}, {"id": 4, "short": "xx"},
  {"id": 4, "doc": []}, {"id": 4, "typo": 1}, {"n": 1}, 5, null, [{"id": 4}],
  {"id": 2, "n": 2}]', '{id,k}', set_once => '{once}', merge => '{doc}', return_columns => '{n}',
  max_rejects => 14);
       -- 1|inserted, 2|rejected|NULL|NULL|23U01|["1", "2"], 23U02, 23505, 23502, 23514, 23503, 22P02, 22001, 22023, 42703, 22004, 22023, 22023, 22023, 16|updated
SELECT id, k, n FROM t ORDER BY id;  -- 1|a|1, 2|b|2, 3|NULL|1

-- The error object.
SELECT jsonb_pretty(error)
FROM upsert_rows('t', '[{"id": 1, "k": "b"}, {"id": 4, "other": "a"}, {"id": "x"}]', '{id,k}',
                 max_rejects => 3);

-- One bad row too many raises its own error, with its position, and nothing is written.
\set two_bad '''[{"id": 5}, {"id": 6, "other": "a"}, {"id": 7}, {"id": "x"}]'''
SELECT count(*) FROM upsert_rows('t', :two_bad, '{id}');  -- 23505
SELECT count(*) FROM upsert_rows('t', :two_bad, '{id}', max_rejects => 1);  -- 22P02
CREATE FUNCTION position_of_error(data jsonb, max_rejects int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  context text;
BEGIN
  PERFORM upsert_rows('t', data, '{id}', max_rejects => max_rejects);
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS context = PG_EXCEPTION_CONTEXT;
  RETURN (SELECT string_agg(m[1], ', ') FROM regexp_matches(context, '(row \d+)', 'g') m);
END $$;
SELECT position_of_error(:two_bad, 0), position_of_error(:two_bad, 1);  -- row 2|row 4
SELECT count(*) FROM t;  -- 3
SELECT count(error) FROM upsert_rows('t', :two_bad, '{id}', max_rejects => 2);  -- 2
SELECT count(error) FROM upsert_rows('t', :two_bad, '{id}', max_rejects => -1);  -- 2
SELECT count(error) FROM upsert_rows('t', :two_bad, '{id}', max_rejects => -2);  -- 22023

-- Mistakes in the call are not the rows' fault.
SELECT action FROM upsert_rows('t', '[{"id": 1}]', '{id}', touch => '{typo}', max_rejects => -1);  -- 42703
SELECT action FROM upsert_rows('t', '[{"id": 1}]', '{}', max_rejects => -1);  -- 22023
SELECT action FROM upsert_rows('t', '[{"n": 1}]', '{n}', max_rejects => -1);  -- 42P10

-- A trigger's errors: classes 22 and 23 and a plain RAISE reject the row, with its side effects.
CREATE TABLE raising (code text PRIMARY KEY);
CREATE TABLE seen (code text);
CREATE FUNCTION raise() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO seen VALUES (NEW.code);
  IF NEW.code <> 'fine' THEN RAISE 'refused' USING ERRCODE = NEW.code; END IF;
  RETURN NEW;
END $$;
CREATE TRIGGER raise AFTER INSERT ON raising FOR EACH ROW EXECUTE FUNCTION raise();
PREPARE raise (text) AS
  SELECT coalesce(error->>'code', action)
  FROM upsert_rows('raising', jsonb_build_array('{"code": "fine"}'::jsonb, jsonb_build_object('code', $1)),
                   '{code}', max_rejects => -1);
EXECUTE raise('P0001');  -- inserted, P0001
EXECUTE raise('22012');  -- unchanged, 22012
EXECUTE raise('23000');  -- unchanged, 23000
TABLE seen;  -- fine

-- Cancel, timeout, serialization, deadlock, permission and resource errors never do, nor bugs.
EXECUTE raise('57014');  -- 57014
EXECUTE raise('55P03');  -- 55P03
EXECUTE raise('40001');  -- 40001
EXECUTE raise('40P01');  -- 40P01
EXECUTE raise('42501');  -- 42501
EXECUTE raise('53200');  -- 53200
EXECUTE raise('42703');  -- 42703
EXECUTE raise('P0002');  -- P0002

-- A real cancel in the middle of a batch leaves nothing written.
CREATE TABLE cancelled (k int PRIMARY KEY CHECK (k <> 2 OR pg_cancel_backend(pg_backend_pid())
                                                           AND pg_sleep(60) IS NULL));
SELECT action FROM upsert_rows('cancelled', '[{"k": 1}, {"k": 2}]', '{k}', max_rejects => -1);  -- 57014
SELECT count(*) FROM cancelled;  -- 0

-- A deferred constraint fails at commit, and is checked for no rejected row.
ALTER TABLE t ALTER CONSTRAINT t_parent_fkey DEFERRABLE INITIALLY DEFERRED;
BEGIN;
SELECT action FROM upsert_rows('t', '[{"id": 8, "parent": 1}]', '{id}', max_rejects => -1);  -- inserted
COMMIT;  -- 23503
BEGIN;
SELECT action FROM upsert_rows('t', '[{"id": 8}, {"id": 9, "parent": 1, "other": "a"}]', '{id}',
                               max_rejects => -1);  -- inserted, rejected
COMMIT;

-- A value that does not convert costs its row alone, whatever code its type raises.
CREATE EXTENSION ltree;
CREATE EXTENSION hstore;
CREATE TABLE odd (k int PRIMARY KEY, path ltree, words tsvector, attributes hstore);
SELECT action, (regexp_match(concat(error->>'message', error->>'detail'), 'column "(\w+)"'))[1]
FROM upsert_rows('odd', '[{"k": 1, "path": "a..b"}, {"k": 2, "words": "a:x"}, {"k": 3, "attributes": "a"},
                          {"k": 4, "attributes": {"size": "L"}}, {"k": 5, "path": "a.b"}]', '{k}',
                 max_rejects => -1);  -- rejected for path, words, attributes, attributes; inserted
CREATE TABLE staged AS SELECT * FROM (VALUES (6, 'a..b'), (7, 'a.b')) v (k, path);
SELECT action FROM upsert_from('odd', 'staged', '{k}', max_rejects => 1, order_by => 'k');  -- rejected, inserted

-- Not so a lack of resources.
CREATE FUNCTION no_room(int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE out_of_memory; END';
CREATE DOMAIN costly AS int CHECK (VALUE IS NULL OR no_room(VALUE));
ALTER TABLE odd ADD cost costly;
SELECT action FROM upsert_rows('odd', '[{"k": 8, "cost": 1}]', '{k}', max_rejects => -1);  -- 53200

DROP SCHEMA batch_rejects CASCADE;
