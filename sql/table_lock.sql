-- article_upsert.locking, and the keys that only the table lock can protect.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA table_lock;
SET search_path = table_lock, public;
SET client_min_messages = warning;

CREATE TABLE t (
  k int PRIMARY KEY, loose text, late int UNIQUE DEFERRABLE, a int, b int, v int, UNIQUE (a, b));
CREATE VIEW strongest_lock AS
  SELECT max(mode) FILTER (WHERE mode ~ 'RowExclusive') FROM pg_locks
  WHERE pid = pg_backend_pid() AND relation = 't'::regclass;

-- By default a key needs an immediate unique index.
BEGIN;
SELECT action FROM upsert_row('t', '{"k": 1, "loose": "a", "late": 1}', '{k}');  -- inserted
TABLE strongest_lock;  -- RowExclusiveLock
COMMIT;
SELECT action FROM upsert_row('t', '{"loose": "a"}', '{loose}');  -- 42P10
SELECT action FROM upsert_row('t', '{"late": 1}', '{late}');  -- 42P10
SELECT action FROM upsert_row('t', '{"k": 1}', '{k,t_late_key}');  -- 42P10
SELECT action FROM upsert_row('t', '{"k": 1}', '{*}');  -- 42P10
SELECT action FROM upsert_rows('t', '[{"loose": "a"}]', '{loose}');  -- 42P10

-- The table modes lock even for a call that writes nothing, and until the transaction ends.
BEGIN;
SET LOCAL article_upsert.locking = 'table';
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}');  -- unchanged
TABLE strongest_lock;  -- ShareRowExclusiveLock
COMMIT;
BEGIN;
SET LOCAL article_upsert.locking = 'table_nowait';
SELECT action FROM upsert_rows('t', '[{"loose": "a"}]', '{loose}');  -- unchanged
TABLE strongest_lock;  -- ShareRowExclusiveLock
COMMIT;

-- The statements cached meanwhile do not outlive the setting.
SELECT action FROM upsert_rows('t', '[{"loose": "a"}]', '{loose}');  -- 42P10

SET article_upsert.locking = 'table';
SELECT action, id FROM upsert_row('t', '{"loose": "a", "v": 1}', '{loose}');  -- updated|1
SELECT action, id FROM upsert_row('t', '{"late": 1, "v": 2}', '{late}');  -- updated|1
SELECT action, id FROM upsert_row('t', '{"k": 2, "loose": "b", "v": 2}', '{loose,late}');  -- inserted|2
SELECT action, id FROM upsert_row('t', '{"loose": "b", "v": 2}', '{"loose,v"}');  -- unchanged|2
SELECT action FROM upsert_row('t', '{"loose": "b", "late": 1}', '{loose,late}');  -- 23U01
SELECT action FROM upsert_row('t', '{"k": 3, "loose": null}', '{loose}');  -- 22004
SELECT action FROM upsert_rows('t', '[{"k": 3, "loose": "c"}, {"k": 4, "loose": "c", "v": 3}]', '{loose}');
                                                                            -- inserted, updated

-- One key can match two rows here.
SELECT action FROM upsert_row('t', '{"v": 2}', '{v}');  -- 23U01
SELECT error->'ids' FROM upsert_rows('t', '[{"v": 2}, {"v": 3}]', '{v}', max_rejects => 1);  -- ["1", "2"], NULL

-- Parts of a composite index are a typing mistake in every mode.
SELECT action FROM upsert_row('t', '{"k": 5, "a": 1, "b": 1}', '{a,b}');  -- 42P10

-- A key needs a type with an equality.
CREATE TABLE shapeless (j json);
SELECT action FROM upsert_row('shapeless', '{"j": 1}', '{j}');  -- 42883

-- Above READ COMMITTED the snapshot is older than the lock. Updates that keep the key are safe,
-- and so is whatever a unique index protects.
SET default_transaction_isolation = 'repeatable read';
SELECT action FROM upsert_row('t', '{"loose": "a", "v": 4}', '{loose}');  -- updated
SELECT action FROM upsert_row('t', '{"k": 6}', '{k}');  -- inserted
SELECT action FROM upsert_row('t', '{"k": 7, "loose": "new"}', '{loose}');  -- 0A000
SELECT action FROM upsert_row('t', '{"k": 1, "loose": "new"}', '{k,loose}');  -- 0A000
SELECT action FROM upsert_rows('t', '[{"k": 7, "loose": "x"}, {"k": 8, "loose": "y"}]', '{loose}',
                               max_rejects => -1);  -- 0A000
SET default_transaction_isolation = 'serializable';
SELECT action FROM upsert_row('t', '{"k": 7, "loose": "new"}', '{loose}');  -- 0A000
RESET default_transaction_isolation;
RESET article_upsert.locking;

-- Under the table lock a part of an index is a key like any other, unless the keys spell the index.
\set VERBOSITY terse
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
\set VERBOSITY sqlstate

DROP SCHEMA table_lock CASCADE;
