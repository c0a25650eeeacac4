-- Triggers see a call as the plain INSERT or UPDATE that it comes to.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA triggers;
SET search_path = triggers, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, u text UNIQUE, v text, n int);
CREATE TABLE log (id serial, entry text);
CREATE FUNCTION fired() RETURNS text LANGUAGE sql AS $$
  WITH gone AS (DELETE FROM log RETURNING *) SELECT string_agg(entry, '; ' ORDER BY id) FROM gone $$;
CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO log (entry) VALUES (TG_NAME || ' ' || TG_OP);
  RETURN NEW;
END $$;
CREATE TRIGGER before BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
CREATE TRIGGER after AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION note();
PREPARE put (jsonb) AS SELECT action, id, record->>'v' FROM upsert_row('t', $1, '{k,u}');

-- Once each, and only those of the write that happens. An update tries no insert first.
EXECUTE put('{"k": 1, "u": "a", "n": 5}');  -- inserted
SELECT fired();  -- before INSERT; after INSERT
EXECUTE put('{"k": 1, "u": "a", "v": "x"}');  -- updated
SELECT fired();  -- before UPDATE; after UPDATE
EXECUTE put('{"k": 1, "u": "b"}');  -- updated
SELECT fired();  -- before UPDATE; after UPDATE
EXECUTE put('{"k": 1, "u": "b"}');  -- unchanged
SELECT action FROM upsert_row('t', '{"k": 1, "n": 4}', '{k}', version => 'n');  -- stale
SELECT fired();  -- NULL

-- A BEFORE trigger can change the row, or cancel the write. A skipped update returns the row.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  CASE NEW.v
    WHEN 'skip' THEN RETURN NULL;
    WHEN 'shout' THEN NEW.v := 'SHOUT';
    WHEN 'steal' THEN NEW.u := 'b';
    WHEN 'refuse' THEN RAISE 'no' USING ERRCODE = 'AB123';
    WHEN 'pretend' THEN RAISE unique_violation;
    ELSE
  END CASE;
  RETURN NEW;
END $$;
CREATE TRIGGER meddle BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION meddle();
EXECUTE put('{"k": 1, "v": "skip"}');  -- skipped|1|x
SELECT fired();  -- before UPDATE
EXECUTE put('{"k": 2, "v": "skip"}');  -- skipped|NULL|NULL
SELECT fired();  -- before INSERT
EXECUTE put('{"k": 2, "v": "shout"}');  -- inserted|2|SHOUT
EXECUTE put('{"k": 1, "v": "shout"}');  -- updated|1|SHOUT

-- Its errors pass through, even one that looks like a lost race.
EXECUTE put('{"k": 1, "u": "c", "v": "refuse"}');  -- AB123
EXECUTE put('{"k": 1, "u": "c", "v": "pretend"}');  -- 23505
EXECUTE put('{"k": 3, "v": "pretend"}');  -- 23505

-- A key rewritten into a collision is permanent: no endless restarts, and no 40001.
EXECUTE put('{"k": 3, "u": "c", "v": "steal"}');  -- 23505
EXECUTE put('{"k": 2, "u": "c", "v": "steal"}');  -- 23505
BEGIN ISOLATION LEVEL REPEATABLE READ;
EXECUTE put('{"k": 3, "u": "c", "v": "steal"}');  -- 23505
ROLLBACK;
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE put('{"k": 2, "u": "c", "v": "steal"}');  -- 23505
ROLLBACK;

-- In a batch each row's triggers fire once as well.
TRUNCATE log;
SELECT action FROM upsert_rows('t',
  '[{"k": 1, "v": "skip"}, {"k": 4, "v": "skip"}, {"k": 4}, {"k": 4, "v": "refuse me not"}, {"k": 4}]',
  '{k}');  -- skipped, skipped, inserted, updated, unchanged
SELECT entry, count(*) FROM log GROUP BY 1 ORDER BY 1;
                             -- after INSERT|1, after UPDATE|1, before INSERT|2, before UPDATE|2
DROP TRIGGER before ON t;
DROP TRIGGER after ON t;
DROP TRIGGER meddle ON t;

