"""The usual handwritten upserts, under the extension's names. The history check must catch them."""

from models import operations as op

from . import counters
from .history import Mix

ARTICLES = Mix([[op.upsert_article] * 4 + [op.delete_article]] * 8, may_deadlock=True)
SAVES = Mix([[op.merge_config_key] * 2 + [op.delete_setting]] * 8, keys=2, table="school_configs")
COUNTS = counters.Mix([counters.singles("count")] * 8, keys=2, may_deadlock=True)
EDITS = counters.Mix([counters.singles("edit") * 5 + [counters.plain_delete]] * 8, keys=2,
                     may_deadlock=True)


def look_up_then_write(first: str = "NULL;", on_collision: str = "RAISE;") -> str:
    return f"""
    CREATE OR REPLACE FUNCTION upsert_article_either_key(ext text, new_slug text, new_title text)
    RETURNS TABLE (id bigint, external_key text, slug text, title text, action text)
    LANGUAGE plpgsql AS $$
    #variable_conflict use_column
    DECLARE
      ids bigint[];
    BEGIN
      {first}
      LOOP
        ids := ARRAY(SELECT id FROM articles WHERE external_key = ext OR slug = new_slug);
        IF cardinality(ids) > 1 THEN
          RAISE 'row (id)=(%) and row (id)=(%)', ids[1], ids[2] USING ERRCODE = '23U01';
        END IF;
        BEGIN
          IF cardinality(ids) = 0 THEN
            RETURN QUERY INSERT INTO articles (external_key, slug, title)
              VALUES (ext, new_slug, new_title) RETURNING id, external_key, slug, title, NULL;
          ELSE
            RETURN QUERY UPDATE articles SET external_key = ext, slug = new_slug, title = new_title
              WHERE id = ids[1] RETURNING id, external_key, slug, title, NULL;
          END IF;
          EXIT WHEN FOUND;
        EXCEPTION WHEN unique_violation THEN
          {on_collision}
        END;
      END LOOP;
    END $$"""


def read_merge_write(first: str = "NULL;") -> str:
    return f"""
    CREATE OR REPLACE FUNCTION merge_config_key(text, text, text, jsonb) RETURNS jsonb
    LANGUAGE plpgsql AS $$
    DECLARE
      document jsonb;
    BEGIN
      {first}
      SELECT value INTO document FROM school_configs WHERE scope = $1 AND kind = $2 FOR UPDATE;
      document := coalesce(document, '{{}}') || jsonb_build_object($3, $4);
      INSERT INTO school_configs (scope, kind, value) VALUES ($1, $2, document)
        ON CONFLICT (scope, kind) DO UPDATE SET value = excluded.value;
      RETURN document;
    END $$"""


def read_compute_write(first: str = "NULL;") -> str:
    """It starts again after a collision or a delete, but overlooks a concurrent update."""
    return f"""
    CREATE OR REPLACE FUNCTION upsert(target anyelement, data jsonb, keys text[], options jsonb)
    RETURNS TABLE (action text, new anyelement, old anyelement, error jsonb)
    LANGUAGE plpgsql AS $$
    #variable_conflict use_variable
    DECLARE
      given articles := jsonb_populate_record(NULL::articles, data);
      edits boolean := data ? 'rev';
      matches articles[];
    BEGIN
      {first}
      LOOP
        matches := ARRAY(SELECT a FROM articles AS a
                         WHERE external_key = given.external_key OR slug = given.slug);
        old := matches[1];
        IF cardinality(matches) > 1 THEN
          RAISE 'two rows' USING ERRCODE = '23U01';
        ELSIF old.id IS NULL AND data ? 'op' THEN
          RETURN QUERY SELECT 'unmatched', target, target, error;
        ELSIF old.id IS NULL THEN
          RETURN QUERY INSERT INTO articles AS a (external_key, slug, title, hits, rev)
            VALUES (given.external_key, given.slug, given.title, coalesce(given.hits, 0),
                    coalesce(given.rev, 0))
            ON CONFLICT DO NOTHING RETURNING 'inserted', a, target, error;
        ELSIF given.rev <> old.rev THEN
          RETURN QUERY SELECT 'stale', old, target, error;
        ELSIF data ? 'op' THEN
          RETURN QUERY DELETE FROM articles AS a WHERE id = old.id
            RETURNING 'deleted', target, a, error;
        ELSIF (given.external_key, given.slug, given.hits) = (old.external_key, old.slug, 0) THEN
          RETURN QUERY SELECT 'unchanged', old, target, error;
        ELSE
          BEGIN
            RETURN QUERY UPDATE articles AS a
              SET external_key = given.external_key, slug = given.slug, rev = old.rev + edits::int,
                  hits = old.hits + coalesce(given.hits, 0),
                  title = CASE WHEN edits THEN given.title ELSE old.title END
              WHERE id = old.id RETURNING 'updated', a, old, error;
          EXCEPTION WHEN unique_violation THEN
            CONTINUE;
          END;
        END IF;
        EXIT WHEN FOUND;
      END LOOP;
    END $$"""
