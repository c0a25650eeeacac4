-- upsert_article_either_key on the table that it was written for.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA article;
SET search_path = article, public;
SET client_min_messages = warning;

CREATE TABLE articles (
  id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  external_key text NOT NULL UNIQUE,
  slug         text NOT NULL UNIQUE,
  title        text NOT NULL);
INSERT INTO articles (external_key, slug, title)
VALUES ('feed-101', 'blue-notes', 'Blue'), ('feed-202', 'green-notes', 'Green');

-- Neither key matches.
BEGIN;
SELECT * FROM upsert_article_either_key('feed-303', 'amber-notes', 'Amber');
TABLE articles ORDER BY id;  -- 1|feed-101, 2|feed-202, 3|feed-303|amber-notes|Amber
ROLLBACK;

-- The external key matches: the slug is replaced.
BEGIN;
SELECT * FROM upsert_article_either_key('feed-101', 'blue-revised', 'Blue');  -- updated
TABLE articles ORDER BY id;  -- 1|feed-101|blue-revised|Blue, 2|feed-202
ROLLBACK;

-- The slug matches: the external key is replaced.
BEGIN;
SELECT * FROM upsert_article_either_key('feed-303', 'blue-notes', 'Blue');  -- updated
TABLE articles ORDER BY id;  -- 1|feed-303|blue-notes|Blue, 2|feed-202
ROLLBACK;

-- Both match the same row.
BEGIN;
SELECT * FROM upsert_article_either_key('feed-101', 'blue-notes', 'New');  -- New|updated
SELECT * FROM upsert_article_either_key('feed-101', 'blue-notes', 'New');  -- New|unchanged
TABLE articles ORDER BY id;  -- 1|feed-101|blue-notes|New, 2|feed-202
ROLLBACK;

-- They match different rows: the error names both, and both stay as they are.
\set VERBOSITY default
SELECT * FROM upsert_article_either_key('feed-101', 'green-notes', 'Mixed');
\echo :SQLSTATE
\set VERBOSITY sqlstate
TABLE articles ORDER BY id;  -- 1|feed-101|blue-notes|Blue, 2|feed-202|green-notes|Green

-- No argument may be NULL, but any may be empty, and none is ever read as SQL.
SELECT * FROM upsert_article_either_key(NULL, 's', 't');  -- 22004
SELECT * FROM upsert_article_either_key('e', NULL, 't');  -- 22004
SELECT * FROM upsert_article_either_key('e', 's', NULL);  -- 22004
SELECT action FROM upsert_article_either_key('', '', '');  -- inserted
SELECT slug, action
FROM upsert_article_either_key(title => '$1', slug => $$' OR '' = '$$, ext => '%');  -- inserted

-- Calls in one statement see each other's writes.
SELECT title, action
FROM generate_series(1, 3) n, upsert_article_either_key('e', 's', 'Take ' || least(n, 2));
                                                               -- inserted, updated, unchanged

-- A read-only transaction refuses even a call that would change nothing, since it locks the row.
BEGIN READ ONLY;
SELECT * FROM upsert_article_either_key('feed-101', 'blue-notes', 'Blue');  -- 25006
ROLLBACK;

DROP SCHEMA article CASCADE;
