-- Batches of several chunks.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA batch_chunks;
SET search_path = batch_chunks, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, u int UNIQUE, v int CHECK (v >= 0));

-- Results keep the input's order, although a chunk is written in another.
CREATE VIEW shuffled AS SELECT n, n * 7919 % 30011 AS k, n AS v FROM generate_series(1, 30010) n;
SELECT action, count(*), bool_and(ord = ordinality AND id::int = ord * 7919 % 30011)
FROM upsert_from('t', 'shuffled', '{k}', order_by => 'n') WITH ORDINALITY GROUP BY 1;  -- inserted|30010|t

-- Unchanged, changed and new rows, mixed.
SELECT action, count(*), bool_and((record->>'v')::int = ord + (ord % 10 = 0)::int)
FROM upsert_rows('t', (SELECT jsonb_agg(jsonb_build_object('k', k + (n % 10 = 1)::int * 40000,
                                                           'v', v + (n % 10 = 0)::int) ORDER BY n)
                       FROM shuffled), '{k}', return_columns => '{v}') GROUP BY 1 ORDER BY 1;
                                           -- inserted|3001|t, unchanged|24008|t, updated|3001|t

-- Repeats near and far: the last one wins.
TRUNCATE t;
CREATE VIEW repeats AS SELECT n, n % 7001 AS k, n AS v FROM generate_series(1, 21003) n;
SELECT action, min(ord), max(ord) FROM upsert_from('t', 'repeats', '{k}', order_by => 'n')
GROUP BY 1 ORDER BY 1;  -- inserted|1|7001, updated|7002|21003
SELECT count(*), min(v) FROM t;  -- 7001|14003

-- Each row takes the key that the one before gave up, across every border.
TRUNCATE t;
INSERT INTO t SELECT n, n FROM generate_series(1, 18000) n;
CREATE VIEW chain AS SELECT k, k - 1 AS u FROM generate_series(1, 18000) k;
SELECT action, count(*) FROM upsert_from('t', 'chain', '{k,u}', order_by => 'k') GROUP BY 1;  -- updated|18000
SELECT count(*) FROM t WHERE u = k - 1;  -- 18000

-- Rejects are counted over the whole call, each once, and the last one undoes all chunks.
TRUNCATE t;
CREATE VIEW some_bad AS SELECT k, k % 4000 - 1 AS v FROM generate_series(1, 20000) k;
SELECT count(*) FROM upsert_from('t', 'some_bad', '{k}', max_rejects => 4, order_by => 'k');  -- 23514
SELECT count(*) FROM t;  -- 0
SELECT string_agg(ord::text, ' ')
FROM upsert_from('t', 'some_bad', '{k}', max_rejects => 5, order_by => 'k')
WHERE action = 'rejected';  -- 4000 8000 12000 16000 20000
SELECT count(*) FROM t;  -- 19995

-- An SQL function that worked for one chunk and fails in the next is not resumed for the next row.
CREATE FUNCTION is_positive(text) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT 1; SELECT $1::int > 0';
CREATE TABLE guarded (k int, n text);
CREATE UNIQUE INDEX ON guarded (k) WHERE is_positive(n);
CREATE TRIGGER row_by_row BEFORE UPDATE ON guarded
  FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
CREATE VIEW one_bad AS SELECT k, CASE k WHEN 16400 THEN 'x' ELSE '1' END AS n FROM generate_series(1, 16500) k;
SELECT count(*) FROM upsert_from('guarded', 'one_bad', '{k}', order_by => 'k');  -- 22P02

-- A batch that outlasts progress_interval reports its counts. One row gives one chance to.
CREATE TABLE slow (k int PRIMARY KEY CHECK (pg_sleep(0.02) IS NOT NULL));
SET client_min_messages = notice;
\set VERBOSITY terse
SET article_upsert.progress_interval = '1ms';
SELECT action FROM upsert_rows('slow', '[{"k": 1}]', '{k}');  -- a notice, inserted
SET article_upsert.progress_interval = 0;
SELECT action FROM upsert_rows('slow', '[{"k": 2}]', '{k}');  -- inserted
SET client_min_messages = warning;

DROP SCHEMA batch_chunks CASCADE;
