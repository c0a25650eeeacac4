-- upsert_rows gives the results and the table of upsert_row on each row in turn.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA batches;
SET search_path = batches, public;
SET client_min_messages = warning;

CREATE TABLE t (a text UNIQUE, b text UNIQUE, c text UNIQUE, v int DEFAULT 0, doc jsonb, at int);
CREATE VIEW stored AS SELECT string_agg(concat_ws('-', a, b, c, v), ' ' ORDER BY a, b) FROM t;

-- One result for each row, in input order. The rows need not share their fields.
SELECT * FROM upsert_rows('t', '[{"a": "z", "v": 1}, {"b": "y"}, {"a": "x", "b": "x", "v": null}]', '{a,b}');
                                  -- 1|inserted|NULL|NULL|NULL, 2|inserted, 3|inserted
SELECT ord, action, record
FROM upsert_rows('t', '[{"a": "z", "c": "z"}, {"a": "w"}, {"b": "y", "v": 2}, {"b": "x"}]', '{a,b}',
                 return_columns => '{v}');
   -- 1|updated|{"v": 1}, 2|inserted|{"v": 0}, 3|updated|{"v": 2}, 4|unchanged|{"v": null}

-- Each repeat sees the one before, and reports the row as it stood then.
TRUNCATE t;
SELECT action, record->'v' FROM upsert_rows('t',
  '[{"a": "x", "v": 1}, {"a": "x", "v": 1}, {"a": "x", "v": 2}, {"a": "x", "v": 1}]', '{a}',
  return_columns => '{*}');  -- inserted|1, unchanged|1, updated|2, updated|1

-- So do the options.
SELECT coalesce(error->>'code', action), record FROM upsert_rows('t',
  '[{"a": "y", "at": 2, "v": 1, "doc": {"p": {"q": 1}}}, {"a": "y", "at": 1, "c": "stale"},
    {"a": "y", "at": 2, "v": 2, "c": "first", "doc": {"p": {"r": 2}}}, {"a": "y", "at": 3, "c": "second"},
    {"a": "y", "at": 2, "c": null, "doc": null}]', '{a}',
  insert_only => '{v}', set_once => '{c}', merge => '{doc}', version => 'at', skip_nulls => true,
  return_columns => '{c,v,doc}', max_rejects => 1);
         -- inserted, stale, updated|{"c": "first", "v": 1, "doc": {"p": {"q": 1, "r": 2}}}, 23U02, unchanged

