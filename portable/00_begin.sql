-- article_upsert in plain SQL, for servers that load no library. See docs/editions.md.
--
-- This is one statement. It installs or updates the functions in the first schema of the
-- search_path. Every name that begins with upsert__ is private to it.
--
-- The functions run with the search_path pg_catalog. The statements that they write run with the
-- caller's, which triggers and policies may need, so every name and operator in those is qualified.
-- A body is parsed with the caller's standard_conforming_strings, so a backslash needs an E string.

DO $article_upsert$
DECLARE
  script constant text := $article_upsert_script$

-- Drops the private objects, which nothing of the user's can depend on.
CREATE OR REPLACE PROCEDURE @schema@.upsert__drop_private()
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  home constant regnamespace := '@schema@';
  statement text;
BEGIN
  FOR statement IN
    SELECT 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') FROM pg_proc
    WHERE pronamespace = home AND starts_with(proname, 'upsert__') AND prokind = 'f'
    HAVING count(*) > 0
    UNION ALL
    SELECT 'DROP TYPE ' || string_agg(reltype::regtype::text, ', ') FROM pg_class
    WHERE relnamespace = home AND starts_with(relname, 'upsert__') AND relkind = 'c'
    HAVING count(*) > 0
  LOOP
    EXECUTE statement;
  END LOOP;
END $$;

CALL @schema@.upsert__drop_private();

