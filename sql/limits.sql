-- The largest tables, keys and documents, and triggers that misbehave.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA limits;
SET search_path = limits, public;
SET client_min_messages = warning;

-- 1,600 columns, all given, singly and in batches.
SELECT format('CREATE TABLE wide (%s, PRIMARY KEY (c1), UNIQUE (c2))', string_agg('c' || n || ' int2', ','))
AS ddl FROM generate_series(1, 1600) n \gset
:ddl;
CREATE FUNCTION fields(count int, value int) RETURNS jsonb LANGUAGE sql
  RETURN (SELECT jsonb_object_agg('c' || n, value) FROM generate_series(1, count) n);
SELECT action, record = fields(1600, 1) FROM upsert_row('wide', fields(1600, 1), '{*}');  -- inserted|t
SELECT action, record->'c1600' FROM upsert_row('wide', fields(1600, 2) || '{"c1": 1}', '{*}');  -- updated|2
SELECT action, record->'c1600'
FROM upsert_rows('wide', jsonb_build_array(fields(1600, 3) || '{"c1": 1, "c2": 2}', fields(1600, 4),
                                           fields(1600, 5)), '{*}', return_columns => '{*}');
                                                           -- updated|3, inserted|4, inserted|5
SELECT action, count(*) FROM upsert_from('wide', 'wide', '{*}') GROUP BY 1;  -- unchanged|3

-- Keys of 32 columns, the most that an index can have: three of them.
SELECT format('CREATE TABLE long_keys (%s, v int, UNIQUE (%s), UNIQUE (%s), UNIQUE (%s))',
              string_agg('c' || n || ' int', ','), string_agg('c' || n, ',') FILTER (WHERE n % 3 = 0),
              string_agg('c' || n, ',') FILTER (WHERE n % 3 = 1),
              string_agg('c' || n, ',') FILTER (WHERE n % 3 = 2)) AS ddl,
       string_agg('c' || n, ',') FILTER (WHERE n % 3 = 0) AS key
FROM generate_series(1, 96) n \gset
:ddl;
SELECT action FROM upsert_row('long_keys', fields(96, 1), ARRAY[:'key']);  -- inserted
SELECT action FROM upsert_row('long_keys', fields(96, 1) || '{"c96": 2}', ARRAY[:'key']);  -- 23505
SELECT action FROM upsert_rows('long_keys', jsonb_build_array(fields(96, 1) || '{"c96": 2}', fields(96, 2)),
                               '{*}');  -- updated, inserted

-- 64 keys, of which only the last matches. One more is refused.
SELECT format('CREATE TABLE many_keys (%s)', string_agg('c' || n || ' int UNIQUE', ',')) AS ddl
FROM generate_series(1, 64) n \gset
:ddl;
SELECT action FROM upsert_row('many_keys', fields(64, 1), '{*}');  -- inserted
SELECT action FROM upsert_row('many_keys', fields(64, 2) || '{"c64": 1}', '{*}');  -- updated
SELECT action FROM upsert_rows('many_keys', jsonb_build_array(fields(64, 3) || '{"c64": 1}', fields(64, 4)),
                               '{*}');  -- updated, inserted
ALTER TABLE many_keys ADD c65 int UNIQUE;
SELECT action FROM upsert_row('many_keys', fields(65, 5), '{*}');  -- 54000

-- A key too large for its index fails as it does for INSERT.
CREATE TABLE t (k text PRIMARY KEY, doc jsonb);
SELECT action FROM upsert_row('t', jsonb_build_object('k',
  (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)), '{k}');  -- 54000

-- Deep documents merge, and those too deep for the stack are an error.
CREATE FUNCTION nested(depth int, leaf text) RETURNS jsonb LANGUAGE sql
  RETURN ('{"k": "deep", "doc": ' || repeat('{"a": ', depth) || leaf || repeat('}', depth + 1))::jsonb;
SELECT action FROM upsert_row('t', nested(1000, '{"x": 1}'), '{k}', merge => '{doc}');  -- inserted
SELECT record = nested(1000, '{"x": 1, "y": 2}')
FROM upsert_row('t', nested(1000, '{"y": 2}'), '{k}', merge => '{doc}');  -- t
CREATE TABLE too_deep AS SELECT nested(4000, '1') AS data;
SET max_stack_depth = '100kB';
SELECT action FROM too_deep, upsert_row('t', data, '{k}', merge => '{doc}');  -- 54001
RESET max_stack_depth;

-- A trigger that calls back in without end runs out of stack, which rejects no row.
CREATE TABLE endless (k int PRIMARY KEY);
CREATE FUNCTION again() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM upsert_row('endless', jsonb_build_object('k', NEW.k + 1), '{k}') WHERE NEW.k > 0;
  PERFORM upsert_rows('endless', jsonb_build_array(jsonb_build_object('k', NEW.k - 1)), '{k}',
                      max_rejects => -1) WHERE NEW.k < 0;
  RETURN NEW;
END $$;
CREATE TRIGGER again BEFORE INSERT ON endless FOR EACH ROW EXECUTE FUNCTION again();
SET max_stack_depth = '500kB';
SELECT action FROM upsert_row('endless', '{"k": 1}', '{k}');  -- 54001
SELECT action FROM upsert_row('endless', '{"k": -1}', '{k}');  -- 54001
RESET max_stack_depth;
SELECT action FROM upsert_row('endless', '{"k": 0}', '{k}');  -- inserted

-- A trigger invalidates the running statement and its table, then calls back in for the same.
CREATE TABLE reentered (k int PRIMARY KEY, u int UNIQUE);
CREATE FUNCTION discard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  DISCARD PLANS;
  GRANT SELECT ON reentered TO public;
  PERFORM upsert_row('reentered', jsonb_build_object('k', NEW.k + 1, 'u', NEW.u + 1), '{k,u}')
  WHERE NEW.k % 10 < 3;
  RETURN NEW;
END $$;
CREATE TRIGGER discard BEFORE INSERT OR UPDATE ON reentered FOR EACH ROW EXECUTE FUNCTION discard();
SELECT action FROM upsert_row('reentered', '{"k": 1, "u": 1}', '{k,u}');  -- inserted
SELECT action FROM upsert_rows('reentered', '[{"k": 1, "u": 21}, {"k": 12, "u": 12}]', '{k,u}');  -- updated, inserted
TABLE reentered ORDER BY k;  -- 1|21, 2|22, 3|23, 12|12, 13|13

-- A trigger pushes the running statement out of the cache, with more kinds of call than it holds.
CREATE FUNCTION flood() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM upsert_row('many_keys', jsonb_build_object('c' || a, 4, 'c' || b, 4), ARRAY['c' || a, 'c' || b])
  FROM generate_series(1, 30) a, generate_series(31, 60) b;
  RETURN NEW;
END $$;
CREATE OR REPLACE TRIGGER discard BEFORE UPDATE ON reentered FOR EACH ROW EXECUTE FUNCTION flood();
SELECT action, record FROM upsert_row('reentered', '{"k": 1, "u": 1}', '{k,u}');  -- updated|{"k": 1, "u": 1}

DROP SCHEMA limits CASCADE;
