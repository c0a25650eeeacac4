-- upsert_from: what it reads, how it converts it, and in which order.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA batch_sources;
SET search_path = batch_sources, public;
SET client_min_messages = warning;

CREATE TABLE t (
  k int PRIMARY KEY, day date DEFAULT '2000-01-01', short varchar(2), doc jsonb, tags text[], f float8);
SET datestyle = iso;
PREPARE load (regclass) AS
  SELECT coalesce(error->>'code', action) FROM upsert_from('t', $1, '{k}', max_rejects => -1, order_by => 'k');

-- Text goes through the input function, row by row. A NULL is a null field.
CREATE TABLE as_text (k text, day text, short text, doc varchar, tags text);
INSERT INTO as_text VALUES
  ('1', '2020-01-31', 'ab', '{"a": 1}', '{x,y}'), ('2', '2020-02-31', NULL, NULL, NULL),
  ('3', NULL, 'abc', NULL, NULL), ('4', NULL, NULL, '{', NULL), ('5', NULL, NULL, 'null', NULL);
EXECUTE load('as_text');  -- inserted, 22008, 22001, 22P02, inserted
TABLE t ORDER BY k;  -- 1|2020-01-31|ab|{"a": 1}|{x,y}|NULL, 5|NULL|NULL|null|NULL|NULL

-- The target's own types are taken as they are, whatever the output settings, but must fit.
CREATE TABLE typed (gone int, f float8, tags text[], short varchar(5), k int);
ALTER TABLE typed DROP gone;
INSERT INTO typed VALUES (0.1::float8 + 0.2, '[0:0]={z}', 'cd', 1), (NULL, NULL, 'cde', 5);
SET extra_float_digits = -5;
EXECUTE load('typed');  -- updated, 22001
RESET extra_float_digits;
TABLE t ORDER BY k LIMIT 1;  -- 1|2020-01-31|cd|{"a": 1}|[0:0]={z}|0.30000000000000004

-- Other types are converted, and a view serves as well as a table.
CREATE VIEW converted (k, day, short, doc) AS VALUES
  (1::bigint, '2021-01-01 10:00'::timestamp, 12, '[1]'::json), (2, NULL, 123, NULL), (1e10::bigint, NULL, 1, NULL);
EXECUTE load('converted');  -- updated, 22001, 22003
SELECT day, short, doc FROM t WHERE k = 1;  -- 2021-01-01|12|[1]

-- Options work on converted values; skip_nulls drops SQL NULLs.
CREATE TEMP TABLE patches AS
  SELECT 6 AS k, NULL::text AS day, doc, line FROM (VALUES ('{"b": {"d": 2}}', 2), ('{"b": {"c": 1}}', 1),
                                                          (NULL, 3), ('[]', 4)) v (doc, line);
SELECT ord, coalesce(error->>'code', action), record
FROM upsert_from('t', 'patches', '{k}', merge => '{doc}', skip_nulls => true,
                 return_columns => '{day,doc}', max_rejects => 1, order_by => 'line');
   -- 1|inserted|{"day": "2000-01-01", "doc": {"b": {"c": 1}}}, 2|updated, {"c": 1, "d": 2}, 3|unchanged, 4|22023

-- A column that the target lacks fails the call, unless it is order_by.
SELECT action FROM upsert_from('t', 'patches', '{k}', max_rejects => -1);  -- 42703
SELECT action FROM upsert_from('t', 'patches', '{k}', order_by => 'nothing');  -- 42703
SELECT action FROM upsert_from('t', 'typed', '{k}', order_by => 'k DESC');  -- 42703

-- An order_by column that the target has is written like the others.
CREATE VIEW days (k, day) AS VALUES (7, '2003-01-01'::date), (7, '2001-01-01'), (7, '2002-01-01');
SELECT action FROM upsert_from('t', 'days', '{k}', order_by => 'day');  -- inserted, updated, updated
SELECT day FROM t WHERE k = 7;  -- 2003-01-01

-- Empty sources, and sources that are none.
CREATE TABLE no_rows (k int);
CREATE VIEW no_columns AS SELECT;
SELECT count(*) FROM upsert_from('t', 'no_rows', '{k}');  -- 0
SELECT action FROM upsert_from('t', 'no_columns', '{k}');  -- 22004
SELECT action FROM upsert_from('t', NULL, '{k}');  -- 22004
SELECT action FROM upsert_from('t', 0, '{k}');  -- 42P01
SELECT action FROM upsert_from('t', 't_pkey', '{k}');  -- 42809

-- An error in reading the source belongs to no row.
CREATE VIEW failing AS SELECT 1 / n AS k FROM generate_series(1, 0, -1) n;
EXECUTE load('failing');  -- 22012

-- A source that reads the target sees it as it was when the call began.
CREATE TABLE numbers (n int PRIMARY KEY);
INSERT INTO numbers SELECT generate_series(1, 20000);
CREATE VIEW next_numbers AS SELECT n + 20000 AS n FROM numbers;
SELECT action, count(*) FROM upsert_from('numbers', 'next_numbers', '{n}') GROUP BY 1;  -- inserted|20000
SELECT action, count(*) FROM upsert_from('t', 't', '{k}') GROUP BY 1;  -- unchanged|4

-- The source is released at the end of the call.
BEGIN;
SELECT count(*) FROM upsert_from('t', 'no_rows', '{k}');  -- 0
DROP TABLE no_rows;
COMMIT;

DROP SCHEMA batch_sources CASCADE;
