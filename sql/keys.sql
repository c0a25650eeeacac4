-- How keys are named, and when each takes part in the lookup.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA keys;
SET search_path = keys, public;
SET client_min_messages = warning;

CREATE TABLE t (
  id serial PRIMARY KEY, a int CONSTRAINT by_a UNIQUE, b int, c int, d int, v text,
  CONSTRAINT by_bc UNIQUE (b, c));
CREATE UNIQUE INDEX by_d ON t (d DESC) INCLUDE (v);
INSERT INTO t (a, b, c, d) VALUES (1, 1, 1, 1), (2, 2, 2, 2), (3, 3, 3, 3);

-- A column, columns in any order, a constraint, an index, or all of them.
SELECT keys, action, id
FROM unnest(ARRAY['{a}', '{"b,c"}', '{"c,b"}', '{"b, c"}', '{by_bc}', '{by_d}', '{d}', '{*}',
                  '{a,"b,c",d}', '{a,a,by_a}']) keys,
  upsert_row('t', '{"a": 2, "b": 2, "c": 2, "d": 2}', keys::text[]);

-- With three keys, any one finds the row and any two can disagree.
\set three '''{a,"b,c",d}'''
SELECT action, id FROM upsert_row('t', '{"a": 7, "b": 7, "c": 1, "d": 1}', :three);  -- updated|1
SELECT action, id FROM upsert_row('t', '{"a": 1, "b": 7, "c": 1, "d": 8}', :three);  -- updated|1
SELECT action, id FROM upsert_row('t', '{"a": 1, "b": 1, "c": 1, "d": 1}', :three);  -- updated|1
SELECT action FROM upsert_row('t', '{"a": 1, "b": 1, "c": 1, "d": 2}', :three);  -- 23U01
SELECT action FROM upsert_row('t', '{"a": 1, "b": 2, "c": 2, "d": 3}', :three);  -- 23U01

-- A key that the input omits, or that holds a NULL, stays out of the lookup.
SELECT action, id FROM upsert_row('t', '{"d": 3, "v": "x"}', :three);  -- updated|3
SELECT action, id FROM upsert_row('t', '{"a": null, "b": 2, "d": 3}', :three);  -- updated|3
SELECT action, id FROM upsert_row('t', '{"a": null, "d": 4}', :three);  -- inserted|4

-- A new row that no key would find again is refused.
SELECT action FROM upsert_row('t', '{}', :three);  -- 22004
SELECT action FROM upsert_row('t', '{"a": null, "b": 5}', :three);  -- 22004

-- Unless it has no value for any key column, and the table generates one.
SELECT action, id FROM upsert_row('t', '{"v": "new"}', '{id,a}');  -- inserted|5
SELECT action, id FROM upsert_row('t', '{}', '{*}');  -- inserted|6
SELECT action, id FROM upsert_row('t', '{"a": null}', '{id,a}');  -- inserted|7
SELECT action FROM upsert_row('t', '{"b": 5}', '{id,"b,c"}');  -- 22004
CREATE TABLE random (id uuid PRIMARY KEY DEFAULT gen_random_uuid(), n int);
CREATE TABLE counted (id int GENERATED ALWAYS AS IDENTITY UNIQUE, n int);
CREATE TABLE constant (id int UNIQUE DEFAULT 1, n int);
SELECT action FROM upsert_row('random', '{"n": 1}', '{id}');  -- inserted
SELECT action FROM upsert_row('counted', '{"n": 1}', '{id}');  -- inserted
SELECT action FROM upsert_row('constant', '{"n": 1}', '{id}');  -- 22004

-- A unique index that is not among the keys is an ordinary constraint.
SELECT action FROM upsert_row('t', '{"a": 9, "d": 1}', '{a}');  -- 23505
SELECT action FROM upsert_row('t', '{"a": 2, "d": 1}', '{a}');  -- 23505
SELECT action FROM upsert_row('t', '{"a": 2, "b": 1, "c": 1}', '{a}');  -- 23505

