-- A call can read, lock and write only what plain SQL would let its caller.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA privileges;
SET search_path = privileges, public;
SET client_min_messages = warning;

CREATE ROLE regress_caller;
CREATE ROLE regress_other;
GRANT USAGE ON SCHEMA privileges TO regress_caller, regress_other;
CREATE TABLE t (id int PRIMARY KEY, k text UNIQUE, v text, secret text DEFAULT 'hush', n int);
INSERT INTO t (id, k) VALUES (101, 'a'), (102, 'b');

-- Makes the caller's rights on t exactly these, and becomes the caller.
CREATE PROCEDURE given(rights text) LANGUAGE plpgsql AS $$
BEGIN
  RESET ROLE;
  REVOKE ALL ON t FROM regress_caller;
  EXECUTE format('GRANT %s ON t TO regress_caller', rights);
  SET ROLE regress_caller;
END $$;
PREPARE put (jsonb) AS SELECT action FROM upsert_row('t', $1, '{k}', return_columns => '{}');
PREPARE put_all (jsonb) AS SELECT action FROM upsert_rows('t', $1, '{k}', max_rejects => -1);

-- SELECT to look, UPDATE on some column to lock, and the right to what is written. Plans that
-- were cached with more rights change nothing.
EXECUTE put('{"k": "a", "v": "0"}');  -- updated
CALL given('INSERT, UPDATE');
EXECUTE put('{"k": "a", "v": "0"}');  -- 42501
CALL given('SELECT, INSERT');
EXECUTE put('{"k": "a", "v": "0"}');  -- 42501
EXECUTE put_all('[{"k": "a"}, {"k": "b"}]');  -- 42501
CALL given('SELECT, UPDATE (n)');
EXECUTE put('{"k": "a", "v": "0"}');  -- unchanged
EXECUTE put('{"k": "a", "n": 1}');  -- updated
EXECUTE put_all('[{"k": "a", "n": 2}, {"k": "b", "n": 2}]');  -- updated, updated
EXECUTE put('{"k": "a", "v": "1"}');  -- 42501
EXECUTE put('{"id": 103, "k": "c"}');  -- 42501
EXECUTE put_all('[{"k": "a", "n": 3}, {"k": "b", "v": "1"}]');  -- 42501
CALL given('SELECT, UPDATE (n), INSERT (id, k)');
EXECUTE put('{"id": 103, "k": "c"}');  -- inserted
EXECUTE put_all('[{"id": 104, "k": "d"}, {"id": 105, "k": "e"}]');  -- inserted, inserted
EXECUTE put('{"id": 106, "k": "f", "v": "1"}');  -- 42501

-- The table lock needs UPDATE on the whole table.
SET article_upsert.locking = 'table';
EXECUTE put('{"k": "a"}');  -- 42501
CALL given('SELECT, UPDATE');
EXECUTE put('{"k": "a"}');  -- unchanged
RESET article_upsert.locking;

-- Rights belong to the role of the moment.
SET ROLE regress_other;
EXECUTE put('{"k": "a"}');  -- 42501
EXECUTE put_all('[{"k": "a"}]');  -- 42501
SELECT action FROM upsert_row('pg_authid', '{"rolname": "regress_other", "rolsuper": true}', '{rolname}');  -- 42501

-- SELECT on some columns is not enough: a result, an error's detail or "unchanged" for a right
-- guess could reveal the others.
CALL given('SELECT (id, k, v), UPDATE, INSERT');
SELECT action FROM upsert_row('t', '{"k": "a"}', '{k}', return_columns => '{secret}');  -- 42501
SELECT action FROM upsert_row('t', '{"id": 101, "k": "b"}', '{id,k}', return_columns => '{}');  -- 42501
EXECUTE put('{"k": "a", "secret": "hush"}');  -- 42501
EXECUTE put_all('[{"k": "a", "secret": "hush"}, {"k": "b", "secret": "guess"}]');  -- 42501

-- upsert_from reads its source as the caller.
RESET ROLE;
CREATE TABLE source AS SELECT 'a' AS k, 'from source' AS v;
GRANT SELECT (k) ON source TO regress_caller;
CALL given('ALL');
SELECT action FROM upsert_from('t', 'source', '{k}', max_rejects => -1);  -- 42501

-- A default is evaluated as the caller, also where a key or a merge needs it before the insert.
RESET ROLE;
CREATE FUNCTION private() RETURNS jsonb STABLE LANGUAGE plpgsql AS $$ BEGIN RETURN '{}'; END $$;
REVOKE ALL ON FUNCTION private FROM public;
CREATE TABLE defaults (k int, doc jsonb DEFAULT private(), UNIQUE (k, doc));
GRANT ALL ON defaults TO regress_caller;
SELECT action FROM upsert_row('defaults', '{"k": 1}', '{"k,doc"}');  -- inserted
SET ROLE regress_caller;
SELECT action FROM upsert_row('defaults', '{"k": 1}', '{"k,doc"}');  -- 42501

-- A serial needs its sequence, as for INSERT.
RESET ROLE;
CREATE TABLE counted (id serial, k int UNIQUE);
GRANT ALL ON counted TO regress_caller;
SET ROLE regress_caller;
SELECT action FROM upsert_row('counted', '{"k": 1}', '{k}');  -- 42501

-- An OID is no way round a schema that the caller may not use.
SELECT 't'::regclass::oid AS t_oid \gset
SELECT action FROM upsert_row(:t_oid, '{"k": "a"}', '{k}');  -- unchanged
RESET ROLE;
REVOKE USAGE ON SCHEMA privileges FROM regress_caller;
SET ROLE regress_caller;
SELECT action FROM upsert_row(:t_oid, '{"k": "a"}', '{k}');  -- 42501
RESET ROLE;

-- A SECURITY DEFINER wrapper lends its rights for the call, and no longer.
CREATE FUNCTION lend(data jsonb) RETURNS text SECURITY DEFINER LANGUAGE sql
  RETURN (upsert_row('t', data, '{k}', return_columns => '{}')).action;
SET ROLE regress_other;
SELECT lend('{"k": "a", "n": 9}');  -- updated
EXECUTE put('{"k": "a", "n": 9}');  -- 42501

-- A stranger learns nothing from a hint, and cannot make the table wait.
SELECT action FROM upsert_rows('t', '[]', '{k}');  -- 42501
SET article_upsert.locking = 'table';
SELECT action FROM upsert_rows('t', '[]', '{k}');  -- 42501
RESET ROLE;

DROP SCHEMA privileges CASCADE;
DROP ROLE regress_caller, regress_other;
