-- DDL between calls: the next call sees the table as it now is.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA ddl;
SET search_path = ddl, public;
SET client_min_messages = warning;

CREATE TABLE t (k int CONSTRAINT k_key UNIQUE, a text, b text);
SELECT 't'::regclass::oid AS t \gset

-- Sends a row singly and, with another key, in a batch, so that both keep cached statements.
CREATE FUNCTION put(target regclass, data jsonb, keys text[] = '{k}') RETURNS text LANGUAGE sql
BEGIN ATOMIC
  SELECT action || ' ' || record::text FROM upsert_row(target, data, keys);
END;
CREATE FUNCTION put_all(target regclass, data jsonb) RETURNS text LANGUAGE sql
BEGIN ATOMIC
  SELECT string_agg(action || ' ' || record::text, ' ')
  FROM upsert_rows(target, data, '{k}', return_columns => '{*}');
END;
SELECT put(:t, '{"k": 1, "a": "x"}'), put(:t, '{"k": 1, "a": "y"}');  -- inserted, updated
SELECT put_all(:t, '[{"k": 1, "a": "1"}, {"k": 2, "a": "2"}]');  -- updated, inserted

-- Columns added, dropped, retyped, and swapped by renaming.
ALTER TABLE t ADD c int DEFAULT 3, DROP b;
SELECT put(:t, '{"k": 1, "a": "5"}');  -- updated {"a": "5", "c": 3, "k": 1}
SELECT put(:t, '{"k": 1, "b": "x"}');  -- 42703
ALTER TABLE t ALTER a TYPE int USING a::int, ALTER k TYPE text;
SELECT put(:t, '{"k": 1, "a": "05"}');  -- unchanged {"a": 5, "c": 3, "k": "1"}
ALTER TABLE t RENAME a TO was_a;
ALTER TABLE t RENAME c TO a;
ALTER TABLE t RENAME was_a TO c;
SELECT put(:t, '{"k": 1, "a": "6"}');  -- updated {"a": 6, "c": 5, "k": "1"}
SELECT put_all(:t, '[{"k": 1, "a": "7"}, {"k": 3, "a": "8"}]');
                    -- updated {"a": 7, "c": 5, "k": "1"} inserted {"a": 8, "c": null, "k": "3"}

-- The table or its schema renamed, with another table in its place.
ALTER TABLE t RENAME TO renamed;
CREATE TABLE t (LIKE renamed INCLUDING ALL);
SELECT put(:t, '{"k": 1, "a": "7"}');  -- unchanged
ALTER SCHEMA ddl RENAME TO ddl_renamed;
CREATE SCHEMA ddl CREATE TABLE renamed (k text UNIQUE, a int, c int);
SELECT ddl_renamed.put(:t, '{"k": 1, "a": "8"}');  -- updated
SELECT count(*) FROM ddl.renamed;  -- 0
DROP SCHEMA ddl CASCADE;
ALTER SCHEMA ddl_renamed RENAME TO ddl;
DROP TABLE t;
ALTER TABLE renamed RENAME TO t;

-- Indexes dropped, made with another meaning, rebuilt and renamed.
ALTER TABLE t DROP CONSTRAINT k_key;
SELECT put(:t, '{"k": 1, "a": "8"}');  -- 42P10
CREATE UNIQUE INDEX CONCURRENTLY k_key ON t ((k::int));
SELECT put(:t, '{"k": "01", "a": "8"}');  -- updated
REINDEX INDEX CONCURRENTLY k_key;
SELECT put(:t, '{"k": "1", "a": "8"}', '{k_key}');  -- updated
ALTER INDEX k_key RENAME TO k_number;
SELECT put(:t, '{"k": "1", "a": "8"}', '{k_key}');  -- 42703
SELECT put(:t, '{"k": "1", "a": "8"}', '{k_number}');  -- unchanged
SELECT put(:t, '{"k": "1", "c": 5}', '{*}');  -- unchanged
CREATE UNIQUE INDEX ON t (c);
SELECT put(:t, '{"k": "4", "c": 5}', '{*}');  -- updated

