-- Violations that have a likely cause say what helps.
\pset format unaligned \pset tuples_only on \pset null NULL
\set SHOW_CONTEXT never
CREATE SCHEMA write_hints;
SET search_path = write_hints, public;
SET client_min_messages = warning;

CREATE TABLE t (id serial PRIMARY KEY, code text UNIQUE, rank int UNIQUE, parent int REFERENCES t);
INSERT INTO t SELECT n, 'c' || n, n FROM generate_series(1, 100) AS n;

-- The sequence is behind the table. How many values the call has tried is no part of the promise.
DO $$
DECLARE
  call text;
  hint text;
BEGIN
  FOREACH call IN ARRAY '{upsert,upsert_sync}'::text[] LOOP
    BEGIN
      EXECUTE format('SELECT %I(NULL::t, $1, $2, $3)', call) USING '[{"code": "new"}]'::jsonb, '{code}'::text[],
        CASE call WHEN 'upsert' THEN '{}' ELSE '{"delete": false}' END::jsonb;
    EXCEPTION WHEN unique_violation THEN
      GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
      RAISE WARNING '%: %', call, hint;
    END;
  END LOOP;
END $$;

-- A batch keeps the order of its input.
SELECT action FROM upsert(NULL::t, '[{"id": 201, "parent": 202}, {"id": 202}]', '{id}');
SELECT action FROM upsert(NULL::t, '[{"id": 1, "code": "c2"}, {"id": 2, "code": "c1"}]', '{id}');

-- A swap in a sync names its index and value, and the column to park.
SELECT action FROM upsert_sync(NULL::t, '[{"id": 1, "code": "c2"}, {"id": 2, "code": "c1"}]', '{id}', '{"delete": false}');
SELECT action FROM upsert_sync(NULL::t, '[{"id": 1, "rank": 2}, {"id": 2, "rank": 1}]', '{id}', '{"delete": false}');

DROP SCHEMA write_hints CASCADE;
