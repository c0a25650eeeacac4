-- Keys on generated columns whose value depends on the table that holds the row.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA key_generated;
SET search_path = key_generated, public;
SET client_min_messages = warning;

-- In a plain table, tableoid is a constant.
CREATE TABLE plain (n int, v text, k bigint GENERATED ALWAYS AS (tableoid::bigint + n) STORED UNIQUE);
SELECT action FROM upsert(NULL::plain, '{"n": 1, "v": "a"}', '{k}');  -- inserted
SELECT action FROM upsert(NULL::plain, '{"n": 1, "v": "b"}', '{k}');  -- updated
SELECT action FROM upsert(NULL::plain, '[{"n": 1, "v": "b"}, {"n": 2}]', '{k}');  -- unchanged, inserted
SELECT action FROM upsert_sync(NULL::plain, '[{"n": 2, "v": "c"}]', '{k}', '{"delete": false}');  -- updated
SELECT n, v, k - tableoid::bigint FROM plain ORDER BY n;  -- 1|b|1, 2|c|2

-- In a partitioned table it is not, but other keys work, and so does the partition as a target.
CREATE TABLE parted (p int, n int, k bigint GENERATED ALWAYS AS (tableoid::bigint + n) STORED,
                     UNIQUE (p, k), UNIQUE (p, n)) PARTITION BY LIST (p);
CREATE TABLE part PARTITION OF parted DEFAULT;
SELECT action FROM upsert(NULL::parted, '{"p": 1, "n": 1}', '{"p,k"}');  -- 0A000
SELECT action FROM upsert_sync(NULL::parted, '[{"p": 1, "n": 1}]', '{*}');  -- 0A000
SELECT action, (new).k - 'part'::regclass::oid::bigint
FROM upsert(NULL::parted, '{"p": 1, "n": 1}', '{"p,n"}');  -- inserted|1
SELECT action FROM upsert(NULL::part, '{"p": 1, "n": 1}', '{"p,k"}');  -- unchanged

-- A partition may have the same expression over columns in another order.
CREATE TABLE doubled (p int, n int, k int GENERATED ALWAYS AS (n * 2) STORED, UNIQUE (p, k))
  PARTITION BY LIST (p);
CREATE TABLE alike (n int, k int GENERATED ALWAYS AS (n * 2) STORED, p int);
ALTER TABLE doubled ATTACH PARTITION alike FOR VALUES IN (1);
SELECT action FROM upsert(NULL::doubled, '[{"p": 1, "n": 2}, {"p": 1, "n": 2}]', '{"p,k"}');  -- inserted, unchanged

-- From 16 on it may have another. The search for n = 3 would then find the row of n = 2.
SELECT current_setting('server_version_num')::int >= 160000 AS has_own_expressions \gset
CREATE TABLE unlike (p int, n int, k int GENERATED ALWAYS AS (n * 3) STORED);
INSERT INTO unlike VALUES (2, 2);
\if :has_own_expressions
ALTER TABLE doubled ATTACH PARTITION unlike FOR VALUES IN (2);
\endif
DO $$
BEGIN
  PERFORM upsert(NULL::doubled, '{"p": 2, "n": 3}', '{"p,k"}');
  RAISE 'the call was not refused';
EXCEPTION WHEN feature_not_supported OR check_violation THEN
  ASSERT (SQLSTATE = '0A000') = (current_setting('server_version_num')::int >= 160000);
END $$;
TABLE unlike;  -- 2|2|6

DROP SCHEMA key_generated CASCADE;
