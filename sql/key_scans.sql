-- Without an index, a batch finds its rows in one scan, with the results that searches would give.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA key_scans;
SET search_path = key_scans, public;
SET client_min_messages = warning;
SET article_upsert.locking = 'table';

CREATE TABLE t (a numeric, b text, v int, body text);
INSERT INTO t SELECT n, 'b' || n, 0, repeat(md5(n::text), 100) FROM generate_series(1, 500) n;
INSERT INTO t (a, b, v) VALUES (400, 'twin', 0), (400, 'triplet', 0), (NULL, NULL, 0);
CREATE TABLE stage AS SELECT n AS line, n * 1.0 AS a, 'b' || n AS b, 1 AS v FROM generate_series(301, 600) n;
UPDATE stage SET b = 'b1' WHERE line = 410;
UPDATE stage SET a = NULL WHERE line = 420;
UPDATE stage SET b = 'renamed' WHERE line = 430;

-- 1.0 finds 1. Three rows with one value are a conflict, and so are two keys that find two rows.
BEGIN;
SELECT pg_stat_get_xact_numscans('t'::regclass) AS before \gset
CREATE TEMPORARY TABLE results AS
SELECT * FROM upsert(NULL::t, 'stage'::regclass, '{a,b}', '{"order_by": "line", "max_rejects": 2}');
SELECT pg_stat_get_xact_numscans('t'::regclass) - :before < 10;  -- t
COMMIT;
SELECT action, count(*) FROM results GROUP BY 1 ORDER BY 1;  -- inserted|100, rejected|2, updated|198
SELECT ord, error->>'code', jsonb_array_length(error->'ids') FROM results WHERE action = 'rejected';  -- 100|23U01|2, 110|23U01|2
SELECT (old).a, (new).a, (new).b FROM results WHERE ord IN (120, 130);  -- 420|NULL|b420, 430|430.0|renamed
SELECT count(*) FROM results WHERE (old).body = repeat(md5((old).a::text), 100);  -- 198
SELECT count(*), sum(v) FROM t;  -- 603|298

DROP TABLE results;
DROP SCHEMA key_scans CASCADE;
