-- The options scope and within of upsert_sync.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_scope;
SET search_path = sync_scope, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, tenant int, grp text, v int);
CALL store('1,1,a 2,1,b 3,2,a 4,,a');

-- Only rows in scope are deleted, and inputs get the scope's values.
SELECT try('1 5', '{"scope": {"tenant": 1}}');  -- 2 inserted, deleted 2 => 1,1,a 3,2,a 4,,a 5,1
SELECT try('5', '{"scope": {"tenant": 1, "grp": "a"}}');  -- 1 inserted, deleted 1 => 2,1,b 3,2,a 4,,a 5,1,a
SELECT try('5', '{"scope": {"tenant": null}}');  -- 1 inserted, deleted 4 => 1,1,a 2,1,b 3,2,a 5
SELECT try('5', '{"scope": {"tenant": 9}}');  -- 1 inserted => 1,1,a 2,1,b 3,2,a 4,,a 5,9
-- The values are converted as fields are.
SELECT try('1,01 2,1', '{"scope": {"tenant": "1"}}');  -- nothing => 1,1,a 2,1,b 3,2,a 4,,a
SELECT try('1', '{"scope": {"grp": "a'' OR ''1"}, "insert": false}');  -- 1 unmatched => 1,1,a 2,1,b 3,2,a 4,,a

-- A row outside the scope is no match, and is never written.
SELECT try('1 2 3,,,7', '{"scope": {"tenant": 1}}');  -- fails with 23505
SELECT try('1 2 3,,,7', '{"scope": {"tenant": 1}, "max_rejects": 1}');  -- 3 23505 => 1,1,a 2,1,b 3,2,a 4,,a
SELECT try('1 2 4,,,7', '{"scope": {"tenant": 1}, "insert": false}');  -- 3 unmatched => 1,1,a 2,1,b 3,2,a 4,,a
SELECT old FROM upsert_sync(NULL::t, feed('1 2 3,,,x'), '{id}', '{"scope": {"tenant": 1}, "max_rejects": 1}');  -- NULL

-- An input with other values is rejected, and keeps its row.
SELECT try('1 2,2', '{"scope": {"tenant": 1}}');  -- fails with 22023
SELECT try('1 2,2', '{"scope": {"tenant": 1}, "max_rejects": 1}');  -- 2 22023 => 1,1,a 2,1,b 3,2,a 4,,a
SELECT try('1 2,null', '{"scope": {"tenant": 1}, "max_rejects": 1}');  -- 2 22023 => 1,1,a 2,1,b 3,2,a 4,,a
SELECT try('1 2,null', '{"scope": {"tenant": 1}, "skip_nulls": true}');  -- nothing => 1,1,a 2,1,b 3,2,a 4,,a

-- The limits count the rows in scope.
SELECT try('', '{"scope": {"tenant": 1}}');  -- fails with 23U04
SELECT try('', '{"scope": {"tenant": 9}}');  -- nothing => 1,1,a 2,1,b 3,2,a 4,,a
SELECT try('1', '{"scope": {"tenant": 1}, "max_deletes": "49%"}');  -- fails with 23U04
SELECT try('1', '{"scope": {"tenant": 1}, "max_deletes": "50%"}');  -- deleted 2 => 1,1,a 3,2,a 4,,a

-- Calls that differ only in their scope share nothing that they should not.
BEGIN;
SELECT sync(rows, jsonb_build_object('scope', scope))
FROM (VALUES ('11', '{"tenant": 1}'::jsonb), ('12', '{"tenant": 2}'), ('13', '{"tenant": null}'),
             ('14', '{"v": 2}')) AS calls (rows, scope);
       -- 1 inserted, deleted 1, deleted 2, 1 inserted, deleted 3, 1 inserted, deleted 4, 1 inserted
TABLE stored;  -- 11,1 12,2 13 14,,,2
ROLLBACK;

-- The scope completes a key, also over a default and for a rejected input.
DROP TABLE t;
CREATE TABLE t (id int, tenant int DEFAULT 2, v int, PRIMARY KEY (tenant, id));
CALL store('1,1 2,1 3,1 1,2 2,2');
SELECT try('1,,7 2,,x', '{"scope": {"tenant": 1}, "max_rejects": 1}', '{"tenant,id"}');
                                              -- 1 updated, 2 22P02, deleted 3 => 1,1,7 1,2 2,1 2,2
SELECT try('1 1,1', '{"scope": {"tenant": 1}}', '{"tenant,id"}');  -- fails with 23U03

