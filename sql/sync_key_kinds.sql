-- upsert_sync with NULLS NOT DISTINCT, which needs PostgreSQL 15, and with collations of ICU.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT current_setting('server_version_num')::int < 150000 OR getdatabaseencoding() <> 'UTF8'
  OR NOT EXISTS (SELECT FROM pg_collation WHERE collname = 'und-x-icu') AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA sync_key_kinds;
SET search_path = sync_key_kinds, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE NULLS NOT DISTINCT, v int);
CALL store('1 2,B');
SELECT try('3,null 2,B', keys => '{code,id}');  -- 1 updated => 2,B 3
SELECT try('1,null 2,B 3,null', keys => '{code}');  -- fails with 23U03
SELECT try('1,null,x', '{"max_rejects": 1}', '{code}');  -- 1 22P02, deleted 2 => 1
-- An unreadable value is not taken for NULL.
SELECT try('[{"id": 2, "Code": "B"}]', '{"max_rejects": 1}', '{code}');  -- fails with 42703
-- NULL is a value that rows pass on.
SELECT try('2,null 1,A');  -- 1 updated, 2 updated => 1,A 2
SELECT try('2,null 1,B');  -- fails with 23505
SELECT try('2,null 1,B', '{"park": {"code": "~"}}');  -- 1 updated, 2 updated => 1,B 2

-- The index's collation decides for keys and chains, and the column's for scope and within.
CREATE COLLATION caseless (provider = icu, locale = '@colStrength=secondary', deterministic = false);
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code text, grp text COLLATE caseless);
CREATE UNIQUE INDEX ON t (code COLLATE caseless);
CALL store('1,a,x 2,b,X 3,c,y');
SELECT try(',A ,b', keys => '{code}');  -- 1 updated, deleted 3 => 1,A,x 2,b,X
SELECT try('4,d 5,D', keys => '{code}');  -- fails with 23U03
SELECT try('1,B 2,C 3,D');  -- 1 updated, 2 updated, 3 updated => 1,B,x 2,C,X 3,D,y
SELECT try('1', '{"scope": {"grp": "x"}}');  -- deleted 2 => 1,a,x 3,c,y
SELECT try('1,,x', '{"within": "grp"}');  -- deleted 2 => 1,a,x 3,c,y

-- The same for a type whose operators are not on the search path.
CREATE SCHEMA sync_citext;
CREATE EXTENSION citext SCHEMA sync_citext;
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, code sync_citext.citext UNIQUE, grp sync_citext.citext);
CALL store('1,a,x 2,b,X 3,c,y');
SELECT try(',A ,b', keys => '{code}');  -- 1 updated, deleted 3 => 1,A,x 2,b,X
SELECT try('4,d 5,D', keys => '{code}');  -- fails with 23U03
SELECT try('1,B 2,C 3,D');  -- 1 updated, 2 updated, 3 updated => 1,B,x 2,C,X 3,D,y
SELECT try('1', '{"scope": {"grp": "x"}}');  -- deleted 2 => 1,a,x 3,c,y
SELECT try('1,,x', '{"within": "grp"}');  -- deleted 2 => 1,a,x 3,c,y
DROP SCHEMA sync_citext CASCADE;

DROP SCHEMA sync_key_kinds CASCADE;
