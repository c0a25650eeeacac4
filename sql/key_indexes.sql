-- A key means what its index means: expression, predicate, operator class and collation.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA key_indexes;
SET search_path = key_indexes, public;
SET client_min_messages = warning;

-- Expressions: over two columns, and with a result that may be NULL.
CREATE TABLE edges (id serial PRIMARY KEY, a int, b int, label text);
CREATE UNIQUE INDEX ON edges (least(a, b), greatest(a, b));
CREATE UNIQUE INDEX ON edges (nullif(trim(label), ''));
SELECT action, id FROM upsert_row('edges', '{"a": 1, "b": 2, "label": ""}', '{*}');  -- inserted|1
SELECT action, id FROM upsert_row('edges', '{"a": 2, "b": 1}', '{"a,b"}');  -- updated|1
SELECT action, id FROM upsert_row('edges', '{"a": 3, "b": 1, "label": ""}', '{*}');  -- inserted|2
SELECT action FROM upsert_row('edges', '{"label": " "}', '{label}');  -- 22004

-- An expression can also turn a NULL into a key.
CREATE TABLE folders (id serial PRIMARY KEY, parent int, name text);
CREATE UNIQUE INDEX ON folders (coalesce(parent, 0), name);
SELECT action, id FROM upsert_row('folders', '{"name": "a"}', '{"parent,name"}');  -- inserted|1
SELECT action, id
FROM upsert_row('folders', '{"parent": null, "name": "a"}', '{"parent,name"}');  -- unchanged|1

-- A key inside a document, which is also merged.
CREATE TABLE docs (id serial PRIMARY KEY, doc jsonb);
CREATE UNIQUE INDEX ON docs ((doc->>'ref'));
SELECT action, id FROM upsert_row('docs', '{"doc": {"ref": 1, "a": 1}}', '{doc}');  -- inserted|1
SELECT record->'doc' FROM upsert_row('docs', '{"doc": {"ref": 1, "b": 2}}', '{doc}', merge => '{doc}');
                                                                   -- {"a": 1, "b": 2, "ref": 1}
SELECT action FROM upsert_row('docs', '{"doc": {"b": 2}}', '{doc}');  -- 22004

-- A column selects every index that reads just that column; a name selects one.
CREATE TABLE words (id serial PRIMARY KEY, w text);
CREATE UNIQUE INDEX head ON words (left(w, 1));
CREATE UNIQUE INDEX tail ON words (right(w, 1));
INSERT INTO words (w) VALUES ('ab'), ('cd');
SELECT action, id FROM upsert_row('words', '{"w": "xd"}', '{w}');  -- updated|2
SELECT action FROM upsert_row('words', '{"w": "ad"}', '{w}');  -- 23U01
SELECT action FROM upsert_row('words', '{"w": "ad"}', '{head}');  -- 23505

-- A generated column takes part when the input gives a column that it is computed from.
CREATE TABLE people (
  id serial PRIMARY KEY, first text, last text DEFAULT 'doe', age int,
  handle text GENERATED ALWAYS AS (lower(first || '.' || last)) STORED UNIQUE);
SELECT action, id FROM upsert_row('people', '{"first": "Jo", "last": "Doe"}', '{handle}');  -- inserted|1
SELECT action, id FROM upsert_row('people', '{"first": "JO"}', '{handle}');  -- updated|1
SELECT action FROM upsert_row('people', '{"age": 1}', '{handle}');  -- 22004
SELECT action FROM upsert_row('people', '{"last": "Doe"}', '{handle}');  -- 22004

-- A partial index matches the rows that it covers, for an input that it would cover.
CREATE TABLE contacts (id serial PRIMARY KEY, crm int UNIQUE, email text, deleted bool DEFAULT false);
CREATE UNIQUE INDEX ON contacts (lower(email)) WHERE NOT deleted;
INSERT INTO contacts (crm, email, deleted) VALUES (1, 'a', true), (2, 'a', false);
PREPARE contact (jsonb) AS SELECT action, id FROM upsert_row('contacts', $1, '{crm,email}');
EXECUTE contact('{"email": "A"}');  -- updated|2
EXECUTE contact('{"email": "a", "deleted": false}');  -- updated|2
EXECUTE contact('{"crm": 1, "email": "a", "deleted": true}');  -- unchanged|1
EXECUTE contact('{"crm": 3, "email": "a", "deleted": true}');  -- inserted|3
EXECUTE contact('{"crm": 4, "email": "a", "deleted": null}');  -- inserted|4
EXECUTE contact('{"email": "a", "deleted": true}');  -- 22004
EXECUTE contact('{"crm": 1, "email": "a"}');  -- 23U01
EXECUTE contact('{"crm": 1, "email": "a", "deleted": false}');  -- 23U01
EXECUTE contact('{"crm": 1, "deleted": false}');  -- 23505
EXECUTE contact('{"crm": 2, "email": "a", "deleted": true}');  -- updated|2
EXECUTE contact('{"crm": 1, "email": "a", "deleted": false}');  -- updated|1

-- An input that is silent on the predicate matches covered rows, whatever the default. But if
-- the default leaves a new row uncovered, a rerun would insert it again.
ALTER TABLE contacts ALTER deleted SET DEFAULT true;
EXECUTE contact('{"email": "a"}');  -- unchanged|1
EXECUTE contact('{"email": "b"}');  -- 22004

