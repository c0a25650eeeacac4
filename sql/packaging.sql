-- What the extension installs, and where it can live. Here and in the other files, a comment after
-- a statement gives the right result.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA packaging;
SET search_path = packaging, public;
SET client_min_messages = warning;

-- Names, argument order and defaults can never change once released.
SELECT format('%s(%s) RETURNS %s', proname, pg_get_function_arguments(p.oid),
              pg_get_function_result(p.oid))
FROM pg_proc p JOIN pg_depend d ON (d.classid, d.objid) = (p.tableoid, p.oid)
  JOIN pg_extension e ON e.oid = d.refobjid
WHERE extname = 'article_upsert' ORDER BY proname;
SELECT string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum)
FROM pg_attribute WHERE attrelid = 'upsert_result'::regclass;

-- All are volatile, parallel unsafe, see their NULLs, run as the caller and set nothing.
SELECT provolatile, proparallel, proisstrict, prosecdef, proconfig, count(*)
FROM pg_proc WHERE probin LIKE '%article_upsert' AND proname <> 'upsert_support'
GROUP BY 1, 2, 3, 4, 5;  -- v|u|f|f|NULL|7

-- The extension owns no table.
SELECT count(*) FROM pg_depend d JOIN pg_extension e ON e.oid = d.refobjid
WHERE extname = 'article_upsert' AND classid = 'pg_class'::regclass;  -- 0

-- It loads on first use, and brings two settings that anybody may change.
CREATE TABLE t (k int PRIMARY KEY);
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}');  -- inserted
SELECT name, current_setting(name), context, enumvals
FROM pg_settings WHERE name LIKE 'article\_upsert.%' ORDER BY name;
SET article_upsert.locking = 'page';  -- 22023
SET article_upsert.progress_interval = -1;  -- 22023

-- It moves to another schema, and works there without being on the search path.
BEGIN;
CREATE SCHEMA "Else where";
ALTER EXTENSION article_upsert SET SCHEMA "Else where";
SELECT action FROM "Else where".upsert_row('t', '{"k": 1}', '{k}');  -- unchanged
SELECT action FROM "Else where".upsert_rows('t', '[{"k": 2}]', '{k}');  -- inserted
ROLLBACK;

-- Its result type can be altered, which must not make the functions build a wrong row.
BEGIN;
ALTER TYPE upsert_result ALTER ATTRIBUTE ord TYPE text;
SELECT * FROM upsert_row('t', '{"k": 1}', '{k}');  -- 42804
ROLLBACK;
BEGIN;
ALTER TYPE upsert_result DROP ATTRIBUTE error;
SELECT * FROM upsert_rows('t', '[{"k": 1}]', '{k}');  -- 42804
ROLLBACK;

-- Dropping it leaves users' tables whole, and an ordinary role can install it again.
CREATE ROLE regress_packaging_owner;
BEGIN;
DROP EXTENSION article_upsert;
GRANT CREATE ON DATABASE :"DBNAME" TO regress_packaging_owner;
GRANT ALL ON SCHEMA packaging TO regress_packaging_owner;
GRANT ALL ON t TO regress_packaging_owner;
SET LOCAL ROLE regress_packaging_owner;
CREATE EXTENSION article_upsert SCHEMA packaging;
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}');  -- unchanged
SELECT action FROM upsert_rows('t', '[{"k": 2}]', '{k}');  -- inserted
ROLLBACK;

DROP SCHEMA packaging CASCADE;
DROP ROLE regress_packaging_owner;