-- "within" deletes only where the input has a row.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, order_id int, qty int, shop int);
CALL store('11,1 12,1 21,2 22,2 31,3 41');
SELECT try('11,1 23,2', '{"within": ["order_id"]}');  -- 2 inserted, deleted 12, deleted 21, deleted 22 => 11,1 23,2 31,3 41
SELECT try('', '{"within": "order_id"}');  -- nothing => 11,1 12,1 21,2 22,2 31,3 41
SELECT try('11,1', '{"within": "order_id", "max_deletes": 0}');  -- fails with 23U04
-- An item that moves in from another order does not bring that order into the call.
SELECT try('31,3 21,3', '{"within": "order_id"}');  -- 2 updated => 11,1 12,1 21,3 22,2 31,3 41
-- A rejected item is kept, even if its order cannot be read.
SELECT try('11,1 12,1,x', '{"within": "order_id", "max_rejects": 1}');  -- 2 22P02 => 11,1 12,1 21,2 22,2 31,3 41
SELECT try('11,1 12,x', '{"within": "order_id", "max_rejects": 1}');  -- 2 22P02 => 11,1 12,1 21,2 22,2 31,3 41
-- An input that leaves the column out does not stand for the rows where it is NULL.
SELECT try('11,1 12', '{"within": "order_id", "max_rejects": 1}');  -- 2 22004 => 11,1 12,1 21,2 22,2 31,3 41

-- Several columns count together, and both options combine.
CALL store('1,1,,1 2,1,,2 3,2,,1 4,2,,2');
SELECT try('5,1,,1 6,2,,2', '{"within": ["order_id", "shop"]}');
                        -- 1 inserted, 2 inserted, deleted 1, deleted 4 => 2,1,,2 3,2,,1 5,1,,1 6,2,,2
SELECT try('5,1', '{"within": "order_id", "scope": {"shop": 2}}');  -- 1 inserted, deleted 2 => 1,1,,1 3,2,,1 4,2,,2 5,1,,2

-- An input outside the scope brings no group into the call.
SELECT try('5,1,,1', '{"within": "order_id", "scope": {"shop": 2}, "max_rejects": 1}');
                        -- 1 22023 => 1,1,,1 2,1,,2 3,2,,1 4,2,,2

-- Values are equal as their type has it.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, n numeric, c char(3));
CALL store('1,1.0,abc 2,1.00,abc 3,2,xyz');
SELECT try('1,1.0', '{"within": "n"}');  -- deleted 2 => 1,1.0,abc 3,2,xyz
SELECT try('3', '{"scope": {"c": "abcd"}}');  -- fails with 22001
SELECT try('1', '{"scope": {"n": 1}}') LIKE '%deleted 2 => 1,1%,abc 3,2,xyz';  -- t

-- A scope is taken exactly, or refused. A list or an object is no value of a column that holds
-- neither, and nothing is rounded or cut to fit.
DROP TABLE t;
CREATE TYPE price AS (amount numeric(5, 1), currency text);
CREATE DOMAIN whole AS numeric(5, 0);
CREATE FUNCTION scope_of(type text, value jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format('CREATE TABLE t (id int PRIMARY KEY, p %s)', type);
  EXECUTE $query$SELECT (new).p::text FROM upsert_sync(NULL::t, '{"id": 1}', '{id}', $1)$query$
  INTO result USING jsonb_build_object('scope', jsonb_build_object('p', value));
  DROP TABLE t;
  RETURN result;
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
SET datestyle = ISO;
SET intervalstyle = postgres;
SET lc_monetary = 'C';
-- All of these are of class 22.
SELECT type, value, scope_of(type, value::jsonb) FROM (VALUES
  ('text', '["US", "CA"]'), ('text', '{"in": ["US"]}'), ('int', '[1, 2]'), ('text[]', '[{"a": 1}]'),
  ('numeric(5,0)', '1.6'), ('numeric(5,0)', '"1.6"'), ('whole', '1.6'), ('int', '1.6'), ('real', '16777217'),
  ('money', '1.005'), ('varchar(2)', '"US "'), ('"char"', '"US"'), ('name', to_jsonb(repeat('n', 64))::text),
  ('date', '"2026-01-01T10:00"'), ('timestamp(0)', '"2026-01-01 10:00:00.6"'),
  ('timestamp', '"2026-01-01 10:00:00.0000006"'), ('time(0)', '"10:00:00.6"'), ('interval day', '"36 hours"'),
  ('whole[]', '[1, 1.6]'), ('numeric(5,0)[]', '"{1.6}"'), ('price', '{"amount": 1.66}'),
  ('price', '"(1.66,EUR)"'), ('price', '{"amount": 1, "curency": "EUR"}')) cases (type, value);
-- These lose nothing.
SELECT type, value, scope_of(type, value::jsonb) FROM (VALUES
  ('text[]', '["US", "CA"]'), ('jsonb', '["US", {"a": 1}]'), ('numeric(5,0)', '2.0'), ('numeric(5,2)', '1.6'),
  ('real', '0.1'), ('money', '1.5'), ('char(3)', '"US"'), ('date', '"2026-01-01T00:00"'), ('date', '20260101'),
  ('timestamp(0)', '"2026-01-01 10:00:00.000000000"'), ('whole[]', '[[1, null]]'), ('int4range', '"[1,2]"'),
  ('price', '{"amount": 1.6}')) cases (type, value);
\set VERBOSITY default
CREATE TABLE t (id int PRIMARY KEY, country text, p numeric(5, 0));
SELECT FROM upsert_sync(NULL::t, '[]', '{id}', '{"scope": {"country": ["US", "CA"]}}');
SELECT FROM upsert_sync(NULL::t, '[]', '{id}', '{"scope": {"p": 1.6}}');

DROP SCHEMA sync_scope CASCADE;