-- Two partial indexes that share the work of one key.
CREATE TABLE prices (id serial PRIMARY KEY, sku text, region text, n int);
CREATE UNIQUE INDEX ON prices (sku, region) WHERE region IS NOT NULL;
CREATE UNIQUE INDEX ON prices (sku) WHERE region IS NULL;
PREPARE price (jsonb) AS SELECT action, id FROM upsert_row('prices', $1, '{sku,"sku,region"}');
EXECUTE price('{"sku": "a", "region": null}');  -- inserted|1
EXECUTE price('{"sku": "a", "region": "eu"}');  -- inserted|2
EXECUTE price('{"sku": "a", "n": 1}');  -- updated|1
EXECUTE price('{"sku": "a", "region": "eu", "n": 1}');  -- updated|2

-- A predicate shields its index's expression from values that would make it fail.
CREATE TABLE codes (id int PRIMARY KEY, code text);
CREATE UNIQUE INDEX ON codes ((code::int)) WHERE code ~ '^\d+$';
SELECT action FROM upsert_row('codes', '{"id": 1, "code": "x"}', '{*}');  -- inserted
SELECT action FROM upsert_row('codes', '{"id": 2, "code": "7"}', '{*}');  -- inserted
SELECT action, id FROM upsert_row('codes', '{"code": "007"}', '{*}');  -- updated|2
SELECT action FROM upsert_rows('codes', '[{"id": 1, "code": "y"}, {"code": "07"}]', '{*}');
                                                                             -- updated, updated

-- The operator class: a case-sensitive index on citext, and an image comparison of records.
CREATE EXTENSION citext SCHEMA key_indexes;
CREATE TYPE amount AS (n numeric);
CREATE TABLE classes (word citext, amount amount);
CREATE UNIQUE INDEX ON classes (word text_pattern_ops);
CREATE UNIQUE INDEX ON classes (amount record_image_ops);
INSERT INTO classes VALUES ('a', '(1)');
SELECT action FROM upsert_row('classes', '{"word": "A"}', '{word}');  -- inserted
SELECT action FROM upsert_row('classes', '{"word": "A"}', '{word}');  -- unchanged
SELECT action FROM upsert_row('classes', '{"amount": "(1.0)"}', '{amount}');  -- inserted
SELECT action FROM upsert_row('classes', '{"amount": "(1.0)"}', '{amount}');  -- unchanged

-- Expressions and predicates of every kind find their row, by the index, singly and in a batch.
CREATE FUNCTION try(columns text, index text, data jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  scans bigint;
  actions text[];
BEGIN
  EXECUTE format('CREATE TABLE t (%s, v int); CREATE UNIQUE INDEX ON t %s', columns, index);
  scans := pg_stat_get_xact_numscans('t'::regclass);
  actions := ARRAY(SELECT action FROM generate_series(1, 2) v,
                     upsert_row('t', data || jsonb_build_object('v', v), '{*}'));
  actions := actions || ARRAY(
    SELECT action FROM upsert_rows('t', jsonb_build_array(data || '{"v": 3}', data), '{*}'));
  ASSERT pg_stat_get_xact_numscans('t'::regclass) = scans;
  DROP TABLE t;
  RETURN array_to_string(actions, ' ');
END $$;
CREATE TYPE unhashable AS RANGE (subtype = varbit);
CREATE DOMAIN bytewise AS text COLLATE "C";
SELECT try(columns, index, data::jsonb), count(*) FROM (VALUES
  ('k varchar(9), s varchar(9)', $$(k) WHERE s IN ('a', 'b')$$, '{"k": "a", "s": "a"}'),
  ('k text, s text', $$((CASE s WHEN 'a' THEN k ELSE s END))$$, '{"k": "a", "s": "a"}'),
  ('k jsonb', $$((k['a']))$$, '{"k": {"a": 1}}'),
  ('k int[]', '((k[1]))', '{"k": [1]}'),
  ('k amount', '(((k).n))', '{"k": {"n": 1}}'),
  ('k text', '((k::bytewise))', '{"k": "a"}'),
  ('k bytewise', '(lower(k))', '{"k": "a"}'),
  ('k text', '(lower(k COLLATE "C"))', '{"k": "a"}'),
  ('k text', '(lower(k COLLATE "C") COLLATE "POSIX")', '{"k": "a"}'),
  ('k text', '((md5(k)::uuid))', '{"k": "a"}'),
  ('k varchar(5)', '(k varchar_pattern_ops)', '{"k": "a"}'),
  ('k bool', '(k) WHERE k', '{"k": true}'),
  ('k int, gone date', '(k, (gone IS NULL))', '{"k": 1}'),
  ('k int, j int', '(k) WHERE k > 0 OR j > 0', '{"k": 1}'),
  ('k int', '(k, k)', '{"k": 1}'),
  ('k unhashable', '(k)', '{"k": "[01,10)"}'),
  ('k bit(2)', '(k)', '{"k": "01"}')) cases (columns, index, data)
GROUP BY 1;  -- inserted updated updated unchanged|17

-- A collation that differs from the column's.
CREATE TABLE collated (a text COLLATE "POSIX", n int);
CREATE UNIQUE INDEX ON collated (a COLLATE "C");
SELECT action FROM upsert_row('collated', '{"a": "x"}', '{a}');  -- inserted
SELECT action FROM upsert_row('collated', '{"a": "x", "n": 1}', '{a}');  -- updated

-- A row that its partial index leaves out lacks no value.
\set VERBOSITY default
\set SHOW_CONTEXT never
CREATE TABLE partial (ext text, gone bool DEFAULT false);
CREATE UNIQUE INDEX live ON partial (ext) WHERE NOT gone;
SELECT action FROM upsert_row('partial', '{"ext": "a", "gone": true}', '{ext}');  -- names NOT gone
SELECT action FROM upsert_row('partial', '{"gone": false}', '{ext}');  -- asks for a value
\set VERBOSITY sqlstate

DROP SCHEMA key_indexes CASCADE;