-- A trigger on some columns fires when they change, and not for fields that the input lacks.
TRUNCATE log;
CREATE TRIGGER of_v AFTER UPDATE OF v ON t FOR EACH ROW EXECUTE FUNCTION note();
EXECUTE put('{"k": 1, "n": 6}');  -- updated
SELECT fired();  -- NULL
EXECUTE put('{"k": 1, "v": "y"}');  -- updated
SELECT fired();  -- of_v UPDATE
DROP TRIGGER of_v ON t;

-- Statement triggers may fire any number of times, but see each written row once.
CREATE FUNCTION note_rows() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN INSERT INTO log (entry) SELECT TG_OP || ' ' || k FROM written; RETURN NULL; END $$;
CREATE TRIGGER inserts AFTER INSERT ON t REFERENCING NEW TABLE written EXECUTE FUNCTION note_rows();
CREATE TRIGGER updates AFTER UPDATE ON t REFERENCING NEW TABLE written EXECUTE FUNCTION note_rows();
SELECT action FROM upsert_rows('t', '[{"k": 1, "n": 7}, {"k": 2}, {"k": 5}, {"k": 6}]', '{k}');
                                                       -- updated, unchanged, inserted, inserted
SELECT entry FROM log ORDER BY 1;  -- INSERT 5, INSERT 6, UPDATE 1

-- A trigger may call back in, for the same table and the same statements.
CREATE TABLE paths (path text PRIMARY KEY, size int);
CREATE FUNCTION add_parent() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM upsert_row('paths', jsonb_build_object('path', left(NEW.path, -1), 'size', NEW.size + 1),
                     '{path}') WHERE length(NEW.path) > 1;
  RETURN NEW;
END $$;
CREATE TRIGGER parent BEFORE INSERT OR UPDATE ON paths FOR EACH ROW EXECUTE FUNCTION add_parent();
SELECT action, id FROM upsert_row('paths', '{"path": "abc", "size": 1}', '{path}');  -- inserted|abc
SELECT action, id FROM upsert_rows('paths', '[{"path": "abd", "size": 5}, {"path": "ab", "size": 6}]',
                                   '{path}');  -- inserted|abd, unchanged|ab
TABLE paths ORDER BY 1;  -- a|7, ab|6, abc|1, abd|5

-- A trigger cannot drop or alter the table from under the call.
CREATE FUNCTION run() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN EXECUTE TG_ARGV[0]; RETURN NULL; END $$;
CREATE TABLE victim (k int PRIMARY KEY, v text);
CREATE TRIGGER run AFTER INSERT ON victim FOR EACH ROW EXECUTE FUNCTION run('DROP TABLE victim');
SELECT action FROM upsert_row('victim', '{"k": 1}', '{k}');  -- 55006
CREATE OR REPLACE TRIGGER run AFTER INSERT ON victim EXECUTE FUNCTION run('ALTER TABLE victim DROP v');
SELECT action FROM upsert_rows('victim', '[{"k": 1}, {"k": 2, "v": "x"}]', '{k}');  -- 55006

-- Nor take away the source, whose large values are read only as they are written.
CREATE TABLE source AS SELECT generate_series(1, 2) AS k;
CREATE OR REPLACE TRIGGER run AFTER INSERT ON victim EXECUTE FUNCTION run('TRUNCATE source');
SELECT action FROM upsert_from('victim', 'source', '{k}');  -- 55006

-- A trigger that overwrites the version makes later events stale. Each call says so once.
\set VERBOSITY default
\set SHOW_CONTEXT never
CREATE TABLE events (k int PRIMARY KEY, v int, updated_at timestamptz);
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at := now(); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION stamp();
PREPARE apply (jsonb) AS SELECT action FROM upsert_rows('events', $1, '{k}', version => 'updated_at');
EXECUTE apply('[{"k": 1, "updated_at": "2020-01-01"}, {"k": 2, "updated_at": "2020-01-01"},
                {"k": 3, "updated_at": "2020-01-01"}]');  -- inserted three times, no warning
EXECUTE apply('[{"k": 1, "updated_at": "2020-01-02"}, {"k": 2, "updated_at": "2020-01-02"},
                {"k": 1, "updated_at": "2020-01-03"}]');  -- WARNING; updated, updated, stale
SELECT action FROM upsert_row('events', '{"k": 3, "updated_at": "2020-01-02"}', '{k}',
                              version => 'updated_at', return_columns => '{}');  -- WARNING; updated
\set VERBOSITY sqlstate

DROP SCHEMA triggers CASCADE;
