-- The two fixed functions on existing tables of other shapes.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA fixed_shapes;
SET search_path = fixed_shapes, public;
SET client_min_messages = warning;

CREATE EXTENSION citext SCHEMA fixed_shapes;
CREATE VIEW table_locked AS
  SELECT count(*) > 0 FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'ShareRowExclusiveLock';

-- No table, or not enough of one.
SELECT * FROM upsert_article_either_key('e', 's', 't');  -- 42P01
SELECT merge_config_key('s', 'k', 'a', '1');  -- 42P01
CREATE TABLE articles (id int, external_key text UNIQUE, title text);
CREATE TABLE school_configs (scope text, kind text, UNIQUE (scope, kind));
SELECT * FROM upsert_article_either_key('e', 's', 't');  -- 42703
SELECT merge_config_key('s', 'k', 'a', '1');  -- 42703
ALTER TABLE articles DROP id, ADD slug text UNIQUE;
SELECT * FROM upsert_article_either_key('e', 's', 't');  -- 42703
ALTER TABLE articles ADD id uuid;
SELECT * FROM upsert_article_either_key('e', 's', 't');  -- 42804
DROP TABLE articles, school_configs;

-- Another column order, further columns, a small id, and types other than text.
CREATE DOMAIN slug AS text CHECK (VALUE !~ ' ');
CREATE TABLE articles (
  views int NOT NULL DEFAULT 7, title varchar(5), slug slug UNIQUE, external_key citext UNIQUE,
  id smallserial PRIMARY KEY);
SELECT * FROM upsert_article_either_key('e', 's', 'One');  -- 1|e|s|One|inserted
UPDATE articles SET views = views + 1;
SELECT * FROM upsert_article_either_key('E', 't', 'One');  -- 1|E|t|One|updated
SELECT * FROM upsert_article_either_key('E', 't', 'Too long');  -- 22001
SELECT * FROM upsert_article_either_key('E', 'a b', 'One');  -- 23514
TABLE articles;  -- 8|One|t|E|1
ALTER TABLE articles ALTER id TYPE int;
SELECT * FROM upsert_article_either_key('E', 't', 'Two');  -- 1|E|t|Two|updated
DROP TABLE articles;

-- The id need not be the primary key, nor the keys strings.
CREATE TABLE articles (id serial, external_key int PRIMARY KEY, slug char(3) UNIQUE, title name);
SELECT * FROM upsert_article_either_key('007', 's', 'One');  -- 1|7|s, One|inserted
SELECT * FROM upsert_article_either_key('8', 's', 'One');  -- 1|8|s, One|updated
SELECT * FROM upsert_article_either_key('eight', 's', 'One');  -- 22P02
DROP TABLE articles;

CREATE TYPE scope AS ENUM ('school', 'class');
CREATE DOMAIN document AS jsonb CHECK (NOT VALUE ? 'banned');
CREATE TABLE school_configs (
  value document, note text DEFAULT 'new', kind varchar(4), scope scope, PRIMARY KEY (kind, scope));
SELECT merge_config_key('class', 'k', 'a', '1');  -- {"a": 1}
UPDATE school_configs SET note = note || ', kept';
SELECT merge_config_key('class', 'k', 'b', '2');  -- {"a": 1, "b": 2}
SELECT merge_config_key('class', 'k', 'banned', '3');  -- 23514
SELECT merge_config_key('town', 'k', 'a', '1');  -- 22P02
SELECT merge_config_key('class', 'kinds', 'a', '1');  -- 22001
TABLE school_configs;  -- {"a": 1, "b": 2}|new, kept|k|class
DROP TABLE school_configs;

-- Partial and expression indexes decide what matches.
CREATE TABLE articles (id serial, external_key text, slug text, title text, deleted_at date);
CREATE UNIQUE INDEX ON articles (external_key) WHERE deleted_at IS NULL;
CREATE UNIQUE INDEX ON articles (lower(slug));
INSERT INTO articles VALUES (DEFAULT, 'e', 'old', 'Deleted', '2000-01-01');
BEGIN;
SELECT * FROM upsert_article_either_key('e', 's', 'One');  -- 2|e|s|One|inserted
SELECT * FROM upsert_article_either_key('f', 'S', 'One');  -- 2|f|S|One|updated
TABLE table_locked;  -- f
COMMIT;
SELECT * FROM upsert_article_either_key('f', 'OLD', 'One');  -- 23U01
DROP TABLE articles;

-- Where no immediate unique index stops racing inserts, the functions lock the table themselves.
CREATE TABLE articles (id serial PRIMARY KEY, external_key text UNIQUE, slug text, title text);
BEGIN;
SELECT * FROM upsert_article_either_key('e', 's', 'One');  -- 1|e|s|One|inserted
TABLE table_locked;  -- t
COMMIT;
ALTER TABLE articles ADD UNIQUE (slug) DEFERRABLE;
BEGIN;
SELECT * FROM upsert_article_either_key('f', 's', 'One');  -- 1|f|s|One|updated
SELECT * FROM upsert_article_either_key('g', 't', 'Two');  -- 2|g|t|Two|inserted
TABLE table_locked;  -- t
COMMIT;
CREATE TABLE school_configs (scope text, kind text, value jsonb);
BEGIN;
SELECT merge_config_key('s', 'k', 'a', '1');  -- {"a": 1}
SELECT merge_config_key('s', 'k', 'b', '2');  -- {"a": 1, "b": 2}
TABLE table_locked;  -- t
COMMIT;

-- Above READ COMMITTED that lock comes too late to protect an insert.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT merge_config_key('s', 'k', 'b', '3');  -- {"a": 1, "b": 3}
SELECT merge_config_key('s', 'new', 'a', '1');  -- 0A000
ROLLBACK;

-- Duplicates that such a table already holds are a conflict.
INSERT INTO school_configs VALUES ('s', 'k', '{}');
SELECT merge_config_key('s', 'k', 'c', '3');  -- 23U01
SELECT value FROM school_configs ORDER BY 1;  -- {}, {"a": 1, "b": 2}

DROP SCHEMA fixed_shapes CASCADE;
