\echo Use "ALTER EXTENSION article_upsert UPDATE" to load this file. \quit

CREATE FUNCTION upsert_support(internal) RETURNS internal
AS 'MODULE_PATHNAME' LANGUAGE c STRICT;

COMMENT ON FUNCTION upsert_support(internal) IS
    'keeps the planner from reusing the result of one call for another';

ALTER FUNCTION upsert_article_either_key(text, text, text) SUPPORT upsert_support;
ALTER FUNCTION merge_config_key(text, text, text, jsonb) SUPPORT upsert_support;
ALTER FUNCTION upsert_row(regclass, jsonb, text[], text[], text[], text[], text[], text[],
                          text, boolean, text[]) SUPPORT upsert_support;
ALTER FUNCTION upsert_rows(regclass, jsonb, text[], text[], text[], text[], text[], text[],
                           text, boolean, text[], bigint) SUPPORT upsert_support;
ALTER FUNCTION upsert_from(regclass, regclass, text[], text[], text[], text[], text[], text[],
                           text, boolean, text[], bigint, text) SUPPORT upsert_support;

-- Not STRICT: the target is usually NULL, as only its type counts.
CREATE FUNCTION upsert(target anyelement, data "any", keys text[], options jsonb DEFAULT '{}')
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE SUPPORT upsert_support;

COMMENT ON FUNCTION upsert(anyelement, "any", text[], jsonb) IS
    'insert each input row, or update or delete the row that shares any of the keys with it';

CREATE FUNCTION upsert_sync(target anyelement, data "any", keys text[], options jsonb DEFAULT '{}')
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE SUPPORT upsert_support;

COMMENT ON FUNCTION upsert_sync(anyelement, "any", text[], jsonb) IS
    'insert, update and delete until the rows in scope are those of the input';
