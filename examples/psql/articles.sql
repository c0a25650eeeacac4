-- psql --quiet --tuples-only --no-align --field-separator=' ' --file=articles.sql
\set ON_ERROR_STOP on
SET default_transaction_isolation = 'repeatable read';

PREPARE save_article(text, text, text) AS
    SELECT action, id FROM upsert_article_either_key($1, $2, $3);
PREPARE import_articles(jsonb) AS
    SELECT action, coalesce(error->>'code', id)
    FROM upsert_rows('articles', $1, '{external_key,slug}', max_rejects => 10);

\set call 'save_article(''feed-101'', ''blue-revised'', ''Blue notes, revised'')'
\ir execute.sql

\set call 'save_article(''feed-101'', ''green-notes'', ''Blue or green'')'
\ir execute.sql

-- :'name' quotes a variable as a literal, whatever it holds; `cat FILE` would fill it as well.
SELECT '[{"external_key": "feed-303", "slug": "amber-notes", "title": "Amber notes"},
         {"external_key": "feed-303", "slug": "green-notes", "title": "Amber or green"}]' AS articles
\gset
\set call 'import_articles(' :'articles' ')'
\ir execute.sql
