-- A function as the rule of a column.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA rule_functions;
SET search_path = rule_functions, public;
SET client_min_messages = warning;
SET datestyle = ISO;
\set ECHO none
\i sql/feed_helpers.psql
\set ECHO all

-- It is like add: a new row gets the input, and a NULL on either side leaves the other.
CREATE TABLE t (id int PRIMARY KEY, flags int);
INSERT INTO t VALUES (1, 1), (2, NULL);
\set int4or '{"columns": {"flags": {"function": "int4or"}}}'
SELECT apply('[{"id": 1, "flags": 4}, {"id": 1, "flags": 4}, {"id": 1, "flags": null}, {"id": 1}, {"id": 2, "flags": 2},
               {"id": 3, "flags": 8}, {"id": 3, "flags": 1}]', :'int4or');
                                      -- updated to 5, unchanged three times, updated to 2, inserted, updated to 9
SELECT error_of('[]', '{"columns": {"id": {"function": "int4or"}}}');
SELECT error_of($$upsert_sync(NULL::t, '[]', '{id}', '{"columns": {"flags": {"function": "int4or"}}}')$$);
ALTER TABLE t ADD v int;
SELECT error_of('[]', '{"columns": {"flags": {"function": "int4or"}}, "version": "v"}');
SELECT apply('[{"id": 3, "flags": 2, "v": 1}, {"id": 3, "v": 2}]', '{"columns": {"*": {"function": "int4or"}}}');  -- (3,11,1), (3,11,3)

-- It gets the stored value first. Its error is the input's, and its NULL is stored.
CREATE FUNCTION share(stored int, input int) RETURNS int LANGUAGE plpgsql IMMUTABLE
AS 'BEGIN RETURN nullif(stored / input, 0); END';
SELECT apply('[{"id": 3, "flags": 2}, {"id": 3, "flags": 0}, {"id": 3, "flags": 9}]', '{"columns": {"flags": {"function": "share"}}}');
                                                                  -- updated to 5, 22012, updated to NULL

-- It may be declared for the column's domain, its base type, a type stored alike, or any type. The
-- column's length, precision and domain apply to the result, and its collation to the function.
DROP TABLE t;
CREATE DOMAIN small AS int CHECK (VALUE BETWEEN 0 AND 9);
CREATE TABLE t (id int PRIMARY KEY, n small, word varchar(3) COLLATE "C", price numeric(4, 1), span int4range, list text[]);
INSERT INTO t VALUES (1, 5, 'a', 1.5, '[1,2]', '{a}');
SELECT apply('[{"id": 1, "n": -2, "word": "b", "price": 1.5, "span": "[5,6]", "list": ["b"]}, {"id": 1, "n": 7},
               {"id": 1, "word": "cd"}, {"id": 1, "price": 500}]',
             '{"columns": {"n": {"function": "int4pl"}, "word": {"function": "textcat"}, "price": {"function": "numeric_mul"},
                           "span": {"function": "range_merge"}, "list": {"function": "array_cat"}}}');
                                             -- updated (1,3,ab,2.3,"[1,7)","{a,b}"), 23514, 22001, 22003
