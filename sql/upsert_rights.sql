-- upsert shows nothing that its caller could not SELECT, and deletes nothing that it could not DELETE.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_rights;
SET search_path = upsert_rights, public;
SET client_min_messages = warning;

CREATE ROLE regress_upsert_caller;
GRANT USAGE ON SCHEMA upsert_rights TO regress_upsert_caller;
CREATE TABLE t (k int PRIMARY KEY, u text UNIQUE, v int, secret text DEFAULT 'hush', gone bool);
INSERT INTO t (k, u, v) VALUES (1, 'a', 0), (2, 'b', 0), (3, 'c', 0), (4, 'd', 0);

-- Makes the caller's rights on t exactly these, and becomes the caller.
CREATE PROCEDURE given(rights text) LANGUAGE plpgsql AS $$
BEGIN
  RESET ROLE;
  REVOKE ALL ON t FROM regress_upsert_caller;
  EXECUTE format('GRANT %s ON t TO regress_upsert_caller', rights);
  SET ROLE regress_upsert_caller;
END $$;

-- All that a call shows, or its SQLSTATE. The call is undone.
CREATE FUNCTION shown(data jsonb, options jsonb, OUT results text) LANGUAGE plpgsql AS $$
BEGIN
  SELECT string_agg(concat_ws(' ', action, new, 'was ' || old::text, changed, error - 'message' - 'input'), ', ')
  INTO results FROM upsert(NULL::t, data, '{k,u}', '{"delete_when": {"op": "d"}}' || options) WHERE ord = 1;
  RAISE SQLSTATE 'UNDO0';
EXCEPTION
  WHEN SQLSTATE 'UNDO0' THEN NULL;
  WHEN OTHERS THEN results := SQLSTATE;
END $$;

-- Sends the row alone, and then in a set with one that stays unchanged, where rejects are allowed.
CREATE FUNCTION try(data jsonb, options jsonb DEFAULT '{}') RETURNS text
RETURN shown(data, options) || ' | ' ||
       shown(jsonb_build_array(data, '{"k": 4}'::jsonb), options || '{"max_rejects": -1}');

-- SELECT on some columns is not enough, whatever is returned: old, changed, only_if or a rule could
-- reveal the others.
SELECT try('{"k": 1, "v": 1}');  -- for the owner: updated, with the secret
CALL given('SELECT (k, u, v), INSERT, UPDATE, DELETE');
SELECT try('{"k": 1, "v": 1}');  -- 42501
SELECT try('{"k": 1, "secret": "guess"}', '{"returning": []}');  -- 42501
SELECT try('{"k": 1}', '{"returning": [], "only_if": {"secret": "hush"}, "lock_unchanged": false}');  -- 42501
SELECT try('{"k": 1, "op": "d"}');  -- 42501

-- A delete needs DELETE, and UPDATE on some column for its lock. A soft delete is an update.
CALL given('SELECT, INSERT, UPDATE');
SELECT try('{"k": 1, "op": "d"}');  -- 42501
SELECT try('{"k": 9, "op": "d"}');  -- unmatched
SELECT try('{"k": 1, "op": "d"}', '{"soft_delete": "gone"}');  -- deleted
CALL given('SELECT, DELETE');
SELECT try('{"k": 1, "op": "d"}');  -- 42501
SELECT try('{"k": 1, "op": "d"}', '{"lock_unchanged": false}');  -- 42501
CALL given('SELECT, DELETE, UPDATE (v)');
SELECT try('{"k": 1, "op": "d"}');  -- deleted
SELECT try('{"k": 1, "op": "d"}', '{"soft_delete": "gone"}');  -- 42501

-- With lock_unchanged false, only a write needs more than SELECT.
CALL given('SELECT, INSERT');
SELECT try('{"k": 1, "v": 0}');  -- 42501
SELECT try('{"k": 1, "v": 0}', '{"lock_unchanged": false}');  -- unchanged
SELECT try('{"k": 9}', '{"lock_unchanged": false}');  -- inserted
SELECT try('{"k": 1, "v": 1}', '{"lock_unchanged": false}');  -- 42501

-- A source is read as the caller.
RESET ROLE;
CREATE TABLE source AS SELECT 1 AS k, 'hush' AS v;
GRANT SELECT (k) ON source TO regress_upsert_caller;
CALL given('ALL');
SELECT error->'input' FROM upsert(NULL::t, 'source'::regclass, '{k}', '{"max_rejects": -1}');  -- 42501

-- Row-level security: row 2 is hidden, row 3 cannot be deleted, and row 5 cannot be updated.
RESET ROLE;
UPDATE t SET v = -1 WHERE k = 2;
INSERT INTO t (k, u, v) VALUES (5, 'e', 0);
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY reads ON t FOR SELECT USING (v >= 0);
CREATE POLICY inserts ON t FOR INSERT WITH CHECK (true);
CREATE POLICY updates ON t FOR UPDATE USING (k <> 5) WITH CHECK (true);
CREATE POLICY deletes ON t FOR DELETE USING (k <> 3);
SET ROLE regress_upsert_caller;

-- A hidden row does not match. A collision with it shows neither the row nor the key.
SELECT try('{"k": 2, "v": 1}');  -- 23505, with no old
SELECT try('{"k": 1, "u": "b"}');  -- 23505, and not 23U01; old is row 1
SELECT try('{"k": 2, "v": 1}', '{"insert": false}');  -- unmatched
SELECT try('{"k": 2, "op": "d"}');  -- unmatched
SELECT try('{"k": 2, "op": "d"}', '{"soft_delete": "gone", "lock_unchanged": false}');  -- unmatched

-- A row that the write would hide is not shown either. As with INSERT, it can be added unseen.
SELECT try('{"k": 1, "v": -1}', '{"columns": {"v": "add"}}');  -- 42501
SELECT try('{"k": 1, "v": -1}', '{"returning": []}');  -- 42501
SELECT try('{"k": 9, "v": -1}');  -- 42501
SELECT try('{"k": 9, "v": -1}', '{"returning": []}');  -- inserted

-- A delete needs its policy, and that of the lock. A refusal is never a skip or a reject.
SELECT try('{"k": 1, "op": "d"}');  -- deleted
SELECT try('{"k": 3, "op": "d"}');  -- 42501
SELECT try('{"k": 3, "op": "d"}', '{"soft_delete": "gone"}');  -- deleted
SELECT try('{"k": 5, "op": "d"}');  -- 42501
SELECT try('{"k": 5, "op": "d"}', '{"soft_delete": "gone"}');  -- 42501
SELECT try('{"k": 5}');  -- 42501
SELECT try('{"k": 5}', '{"lock_unchanged": false}');  -- unchanged
SELECT try('{"k": 5, "v": 1}', '{"lock_unchanged": false}');  -- 42501

-- Nor do new and changed show a row that a trigger has hidden.
RESET ROLE;
CREATE FUNCTION hide() RETURNS trigger LANGUAGE plpgsql
AS $$ BEGIN NEW.v := -1; NEW.secret := 'set by the trigger'; RETURN NEW; END $$;
CREATE TRIGGER hide BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION hide();
SET ROLE regress_upsert_caller;
SELECT try('{"k": 1, "v": 1}');  -- 42501
SELECT try('{"k": 1, "v": 1}', '{"returning": []}');  -- 42501
SELECT try('{"k": 9, "v": 1}');  -- 42501
SELECT try('{"k": 9, "v": 1}', '{"returning": []}');  -- inserted

RESET ROLE;
DROP SCHEMA upsert_rights CASCADE;
DROP ROLE regress_upsert_caller;
