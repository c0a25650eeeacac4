-- The tables that a call accepts, and those that it refuses.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA tables;
SET search_path = tables, public;
SET client_min_messages = warning;

-- Names as ORMs make them, and names that would break unquoted SQL.
CREATE TABLE "User Account" (
  "Id" serial PRIMARY KEY, "emailAddress" text CONSTRAINT "UQ_Email" UNIQUE, "select" int,
  "a""b'; --" text, "$1" text, t int, ord int, "*x" int);
SELECT action, id, record FROM upsert_row('"User Account"',
  '{"emailAddress": "a", "select": 1, "a\"b''; --": "x", "$1": "y", "t": 2, "ord": 3, "*x": 4}',
  '{emailAddress}');  -- inserted|1
SELECT action, record FROM upsert_row('"User Account"', '{"emailAddress": "a", "a\"b''; --": "z"}',
  '{UQ_Email}', return_columns => ARRAY['a"b''; --']);  -- updated, "z"
SELECT action, record FROM upsert_rows('"User Account"',
  '[{"emailAddress": "a", "t": 5, "ord": 6}, {"emailAddress": "b", "t": 7, "ord": 8}]', '{*}',
  return_columns => '{t,ord}');  -- updated|{"t": 5, "ord": 6}, inserted|{"t": 7, "ord": 8}

-- Dropped columns, and a column added with a default that old rows do not store.
CREATE TABLE holes (x int, k int UNIQUE, y int, v text, z int);
INSERT INTO holes (k, v) VALUES (1, 'a');
ALTER TABLE holes DROP x, DROP y, DROP z, ADD late text DEFAULT 'late';
SELECT action, record FROM upsert_row('holes', '{"k": 1, "late": "late"}', '{k}');
                                                -- unchanged|{"k": 1, "v": "a", "late": "late"}
SELECT action FROM upsert_rows('holes', '[{"k": 1, "v": "b"}, {"k": 2}]', '{k}');  -- updated, inserted
SELECT action FROM upsert_row('holes', '{"k": 1, "........pg.dropped.1........": 1}', '{k}');  -- 42703
TABLE holes ORDER BY k;  -- 1|b|late, 2|NULL|late

-- Temporary and unlogged tables. A temporary one can be written in a read-only transaction.
CREATE TEMP TABLE temporary (k int PRIMARY KEY, v int);
CREATE UNLOGGED TABLE unlogged (k int PRIMARY KEY);
SELECT action FROM upsert_row('unlogged', '{"k": 1}', '{k}');  -- inserted
BEGIN READ ONLY;
SELECT action FROM upsert_row('temporary', '{"k": 1}', '{k}');  -- inserted
SELECT action FROM upsert_rows('temporary', '[{"k": 1, "v": 1}, {"k": 2}]', '{k}');  -- updated, inserted
SELECT action FROM upsert_row('unlogged', '{"k": 1}', '{k}');  -- 25006
ROLLBACK;

-- Check, foreign key and exclusion constraints apply, and a deferrable one does no harm.
CREATE TABLE bookings (
  k int PRIMARY KEY, n int CHECK (n > 0), ref int REFERENCES holes (k), during int4range,
  seat int UNIQUE DEFERRABLE INITIALLY DEFERRED, EXCLUDE USING gist (during WITH &&));
SELECT action FROM upsert_row('bookings', '{"k": 1, "during": "[1,5)", "seat": 1}', '{k}');  -- inserted
SELECT action FROM upsert_row('bookings', '{"k": 1, "n": 0}', '{k}');  -- 23514
SELECT action FROM upsert_row('bookings', '{"k": 1, "ref": 9}', '{k}');  -- 23503
SELECT action FROM upsert_row('bookings', '{"k": 2, "during": "[4,6)"}', '{k}');  -- 23P01
BEGIN;
SELECT action FROM upsert_row('bookings', '{"k": 2, "seat": 1}', '{k}');  -- inserted
SELECT action FROM upsert_row('bookings', '{"k": 1, "seat": 2}', '{k}');  -- updated
COMMIT;

