-- The wording of the extension's own errors: each says what is wrong and what to do.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA messages;
SET search_path = messages, public;
SET client_min_messages = warning;

CREATE TABLE t (
  id int PRIMARY KEY, email text, tenant int, code text, title text, crm text, doc jsonb, plain json,
  version int, CONSTRAINT by_code UNIQUE (tenant, code));
CREATE UNIQUE INDEX by_email ON t (lower(email)) WHERE version IS NOT NULL;
INSERT INTO t VALUES (1, 'a@x', 1, 'a', NULL, 'C1', '"{}"', NULL, 1), (2, 'b@x', 1, 'b', NULL, NULL, NULL, NULL, 1);

CREATE FUNCTION error_of(call text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  detail text;
  hint text;
  schema text;
  name text;
BEGIN
  EXECUTE 'SELECT FROM ' || call;
  RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT,
                          schema = SCHEMA_NAME, name = TABLE_NAME;
  RETURN concat_ws(E'\n', SQLSTATE || ': ' || SQLERRM, 'DETAIL: ' || nullif(detail, ''),
                   'HINT: ' || nullif(hint, ''), 'TABLE: ' || nullif(schema, '') || '.' || name);
END $$;

-- The two custom codes set schema and table, and keep row values out of the message.
SELECT error_of($$ upsert_row('t', '{"email": "A@x", "tenant": 1, "code": "b"}', '{*}') $$);  -- 23U01, messages.t
SELECT error_of($$ upsert_row('t', '{"id": 1, "crm": "C2"}', '{id}', set_once => '{crm}') $$);  -- 23U02, messages.t
CREATE TABLE no_id (a int UNIQUE, b int UNIQUE);
INSERT INTO no_id VALUES (1, 1), (2, 2);
SELECT error_of($$ upsert_row('no_id', '{"a": 1, "b": 2}', '{a,b}') $$);  -- 23U01

-- PostgreSQL's own pass through whole.
SELECT error_of($$ upsert_row('no_id', '{"a": 1, "b": 2}', '{a}') $$);  -- 23505, DETAIL, messages.no_id
SELECT error_of($$ upsert_rows('no_id', '[{"a": 3}, {"a": 1, "b": 2}]', '{a}') $$);  -- 23505, DETAIL, messages.no_id

-- Misspelt names.
SELECT error_of($$ upsert_row('t', '{"id": 1, "titel": "x"}', '{id}') $$);  -- 42703, HINT, title
SELECT error_of($$ upsert_row('t', '{"ID": 1}', '{id}') $$);  -- 42703, HINT, "id"
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{emial}') $$);  -- 42703, HINT, email
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{id}', touch => '{versoin}') $$);  -- 42703, HINT, version
SELECT error_of($$ upsert_row('t', '{"id": 1, "op": "d"}', '{id}') $$);  -- 42703, and no guess
SELECT error_of($$ upsert_row('t', '{"shipping_address_line": ""}', '{id}') $$);  -- the same
CREATE VIEW stage AS SELECT 1 AS id, 'x' AS tilte;
SELECT error_of($$ upsert_from('t', 'stage', '{id}') $$);  -- 42703, HINT, title
SELECT error_of($$ upsert_from('t', 'stage', '{id}', order_by => 'ID') $$);  -- 42703

-- Keys.
SELECT error_of($$ upsert_row('t', '{"title": "x"}', '{title}') $$);  -- 42P10, HINT
SELECT error_of($$ upsert_row('t', '{"tenant": 1, "code": "a"}', '{tenant,code}') $$);  -- 42P10, HINT
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{}') $$);  -- 22023
SELECT error_of($$ upsert_row('t', '{"title": "x"}', '{email}') $$);  -- 22004

-- Data of the wrong shape.
SELECT error_of($$ upsert_row('t', '"{\"id\": 1}"', '{id}') $$);  -- 22023, HINT
SELECT error_of($$ upsert_row('t', '[{"id": 1}]', '{id}') $$);  -- 22023, HINT
SELECT error_of($$ upsert_rows('t', NULL, '{id}') $$);  -- 22004, HINT, jsonb_agg
SELECT error_of($$ upsert_rows('t', '{}', '{id}') $$);  -- 22023, HINT, JSON.stringify
SELECT error_of($$ upsert_rows('t', '"[]"', '{id}') $$);  -- 22023, HINT
SELECT error_of($$ upsert_row('t', '{"id": 2, "doc": "{}"}', '{id}', merge => '{doc}') $$);  -- 22023, HINT
SELECT error_of($$ upsert_row('t', '{"id": 1, "doc": {}}', '{id}', merge => '{doc}') $$);  -- 22023, HINT
CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY, email text UNIQUE);
SELECT error_of($$ upsert_row('counted', '{"id": null, "email": "a"}', '{email}') $$);  -- 428C9, HINT, skip_nulls

-- A value that does not convert is blamed on its column.
\set VERBOSITY default
SELECT FROM upsert_row('t', '{"id": 1, "tenant": ""}', '{id}');
CREATE VIEW blank_tenant AS SELECT 1 AS id, '' AS tenant;
SELECT FROM upsert_from('t', 'blank_tenant', '{id}');
\set VERBOSITY sqlstate

-- Options.
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{id}', merge => '{plain}') $$);  -- 42804
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{id}', version => 'version') $$);  -- 22004
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{id}', version => 'version', touch => '{version}') $$);  -- 22023
SELECT error_of($$ upsert_row('t', '{"id": 1}', '{id}', skip_nulls => NULL) $$);  -- 22004

-- Targets.
SELECT error_of($$ upsert_row('stage', '{"id": 1}', '{id}') $$);  -- 42809
CREATE TABLE heir () INHERITS (no_id);
SELECT error_of($$ upsert_row('no_id', '{"a": 1}', '{a}') $$);  -- 0A000

-- The fixed functions.
SELECT error_of($$ upsert_article_either_key('e', NULL, 't') $$);  -- 22004, slug
SELECT error_of($$ upsert_article_either_key('e', 's', 't') $$);  -- 42P01, HINT
SELECT error_of($$ merge_config_key('s', 'k', 'a', '1') $$);  -- 42P01, HINT
CREATE TABLE articles (id int, external_key text, slug text);
SELECT error_of($$ upsert_article_either_key('e', 's', 't') $$);  -- 42703, HINT
CREATE TABLE school_configs (school_id int, scope text, kind text, value jsonb, UNIQUE (school_id, scope, kind));
SELECT error_of($$ merge_config_key('s', 'k', 'a', '1') $$);  -- 42P10, HINT, upsert_row
ALTER TABLE articles ADD title text;
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT error_of($$ upsert_article_either_key('e', 's', 't') $$);  -- 0A000, HINT
ROLLBACK;

DROP SCHEMA messages CASCADE;
