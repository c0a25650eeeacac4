-- Calls from procedures, cursors and statements that write the same table.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA callers;
SET search_path = callers, public;
SET client_min_messages = warning;

-- Results outlive their transaction, even a document that was stored out of line.
CREATE TABLE school_configs (scope text, kind text, value jsonb, UNIQUE (scope, kind));
CREATE PROCEDURE save_and_forget(big jsonb, INOUT kept bool, INOUT actions text) LANGUAGE plpgsql AS $$
DECLARE
  document jsonb;
  result record;
BEGIN
  PERFORM merge_config_key('s', 'k', 'big', big);
  document := merge_config_key('s', 'k', 'big', big);
  COMMIT;
  TRUNCATE school_configs;
  COMMIT;
  kept := document->'big' = big;
  FOR result IN SELECT * FROM upsert_rows('school_configs', '[{"scope": "s", "kind": "a"},
                                                             {"scope": "s", "kind": "a"}]', '{*}') LOOP
    COMMIT;
    actions := concat_ws(' ', actions, result.action);
  END LOOP;
END $$;
SELECT jsonb_agg(md5(n::text)) AS big FROM generate_series(1, 2000) n \gset
CALL save_and_forget(:'big', NULL, NULL);  -- t|inserted unchanged

-- A cursor that scrolls, or is held, writes its batch once.
CREATE TABLE t (k int PRIMARY KEY, v int);
BEGIN;
DECLARE results SCROLL CURSOR WITH HOLD FOR SELECT ord, action FROM upsert_rows('t', '[{"k": 1}, {"k": 2}]', '{k}');
FETCH results;  -- 1|inserted
COMMIT;
FETCH LAST FROM results;  -- 2|inserted
FETCH FIRST FROM results;  -- 1|inserted
CLOSE results;

-- A call sees what the statement around it has written, and that statement notices the call's writes.
UPDATE t SET v = 1 WHERE k = 1 RETURNING (upsert_row('t', '{"k": 1, "v": 1}', '{k}')).action;  -- unchanged
UPDATE t SET v = 2 WHERE k = 1 AND (upsert_row('t', '{"k": 1, "v": 3}', '{k}')).action = 'updated';  -- 27000

-- Calls after a failed one, in the same transaction, find nothing left over from it.
BEGIN;
SAVEPOINT before_failure;
SELECT action FROM upsert_rows('t', '[{"k": 3}, {"k": 4, "v": "x"}]', '{k}');  -- 22P02
ROLLBACK TO before_failure;
SELECT action FROM upsert_rows('t', '[{"k": 3}, {"k": 4}]', '{k}');  -- inserted, inserted
COMMIT;

DROP SCHEMA callers CASCADE;
