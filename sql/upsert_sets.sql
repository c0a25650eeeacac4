-- Every rule and option of upsert works on whole sets of rows.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_sets;
SET search_path = upsert_sets, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, n int, list int[], doc jsonb, at int, gone bool);
CREATE VIEW stored AS
  SELECT k, nullif(k, 3) AS n, ARRAY[0, k] AS list, '{"a": {"x": 1}}'::jsonb AS doc, 5 AS at, k % 10 = 0 AS gone
  FROM generate_series(1, 200) k;

-- A sequence also counts the statements that are rolled back.
CREATE SEQUENCE statements;
CREATE FUNCTION count_statement() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN PERFORM nextval('statements'); RETURN NULL; END $$;
CREATE TRIGGER count_statement AFTER INSERT OR UPDATE OR DELETE ON t EXECUTE FUNCTION count_statement();

-- Sends the fields for keys 101 to 300, of which half are stored. Gives the actions, whether few
-- statements wrote them, and the number of rows in which the table then differs from what plain SQL
-- makes of it.
CREATE FUNCTION check_set(fields text, options jsonb, plain_sql text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  actions text;
  first bigint;
BEGIN
  TRUNCATE t;
  INSERT INTO t TABLE stored;
  CREATE TABLE wanted AS TABLE t;
  EXECUTE format('CREATE TABLE input AS SELECT k, %s FROM generate_series(101, 300) k', fields);
  EXECUTE plain_sql;

  first := nextval('statements');
  SELECT string_agg(count || ' ' || action, ', ' ORDER BY action) INTO actions
  FROM (SELECT action, count(*) FROM upsert(NULL::t, 'input'::regclass, '{k}', options) GROUP BY 1) counts;
  actions := format('%s; in sets: %s; wrong rows: %s', actions, nextval('statements') - first < 8,
                    (SELECT count(*) FROM t FULL JOIN wanted USING (k) WHERE t::text IS DISTINCT FROM wanted::text));
  DROP TABLE input, wanted;
  RETURN actions;
END $$;

-- The same for a rule on one column, given the SQL for a matched and for a new row's value.
CREATE FUNCTION check_rule(rule text, name text, input text, on_update text, on_insert text DEFAULT NULL) RETURNS text
RETURN rule || ': ' || check_set(
  format('%s AS %I', input, name), jsonb_build_object('columns', jsonb_build_object(name, rule)),
  format('UPDATE wanted SET %1$I = %2$s WHERE k > 100;
          INSERT INTO wanted (k, %1$I) SELECT k, %3$s FROM input WHERE k > 200', name, on_update, coalesce(on_insert, input)));

-- Each line ends in "in sets: t; wrong rows: 0".
SELECT check_rule('replace', 'n', '150', '150');
SELECT check_rule('insert_only', 'n', '150', 'n');
SELECT check_rule('set_once', 'n', 'k', 'n');
SELECT check_rule('ignore', 'n', '150', 'n', 'NULL');
SELECT check_rule('fill', 'n', '150', 'n');
SELECT check_rule('add', 'n', 'k % 4', 'n + k % 4');
SELECT check_rule('greatest', 'n', '130', 'greatest(n, 130)');
SELECT check_rule('least', 'n', '130', 'least(n, 130)');
SELECT check_rule('append', 'list', 'ARRAY[k, 1]', 'ARRAY[0, k, k, 1]');
SELECT check_rule('union', 'list', 'ARRAY[k, 1, 1]', 'ARRAY[0, k, 1]', 'ARRAY[k, 1]');
SELECT check_rule('merge', 'doc', $$'{"a": {"y": 2}}'::jsonb$$, $$'{"a": {"x": 1, "y": 2}}'$$);
SELECT check_rule('merge_shallow', 'doc', $$'{"a": null}'::jsonb$$, $$'{"a": null}'$$);
SELECT check_set('k + k % 2 AS n, 9 AS at', '{"columns": {"at": "touch"}}',
  'UPDATE wanted SET n = k + 1, at = 9 WHERE k > 100 AND k % 2 = 1;
   INSERT INTO wanted (k, n, at) SELECT * FROM input WHERE k > 200');
SELECT check_set('0 AS n, 4 + k % 4 AS at', '{"columns": {"at": "revision"}}',
  'UPDATE wanted SET n = 0, at = 6 WHERE k > 100 AND k % 4 = 1;
   INSERT INTO wanted (k, n, at) SELECT * FROM input WHERE k > 200');

SELECT check_set('0 AS n, 4 + k % 4 AS at', '{"version": "at"}',
  'UPDATE wanted SET n = 0, at = 4 + k % 4 WHERE k > 100 AND k % 4 >= 1;
   INSERT INTO wanted (k, n, at) SELECT * FROM input WHERE k > 200');
SELECT check_set('0 AS n, 4 + k % 4 AS at', '{"version": "at", "ties": "stale"}',
  'UPDATE wanted SET n = 0, at = 4 + k % 4 WHERE k > 100 AND k % 4 > 1;
   INSERT INTO wanted (k, n, at) SELECT * FROM input WHERE k > 200');
SELECT check_set('0 AS n', '{"only_if": {"gone": false}, "insert": false}',
  'UPDATE wanted SET n = 0 WHERE k > 100 AND NOT gone');
SELECT check_set('nullif(k % 2, 0) AS m, 1 AS extra',
  '{"rename": {"m": "n"}, "unknown_fields": "ignore", "skip_nulls": true, "results": "changes", "lock_unchanged": false}',
  'UPDATE wanted SET n = 1 WHERE k > 100 AND k % 2 = 1;
   INSERT INTO wanted (k, n) SELECT k, m FROM input WHERE k > 200');
SELECT check_set('0 AS n, k % 2 AS op', '{"delete_when": {"op": 0}}',
  'DELETE FROM wanted WHERE k > 100 AND k % 2 = 0;
   UPDATE wanted SET n = 0 WHERE k > 100;
   INSERT INTO wanted (k, n) SELECT k, n FROM input WHERE k > 200 AND op = 1');
SELECT check_set('k % 4 AS op', '{"delete_when": {"op": [0, 1]}, "soft_delete": "gone"}',
  'UPDATE wanted SET gone = k % 4 < 2 WHERE k > 100;
   INSERT INTO wanted (k) SELECT k FROM input WHERE k > 200 AND op > 1');
SELECT check_set('4 + k % 2 * 2 AS at, true AS op', '{"delete_when": {"op": true}, "soft_delete": "gone", "version": "at"}',
  'UPDATE wanted SET gone = true, at = 6 WHERE k > 100 AND k % 2 = 1;
   INSERT INTO wanted (k, at, gone) SELECT * FROM input WHERE k > 200');

-- old holds a large value that the call has replaced or deleted.
CREATE TABLE files (k int PRIMARY KEY, body text);
ALTER TABLE files ALTER body SET STORAGE EXTERNAL;
INSERT INTO files SELECT k, repeat('x', 20000) FROM generate_series(1, 3) k;
SELECT action, length((old).body), length((new).body), changed
FROM upsert(NULL::files, '[{"k": 1, "body": "short"}, {"k": 2, "op": "d"}, {"k": 3, "op": "d"}]', '{k}',
            '{"delete_when": {"op": "d"}}');  -- updated|20000|5|{body}, and twice deleted|20000|NULL|NULL

DROP SCHEMA upsert_sets CASCADE;
