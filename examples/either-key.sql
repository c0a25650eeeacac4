-- Every way in which an article's two keys can match. Each call is rolled back, so that all start
-- from the rows in schema.sql.
\set ON_ERROR_STOP on
\set AUTOCOMMIT off
TABLE articles ORDER BY id;

\echo 'Neither key is known: insert.'
SELECT * FROM upsert_article_either_key('feed-303', 'amber-notes', 'Amber notes');
ROLLBACK;

\echo 'The external key matches: the slug is replaced.'
SELECT * FROM upsert_article_either_key('feed-101', 'blue-revised', 'Blue notes');
ROLLBACK;

\echo 'The slug matches: the external key is replaced.'
SELECT * FROM upsert_article_either_key('feed-303', 'blue-notes', 'Blue notes');
ROLLBACK;

\echo 'Both match the same row: the title is updated.'
SELECT * FROM upsert_article_either_key('feed-101', 'blue-notes', 'Blue notes, revised');
ROLLBACK;

\echo 'They match different rows: an error, and both rows stay as they are.'
\set AUTOCOMMIT on
\set ON_ERROR_STOP off
SELECT * FROM upsert_article_either_key('feed-101', 'green-notes', 'Blue or green');
\echo 'SQLSTATE:' :SQLSTATE
TABLE articles ORDER BY id;
