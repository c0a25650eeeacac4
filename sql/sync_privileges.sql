-- upsert_sync has the caller's rights, and sees the caller's rows.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_privileges;
SET search_path = sync_privileges, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE ROLE regress_syncer;
GRANT USAGE ON SCHEMA sync_privileges TO regress_syncer;
GRANT SELECT ON stored TO regress_syncer;
CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, v int, gone boolean);
CALL store('1,A 2,B');
CREATE PROCEDURE allow(privileges text) SECURITY DEFINER LANGUAGE plpgsql AS $$
BEGIN
  REVOKE ALL ON t FROM regress_syncer;
  EXECUTE format('GRANT %s ON t TO regress_syncer', privileges);
END $$;
CREATE TABLE stage (id int);

-- Plans made for a superuser give the next role nothing.
SELECT try('1,X 3');  -- 1 updated, 2 inserted, deleted 2 => 1,X 3
SET ROLE regress_syncer;
SELECT try('1,X 3');  -- fails with 42501
SELECT try('1,A 2,B', '{"dry_run": true}');  -- fails with 42501
CALL allow('INSERT, UPDATE, DELETE, SELECT (id)');
SELECT try('1', '{"dry_run": true}');  -- fails with 42501

-- Reading is enough for a dry run.
CALL allow('SELECT');
SELECT try('1,X 3', '{"dry_run": true}');  -- 1 updated, 2 inserted, deleted 2 => 1,A 2,B
SELECT FROM upsert_sync(NULL::t, 'stage'::regclass, '{id}', '{"dry_run": true}');  -- 42501

-- Each write needs its privilege, and the lack of one is never a reject.
CALL allow('SELECT, INSERT, UPDATE');
SELECT try('1,X 3', '{"max_rejects": -1}');  -- fails with 42501
SELECT try('1,X 3', '{"delete": false}');  -- 1 updated, 2 inserted => 1,X 2,B 3
SELECT try('1', '{"soft_delete": "gone"}');  -- deleted 2 => 1,A 2,B,,t
CALL allow('SELECT, UPDATE (code), DELETE');
SELECT try('1,X');  -- 1 updated, deleted 2 => 1,X
SELECT try('1,B 2,A', '{"park": {"code": null}}');  -- 1 updated, 2 updated => 1,B 2,A
SELECT try('1,A,1 2', '{"max_rejects": -1}');  -- fails with 42501
SELECT try('1 2 3', '{"max_rejects": -1}');  -- fails with 42501
SELECT try('1', '{"soft_delete": "gone"}');  -- fails with 42501
RESET ROLE;

-- Row 8 is hidden. A row with v = 1 cannot be deleted, and one with v = 2 cannot be updated.
CALL allow('ALL');
CALL store('1,A 2,B 8,H,9');
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY visible ON t USING (v IS DISTINCT FROM 9);
CREATE POLICY kept ON t AS RESTRICTIVE FOR DELETE USING (v IS DISTINCT FROM 1);
CREATE POLICY frozen ON t AS RESTRICTIVE FOR UPDATE USING (v IS DISTINCT FROM 2);
SELECT try('1');  -- deleted 2, deleted 8 => 1,A
SET ROLE regress_syncer;

-- A hidden row is not deleted, reported or counted.
SELECT try('1');  -- deleted 2 => 1,A 8,H,9
SELECT try('1', '{"dry_run": true}');  -- deleted 2 => 1,A 2,B 8,H,9
SELECT try('', '{"max_deletes": 2}');  -- deleted 1, deleted 2 => 8,H,9
SELECT try('1', '{"max_deletes": "40%"}');  -- fails with 23U04
SELECT try('1', '{"soft_delete": "gone"}');  -- deleted 2 => 1,A 2,B,,t 8,H,9
-- It is a collision and no match, and the error shows nothing of it.
SELECT try('1 2 8,X');  -- fails with 23505
SELECT ord, error->>'code', error->>'detail', error->'ids', old
FROM upsert_sync(NULL::t, feed('1,H 2 8,X'), '{id,code}', '{"max_rejects": -1}');
                                                     -- 1|23505|NULL|NULL|(1,A,,), 3|23505|NULL|NULL|NULL
SELECT try('1,A,9 2', '{"max_rejects": -1}');  -- fails with 42501
SET row_security = off;
SELECT try('1');  -- fails with 42501
RESET row_security;

-- A visible row that the policy keeps from being written fails the call, if it has to be written.
RESET ROLE;
CALL store('1,A,1 2,B,2');
SET ROLE regress_syncer;
SELECT try('1,A,1 2,B,2');  -- nothing => 1,A,1 2,B,2
SELECT try('2', '{"max_rejects": -1}');  -- fails with 42501
SELECT try('1 2,X', '{"max_rejects": -1}');  -- fails with 42501
SELECT try('1', '{"soft_delete": "gone", "max_rejects": -1}');  -- fails with 42501
RESET ROLE;

-- A policy that reads a setting is followed from one call to the next.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, tenant int DEFAULT current_setting('test.tenant')::int);
CALL allow('ALL');
CALL store('1,1 2,2');
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON t USING (tenant = current_setting('test.tenant')::int);
SET ROLE regress_syncer;
SET test.tenant = 1;
SELECT try('3');  -- 1 inserted, deleted 1 => 2,2 3,1
SET test.tenant = 2;
SELECT try('3');  -- 1 inserted, deleted 2 => 1,1 3,2
RESET ROLE;

DROP SCHEMA sync_privileges CASCADE;
DROP ROLE regress_syncer;
