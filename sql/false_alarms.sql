-- Errors and warnings come when they should, and say what is really the matter.
\set SHOW_CONTEXT never
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA false_alarms;
SET search_path = false_alarms, public;
SET client_min_messages = warning;

-- An array or a composite is the same value, however it came to be stored.
CREATE TYPE pair AS (a int);
CREATE TABLE t (k int PRIMARY KEY, tags text[], p pair, ps pair[]);
INSERT INTO t VALUES (1, '{x,NULL}', ROW(1), ARRAY[ROW(1)::pair]);
UPDATE t SET tags[2] = 'y';
ALTER TYPE pair ADD ATTRIBUTE b int;
PREPARE put (jsonb) AS
  SELECT coalesce(error->>'code', action)
  FROM upsert_rows('t', jsonb_build_array($1), '{k}', set_once => '{tags,p,ps}', max_rejects => 1);
EXECUTE put('{"k": 1, "tags": ["x", "y"], "p": {"a": 1}, "ps": [{"a": 1}]}');  -- unchanged
EXECUTE put('{"k": 1, "tags": ["x", null]}');  -- 23U02
EXECUTE put('{"k": 1, "tags": "[0:1]={x,y}"}');  -- 23U02
EXECUTE put('{"k": 1, "p": {"a": 1, "b": 2}}');  -- 23U02
EXECUTE put('{"k": 1, "ps": [{"a": 2}]}');  -- 23U02

-- A row that its partial index leaves out lacks no value.
CREATE TABLE contacts (ext text, gone bool DEFAULT false);
CREATE UNIQUE INDEX live ON contacts (ext) WHERE NOT gone;
SELECT action FROM upsert_row('contacts', '{"ext": "a", "gone": true}', '{ext}');  -- names NOT gone
SELECT action FROM upsert_row('contacts', '{"gone": false}', '{ext}');  -- asks for a value

-- A trigger that overwrites the version makes later events stale. Each call says so once.
CREATE TABLE events (k int PRIMARY KEY, v int, updated_at timestamptz);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at := now(); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION stamp();
PREPARE apply (jsonb) AS SELECT action FROM upsert_rows('events', $1, '{k}', version => 'updated_at');
EXECUTE apply('[{"k": 1, "updated_at": "2020-01-01"}, {"k": 2, "updated_at": "2020-01-01"},
                {"k": 3, "updated_at": "2020-01-01"}]');  -- inserted three times, no warning
EXECUTE apply('[{"k": 1, "updated_at": "2020-01-02"}, {"k": 2, "updated_at": "2020-01-02"},
                {"k": 1, "updated_at": "2020-01-03"}]');  -- WARNING; updated, updated, stale
SELECT action FROM upsert_row('events', '{"k": 3, "updated_at": "2020-01-02"}', '{k}',
                              version => 'updated_at', return_columns => '{}');  -- WARNING; updated

-- A value that does not convert costs its row alone, whatever code its type raises.
CREATE EXTENSION ltree;
CREATE EXTENSION hstore;
CREATE TABLE odd (k int PRIMARY KEY, path ltree, words tsvector, attributes hstore);
SELECT action, (regexp_match(concat(error->>'message', error->>'detail'), 'column "(\w+)"'))[1]
FROM upsert_rows('odd', '[{"k": 1, "path": "a..b"}, {"k": 2, "words": "a:x"}, {"k": 3, "attributes": "a"},
                          {"k": 4, "attributes": {"size": "L"}}, {"k": 5, "path": "a.b"}]', '{k}',
                 max_rejects => -1);  -- rejected for path, words, attributes, attributes; inserted
CREATE TABLE staged AS SELECT * FROM (VALUES (6, 'a..b'), (7, 'a.b')) v (k, path);
SELECT action FROM upsert_from('odd', 'staged', '{k}', max_rejects => 1, order_by => 'k');  -- rejected, inserted

-- Not so a lack of resources.
\set VERBOSITY sqlstate
CREATE FUNCTION no_room(int) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RAISE out_of_memory; END';
CREATE DOMAIN costly AS int CHECK (VALUE IS NULL OR no_room(VALUE));
ALTER TABLE odd ADD cost costly;
SELECT action FROM upsert_rows('odd', '[{"k": 8, "cost": 1}]', '{k}', max_rejects => -1);  -- 53200

DROP SCHEMA false_alarms CASCADE;
