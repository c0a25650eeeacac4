-- Installs or updates article_upsert: the extension if the server has it, or else the plain-SQL
-- edition. A database that has either one keeps it.
DO $article_upsert_install$
DECLARE
    extension record;
BEGIN
    SELECT installed_version, default_version INTO extension
    FROM pg_catalog.pg_available_extensions WHERE name = 'article_upsert';

    IF extension.installed_version IS NOT NULL THEN
        -- Only the owner may run ALTER EXTENSION, even if there is nothing to do.
        IF extension.installed_version <> extension.default_version THEN
            ALTER EXTENSION article_upsert UPDATE;
        END IF;
        RETURN;
    END IF;

    IF FOUND AND pg_catalog.to_regprocedure('upsert_portable_version()') IS NULL THEN
        BEGIN
            CREATE EXTENSION article_upsert;
            RETURN;
        EXCEPTION WHEN insufficient_privilege THEN
            NULL; -- The script needs only CREATE in one schema.
        END;
    END IF;

    EXECUTE $article_upsert_portable$
-- The build puts the plain-SQL edition here.
$article_upsert_portable$;
END
$article_upsert_install$;
