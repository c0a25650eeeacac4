"""The usual handwritten upserts, under the extension's names. The history check must catch them."""

from . import operations as op
from .history import Mix

ARTICLES = Mix([[op.upsert_article] * 4 + [op.delete_article]] * 8, may_deadlock=True)
SAVES = Mix([[op.merge_config_key] * 2 + [op.delete_setting]] * 8, keys=2, table="school_configs")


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
