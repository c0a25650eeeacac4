-- Tables on which a call must work, or say truly why it cannot.
\set VERBOSITY terse
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA false_errors;
SET search_path = false_errors, public;
SET client_min_messages = warning;

-- An index of a partitioned table becomes a key when its last partition is attached, at any depth.
CREATE TABLE parted (region int, k int, code text, v int, PRIMARY KEY (region, k)) PARTITION BY LIST (region);
CREATE TABLE middle PARTITION OF parted FOR VALUES IN (1) PARTITION BY LIST (region);
CREATE TABLE leaf PARTITION OF middle FOR VALUES IN (1);
CREATE UNIQUE INDEX parted_code ON ONLY parted (region, code);
CREATE UNIQUE INDEX middle_code ON ONLY middle (region, code);
CREATE UNIQUE INDEX leaf_code ON leaf (region, code);
ALTER INDEX parted_code ATTACH PARTITION middle_code;
SELECT action FROM upsert_row('parted', '{"region": 1, "k": 1, "code": "a"}', '{*}');  -- inserted
ALTER INDEX middle_code ATTACH PARTITION leaf_code;
SELECT action FROM upsert_row('parted', '{"region": 1, "k": 2, "code": "a", "v": 1}', '{*}');  -- updated

-- Under the table lock a part of an index is a key like any other, unless the keys spell the index.
CREATE TABLE stock (k int, sku text, region text, v int, UNIQUE (k, sku, region));
\set row '''{"k": 1, "sku": "a", "region": "eu"}'''
SELECT action FROM upsert_row('stock', :row, '{"k,sku"}');  -- only a part
SET article_upsert.locking = 'table';
SELECT action FROM upsert_row('stock', :row, '{"k,sku"}');  -- inserted
SELECT action FROM upsert_row('stock', '{"k": 1, "sku": "a", "region": "us"}', '{"k,sku"}');  -- updated
SELECT action FROM upsert_row('stock', :row, '{k,sku}');  -- updated
SELECT action FROM upsert_row('stock', :row, '{k,"k,sku,region"}');  -- unchanged
SELECT action FROM upsert_row('stock', :row, '{"k,sku",region}');  -- only a part
SELECT action FROM upsert_row('stock', :row, '{region,sku,k,v}');  -- only a part
RESET article_upsert.locking;

-- A default can be volatile through a default argument, however deep.
CREATE SEQUENCE numbers;
CREATE FUNCTION label(prefix text, n bigint = nextval('numbers')) RETURNS text IMMUTABLE RETURN prefix || n;
CREATE FUNCTION shout(what text = label('n'), mark text = '') RETURNS text IMMUTABLE RETURN upper(what) || mark;
CREATE TABLE direct (k text PRIMARY KEY DEFAULT label('n'), v int);
CREATE TABLE nested (k text PRIMARY KEY DEFAULT shout(mark => '!'), v int);
SELECT action, id FROM upsert_row('direct', '{"v": 1}', '{k}');  -- inserted|n1
SELECT action, id FROM upsert_rows('nested', '[{"v": 1}, {"v": 1}]', '{k}') ORDER BY id;  -- N2!, N3!
-- Finding that out does not run a default that nobody needs.
CREATE TABLE required (k int PRIMARY KEY DEFAULT 1 / 0);
SELECT action FROM upsert_row('required', '{"k": 1}', '{k}');  -- inserted

-- The heap works under any name.
CREATE ACCESS METHOD also_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE TABLE stored (k int PRIMARY KEY, v int) USING also_heap;
SELECT action FROM upsert_rows('stored', '[{"k": 1}, {"k": 1, "v": 1}]', '{k}');  -- inserted, updated
DROP ACCESS METHOD also_heap CASCADE;

-- A stand-in for TimescaleDB's list of hypertables, which counts only if a superuser owns it.
CREATE SCHEMA _timescaledb_catalog CREATE TABLE hypertable (id int, schema_name name, table_name name);
INSERT INTO _timescaledb_catalog.hypertable VALUES (1, 'false_errors', 'readings'), (2, 'other', 'plain');
CREATE TABLE readings (k int PRIMARY KEY);
CREATE TABLE plain (k int PRIMARY KEY);
SELECT action FROM upsert_row('readings', '{"k": 1}', '{k}');  -- it is a hypertable
SELECT action FROM upsert_row('plain', '{"k": 1}', '{k}');  -- inserted
CREATE ROLE regress_not_timescale;
ALTER TABLE _timescaledb_catalog.hypertable OWNER TO regress_not_timescale;
SELECT action FROM upsert_row('readings', '{"k": 1}', '{k}');  -- inserted

DROP SCHEMA false_errors, _timescaledb_catalog CASCADE;
DROP ROLE regress_not_timescale;
