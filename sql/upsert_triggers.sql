-- What the results of upsert show of triggers, and deletes among triggers and foreign keys.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_triggers;
SET search_path = upsert_triggers, public;
SET client_min_messages = warning;
\set deletes '{"delete_when": {"op": "d"}, "max_rejects": -1}'

-- new and changed show what a BEFORE trigger stored, whether or not the column is given or returned.
CREATE TABLE t (k int PRIMARY KEY, name text, edits int DEFAULT 0);
CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  NEW.name := lower(NEW.name);
  NEW.edits := NEW.edits + (NEW.name IS DISTINCT FROM OLD.name)::int;
  RETURN CASE WHEN NEW.name <> 'refused' THEN NEW END;
END $$;
CREATE TRIGGER tidy BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION tidy();
SELECT action, new FROM upsert(NULL::t, '{"k": 1, "name": "A"}', '{k}');  -- inserted|(1,a,1)
SELECT action, new FROM upsert(NULL::t, '[{"k": 2, "name": "B"}, {"k": 3, "name": "C"}]', '{k}');
                                                                   -- inserted|(2,b,1), inserted|(3,c,1)
SELECT new, old, changed FROM upsert(NULL::t, '{"k": 1, "name": "X"}', '{k}');  -- (1,x,2)|(1,a,1)|{name,edits}
SELECT action, new, changed FROM upsert(NULL::t, '[{"k": 2, "name": "Y"}, {"k": 3, "name": "C"}]', '{k}', '{"returning": "k"}');
                                                          -- updated|(2,,)|{name,edits}, updated|(3,,)|{}

-- A cancelled write leaves the stored row as new, or none.
SELECT action, new, old, changed FROM upsert(NULL::t, '{"k": 1, "name": "refused"}', '{k}');  -- skipped|(1,x,2)|NULL|NULL
SELECT action, new, old FROM upsert(NULL::t, '[{"k": 4, "name": "refused"}, {"k": 2, "name": "refused"}]', '{k}');
                                                                -- skipped|NULL|NULL, skipped|(2,y,2)|NULL

-- A trigger can cancel or refuse a delete, and an audit sees each delete once.
CREATE TABLE audit (k int);
CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF OLD.k = 2 THEN RETURN NULL; END IF;
  IF OLD.k = 3 THEN RAISE 'row 3 stays'; END IF;
  INSERT INTO audit VALUES (OLD.k);
  RETURN OLD;
END $$;
CREATE TRIGGER guard BEFORE DELETE ON t FOR EACH ROW EXECUTE FUNCTION guard();
SELECT action, new, old FROM upsert(NULL::t, '{"k": 2, "op": "d"}', '{k}', '{"delete_when": {"op": "d"}}');  -- skipped|(2,y,2)|NULL
SELECT action, new, old, error->>'code'
FROM upsert(NULL::t, '[{"k": 1, "op": "d"}, {"k": 2, "op": "d"}, {"k": 3, "op": "d"}]', '{k}', :'deletes');
                          -- deleted|NULL|(1,x,2), skipped|(2,y,2)|NULL, rejected|NULL|(3,c,1)|P0001
TABLE audit;  -- 1

-- A foreign key rejects the delete of a parent, or carries it on.
CREATE TABLE parent (k int PRIMARY KEY);
CREATE TABLE kept (k int REFERENCES parent);
CREATE TABLE owned (k int REFERENCES parent ON DELETE CASCADE);
INSERT INTO parent VALUES (1), (2), (3);
INSERT INTO kept VALUES (2);
INSERT INTO owned VALUES (1), (2), (3);
SELECT action, error->>'code'
FROM upsert(NULL::parent, '[{"k": 1, "op": "d"}, {"k": 2, "op": "d"}, {"k": 3, "op": "d"}, {"k": 3}]', '{k}', :'deletes');
                                                            -- deleted, rejected|23503, deleted, inserted
TABLE owned;  -- 2

-- Later inputs see what a cascade did to the table itself, also by way of another table.
CREATE TABLE tree (k int PRIMARY KEY, up int REFERENCES tree ON DELETE CASCADE, v int);
INSERT INTO tree VALUES (1, NULL, 0), (2, 1, 0), (3, 1, 0);
SELECT action, new FROM upsert(NULL::tree, '[{"k": 1, "op": "d"}, {"k": 2, "op": "d"}, {"k": 3, "v": 1}]', '{k}', :'deletes');
                                                                     -- deleted, unmatched, inserted|(3,,1)
CREATE TABLE people (k int PRIMARY KEY, team int, v int);
CREATE TABLE teams (k int PRIMARY KEY, owner int REFERENCES people ON DELETE CASCADE);
ALTER TABLE people ADD FOREIGN KEY (team) REFERENCES teams ON DELETE CASCADE;
INSERT INTO people VALUES (1, NULL, 0);
INSERT INTO teams VALUES (7, 1);
INSERT INTO people VALUES (2, 7, 0), (3, 7, 0);
SELECT action, new FROM upsert(NULL::people, '[{"k": 1, "op": "d"}, {"k": 2, "op": "d"}, {"k": 3, "v": 1}]', '{k}', :'deletes');
                                                                     -- deleted, unmatched, inserted|(3,,1)

DROP SCHEMA upsert_triggers CASCADE;
