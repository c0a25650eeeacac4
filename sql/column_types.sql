-- Columns of any type: values convert as in jsonb_populate_record, and compare by their stored
-- image.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA column_types;
SET search_path = column_types, public;
SET client_min_messages = warning;

CREATE EXTENSION citext SCHEMA column_types;
CREATE TYPE mood AS ENUM ('sad', 'glad');
CREATE TYPE pair AS (n int, s varchar(3));
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN ints AS int[];
CREATE DOMAIN doc AS jsonb;

-- Writes a, a, b, b to a column of the type: one by one, then to other rows in four batches. The
-- right result is inserted, unchanged, updated (if b is stored differently), unchanged, and at
-- each step the value that jsonb_populate_record gives.
CREATE FUNCTION try(type text, a jsonb, b jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  input jsonb;
  actions text[];
BEGIN
  EXECUTE format('CREATE TABLE t (k int PRIMARY KEY, v %s)', type);
  FOREACH input IN ARRAY ARRAY[a, a, b, b] LOOP
    input := jsonb_build_object('v', input);
    actions := actions || ARRAY(
      SELECT action FROM upsert_row('t', input || '{"k": 1}', '{k}') UNION
      SELECT action FROM upsert_rows('t', jsonb_build_array(input || '{"k": 2}', input || '{"k": 3}'),
                                     '{k}'));
    EXECUTE 'SELECT $2 || array_agg(''WRONG ''::text) FROM t, jsonb_populate_record(NULL::t, $1) r
             WHERE NOT ROW(t.v)::record *= ROW(r.v)::record' INTO actions USING input, actions;
  END LOOP;
  DROP TABLE t;
  RETURN array_to_string(actions, ' ');
END $$;

-- Different values, some of them equal for the type's "=", some of a type that has none.
SELECT type, try(type, a::jsonb, b::jsonb) FROM (VALUES
  ('bool', 'true', '"no"'), ('int2', '1', '"2"'), ('int8', '9007199254740992', '9007199254740993'),
  ('numeric', '1', '1.0'), ('float8', '0', '"-0"'), ('float4', '"NaN"', '1e10'),
  ('text', '""', 'null'), ('text', '{"a": 1}', '[true]'), ('text', '1.50', 'false'),
  ('citext', '"a"', '"A"'), ('char(3)', '"a"', '"b"'), ('name', '"a"', '"b"'),
  ('"char"', '"a"', '"b"'), ('bytea', '"\\x00"', '"\\x0000"'), ('bit(2)', '"01"', '"10"'),
  ('uuid', 'null', '"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"'), ('inet', '"::1"', '"10.0.0.0/8"'),
  ('date', '"2020-01-01"', '"infinity"'), ('interval', '"1 day"', '"24 hours"'),
  ('timetz', '"10:00+01"', '"09:00+00"'), ('point', '"(1,2)"', '"(2,1)"'),
  ('box', '"(1,1),(0,0)"', '"(2,2),(1,1)"'), ('tsvector', '"a b"', '"a"'),
  ('json', '{"a": 1}', '"text"'), ('jsonb', '{"a": 1}', '{"a": 1.0}'), ('jsonb', '"1"', 'null'),
  ('doc', '"text"', '[null]'), ('mood', '"sad"', '"glad"'), ('positive', '1', '2'),
  ('int4range', '"[1,3)"', '"empty"'), ('int4multirange', '"{[1,3)}"', '"{}"'),
  ('int[]', '[1, null]', '[]'), ('int[]', '[[1, 2], [3, 4]]', '"[0:0]={1}"'),
  ('text[]', '["a,b", "NULL"]', '["a,b", null]'), ('jsonb[]', '[{"a": 1}]', '["a"]'),
  ('mood[]', '["sad"]', '["glad"]'), ('ints', '[1]', '[1, 2]'), ('positive[]', '[1]', '[2]'),
  ('pair', '{"n": 1, "s": "a"}', '{"n": 1}'), ('pair', '{}', 'null'),
  ('pair[]', '[{"n": 1}]', '["(2,b)", null]')) cases (type, a, b);

-- Different inputs that are stored alike.
SELECT type, try(type, a::jsonb, b::jsonb) FROM (VALUES
  ('int', '1', '" 1"'), ('numeric(4,1)', '1', '1.04'), ('char(3)', '"a"', '"a  "'),
  ('varchar(1)', '"a"', '"a  "'), ('timestamptz', '"2020-01-01T01:00+01"', '"2020-01-01T00:00Z"'),
  ('timestamp(0)', '"2020-01-01"', '"2020-01-01 00:00:00.1"'), ('int4range', '"[1,2]"', '"[1,3)"'),
  ('int[]', '[1, 2]', '"{1,2}"'), ('numeric(4,1)[]', '[1]', '[1.04]'),
  ('pair', '{"n": 1, "s": "a"}', '"(1,a)"')) cases (type, a, b);

-- Values that do not fit.
SELECT try('int', '1.5', '1');  -- 22P02
SELECT try('int2', '40000', '1');  -- 22003
SELECT try('bit(2)', '"101"', '"10"');  -- 22026
SELECT try('char(2)', '"abc"', '"a"');  -- 22001
SELECT try('varchar(2)[]', '["abc"]', '[]');  -- 22001
SELECT try('pair', '{"s": "abcd"}', '{}');  -- 22001
SELECT try('pair', '[1]', '{}');  -- 22023
SELECT try('int[]', '[[1], 2]', '[]');  -- 22P02
SELECT try('mood', '"mad"', '"sad"');  -- 22P02
SELECT try('positive', '0', '1');  -- 23514
SELECT try('positive[]', '[0]', '[1]');  -- 23514

-- Large values are compared whole, whether compressed, out of line or both.
SELECT string_agg(md5(n::text), '') AS noise FROM generate_series(1, 2000) n \gset
SELECT try('text', to_jsonb(repeat('x', 9000)), to_jsonb(repeat('x', 8999) || 'y'));
SELECT try('text', to_jsonb(:'noise'::text), to_jsonb(:'noise' || '!'));
SELECT try('text[]', jsonb_build_array(:'noise'::text), jsonb_build_array(:'noise'::text, ''));
SELECT try('jsonb', jsonb_build_array(:'noise'::text, 1), jsonb_build_array(:'noise'::text, 2));

-- A large value that the input leaves out survives an update, and is returned.
CREATE TABLE large (k int PRIMARY KEY, body text, n int);
INSERT INTO large VALUES (1, :'noise', 1);
SELECT record->>'body' = :'noise' FROM upsert_row('large', '{"k": 1, "n": 2}', '{k}');  -- t

-- Keys of such types match by their index's equality, singly and in batches.
CREATE FUNCTION try_key(type text, a jsonb, same jsonb, other jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  inputs jsonb := (SELECT jsonb_agg(jsonb_build_object('k', k)) FROM unnest(ARRAY[a, same, other]) k);
  singly text[];
  batch text[];
BEGIN
  EXECUTE format('CREATE TABLE t (k %s UNIQUE)', type);
  singly := ARRAY(SELECT action FROM jsonb_array_elements(inputs) i, upsert_row('t', i, '{k}'));
  TRUNCATE t;
  batch := ARRAY(SELECT action FROM upsert_rows('t', inputs, '{k}'));
  DROP TABLE t;
  RETURN array_to_string(singly, ' ') || CASE WHEN batch = singly THEN '' ELSE ' WRONG' END;
END $$;
SELECT type, try_key(type, a::jsonb, same::jsonb, other::jsonb) FROM (VALUES
  ('citext', '"a"', '"A"', '"b"'), ('numeric', '1', '1.0', '2'), ('float8', '0', '"-0"', '"NaN"'),
  ('interval', '"1 day"', '"24 hours"', '"1 hour"'), ('jsonb', '[1]', '[1.0]', '{}'),
  ('varchar(3)', '"a"', '"a"', '"a "'), ('char(3)', '"a"', '"a "', '"b"'),
  ('mood', '"sad"', '"sad"', '"glad"'), ('positive', '1', '1', '2'),
  ('int[]', '[1, null]', '[1, null]', '[[1], [2]]'), ('ints', '[1]', '[1]', '[]'),
  ('pair', '{"n": 1}', '{"n": 1}', '{}'), ('numrange', '"[1,2)"', '"[1.0,2)"', '"empty"'),
  ('cidr', '"10.0.0.0/8"', '"10/8"', '"10.0.0.0/9"')) cases (type, a, same, other);

-- An array or a composite is the same value, however it came to be stored.
CREATE TYPE growing AS (a int);
CREATE TABLE stored (k int PRIMARY KEY, tags text[], p growing, ps growing[]);
INSERT INTO stored VALUES (1, '{x,NULL}', ROW(1), ARRAY[ROW(1)::growing]);
UPDATE stored SET tags[2] = 'y';
ALTER TYPE growing ADD ATTRIBUTE b int;
PREPARE put (jsonb) AS
  SELECT coalesce(error->>'code', action)
  FROM upsert_rows('stored', jsonb_build_array($1), '{k}', set_once => '{tags,p,ps}', max_rejects => 1);
EXECUTE put('{"k": 1, "tags": ["x", "y"], "p": {"a": 1}, "ps": [{"a": 1}]}');  -- unchanged
EXECUTE put('{"k": 1, "tags": ["x", null]}');  -- 23U02
EXECUTE put('{"k": 1, "tags": "[0:1]={x,y}"}');  -- 23U02
EXECUTE put('{"k": 1, "p": {"a": 1, "b": 2}}');  -- 23U02
EXECUTE put('{"k": 1, "ps": [{"a": 2}]}');  -- 23U02

DROP SCHEMA column_types CASCADE;