CREATE FUNCTION pick(small, small) RETURNS small IMMUTABLE RETURN 1;
CREATE FUNCTION pick(int, int) RETURNS int IMMUTABLE RETURN 2;
CREATE FUNCTION pick(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE AS 'SELECT least($1, $2)';
SELECT (new).n, (new).word
FROM upsert(NULL::t, '{"id": 1, "n": 0, "word": "B"}', '{id}', '{"columns": {"*": {"function": "pick"}}}');  -- 1|B

-- The name is looked up in each call, as that of any function is.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, flags int);
INSERT INTO t VALUES (1, 0);
CREATE FUNCTION with_rule(name text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
  RETURN (new).flags FROM upsert(NULL::rule_functions.t, '{"id": 1, "flags": 1}', '{id}',
                                 jsonb_build_object('columns', jsonb_build_object('flags', jsonb_build_object('function', name))));
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
CREATE FUNCTION mine(int, int) RETURNS int IMMUTABLE RETURN 1;
SELECT with_rule('mine'), with_rule('MINE'), with_rule('rule_functions."mine"');  -- 1|1|1
CREATE OR REPLACE FUNCTION mine(int, int) RETURNS int IMMUTABLE RETURN 2;
SELECT with_rule('mine');  -- 2
ALTER FUNCTION mine STABLE;
SELECT with_rule('mine');  -- 42P17
DROP FUNCTION mine;
SELECT with_rule('mine');  -- 42883
CREATE FUNCTION mine(int, int) RETURNS int IMMUTABLE RETURN 3;
SELECT with_rule('mine');  -- 3
CREATE SCHEMA rule_functions_other;
CREATE FUNCTION rule_functions_other.mine(int, int) RETURNS int IMMUTABLE RETURN 4;
SET search_path = rule_functions_other, rule_functions, public;
SELECT with_rule('mine');  -- 4
SET search_path = rule_functions, public;
SELECT with_rule('mine');  -- 3

-- Each call needs the right to execute it, even one that has no input.
CREATE ROLE regress_rule_functions;
GRANT USAGE ON SCHEMA rule_functions TO regress_rule_functions;
GRANT ALL ON t TO regress_rule_functions;
SET ROLE regress_rule_functions;
SELECT with_rule('mine'), with_rule('rule_functions_other.mine');  -- 3|42501
RESET ROLE;
REVOKE EXECUTE ON FUNCTION mine FROM PUBLIC;
SET ROLE regress_rule_functions;
SELECT with_rule('mine');  -- 42501
SELECT error_of('[]', '{"columns": {"flags": {"function": "mine"}}}');
RESET ROLE;
DROP OWNED BY regress_rule_functions;
DROP ROLE regress_rule_functions;
DROP SCHEMA rule_functions_other CASCADE;

-- A name stays a name, and only a plain function of the right types will do.
CREATE FUNCTION "a(1); --"(int, int) RETURNS int IMMUTABLE RETURN 5;
CREATE FUNCTION many(int, int) RETURNS SETOF int LANGUAGE sql IMMUTABLE AS 'SELECT 1';
CREATE PROCEDURE act(int, int) LANGUAGE sql AS '';
CREATE FUNCTION step(int, int, int) RETURNS int IMMUTABLE RETURN 1;
CREATE AGGREGATE total(int, int) (sfunc = step, stype = int);
CREATE FUNCTION either(anyelement, anyelement) RETURNS anyelement LANGUAGE sql IMMUTABLE AS 'SELECT $1';
CREATE FUNCTION either(anycompatible, anycompatible) RETURNS anycompatible LANGUAGE sql IMMUTABLE AS 'SELECT $1';
SELECT name, with_rule(name) FROM unnest(ARRAY[
  '"a(1); --"', 'int4or(1,2)', 'int4or(1, 2); DROP TABLE t', '', '|', 'nowhere.int4or', 'abs',
  'int8or', 'int4lt', 'int48pl', 'oidlarger', 'array_cat', 'num_nulls', 'many', 'act', 'total', 'either']) name;

SELECT error_of('[]', '{"columns": {"flags": {"function": "int4or(int,int)"}}}');
SELECT error_of('[]', '{"columns": {"flags": {"function": "int8or"}}}');
ALTER FUNCTION mine VOLATILE;
SELECT error_of('[]', '{"columns": {"flags": {"function": "mine"}}}');
SELECT error_of('[]', '{"columns": {"flags": {"function": "int4or", "nulls": true}}}');
SELECT error_of('[]', '{"columns": {"flags": {"function": null}}}');
SELECT error_of('[]', '{"columns": {"flags": "function"}}');

DROP SCHEMA rule_functions CASCADE;
