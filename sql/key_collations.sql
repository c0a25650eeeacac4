-- Keys under a collation that ignores case. This needs ICU and a UTF-8 database.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT getdatabaseencoding() <> 'UTF8'
  OR NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA key_collations;
SET search_path = key_collations, public;
SET client_min_messages = warning;

CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);

-- The index's collation decides the match, and the stored image decides the update.
CREATE TABLE t (id serial PRIMARY KEY, loose text, strict text COLLATE caseless);
CREATE UNIQUE INDEX ON t (loose COLLATE caseless);
CREATE UNIQUE INDEX ON t (strict COLLATE "C");
INSERT INTO t (loose, strict) VALUES ('a', 'a');
SELECT action, id FROM upsert_row('t', '{"loose": "A"}', '{loose}');  -- updated|1
SELECT action, id FROM upsert_row('t', '{"strict": "A"}', '{strict}');  -- inserted|2
SELECT action, id FROM upsert_row('t', '{"loose": "a", "strict": "b"}', '{loose}');  -- updated|1

-- Repeats within a batch are found in the same way.
SELECT action FROM upsert_rows('t', '[{"loose": "x"}, {"loose": "X"}]', '{loose}');  -- inserted, updated
SELECT action FROM upsert_rows('t', '[{"strict": "x"}, {"strict": "X"}]', '{strict}');  -- inserted, inserted

-- A version is ordered by its column's collation.
SELECT action FROM upsert_row('t', '{"id": 1, "strict": "C"}', '{id}', version => 'strict');  -- updated
SELECT action FROM upsert_row('t', '{"id": 1, "strict": "b"}', '{id}', version => 'strict');  -- stale

-- The hash function of "name" ignores the collation.
CREATE TABLE names (k name COLLATE caseless UNIQUE, v int);
SELECT string_agg(action, ' ') FROM upsert_sync(NULL::names, '[{"k": "a", "v": 1}, {"k": "A", "v": 2}]', '{k}', '{"duplicates": "last"}');  -- skipped inserted
SELECT string_agg(action, ' ') FROM upsert_sync(NULL::names, '[{"k": "A", "v": 2}, {"k": "a", "v": 3}]', '{k}', '{"duplicates": "last"}');  -- skipped updated

DROP SCHEMA key_collations CASCADE;
