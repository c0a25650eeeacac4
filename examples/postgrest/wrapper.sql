-- psql --set role=web_user --file wrapper.sql
-- POST /rpc/save_article {"external_key": ..., "slug": ..., "title": ...}
--
-- Expose the schema api, and not the one that holds the extension: there a client could name any
-- table, keys and options. The function runs with the client's role, so grants and policies apply.
CREATE SCHEMA api;

CREATE FUNCTION api.save_article(external_key text, slug text, title text) RETURNS jsonb
LANGUAGE plpgsql SET search_path = public, pg_temp AS $$
DECLARE
    detail text;
BEGIN
    RETURN (SELECT jsonb_build_object('id', (saved.new).id::text, 'action', saved.action)
            FROM (SELECT $1 AS external_key, $2 AS slug, $3 AS title) AS q,
                 upsert(NULL::articles, q, '{external_key,slug}') AS saved);
EXCEPTION WHEN SQLSTATE '23U01' THEN
    -- PostgREST answers the code PTnnn with the HTTP status nnn.
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL;
    RAISE SQLSTATE 'PT409' USING MESSAGE = 'ARTICLE_KEY_CONFLICT', DETAIL = detail;
END $$;

REVOKE EXECUTE ON FUNCTION api.save_article FROM PUBLIC;
GRANT USAGE ON SCHEMA api TO :"role";
GRANT EXECUTE ON FUNCTION api.save_article TO :"role";
GRANT SELECT, INSERT, UPDATE ON articles TO :"role";
