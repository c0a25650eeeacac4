-- What upsert_sync does not spend: WAL, row locks, transaction ids, table locks and scans.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_costs;
SET search_path = sync_costs, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, order_id int, code text UNIQUE, n int, doc jsonb, at timestamp, gone boolean)
  WITH (autovacuum_enabled = off);
CREATE INDEX ON t (order_id);
CREATE VIEW source AS SELECT id, id / 5 AS order_id, 'c' || id AS code, 5 AS n, '{"a": 1, "b": 2}'::jsonb AS doc
  FROM generate_series(0, 4999) AS id;
CREATE VIEW locks AS SELECT * FROM pg_locks WHERE pid = pg_backend_pid();

-- A small scope is found by index, although the first calls saw an empty table.
VACUUM ANALYZE t;
CREATE FUNCTION rows_read() RETURNS numeric RETURN (
  SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
  WHERE relnamespace = 'sync_costs'::regnamespace);
CREATE FUNCTION is_cheap(rows text, options jsonb, OUT results text, OUT cheap boolean) LANGUAGE plpgsql AS $$
DECLARE
  before numeric := rows_read();
BEGIN
  results := sync(rows, options, '{id,code}');
  cheap := rows_read() - before < 200;
  RAISE SQLSTATE 'UNDO0';
EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
END $$;
CREATE VIEW small_syncs AS
  SELECT DISTINCT results, cheap
  FROM generate_series(1, 7), unnest(ARRAY['{"scope": {"order_id": 1}}', '{"within": "order_id"}']::jsonb[]) AS options,
       is_cheap('5,1,c5 6,1,c7 7,1,c8 8,1,new -1,1,c6', options);
SELECT cheap FROM small_syncs;  -- t
INSERT INTO t SELECT * FROM source;
TABLE small_syncs;  -- 2 updated, 3 updated, 4 updated, 5 inserted, deleted 9|t
VACUUM (FREEZE, ANALYZE) t;
TABLE small_syncs;  -- 2 updated, 3 updated, 4 updated, 5 inserted, deleted 9|t
SELECT * FROM is_cheap('5,1,new', '{"delete": false}');  -- 1 updated|t
SELECT * FROM is_cheap('5 6 7 8', '{"scope": {"order_id": 1}, "max_deletes": "50%", "dry_run": true}');  -- deleted 9|t
-- The measure does notice a scan.
SELECT cheap FROM is_cheap('5', '{"scope": {"n": 4}, "max_rejects": 1}');  -- f

-- A run that changes nothing writes no WAL, takes no transaction id and locks no row. Each call
-- runs twice, because the first may prune a catalog's page.
VACUUM FREEZE t;
CREATE FUNCTION wal_records(query text, options jsonb DEFAULT '{}') RETURNS int LANGUAGE plpgsql AS $$
DECLARE
  plan jsonb;
BEGIN
  FOR run IN 1 .. 2 LOOP
    EXECUTE format('EXPLAIN (ANALYZE, WAL, FORMAT JSON)
                    SELECT FROM upsert_sync(NULL::t, ARRAY(SELECT q FROM (%s) q), ''{id,code}'', $1)', query)
      INTO plan USING options;
  END LOOP;
  RETURN plan #> '{0,Plan,WAL Records}';
END $$;
BEGIN;
SELECT wal_records('TABLE source');  -- 0
SELECT wal_records('TABLE source', '{"results": "all", "columns": {"at": "touch"}, "soft_delete": "gone"}');  -- 0
SELECT wal_records('SELECT id FROM source WHERE order_id = 1', '{"scope": {"order_id": 1}}');  -- 0
SELECT wal_records('SELECT * FROM source WHERE id < 50', '{"within": "order_id"}');  -- 0
-- Also where the input differs, and a rule or a fault keeps it from being written.
\set few 'FROM source WHERE id < 9'
SELECT wal_records('SELECT id, 4 AS n ' || :'few', '{"delete": false, "columns": {"n": "greatest"}}');  -- 0
SELECT wal_records('SELECT id, 4 AS n ' || :'few', '{"delete": false, "columns": {"n": "insert_only"}}');  -- 0
SELECT wal_records('SELECT id, 4 AS n ' || :'few', '{"delete": false, "version": "n"}');  -- 0
SELECT wal_records('SELECT id, 4 AS n ' || :'few', '{"delete": false, "only_if": {"n": 0}}');  -- 0
SELECT wal_records('SELECT id, doc - ''a'' AS doc ' || :'few', '{"delete": false, "columns": {"doc": "merge"}}');  -- 0
SELECT wal_records('SELECT id, code AS n ' || :'few', '{"delete": false, "max_rejects": -1}');  -- 0
SELECT pg_current_xact_id_if_assigned();  -- NULL
SELECT count(*) FROM t WHERE xmax <> 0;  -- 0
SELECT wal_records('SELECT id, (random() * 1e9)::int AS n ' || :'few', '{"delete": false}') > 0;  -- t
ROLLBACK;

-- A run that changes something locks only the rows that it writes, and not the table.
VACUUM FREEZE t;
BEGIN;
SELECT sync('5,1,c5 6,1,new 7,1,c7,4 8,1,c8,x', '{"within": "order_id", "max_rejects": 1, "columns": {"n": "greatest"}}');
                                                                       -- 2 updated, 4 22P02, deleted 9
SELECT count(*) FROM t WHERE xmax <> 0 AND id <> 6;  -- 0
SELECT count(*) FROM locks WHERE locktype = 'relation' AND mode !~ '^(AccessShare|Row)';  -- 0
ROLLBACK;

-- The lock table fills neither with the values of one call nor with the calls of one transaction.
BEGIN;
SELECT count(*) FROM upsert_sync(NULL::t, 'source'::regclass, '{id}', '{"within": "id"}');  -- 0
SELECT count(*) < 300 FROM locks;  -- t
ROLLBACK;
BEGIN;
SELECT count(*) FROM generate_series(0, 1999) AS id,
  upsert_sync(NULL::t, '{"n": 6}', '{id}', jsonb_build_object('scope', jsonb_build_object('id', id)));  -- 2000
SELECT count(*) < 300 FROM locks;  -- t
ROLLBACK;

-- A scope on the partition key leaves the other partitions alone.
DROP VIEW small_syncs;
DROP TABLE t;
CREATE TABLE t (id int, part int, PRIMARY KEY (part, id)) PARTITION BY LIST (part);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
CALL store('1,1 2,1 1,2');
BEGIN;
SELECT sync('1 3', '{"scope": {"part": 1}}', '{*}');  -- 2 inserted, deleted 2
SELECT count(*) FROM locks WHERE relation = 't2'::regclass;  -- 0
COMMIT;

DROP SCHEMA sync_costs CASCADE;
