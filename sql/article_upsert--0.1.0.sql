\echo Use "CREATE EXTENSION article_upsert" to load this file. \quit

-- No function is STRICT: a NULL argument is an error, not a silent no-op.
-- None sets search_path, which users' triggers would inherit.

CREATE FUNCTION upsert_article_either_key(
    ext text, slug text, title text,
    OUT id bigint, OUT external_key text, OUT slug text, OUT title text, OUT action text)
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION upsert_article_either_key(text, text, text) IS
    'insert or update the row of articles that has either this external key or this slug';

CREATE FUNCTION merge_config_key(scope text, kind text, key text, value jsonb)
RETURNS jsonb
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION merge_config_key(text, text, text, jsonb) IS
    'set one top-level key of a document in school_configs, and return the document';

CREATE TYPE upsert_result AS (ord bigint, action text, id text, record jsonb, error jsonb);

COMMENT ON TYPE upsert_result IS 'what an upsert did with one input row';

CREATE FUNCTION upsert_row(
    target regclass, data jsonb, keys text[],
    insert_only text[] DEFAULT '{}', set_once text[] DEFAULT '{}',
    merge text[] DEFAULT '{}', merge_shallow text[] DEFAULT '{}', touch text[] DEFAULT '{}',
    version text DEFAULT NULL, skip_nulls boolean DEFAULT false,
    return_columns text[] DEFAULT '{*}')
RETURNS upsert_result
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION upsert_row(regclass, jsonb, text[], text[], text[], text[], text[], text[],
                               text, boolean, text[]) IS
    'insert a JSON object into a table, or update the row that shares any of the keys with it';

CREATE FUNCTION upsert_rows(
    target regclass, data jsonb, keys text[],
    insert_only text[] DEFAULT '{}', set_once text[] DEFAULT '{}',
    merge text[] DEFAULT '{}', merge_shallow text[] DEFAULT '{}', touch text[] DEFAULT '{}',
    version text DEFAULT NULL, skip_nulls boolean DEFAULT false,
    return_columns text[] DEFAULT '{}', max_rejects bigint DEFAULT 0)
RETURNS SETOF upsert_result
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION upsert_rows(regclass, jsonb, text[], text[], text[], text[], text[], text[],
                                text, boolean, text[], bigint) IS
    'upsert each object of a JSON array, with one result for each';

CREATE FUNCTION upsert_from(
    target regclass, source regclass, keys text[],
    insert_only text[] DEFAULT '{}', set_once text[] DEFAULT '{}',
    merge text[] DEFAULT '{}', merge_shallow text[] DEFAULT '{}', touch text[] DEFAULT '{}',
    version text DEFAULT NULL, skip_nulls boolean DEFAULT false,
    return_columns text[] DEFAULT '{}', max_rejects bigint DEFAULT 0, order_by text DEFAULT NULL)
RETURNS SETOF upsert_result
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE;

COMMENT ON FUNCTION upsert_from(regclass, regclass, text[], text[], text[], text[], text[], text[],
                                text, boolean, text[], bigint, text) IS
    'upsert each row of a table or view, with one result for each';
