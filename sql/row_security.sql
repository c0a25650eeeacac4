-- Calls under row-level security.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA row_security;
SET search_path = row_security, public;
SET client_min_messages = warning;

CREATE ROLE regress_ann;
CREATE ROLE regress_bob;
GRANT ALL ON SCHEMA row_security TO public;
CREATE TABLE t (
  k int PRIMARY KEY, u text UNIQUE, owner name NOT NULL DEFAULT current_user, v text,
  frozen bool NOT NULL DEFAULT false);
GRANT ALL ON t TO public;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON t USING (owner = current_user);
CREATE POLICY thawed ON t AS RESTRICTIVE FOR UPDATE USING (NOT frozen);
CREATE POLICY explained ON t AS RESTRICTIVE FOR INSERT WITH CHECK (v IS NOT NULL);
INSERT INTO t VALUES (1, 'a', 'regress_ann', 'mine', false), (2, 'b', 'regress_bob', 'hush', false),
                     (3, 'c', 'regress_ann', 'fixed', true);
PREPARE put (jsonb) AS SELECT action, record->>'v' FROM upsert_row('t', $1, '{k,u}');
PREPARE put_all (jsonb) AS
  SELECT coalesce(error->>'code', action), error->>'detail', error->'ids'
  FROM upsert_rows('t', $1, '{k,u}', max_rejects => -1);

-- Plans made for a superuser show the next role nothing.
EXECUTE put('{"k": 2, "u": "b", "v": "hush"}');  -- unchanged|hush
SET ROLE regress_ann;
EXECUTE put('{"k": 2, "u": "b", "v": "hush"}');  -- 23505

-- A partial row updates although it would not pass the INSERT policy.
EXECUTE put('{"k": 1, "u": "aa"}');  -- updated|mine
EXECUTE put('{"k": 4, "v": "new"}');  -- inserted|new
EXECUTE put('{"k": 5}');  -- 42501
EXECUTE put('{"k": 1, "owner": "regress_bob"}');  -- 42501
EXECUTE put_all('[{"k": 1, "v": "x"}, {"k": 5}]');  -- 42501

-- A hidden row is a collision, not a conflict, and its key is not shown.
\set VERBOSITY default
\set SHOW_CONTEXT never
EXECUTE put('{"k": 1, "u": "b"}');
\set VERBOSITY sqlstate
EXECUTE put_all('[{"k": 2, "v": "x"}, {"k": 1, "u": "b"}, {"k": 1, "v": "x"}]');
                                                    -- 23505|NULL|NULL, 23505|NULL|NULL, updated

-- A row that may be read but not updated cannot be locked, changed or not.
EXECUTE put('{"k": 3, "u": "c", "v": "x"}');  -- 42501
EXECUTE put('{"k": 3, "u": "d"}');  -- 42501
EXECUTE put('{"k": 3}');  -- 42501
EXECUTE put_all('[{"k": 1, "v": "y"}, {"k": 3, "v": "x"}]');  -- 42501

-- Neither is 40001 at the higher levels: a retry would meet the same row.
SET default_transaction_isolation = 'repeatable read';
EXECUTE put('{"k": 2, "v": "x"}');  -- 23505
EXECUTE put('{"k": 1, "u": "b"}');  -- 23505
EXECUTE put('{"k": 3, "v": "x"}');  -- 42501
SET default_transaction_isolation = 'serializable';
EXECUTE put('{"k": 2, "v": "x"}');  -- 23505
EXECUTE put_all('[{"k": 2, "v": "x"}, {"k": 1, "u": "b"}]');  -- 23505, 23505
RESET default_transaction_isolation;

-- Each role gets its own view through the same statements.
SET ROLE regress_bob;
EXECUTE put('{"k": 2, "v": "changed"}');  -- updated|changed
EXECUTE put('{"k": 1, "v": "changed"}');  -- 23505

-- Turning row_security off is an error, as for any statement, and no way in.
SET row_security = off;
EXECUTE put('{"k": 1, "v": "changed"}');  -- 42501
RESET row_security;

-- In a batch, a policy that reads the table sees the rows before its own.
CREATE TABLE limited (k int PRIMARY KEY);
ALTER TABLE limited ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
CREATE POLICY visible ON limited FOR SELECT USING (true);
CREATE POLICY only_one ON limited FOR INSERT WITH CHECK (NOT EXISTS (SELECT FROM limited));
SELECT action FROM upsert_rows('limited', '[{"k": 1}, {"k": 2}]', '{k}');  -- 42501
SELECT action FROM upsert_rows('limited', '[{"k": 1}]', '{k}');  -- inserted

-- A source is filtered by its own policies.
CREATE TEMP TABLE copy (LIKE t INCLUDING ALL);
SELECT id FROM upsert_from('copy', 't', '{k}');  -- 2

-- A changed policy counts from the next call, and FORCE binds the owner.
RESET ROLE;
ALTER POLICY own ON t USING (k = 1);
ALTER TABLE t OWNER TO regress_bob;
SET ROLE regress_bob;
EXECUTE put('{"k": 2, "v": "changed"}');  -- unchanged|changed
ALTER TABLE t FORCE ROW LEVEL SECURITY;
EXECUTE put('{"k": 1, "v": "changed"}');  -- updated|changed
EXECUTE put('{"k": 2, "v": "changed"}');  -- 42501: now hidden, and the policy refuses it as new
RESET ROLE;

DROP TABLE copy;
DROP SCHEMA row_security CASCADE;
DROP ROLE regress_ann, regress_bob;