-- A changed key cascades.
CREATE TABLE parents (id int PRIMARY KEY, code text UNIQUE);
CREATE TABLE children (code text REFERENCES parents (code) ON UPDATE CASCADE);
INSERT INTO parents VALUES (1, 'a');
INSERT INTO children VALUES ('a');
SELECT action FROM upsert_row('parents', '{"id": 1, "code": "b"}', '{id,code}');  -- updated
TABLE children;  -- b

-- Relations that are not tables.
CREATE VIEW a_view AS TABLE parents;
CREATE MATERIALIZED VIEW a_matview AS TABLE parents;
CREATE SEQUENCE a_sequence;
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE a_foreign_table (id int) SERVER nowhere;
SELECT action FROM upsert_row('a_view', '{"id": 1}', '{id}');  -- 42809
SELECT action FROM upsert_row('a_matview', '{"id": 1}', '{id}');  -- 42809
SELECT action FROM upsert_row('a_sequence', '{"id": 1}', '{id}');  -- 42809
SELECT action FROM upsert_row('a_foreign_table', '{"id": 1}', '{id}');  -- 42809
SELECT action FROM upsert_row('parents_pkey', '{"id": 1}', '{id}');  -- 42809
SELECT action FROM upsert_row('upsert_result', '{"id": 1}', '{id}');  -- 42809
SELECT action FROM upsert_row(0, '{"id": 1}', '{id}');  -- 42P01
CREATE TABLE half_foreign (id int) PARTITION BY LIST (id);
ALTER TABLE half_foreign ATTACH PARTITION a_foreign_table DEFAULT;
SELECT action FROM upsert_row('half_foreign', '{"id": 1}', '{id}');  -- 0A000
DROP FOREIGN DATA WRAPPER nowhere CASCADE;

-- Rules and inheritance children are refused for as long as they exist. A child itself is fine.
CREATE RULE quiet AS ON UPDATE TO parents DO INSTEAD NOTHING;
SELECT action FROM upsert_row('parents', '{"id": 1}', '{id}');  -- 0A000
DROP RULE quiet ON parents;
SELECT action FROM upsert_row('parents', '{"id": 1}', '{id}');  -- unchanged
CREATE TABLE heirs (PRIMARY KEY (id)) INHERITS (parents);
SELECT action FROM upsert_row('parents', '{"id": 1}', '{id}');  -- 0A000
SELECT action FROM upsert_row('heirs', '{"id": 1}', '{id}');  -- inserted
DROP TABLE heirs;
SELECT action FROM upsert_row('parents', '{"id": 1}', '{id}');  -- unchanged
CREATE TABLE heirs () INHERITS (parents);
SELECT action FROM upsert_row('parents', '{"id": 1}', '{id}');  -- 0A000

-- The heap works under any name.
CREATE ACCESS METHOD also_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE stored (k int PRIMARY KEY, v int) USING also_heap;
SELECT action FROM upsert_rows('stored', '[{"k": 1}, {"k": 1, "v": 1}]', '{k}');  -- inserted, updated
DROP ACCESS METHOD also_heap CASCADE;

-- A stand-in for TimescaleDB's list of hypertables, which counts only if a superuser owns it.
\set VERBOSITY terse
CREATE SCHEMA _timescaledb_catalog CREATE TABLE hypertable (id int, schema_name name, table_name name);
INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'tables', 'readings'), (2, 'other', 'plain');
CREATE TABLE readings (k int PRIMARY KEY);
CREATE TABLE plain (k int PRIMARY KEY);
SELECT action FROM upsert_row('readings', '{"k": 1}', '{k}');  -- it is a hypertable
SELECT action FROM upsert_row('plain', '{"k": 1}', '{k}');  -- inserted
CREATE ROLE regress_not_timescale;
ALTER TABLE _timescaledb_catalog.hypertable OWNER TO regress_not_timescale;
SELECT action FROM upsert_row('readings', '{"k": 1}', '{k}');  -- inserted
\set VERBOSITY sqlstate
DROP SCHEMA _timescaledb_catalog CASCADE;
DROP ROLE regress_not_timescale;

DROP SCHEMA tables CASCADE;