-- Applies a batch to the rows a1-b1-c1 and a2-b2-c2, on keys a and b. Gives results and table.
CREATE FUNCTION apply(data jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  results text;
BEGIN
  TRUNCATE t;
  INSERT INTO t (a, b, c) VALUES ('a1', 'b1', 'c1'), ('a2', 'b2', 'c2');
  SELECT string_agg(coalesce(error->>'code', action), ' ') INTO results
  FROM upsert_rows('t', data, '{a,b}', max_rejects => -1);
  RETURN results || ': ' || (TABLE stored);
END $$;

-- Two rows reach one stored row through different keys.
SELECT apply('[{"a": "a1", "v": 1}, {"b": "b1", "v": 2}]');  -- updated updated: a1-b1-c1-2 a2-b2-c2-0

-- A key is handed over, but only once it has been given up.
SELECT apply('[{"a": "a1", "b": "b3"}, {"a": "a2", "b": "b1"}]');  -- updated updated: a1-b3-c1-0 a2-b1-c2-0
SELECT apply('[{"a": "a2", "b": "b1"}, {"a": "a1", "b": "b3"}]');  -- 23U01 updated: a1-b3-c1-0 a2-b2-c2-0

-- A key that was given up no longer finds its row, and a new one does.
SELECT apply('[{"a": "a1", "b": "b3"}, {"a": "a3", "b": "b1"}, {"b": "b3", "v": 1}]');
                                    -- updated inserted updated: a1-b3-c1-1 a2-b2-c2-0 a3-b1-0

-- A chain walks one row away from both of its keys.
SELECT apply('[{"a": "a1", "b": "b3"}, {"a": "a3", "b": "b3"}, {"a": "a3", "b": "b4"}]');
                                               -- updated updated updated: a2-b2-c2-0 a3-b4-c1-0

-- Two new rows, then one that names both.
SELECT apply('[{"a": "a3"}, {"b": "b4"}, {"a": "a3", "b": "b4"}]');  -- inserted inserted 23U01

-- A unique column that is no key is also free only from the row that frees it.
SELECT apply('[{"a": "a2", "c": "c3"}, {"a": "a1", "c": "c2"}, {"a": "a0", "c": "c1"}]');
                                     -- updated updated inserted: a0-c1-0 a1-b1-c2-0 a2-b2-c3-0
SELECT apply('[{"a": "a2", "c": "c1"}, {"a": "a1", "c": "c3"}]');  -- 23505 updated: a1-b1-c3-0 a2-b2-c2-0
SELECT apply('[{"a": "a9", "c": "c3"}, {"a": "a8", "c": "c3"}]');  -- inserted 23505, a9-c3-0
SELECT apply('[{"a": "a1", "c": "c3"}, {"a": "a0", "c": "c3"}]');  -- updated 23505: a1-b1-c3-0 a2-b2-c2-0

-- A row's key may be completed by columns that it does not give.
CREATE TABLE parts (id int PRIMARY KEY, x int, y int, v int, UNIQUE (x, y));
INSERT INTO parts VALUES (1, 1, 1);
SELECT action, id FROM upsert_rows('parts', '[{"id": 1, "x": 2}, {"x": 2, "y": 1, "v": 1}]', '{*}');
                                                                         -- updated|1, updated|1

-- A row may leave a partial index, or enter it, for the rows that follow.
CREATE TABLE soft (id int PRIMARY KEY, email text, gone bool DEFAULT false);
CREATE UNIQUE INDEX ON soft (lower(email)) WHERE NOT gone;
INSERT INTO soft VALUES (1, 'a', false), (2, 'b', true);
SELECT action, id FROM upsert_rows('soft',
  '[{"id": 1, "gone": true}, {"id": 3, "email": "A"}, {"id": 2, "gone": false}, {"email": "B"}]', '{*}');
                                                 -- updated|1, inserted|3, updated|2, updated|2

-- A child before its parent fails, although one INSERT of both would not.
CREATE TABLE tree (id int PRIMARY KEY, parent int REFERENCES tree);
SELECT coalesce(error->>'code', action) FROM upsert_rows('tree',
  '[{"id": 2, "parent": 1}, {"id": 1}, {"id": 3, "parent": 1}]', '{id}', max_rejects => -1);
                                                                    -- 23503, inserted, inserted

-- So does a swap under a deferrable constraint that is not deferred.
CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE DEFERRABLE);
INSERT INTO seats VALUES (1, 1), (2, 2);
SELECT error->>'code' FROM upsert_rows('seats', '[{"id": 1, "seat": 2}, {"id": 2, "seat": 1}]', '{id}',
                                       max_rejects => -1);  -- 23505, 23505

-- And a range that a later row vacates.
CREATE TABLE slots (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&));
INSERT INTO slots VALUES (1, '[1,2)'), (2, '[2,3)');
SELECT coalesce(error->>'code', action) FROM upsert_rows('slots',
  '[{"id": 2, "during": "[1,2)"}, {"id": 1, "during": "[5,6)"}]', '{id}', max_rejects => -1);
                                                                               -- 23P01, updated

