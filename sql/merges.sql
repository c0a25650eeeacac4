-- merge (RFC 7396) and merge_shallow.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA merges;
SET search_path = merges, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, doc jsonb, plain json);
CREATE FUNCTION deep(stored jsonb, patch jsonb) RETURNS jsonb LANGUAGE sql AS $$
  DELETE FROM t;
  INSERT INTO t VALUES (1, stored);
  SELECT record->'doc'
  FROM upsert_row('t', jsonb_build_object('k', 1, 'doc', patch), '{k}', merge => '{doc}') $$;
CREATE FUNCTION shallow(stored jsonb, patch jsonb) RETURNS jsonb LANGUAGE sql AS $$
  DELETE FROM t;
  INSERT INTO t VALUES (1, stored);
  SELECT record->'doc'
  FROM upsert_row('t', jsonb_build_object('k', 1, 'doc', patch), '{k}', merge_shallow => '{doc}') $$;

-- The examples of the RFC's appendix A: all under a key, and the objects at the top as well.
CREATE TABLE rfc (stored jsonb, patch jsonb, result jsonb);
INSERT INTO rfc VALUES
  ('{"a":"b"}', '{"a":"c"}', '{"a":"c"}'),
  ('{"a":"b"}', '{"b":"c"}', '{"a":"b","b":"c"}'),
  ('{"a":"b"}', '{"a":null}', '{}'),
  ('{"a":"b","b":"c"}', '{"a":null}', '{"b":"c"}'),
  ('{"a":["b"]}', '{"a":"c"}', '{"a":"c"}'),
  ('{"a":"c"}', '{"a":["b"]}', '{"a":["b"]}'),
  ('{"a":{"b":"c"}}', '{"a":{"b":"d","c":null}}', '{"a":{"b":"d"}}'),
  ('{"a":[{"b":"c"}]}', '{"a":[1]}', '{"a":[1]}'),
  ('["a","b"]', '["c","d"]', '["c","d"]'),
  ('{"a":"b"}', '["c"]', '["c"]'),
  ('{"a":"foo"}', 'null', NULL),
  ('{"a":"foo"}', '"bar"', '"bar"'),
  ('{"e":null}', '{"a":1}', '{"e":null,"a":1}'),
  ('[1,2]', '{"a":"b","c":null}', '{"a":"b"}'),
  ('{}', '{"a":{"bb":{"ccc":null}}}', '{"a":{"bb":{}}}');
SELECT count(*) FROM rfc
WHERE deep(jsonb_build_object('x', stored), jsonb_build_object('x', patch))->'x'
      IS NOT DISTINCT FROM result;  -- 15
SELECT count(*) FILTER (WHERE deep(stored, patch) = result) FROM rfc
WHERE jsonb_typeof(stored) = 'object' AND jsonb_typeof(patch) = 'object';  -- 10

-- Nulls inside an array are data, and keys of different lengths interleave correctly.
SELECT deep('{}', '{"a": [null, {"b": null}]}');  -- {"a": [null, {"b": null}]}
SELECT deep('{"b": 1, "aa": 2, "ccc": 3}', '{"": 0, "c": 4, "aa": null, "zz": null, "dddd": 5}');
                                                -- {"": 0, "b": 1, "c": 4, "ccc": 3, "dddd": 5}

-- A shallow merge replaces top-level keys whole, and stores null.
SELECT shallow('{"a": {"x": 1}, "b": 2, "c": 3}', '{"a": {"y": null}, "b": null}');
                                                       -- {"a": {"y": null}, "b": null, "c": 3}

-- Stored nulls are empty documents; other non-objects are refused.
SELECT deep(NULL, '{"a": 1}'), deep('null', '{"a": 1}');  -- {"a": 1}|{"a": 1}
SELECT shallow(NULL, '{"a": 1}'), shallow('null', '{"a": 1}');  -- {"a": 1}|{"a": 1}
SELECT deep('"{}"', '{"a": 1}');  -- 22023
SELECT deep('[]', '{}');  -- 22023
SELECT shallow('[]', '{"a": 1}');  -- 22023

-- A patch is an object, for a new row too, and the column is jsonb.
SELECT deep('{}', 'null');  -- 22023
SELECT deep('{}', '"{\"a\": 1}"');  -- 22023
SELECT shallow('{}', '[]');  -- 22023
SELECT action FROM upsert_row('t', '{"k": 2, "doc": 1}', '{k}', merge => '{doc}');  -- 22023
SELECT action FROM upsert_row('t', '{"k": 1, "plain": {}}', '{k}', merge => '{plain}');  -- 42804
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', merge_shallow => '{plain}');  -- 42804

-- A patch that changes nothing writes nothing, and nor does an absent one.
SELECT deep('{"a": {"b": 1}}', '{}');  -- {"a": {"b": 1}}
SELECT action
FROM upsert_row('t', '{"k": 1, "doc": {"a": {"b": 1}, "z": null}}', '{k}', merge => '{doc}');  -- unchanged
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', merge => '{doc}');  -- unchanged
SELECT action
FROM upsert_row('t', '{"k": 1, "doc": null}', '{k}', merge => '{doc}', skip_nulls => true);  -- unchanged

-- A row whose document is not an object can still be updated in its other columns.
UPDATE t SET doc = '"text"';
SELECT action FROM upsert_row('t', '{"k": 1, "plain": 1}', '{k}', merge => '{doc}');  -- updated

-- An insert patches the column's default.
CREATE TABLE d (
  k int PRIMARY KEY, deep jsonb DEFAULT '{"a": {"x": 1}, "b": 2}',
  shallow jsonb DEFAULT '{"a": {"x": 1}, "b": 2}');
\set patch '{"a": {"y": 2}, "b": null}'
SELECT record->'deep', record->'shallow'
FROM upsert_row('d', jsonb_build_object('k', 1, 'deep', :'patch'::jsonb, 'shallow', :'patch'::jsonb),
                '{k}', merge => '{deep}', merge_shallow => '{shallow}');
                                          -- {"a": {"x": 1, "y": 2}}|{"a": {"y": 2}, "b": null}
SELECT record->'deep' FROM upsert_row('d', '{"k": 2}', '{k}', merge => '{deep}');  -- {"a": {"x": 1}, "b": 2}
SELECT record->'doc' FROM upsert_row('t', '{"k": 2, "doc": {"a": null}}', '{k}', merge => '{doc}');  -- {}

-- A default that draws from a sequence is worked out for an insert only, and once.
CREATE SEQUENCE serials;
ALTER TABLE d ALTER deep SET DEFAULT jsonb_build_object('serial', nextval('serials'));
SELECT action FROM upsert_row('d', '{"k": 1, "deep": {"c": 3}}', '{k}', merge => '{deep}');  -- updated
SELECT record->'deep' FROM upsert_row('d', '{"k": 3, "deep": {"c": 3}}', '{k}', merge => '{deep}');
                                                                        -- {"c": 3, "serial": 1}

-- A domain checks the merged document, not the patch.
CREATE DOMAIN named AS jsonb CHECK (VALUE ? 'name');
CREATE TABLE checked (k int PRIMARY KEY, doc named);
INSERT INTO checked VALUES (1, '{"name": "a"}');
SELECT action FROM upsert_row('checked', '{"k": 1, "doc": {"b": 1}}', '{k}', merge => '{doc}');  -- updated
SELECT action
FROM upsert_row('checked', '{"k": 1, "doc": {"name": null}}', '{k}', merge => '{doc}');  -- 23514

DROP SCHEMA merges CASCADE;
