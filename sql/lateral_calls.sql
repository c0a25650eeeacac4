-- How often a call runs as a part of a larger query.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA lateral_calls;
SET search_path = lateral_calls, public;
SET client_min_messages = warning;

CREATE TABLE clicks AS SELECT g % 3 AS id FROM generate_series(1, 150) g;
CREATE TABLE pages AS SELECT g AS id, g AS site FROM generate_series(0, 9999) g;
ALTER TABLE pages ADD PRIMARY KEY (id);
ANALYZE clicks, pages;
CREATE TABLE totals (id int PRIMARY KEY, n int);

-- In the query, CALL stands for a call that adds 1 to the total of c.id.
CREATE FUNCTION expanded(query text) RETURNS text
RETURN replace(query, 'CALL', $$upsert(NULL::totals, jsonb_build_object('id', c.id, 'n', 1), '{id}',
                                       '{"columns": {"n": "add"}}')$$);
CREATE FUNCTION calls(query text) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
  DELETE FROM totals;
  EXECUTE expanded(query);
  RETURN (SELECT coalesce(sum(n), 0) FROM totals);
END $$;
CREATE FUNCTION is_cached(query text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  plan text;
BEGIN
  EXECUTE 'EXPLAIN (FORMAT json) ' || expanded(query) INTO plan;
  RETURN plan ~ 'Memoize';
END $$;

-- A lateral call runs for each of the 150 rows, also where its arguments repeat and the planner
-- would cache it.
SELECT calls('SELECT * FROM clicks c' || rest), rest FROM unnest(ARRAY[
  $$, CALL$$,
  $$ LEFT JOIN CALL u ON u.action = 'updated'$$,
  $$, LATERAL (SELECT * FROM CALL) u$$,
  $$, LATERAL (SELECT count(*) FROM CALL) u$$,
  $$, LATERAL (SELECT CALL) u$$,
  $$, LATERAL (SELECT FROM (SELECT 1) one WHERE (SELECT count(*) FROM CALL) = 1 OFFSET 0) u$$,
  $$, LATERAL (SELECT action FROM CALL UNION ALL SELECT 'x' WHERE c.id < 0) u$$,
  $$, LATERAL (WITH w AS (SELECT * FROM CALL) TABLE w) u$$,
  $$, LATERAL (SELECT * FROM (SELECT action FROM CALL OFFSET 0) a OFFSET 0) u$$,
  $$, unnest(ARRAY(SELECT action FROM CALL)) u$$,
  $$, LATERAL (SELECT * FROM unnest(ARRAY(SELECT action FROM CALL))) u$$,
  $$, LATERAL (VALUES ((SELECT action FROM CALL)), ('x')) u$$,
  $$, ROWS FROM (generate_series(1, 1), CALL) u$$,
  $$, CALL u JOIN pages p ON p.id = (u.new).id$$]) rest;

-- So does a call of any other function. Here a cached result would be "inserted" again and again.
TRUNCATE totals;
SELECT action, count(*) FROM clicks c, upsert_rows('totals', jsonb_build_array(c), '{id}')
GROUP BY 1 ORDER BY 1;  -- inserted 3, unchanged 147
SELECT count(*) FROM pg_proc WHERE probin LIKE '%article_upsert' AND prosupport = 0
  AND proname <> 'upsert_support';  -- 0

-- The other joins of the query keep their caches: true for all but the first.
SET enable_mergejoin = off;
SELECT is_cached('SELECT * FROM clicks c, ' || rest), rest FROM unnest(ARRAY[
  $$CALL$$,
  $$CALL, LATERAL (SELECT count(*) FROM pages p WHERE p.site = c.id) p$$,
  $$CALL, generate_series(1, c.id) g$$,
  $$LATERAL (SELECT count(*) FROM CALL) u, LATERAL (SELECT count(*) FROM pages p WHERE p.site = c.id) p$$]) rest;
RESET enable_mergejoin;

-- A call in the select list runs once for each row, however many of its columns are read.
SELECT calls('SELECT (CALL).* FROM (SELECT 1 AS id) c');  -- 1

-- These are the traps that the manual names. A call runs for the rows that its arguments read, and
-- not at all if no result could pass a filter.
SELECT calls('SELECT * FROM clicks, (SELECT 1 AS id) c, CALL');  -- 1
SELECT calls('SELECT * FROM clicks c, CALL WHERE action <> NULL');  -- 0
SELECT calls($$SELECT * FROM clicks c, CALL WHERE action = 'none'$$);  -- 150

DROP SCHEMA lateral_calls CASCADE;