-- A default, a check and a cascade that come back to the table see the rows before theirs.
CREATE TABLE steps (id int PRIMARY KEY, place int);
CREATE FUNCTION next_place() RETURNS int STABLE LANGUAGE sql AS 'SELECT count(*) + 1 FROM steps';
ALTER TABLE steps ALTER place SET DEFAULT next_place();
SELECT record->'place'
FROM upsert_rows('steps', '[{"id": 3}, {"id": 1}, {"id": 2}]', '{id}', return_columns => '{place}');  -- 1, 2, 3
CREATE TABLE replies (id int PRIMARY KEY, answers int);
CREATE FUNCTION is_reply(int) RETURNS bool STRICT LANGUAGE sql AS 'SELECT $1 IN (SELECT id FROM replies)';
ALTER TABLE replies ADD CHECK (is_reply(answers));
SELECT coalesce(error->>'code', action)
FROM upsert_rows('replies', '[{"id": 2, "answers": 1}, {"id": 1}]', '{id}', max_rejects => 1);  -- 23514, inserted
CREATE TABLE teams (id int PRIMARY KEY, code text UNIQUE, rival text);
CREATE TABLE rivals (code text PRIMARY KEY REFERENCES teams (code) ON UPDATE CASCADE);
INSERT INTO teams VALUES (1, 'a', NULL), (2, 'b', 'a');
INSERT INTO rivals VALUES ('a');
ALTER TABLE teams ADD FOREIGN KEY (rival) REFERENCES rivals ON UPDATE CASCADE;
SELECT coalesce(error->>'code', action)
FROM upsert_rows('teams', '[{"id": 1, "code": "z"}, {"id": 2, "rival": "a"}]', '{id}', max_rejects => 1);
                                                                               -- updated, 23503

-- A row that is rejected for matching nothing does not find what a later row inserts.
CREATE TABLE late (a int UNIQUE, k int DEFAULT 0, gone int DEFAULT 1, v int, c int UNIQUE);
CREATE UNIQUE INDEX ON late (k) WHERE gone IS NULL;
INSERT INTO late (a, k, c) VALUES (5, 5, 5);
SELECT coalesce(error->>'code', action) FROM upsert_rows('late',
  '[{"k": 0, "v": 1}, {"a": 1, "c": 1, "gone": null}, {"a": 5, "c": 6}]', '{a,k,c}', max_rejects => 1);
                                                                      -- 22004, inserted, updated

-- Generated ids go to the rows that they are reported for.
CREATE TABLE named (id serial PRIMARY KEY, name text UNIQUE);
CREATE TABLE results AS SELECT * FROM upsert_rows('named',
  '[{"name": "c"}, {"name": "a"}, {"name": null}, {"name": "b"}, {"name": "a"}, {}]', '{id,name}');
SELECT ord, name FROM results r JOIN named n ON n.id = r.id::int ORDER BY ord;
                                                           -- 1|c, 2|a, 3|NULL, 4|b, 5|a, 6|NULL
SELECT count(DISTINCT id) FROM results;  -- 5

-- Every row is written, however few results are read.
TRUNCATE t;
SELECT ord FROM upsert_rows('t', '[{"a": "1"}, {"a": "2"}]', '{a}') LIMIT 1;  -- 1
SELECT upsert_rows('t', '[{"a": "3"}, {"a": "4"}]', '{a}') LIMIT 1;  -- (1,inserted,,,)
TABLE stored;  -- 1-0 2-0 3-0 4-0

-- The argument is an array. An empty one is no rows, but its call is still checked.
SELECT count(*) FROM upsert_rows('t', '[]', '{a}');  -- 0
SELECT count(*) FROM upsert_rows('t', '[]', '{nothing}');  -- 42703
SELECT count(*) FROM upsert_rows('t', NULL, '{a}');  -- 22004
SELECT count(*) FROM upsert_rows('t', '{"a": "1"}', '{a}');  -- 22023
SELECT count(*) FROM upsert_rows('t', '"[]"', '{a}');  -- 22023
SELECT count(*) FROM upsert_rows('t', 'null', '{a}');  -- 22023

DROP SCHEMA batches CASCADE;