-- Keys that are none.
CREATE INDEX not_unique ON t (v);
SELECT action FROM upsert_row('t', '{"a": 1}', '{}');  -- 22023
SELECT action FROM upsert_row('t', '{"a": 1}', '{NULL}');  -- 22004
SELECT action FROM upsert_row('t', '{"a": 1}', '{A}');  -- 42703
SELECT action FROM upsert_row('t', '{"a": 1}', '{""}');  -- 42703
SELECT action FROM upsert_row('t', '{"a": 1}', '{"b,x"}');  -- 42703
SELECT action FROM upsert_row('t', '{"a": 1}', '{"a) OR (true"}');  -- 42703
SELECT action FROM upsert_row('t', '{"a": 1}', '{random_pkey}');  -- 42703
SELECT action FROM upsert_row('t', '{"v": "x"}', '{v}');  -- 42P10
SELECT action FROM upsert_row('t', '{"a": 1, "d": 1}', '{"a,d"}');  -- 42P10
SELECT action FROM upsert_row('t', '{"d": 1, "v": "x"}', '{"d,v"}');  -- 42P10
SELECT action FROM upsert_row('t', '{"b": 1, "c": 1}', '{b,c}');  -- 42P10
CREATE TABLE bare (a int);
SELECT action FROM upsert_row('bare', '{"a": 1}', '{*}');  -- 42P10

-- An index whose build failed does not count.
INSERT INTO bare VALUES (1), (1);
CREATE UNIQUE INDEX CONCURRENTLY broken ON bare (a);  -- 23505
SELECT action FROM upsert_row('bare', '{"a": 2}', '{a}');  -- 42P10

-- A column's name wins over an index's, and over a list.
CREATE TABLE names (a int, b int, "a,b" int UNIQUE, twin int UNIQUE, CONSTRAINT twin UNIQUE (a, b));
INSERT INTO names VALUES (1, 1, 1, 1);
SELECT action FROM upsert_row('names', '{"twin": 1, "a": 2, "b": 2}', '{twin}');  -- updated
SELECT action FROM upsert_row('names', '{"a,b": 1, "a": 3, "b": 3}', '{"a,b"}');  -- updated

-- An omitted column of a key counts with its default, unless that is volatile.
CREATE TABLE parts (
  id serial PRIMARY KEY, name text, lang text DEFAULT 'en', line serial, code text UNIQUE,
  UNIQUE (name, lang), UNIQUE (name, line));
INSERT INTO parts (name, lang, code) VALUES ('a', 'de', 'a-de'), ('b', 'de', 'b-de');
SELECT action, id FROM upsert_row('parts', '{"name": "a"}', '{"name,lang"}');  -- inserted|3
SELECT action, id FROM upsert_row('parts', '{"name": "a"}', '{"name,lang"}');  -- unchanged|3
SELECT action FROM upsert_row('parts', '{"name": "a"}', '{"name,line"}');  -- 22004
SELECT action, id FROM upsert_row('parts', '{"name": "a"}', '{*}');  -- unchanged|3
SELECT last_value FROM parts_line_seq;  -- 3

-- The key written can then differ from the one looked up. That collision is no race, so it is
-- not reported as one at any level.
INSERT INTO parts (name, lang, code) VALUES ('c', 'de', 'c-de');
SELECT action FROM upsert_row('parts', '{"code": "c-de", "name": "b"}', '{code,"name,lang"}');  -- 23505
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT action FROM upsert_row('parts', '{"code": "c-de", "name": "b"}', '{code,"name,lang"}');  -- 23505
ROLLBACK;

-- Nor is a collision outside the keys, or with a row that the call's own transaction wrote.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT action FROM upsert_row('t', '{"a": 20, "d": 20}', '{a}');  -- inserted
SELECT action FROM upsert_row('t', '{"a": 20, "d": 21}', '{a}');  -- updated
SELECT action FROM upsert_row('t', '{"a": 22, "d": 21}', '{a}');  -- 23505
ROLLBACK;

-- A default can be volatile through a default argument, however deep.
CREATE SEQUENCE numbers;
CREATE FUNCTION label(prefix text, n bigint = nextval('numbers')) RETURNS text IMMUTABLE RETURN prefix || n;
CREATE FUNCTION shout(what text = label('n'), mark text = '') RETURNS text IMMUTABLE RETURN upper(what) || mark;
CREATE TABLE direct (k text PRIMARY KEY DEFAULT label('n'), v int);
CREATE TABLE nested (k text PRIMARY KEY DEFAULT shout(mark => '!'), v int);
SELECT action, id FROM upsert_row('direct', '{"v": 1}', '{k}');  -- inserted|n1
SELECT action, id FROM upsert_rows('nested', '[{"v": 1}, {"v": 1}]', '{k}') ORDER BY id;  -- N2!, N3!
-- Finding that out does not run a default that nobody needs.
CREATE TABLE required (k int PRIMARY KEY DEFAULT 1 / 0);
SELECT action FROM upsert_row('required', '{"k": 1}', '{k}');  -- inserted

DROP SCHEMA keys CASCADE;
