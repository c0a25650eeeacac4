-- What a call does not spend: row versions, sequence values, transaction ids, locks and scans.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA costs;
SET search_path = costs, public;
SET client_min_messages = warning;

CREATE TABLE articles (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, external_key text NOT NULL UNIQUE,
  slug text NOT NULL UNIQUE, title text NOT NULL, version int) WITH (autovacuum_enabled = off);
CREATE TABLE school_configs (scope text, kind text, value jsonb, UNIQUE (scope, kind))
  WITH (autovacuum_enabled = off);
CREATE FUNCTION article(n int, title text) RETURNS jsonb LANGUAGE sql
  RETURN jsonb_build_object('external_key', 'e' || n, 'slug', 's' || n, 'title', title);
CREATE VIEW locks AS SELECT * FROM pg_locks WHERE pid = pg_backend_pid();

-- Keys are looked up by index, although the statements are planned for empty tables.
VACUUM ANALYZE articles, school_configs;
CREATE VIEW sequential_scans AS
  SELECT sum(seq_scan) AS scans FROM pg_stat_xact_user_tables WHERE schemaname = 'costs';
BEGIN;
TABLE sequential_scans \gset
SELECT action, count(*)
FROM (VALUES ('s', 'a'), ('s', 'b'), ('t', 'b')) v (s, title), generate_series(1, 10) n,
  upsert_article_either_key('e' || n, s || n, title) GROUP BY 1 ORDER BY 1;  -- inserted|10, updated|20
SELECT count(merge_config_key('s', 'k' || n % 10, 'a', to_jsonb(n))) FROM generate_series(1, 20) n;  -- 20
SELECT action, count(*)
FROM upsert_rows('articles', (SELECT jsonb_agg(article(n, 'c')) FROM generate_series(1, 20) n),
                 '{external_key,slug}') GROUP BY 1 ORDER BY 1;  -- inserted|10, updated|10
SELECT scans - :scans FROM sequential_scans;  -- 0
COMMIT;

-- Whatever makes them do so does not reach a trigger or the caller.
CREATE TABLE probe (k int PRIMARY KEY, seen text DEFAULT current_setting('enable_seqscan'));
SELECT record->>'seen', current_setting('enable_seqscan') FROM upsert_row('probe', '{"k": 1}', '{k}');  -- on|on

-- An insert and a same-key update are written by the caller's own transaction id, not by a
-- subtransaction's, and take no more than ROW EXCLUSIVE.
TRUNCATE articles, school_configs RESTART IDENTITY;
SELECT action FROM upsert_article_either_key('e1', 's1', 'a');  -- inserted
SELECT action FROM upsert_article_either_key('e2', 's2', 'a');  -- inserted
SELECT merge_config_key('s', 'old', 'a', '1');  -- {"a": 1}
BEGIN;
SELECT action FROM upsert_article_either_key('e1', 's1', 'b');  -- updated
SELECT action FROM upsert_article_either_key('e3', 's3', 'b');  -- inserted
SELECT action FROM upsert_row('articles', article(2, 'b'), '{external_key,slug}');  -- updated
SELECT action FROM upsert_row('articles', article(4, 'b'), '{external_key,slug}');  -- inserted
SELECT merge_config_key('s', 'old', 'a', '2'), merge_config_key('s', 'new', 'a', '2');  -- {"a": 2}|{"a": 2}
SELECT count(*) FROM articles WHERE xmin = pg_current_xact_id()::xid;  -- 4
SELECT count(*) FROM school_configs WHERE xmin = pg_current_xact_id()::xid;  -- 2
SELECT count(*) FROM locks WHERE locktype = 'relation' AND mode !~ '^(AccessShare|Row)';  -- 0
-- The locks by which batches queue end with the call.
SELECT count(*) FROM upsert_rows('articles', '[{"id": 1}, {"id": 2}]', '{id}');  -- 2
SELECT count(*) FROM locks WHERE locktype = 'advisory';  -- 0
COMMIT;

-- A batch that meets no trouble takes one subtransaction id.
CREATE TABLE pairs (k int PRIMARY KEY);
BEGIN;
SELECT count(*)
FROM generate_series(1, 40) n, upsert(NULL::pairs, ARRAY[ROW(n), ROW(-n)]::pairs[], '{k}');  -- 80
SELECT count(DISTINCT xmin::text), min(age(xmin)) > -60 FROM pairs;  -- 40|t
COMMIT;

-- "unchanged" and "stale" lock the row and leave its version, singly and in a batch.
UPDATE articles SET version = 5;
SELECT string_agg(ctid::text, '' ORDER BY id) AS before FROM articles \gset
BEGIN;
SELECT action FROM upsert_article_either_key('e1', 's1', 'b');  -- unchanged
SELECT action FROM upsert_row('articles', article(2, 'c') || '{"version": 4}', '{*}', version => 'version');  -- stale
SELECT action FROM upsert_rows('articles', '[{"id": 3, "version": 5}, {"id": 4, "version": 4}]', '{id}',
                               version => 'version');  -- unchanged, stale
SELECT string_agg(ctid::text, '' ORDER BY id) = :'before', count(*) FILTER (WHERE xmax <> 0) FROM articles;  -- t|4
COMMIT;

-- No id was drawn for any of those, nor is one after a run of inserts, nor for a conflict.
SELECT last_value FROM articles_id_seq;  -- 4
SELECT max(id) FROM generate_series(5, 100) n, upsert_article_either_key('e' || n, 's' || n, 'a');  -- 100
SELECT action FROM upsert_article_either_key('e1', 's1', 'b');  -- unchanged
SELECT action FROM upsert_article_either_key('e1', 'moved', 'b');  -- updated
SELECT action FROM upsert_article_either_key('e1', 's2', 'b');  -- 23U01
SELECT action FROM upsert_rows('articles', jsonb_build_array(article(101, 'a'), article(101, 'b'), article(2, 'z')),
                               '{external_key,slug}');  -- inserted, updated, updated
SELECT last_value FROM articles_id_seq;  -- 101

-- A transaction has locked as many objects after thousands of rows as after a few.
CREATE VIEW locked AS SELECT DISTINCT locktype, relation, transactionid::text, objid FROM locks;
CREATE PROCEDURE write(first int, last int) LANGUAGE sql AS $$
  SELECT upsert_article_either_key('e' || n, s || n, 'a'), merge_config_key('s', 'k' || n, s, '1')
  FROM generate_series(first, last) n, unnest('{s,t}'::text[]) s;
  SELECT upsert_rows('articles', jsonb_agg(article(n, 'b')), '{external_key,slug}')
  FROM generate_series(first, 2 * last) n $$;
BEGIN;
CALL write(200, 210);
SELECT count(*) AS few FROM locked \gset
CALL write(500, 2500);
SELECT count(*) - :few FROM locked;  -- 0
COMMIT;

DROP SCHEMA costs CASCADE;
