-- A batch gives the results of single calls, whatever reads or writes the table on the way.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA batch_order;
SET search_path = batch_order, public;
SET client_min_messages = warning;

-- A statement trigger clears the flag of older rows. The last input has the last word.
CREATE TABLE cards (k int PRIMARY KEY, is_default bool);
CREATE FUNCTION keep_one_default() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE cards SET is_default = false WHERE is_default AND k NOT IN (SELECT k FROM added);
  RETURN NULL;
END $$;
INSERT INTO cards VALUES (1, true);
CREATE TRIGGER one_default AFTER INSERT ON cards REFERENCING NEW TABLE added
  EXECUTE FUNCTION keep_one_default();
SELECT action FROM upsert_rows('cards',
  '[{"k": 1, "is_default": true}, {"k": 2, "is_default": true}, {"k": 3, "is_default": true}]', '{k}');
                                                                -- unchanged, inserted, inserted
SELECT k FROM cards WHERE is_default;  -- 3

-- One that rewrites every row, alone and beside one that does nothing.
CREATE TABLE players (id int PRIMARY KEY, email text UNIQUE, score int, rank int);
CREATE FUNCTION rank_all() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF pg_trigger_depth() = 1 THEN
    UPDATE players p SET rank = (SELECT count(*) FROM players WHERE score >= p.score);
  END IF;
  RETURN NULL;
END $$;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
INSERT INTO players VALUES (1, 'a', 1), (2, 'b', 2);
CREATE TRIGGER rank AFTER UPDATE ON players EXECUTE FUNCTION rank_all();
SELECT action FROM upsert_rows('players',
  '[{"id": 1, "email": "c", "score": 9}, {"id": 2, "email": "d", "score": 8}]', '{id}');  -- updated, updated
TABLE players ORDER BY id;  -- 1|c|9|1, 2|d|8|2
CREATE TRIGGER nothing BEFORE INSERT ON players EXECUTE FUNCTION nothing();
SELECT action FROM upsert_rows('players',
  '[{"id": 1, "email": "e", "score": 3}, {"id": 2, "email": "f", "score": 4}]', '{id}');  -- updated, updated
TABLE players ORDER BY id;  -- 1|e|3|2, 2|f|4|1

-- A STABLE default completes a key from the rows before it, also those of the same statement.
CREATE TABLE notes (series text, no int, body text, PRIMARY KEY (series, no));
CREATE FUNCTION next_no() RETURNS int STABLE LANGUAGE sql
  AS 'SELECT coalesce(max(no), 0) + 1 FROM notes';
ALTER TABLE notes ALTER no SET DEFAULT next_no();
SELECT action FROM upsert_rows('notes', '[{"series": "A", "body": "x"}, {"series": "A", "body": "y"}]',
                               '{"series,no"}');  -- inserted, inserted
SELECT (upsert_row('notes', '{"series": "A", "body": "v"}', '{"series,no"}')).action,
       (upsert_row('notes', '{"series": "A", "body": "w"}', '{"series,no"}')).action;  -- inserted|inserted
SELECT string_agg(no || body, ' ' ORDER BY no) FROM notes;  -- 1x 2y 3v 4w

-- So does a domain's check: a parent has to come before its child, and may come just before.
CREATE TABLE nodes (id int PRIMARY KEY);
CREATE FUNCTION is_node(int) RETURNS bool STABLE STRICT LANGUAGE sql AS 'SELECT $1 IN (SELECT id FROM nodes)';
CREATE DOMAIN node_id AS int CHECK (is_node(VALUE));
ALTER TABLE nodes ADD parent node_id;
SELECT coalesce(error->>'code', action) FROM upsert_rows('nodes',
  '[{"id": 1}, {"id": 2, "parent": 1}, {"id": 4, "parent": 3}, {"id": 3}]', '{id}', max_rejects => 1);
                                                             -- inserted, inserted, 23514, inserted
SELECT (upsert_row('nodes', '{"id": 5}', '{id}')).action,
       (upsert_row('nodes', '{"id": 6, "parent": 5}', '{id}')).action;  -- inserted|inserted

-- A trigger that keeps a total elsewhere meets the rows in input order, not in key order.
CREATE TABLE stock (total int CHECK (total >= 0));
INSERT INTO stock VALUES (0);
CREATE TABLE moves (id int PRIMARY KEY, amount int);
CREATE FUNCTION book() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN UPDATE stock SET total = total + NEW.amount; RETURN NULL; END';
CREATE TRIGGER book AFTER INSERT ON moves FOR EACH ROW EXECUTE FUNCTION book();
SELECT coalesce(error->>'code', action) FROM upsert_rows('moves',
  '[{"id": 2, "amount": -5}, {"id": 1, "amount": 5}]', '{id}', max_rejects => 1);  -- 23514, inserted
TABLE stock;  -- 5

-- A trigger that changes a key lets a later input find the row.
CREATE TABLE tags (id int PRIMARY KEY, name text UNIQUE, uses int);
CREATE FUNCTION name_it() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN NEW.name := coalesce(NEW.name, 'tag' || NEW.id); RETURN NEW; END $$;
CREATE TRIGGER name_it BEFORE INSERT ON tags FOR EACH ROW EXECUTE FUNCTION name_it();
SELECT action, (new).* FROM upsert(NULL::tags, '[{"id": 1, "name": null}, {"name": "tag1", "uses": 1}]',
                                   '{id,name}', '{"insert": true}');  -- inserted|1|tag1|NULL, updated|1|tag1|1

-- "skipped" is only for a write that a row trigger cancels. A row that has gone is an error.
CREATE TABLE fleeting (k int PRIMARY KEY, v int, seen timestamptz);
CREATE FUNCTION vanish(timestamptz) RETURNS bool LANGUAGE sql AS 'DELETE FROM fleeting; SELECT true';
CREATE DOMAIN fatal_time AS timestamptz CHECK (VALUE IS NULL OR vanish(VALUE));
ALTER TABLE fleeting ALTER seen TYPE fatal_time;
INSERT INTO fleeting VALUES (1, 0);
CREATE TRIGGER nothing BEFORE UPDATE ON fleeting EXECUTE FUNCTION nothing();
SELECT action FROM upsert_row('fleeting', '{"k": 1, "v": 1}', '{k}', touch => '{seen}');  -- 27000

DROP SCHEMA batch_order CASCADE;
