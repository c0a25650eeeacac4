-- A batch gives what single calls give, by whatever route a trigger reaches its table.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA trigger_routes;
SET search_path = trigger_routes, public;
SET client_min_messages = warning;

-- The trigger reads a table that the target inherits from.
CREATE TABLE node (k int, parent int);
CREATE TABLE leaf (PRIMARY KEY (k)) INHERITS (node);
CREATE FUNCTION check_parent() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF NEW.parent NOT IN (SELECT k FROM node) THEN
    RAISE foreign_key_violation;
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER check_parent AFTER INSERT ON leaf FOR EACH ROW WHEN (NEW.parent IS NOT NULL)
  EXECUTE FUNCTION check_parent();
SELECT action FROM upsert(NULL::leaf, '[{"k": 1, "parent": 2}, {"k": 2}]', '{k}');  -- 23503

-- The table has the name by which the engine's statements call it.
CREATE TABLE upsert_target (k int PRIMARY KEY, no int);
CREATE FUNCTION number_row() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN NEW.no := coalesce((SELECT max(no) FROM upsert_target), 0) + 1; RETURN NEW; END';
CREATE TRIGGER number_row BEFORE INSERT ON upsert_target FOR EACH ROW EXECUTE FUNCTION number_row();
SELECT array_agg((new).no) FROM upsert(NULL::upsert_target, '[{"k": 30}, {"k": 10}, {"k": 20}]', '{k}');  -- {1,2,3}

-- The call is made below a foreign key's cascade.
TRUNCATE upsert_target;
CREATE TABLE owners (id int PRIMARY KEY);
CREATE TABLE pets (owner int REFERENCES owners ON DELETE CASCADE);
CREATE TABLE tree (k int PRIMARY KEY, parent int REFERENCES tree);
INSERT INTO owners VALUES (1);
INSERT INTO pets VALUES (1);
INSERT INTO tree VALUES (1, NULL), (2, 1);
CREATE FUNCTION call_both() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM upsert(NULL::upsert_target, '[{"k": 3}, {"k": 1}, {"k": 2}]', '{k}');
  PERFORM upsert_sync(NULL::tree, '[{"k": 1}]', '{k}');
  RETURN OLD;
END $$;
CREATE TRIGGER call_both BEFORE DELETE ON pets FOR EACH ROW EXECUTE FUNCTION call_both();
DELETE FROM owners;
SELECT array_agg(k ORDER BY no), (SELECT array_agg(k) FROM tree) FROM upsert_target;  -- {3,1,2}|{1}

-- The trigger uses a command that does not go through the executor.
CREATE TABLE t (k int PRIMARY KEY, no int);
CREATE FUNCTION count_by_copy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  COPY t TO '/dev/null';
  GET DIAGNOSTICS NEW.no = ROW_COUNT;
  RETURN NEW;
END $$;
CREATE TRIGGER number_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION count_by_copy();
SELECT array_agg((new).no) FROM upsert(NULL::t, '[{"k": 30}, {"k": 10}, {"k": 20}]', '{k}');  -- {0,1,2}

CREATE TABLE queue AS SELECT generate_series(1, 5) AS n;
CREATE FUNCTION drain_queue() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN NEW.no := (SELECT count(*) FROM queue); TRUNCATE queue; RETURN NEW; END';
CREATE OR REPLACE TRIGGER number_row BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION drain_queue();
SELECT array_agg((new).no) FROM upsert(NULL::t, '[{"k": 3}, {"k": 1}, {"k": 2}]', '{k}');  -- {5,0,0}

DROP SCHEMA trigger_routes CASCADE;
