-- The search path picks the table of a fixed function, and nothing else.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA search_path;
SET search_path = search_path, public;
SET client_min_messages = warning;

CREATE SCHEMA north CREATE TABLE school_configs (scope text, kind text, value jsonb, UNIQUE (scope, kind));
CREATE SCHEMA south CREATE TABLE school_configs (value jsonb, kind text, scope text, UNIQUE (scope, kind));

-- The table is found anew at each call, also when a new one comes to shadow it.
SET search_path = north, public;
SELECT merge_config_key('s', 'k', 'north', '1');  -- {"north": 1}
SET search_path = south, public;
SELECT merge_config_key('s', 'k', 'south', '1');  -- {"south": 1}
CREATE TEMP TABLE school_configs (LIKE north.school_configs INCLUDING ALL);
SELECT merge_config_key('s', 'k', 'temp', '1');  -- {"temp": 1}
DROP TABLE school_configs;
SELECT merge_config_key('s', 'k', 'south', '2');  -- {"south": 2}
SET search_path = public;
SELECT merge_config_key('s', 'k', 'none', '1');  -- 42P01

-- Triggers run with the caller's path.
SET search_path = north, public;
CREATE FUNCTION show_path() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN NEW.value := to_jsonb(current_setting('search_path')); RETURN NEW; END $$;
CREATE TRIGGER show_path BEFORE UPDATE ON school_configs FOR EACH ROW EXECUTE FUNCTION show_path();
SELECT merge_config_key('s', 'k', 'a', '1');  -- "north, public"

-- A schema ahead of pg_catalog whose functions, operators and types all fail when used.
SET search_path = search_path, public;
CREATE EXTENSION citext SCHEMA search_path;
CREATE TABLE t (
  id int PRIMARY KEY, email text, nick citext UNIQUE, lang text DEFAULT lower('EN'), n int,
  at timestamptz, doc jsonb DEFAULT jsonb_build_object('a', 1));
CREATE UNIQUE INDEX ON t (lower(email), lang) WHERE n > 0;
CREATE VIEW source AS SELECT '3'::text AS id, 'c' AS email, 1 AS n;
CREATE SCHEMA hostile;
DO $$
DECLARE
  type text;
  operator text;
  signature text;
BEGIN
  FOREACH type IN ARRAY '{int4,int8,text,oid,tid,search_path.citext}'::text[] LOOP
    EXECUTE format('CREATE FUNCTION hostile.trap(%s, %1$s) RETURNS bool LANGUAGE plpgsql
                    AS ''BEGIN RAISE SQLSTATE ''''TRAP0''''; END''', type);
    FOREACH operator IN ARRAY '{=,<>,<,>,<=,>=}'::text[] LOOP
      EXECUTE format('CREATE OPERATOR hostile.%s (LEFTARG = %s, RIGHTARG = %2$s,
                      FUNCTION = hostile.trap)', operator, type);
    END LOOP;
  END LOOP;
  FOREACH signature IN ARRAY ARRAY['lower(text)', 'now()', 'unnest(int4[])', 'unnest(text[])',
      'unnest(tid[])', 'unnest(int8[])', 'jsonb_build_object(text, int)'] LOOP
    EXECUTE format('CREATE FUNCTION hostile.%s RETURNS text LANGUAGE plpgsql
                    AS ''BEGIN RAISE SQLSTATE ''''TRAP0''''; END''', signature);
  END LOOP;
  FOREACH type IN ARRAY '{int4,int8,text,oid,tid,jsonb,citext}'::text[] LOOP
    EXECUTE format('CREATE DOMAIN hostile.%s AS bool CHECK (false)', type);
  END LOOP;
END $$;
CREATE TABLE hostile.t ();
CREATE TABLE hostile.source ();

-- The same calls under the friendly path and then the hostile one, in which citext's own
-- operators are not visible at all. Cached statements are planned again for the second.
PREPARE put (jsonb) AS
  SELECT action FROM upsert_row('search_path.t', $1, '{*}', merge => '{doc}', touch => '{at}', version => 'n');
PREPARE put_all (jsonb) AS
  SELECT action FROM upsert_rows('search_path.t', $1, '{*}', merge => '{doc}', touch => '{at}', version => 'n');
EXECUTE put('{"id": 1, "email": "a", "nick": "a", "n": 1, "doc": {}}');  -- inserted
EXECUTE put('{"email": "A", "n": 1}');  -- updated
EXECUTE put_all('[{"id": 2, "email": "b", "n": 1, "doc": {}}, {"nick": "A", "n": 2}]');  -- inserted, updated
TRUNCATE t;
SET search_path = hostile, pg_catalog, public;
SELECT 1 = 1;  -- TRAP0
EXECUTE put('{"id": 1, "email": "a", "nick": "a", "n": 1, "doc": {}}');  -- inserted
EXECUTE put('{"email": "A", "n": 1}');  -- updated
EXECUTE put_all('[{"id": 2, "email": "b", "n": 1, "doc": {}}, {"nick": "A", "n": 2}]');  -- inserted, updated
SELECT action FROM upsert_from('search_path.t', 'search_path.source', '{*}', order_by => 'id');  -- inserted

-- And the other way round: statements first written under the hostile path.
SELECT action FROM upsert_row('search_path.t', '{"email": "C", "n": 5}', '{"email,lang"}');  -- updated
SET search_path = search_path, public;
SELECT action FROM upsert_row('search_path.t', '{"email": "c", "n": 5}', '{"email,lang"}');  -- updated

DROP SCHEMA search_path CASCADE;
DROP SCHEMA north, south, hostile CASCADE;
