-- The public functions. They are replaced and never dropped, so what depends on them stays. Their
-- bodies are strings, which depend on nothing.

-- These two are STABLE only so that the planner inlines them. It then sees the volatile filter, which
-- is always true, and does not reuse the result of one lateral call for another.
CREATE OR REPLACE FUNCTION @schema@.upsert(
  target anyelement, data anycompatible, keys text[], options jsonb DEFAULT '{}')
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE sql STABLE AS $$
  SELECT * FROM @schema@.upsert__call(ARRAY[target], false, ROW(data), pg_catalog.pg_typeof(data),
                                      data IS NOT DISTINCT FROM NULL, keys, options,
                                      pg_catalog.current_setting('search_path')) AS r
  WHERE r.action IS NOT NULL OR pg_catalog.clock_timestamp() IS NULL $$;

COMMENT ON FUNCTION @schema@.upsert(anyelement, anycompatible, text[], jsonb) IS
  'insert each input row, or update or delete the row that shares any of the keys with it';

CREATE OR REPLACE FUNCTION @schema@.upsert_sync(
  target anyelement, data anycompatible, keys text[], options jsonb DEFAULT '{}')
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE sql STABLE AS $$
  SELECT * FROM @schema@.upsert__call(ARRAY[target], true, ROW(data), pg_catalog.pg_typeof(data),
                                      data IS NOT DISTINCT FROM NULL, keys, options,
                                      pg_catalog.current_setting('search_path')) AS r
  WHERE r.action IS NOT NULL OR pg_catalog.clock_timestamp() IS NULL $$;

COMMENT ON FUNCTION @schema@.upsert_sync(anyelement, anycompatible, text[], jsonb) IS
  'insert, update and delete until the rows in scope are those of the input';

CREATE OR REPLACE FUNCTION @schema@.upsert_article_either_key(
  ext text, slug text, title text,
  OUT id bigint, OUT external_key text, OUT slug text, OUT title text, OUT action text)
LANGUAGE sql AS $$
  SELECT * FROM @schema@.upsert__article($1, $2, $3, pg_catalog.to_regclass('articles'),
                                         pg_catalog.current_setting('search_path')) $$;

COMMENT ON FUNCTION @schema@.upsert_article_either_key(text, text, text) IS
  'insert or update the row of articles that has either this external key or this slug';

CREATE OR REPLACE FUNCTION @schema@.merge_config_key(scope text, kind text, key text, value jsonb)
RETURNS jsonb LANGUAGE sql AS $$
  SELECT @schema@.upsert__config(scope, kind, key, value, pg_catalog.to_regclass('school_configs'),
                                 pg_catalog.current_setting('search_path')) $$;

COMMENT ON FUNCTION @schema@.merge_config_key(text, text, text, jsonb) IS
  'set one top-level key of a document in school_configs, and return the document';

CREATE OR REPLACE FUNCTION @schema@.upsert_portable_version() RETURNS text IMMUTABLE RETURN '0.3.0';

-- Fails, and drops nothing, while a view or a function depends on a public function.
CREATE OR REPLACE PROCEDURE @schema@.upsert_portable_remove()
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  DROP FUNCTION @schema@.upsert(anyelement, anycompatible, text[], jsonb),
    @schema@.upsert_sync(anyelement, anycompatible, text[], jsonb),
    @schema@.upsert_article_either_key(text, text, text), @schema@.merge_config_key(text, text, text, jsonb),
    @schema@.upsert_portable_version();
  CALL @schema@.upsert__drop_private();
  DROP PROCEDURE @schema@.upsert__drop_private(), @schema@.upsert_portable_remove();
END $$;