-- The function behind an index renamed, with another in its place.
DROP INDEX k_number;
CREATE FUNCTION fold(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN lower($1); END';
CREATE UNIQUE INDEX ON t (fold(k));
SELECT put(:t, '{"k": "x"}'), put(:t, '{"k": "X"}');  -- inserted, updated
ALTER FUNCTION fold RENAME TO old_fold;
CREATE FUNCTION fold(text) RETURNS text IMMUTABLE LANGUAGE sql RETURN 'same';
SELECT put(:t, '{"k": "x"}'), put(:t, '{"k": "y"}');  -- updated, inserted

-- TRUNCATE, DISCARD, and DDL that is rolled back.
TRUNCATE t;
SELECT put(:t, '{"k": "x"}');  -- inserted
DISCARD ALL;
SET search_path = ddl, public;
SET client_min_messages = warning;
BEGIN;
ALTER TABLE t DROP a, ADD d int;
SELECT put(:t, '{"k": "x", "d": 1}');  -- updated
ROLLBACK;
SELECT put(:t, '{"k": "x", "d": 1}');  -- 42703
SELECT put(:t, '{"k": "x"}');  -- unchanged {"a": 3, "c": null, "k": "x"}
DROP TABLE t;
SELECT put(:t, '{"k": "x"}');  -- 42P01

-- Types changed under a table: a domain's constraint and default, an enum, a composite.
CREATE DOMAIN tenant AS int DEFAULT 1;
CREATE TYPE mood AS ENUM ('sad');
CREATE TYPE pair AS (x int);
CREATE TABLE typed (k int, tenant tenant, mood mood, pair pair, UNIQUE (k, tenant));
PREPARE typed (jsonb) AS SELECT action, record FROM upsert_row('typed', $1, '{"k,tenant"}');
EXECUTE typed('{"k": 1, "mood": "sad", "pair": {"x": 1}}');  -- inserted
ALTER DOMAIN tenant SET DEFAULT 2;
EXECUTE typed('{"k": 1, "mood": "sad", "pair": {"x": 1}}');  -- inserted, "tenant": 2
ALTER TYPE mood ADD VALUE 'glad';
ALTER TYPE mood RENAME TO feeling;
ALTER TYPE pair ADD ATTRIBUTE y text;
EXECUTE typed('{"k": 1, "mood": "glad", "pair": {"x": 1, "y": "z"}}');  -- updated, "glad", "y": "z"
EXECUTE typed('{"k": 1, "tenant": 1}');  -- unchanged
ALTER DOMAIN tenant ADD CHECK (VALUE < 3);
EXECUTE typed('{"k": 1, "tenant": 3}');  -- 23514

-- A default whose function turns volatile no longer completes a key.
CREATE FUNCTION one() RETURNS int STABLE LANGUAGE plpgsql AS 'BEGIN RETURN 1; END';
ALTER TABLE typed ALTER tenant SET DEFAULT one();
EXECUTE typed('{"k": 1}');  -- unchanged
ALTER FUNCTION one VOLATILE;
EXECUTE typed('{"k": 1}');  -- 22004

-- Partitions attached and detached, and a trigger added to one of them alone.
CREATE TABLE parted (k int PRIMARY KEY) PARTITION BY RANGE (k);
CREATE TABLE part (k int PRIMARY KEY);
INSERT INTO part VALUES (1);
SELECT put('parted', '{"k": 1}');  -- 23514
ALTER TABLE parted ATTACH PARTITION part FOR VALUES FROM (0) TO (9);
SELECT put('parted', '{"k": 1}'), put_all('parted', '[{"k": 2}, {"k": 3}]');  -- unchanged, inserted, inserted
CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip BEFORE INSERT ON part FOR EACH ROW WHEN (NEW.k = 4) EXECUTE FUNCTION skip();
SELECT action, id FROM upsert_rows('parted', '[{"k": 4}, {"k": 5}]', '{k}');  -- skipped|NULL, inserted|5
ALTER TABLE parted DETACH PARTITION part CONCURRENTLY;
SELECT put('parted', '{"k": 1}');  -- 23514

DROP SCHEMA ddl CASCADE;
