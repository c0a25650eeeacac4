-- psql --quiet --tuples-only --no-align --field-separator=' ' --file=articles.sql
\set ON_ERROR_STOP on
SET default_transaction_isolation = 'repeatable read';

PREPARE save_article(text, text, text) AS
    SELECT action, (new).id
    FROM (SELECT $1 AS external_key, $2 AS slug, $3 AS title) AS q,
         upsert(NULL::articles, q, '{external_key,slug}');
PREPARE import_articles(jsonb) AS
    SELECT action, coalesce(error->>'code', (new).id::text)
    FROM upsert(NULL::articles, $1, '{external_key,slug}', '{"max_rejects": 10}');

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
