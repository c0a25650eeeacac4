-- Ordinary triggers leave a batch set-based, and no batch takes a transaction id for each row.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA trigger_sets;
SET search_path = trigger_sets, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, code text UNIQUE, v int CHECK (v <> 13), w int, updated_at timestamptz);
CREATE TABLE audit (op text, k int);
CREATE FUNCTION input(first int, last int, v int) RETURNS jsonb LANGUAGE sql RETURN
  (SELECT jsonb_agg(jsonb_build_object('k', k, 'code', 'c' || k, 'v', v)) FROM generate_series(first, last) k);

-- Gives the actions, the number of statements that wrote the rows, and the number of transaction
-- ids that they were written under.
CREATE FUNCTION run(data jsonb, OUT actions text, OUT statements bigint, OUT ids bigint)
LANGUAGE plpgsql AS $$
BEGIN
  SELECT string_agg(action || ' ' || count, ', ' ORDER BY action) INTO actions
  FROM (SELECT action, count(*) FROM upsert_rows('t', data, '{k,code}', max_rejects => -1) GROUP BY 1) counts;
  SELECT count(DISTINCT (xmin::text, cmin::text)), count(DISTINCT xmin::text) INTO statements, ids
  FROM t WHERE k IN (SELECT (jsonb_array_elements(data)->'k')::int);
END $$;
CREATE FUNCTION audited() RETURNS text LANGUAGE sql AS $$
  WITH gone AS (DELETE FROM audit RETURNING *)
  SELECT string_agg(concat_ws(' ', op, count, rows), ', ' ORDER BY op)
  FROM (SELECT op, count(*), count(DISTINCT k) AS rows FROM gone GROUP BY 1) counts $$;

CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at := now(); RETURN NEW; END';
CREATE TRIGGER stamp BEFORE INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION stamp();
SELECT * FROM run(input(1, 1000, 0));  -- inserted 1000|1|1
SELECT * FROM run(input(501, 1500, 1));  -- inserted 500, updated 500|2|1
SELECT count(updated_at) FROM t;  -- 1500

-- An audit sees each change once, by row or by transition table.
CREATE FUNCTION audit_row() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO audit VALUES (TG_OP, NEW.k); RETURN NULL; END';
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit_row();
SELECT * FROM run(input(1001, 2000, 2));  -- inserted 500, updated 500|2|1
SELECT audited();  -- INSERT 500 500, UPDATE 500 500
SELECT actions, ids <= 16 FROM run(input(1, 400, 3) || input(401, 401, 13) || input(402, 999, 3));
                                                                       -- rejected 1, updated 998|t
SELECT audited();  -- UPDATE 998 998
DROP TRIGGER audit ON t;
CREATE FUNCTION audit_set() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN INSERT INTO audit SELECT TG_OP, k FROM changed; RETURN NULL; END';
CREATE TRIGGER audit AFTER UPDATE ON t REFERENCING NEW TABLE changed EXECUTE FUNCTION audit_set();
SELECT * FROM run(input(1, 1000, 4));  -- updated 1000|1|1
SELECT audited();  -- UPDATE 1000 1000
DROP TRIGGER audit ON t;

-- A trigger on one column fires for the rows that change it.
CREATE TRIGGER audit AFTER UPDATE OF w ON t FOR EACH ROW EXECUTE FUNCTION audit_row();
SELECT * FROM run(input(1, 100, 5) || '[{"k": 101, "w": 1}, {"k": 102, "w": 1}]');  -- updated 102|2|1
SELECT audited();  -- UPDATE 2 2
DROP TRIGGER audit ON t;

-- Keys that repeat make many small sets, which share an id.
SELECT actions, ids FROM run((SELECT jsonb_agg(jsonb_build_object('k', n - n / 20, 'v', -n) ORDER BY n)
                              FROM generate_series(1, 1000) n));  -- updated 1000|1

-- A trigger that reads the table sends the rows one by one. They too share an id, and only a
-- rejected row ends the sharing.
CREATE FUNCTION count_rows() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN NEW.w := (SELECT max(k) FROM t); RETURN NEW; END';
CREATE TRIGGER count_rows BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION count_rows();
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit_row();
SELECT * FROM run(input(2001, 3000, 0));  -- inserted 1000|1000|1
SELECT count(*) FROM t WHERE k > 2000 AND w = k - 1;  -- 1000
SELECT * FROM run(input(3001, 3500, 0) || input(3501, 3501, 13) || input(3502, 4000, 0));
                                                                 -- inserted 999, rejected 1|999|2
SELECT audited();  -- INSERT 1999 1999

-- Once the trigger has gone, sets come back.
DROP TRIGGER count_rows ON t;
SELECT * FROM run(input(4001, 5000, 0));  -- inserted 1000|1|1

-- A policy may look at other tables.
CREATE TABLE members AS SELECT generate_series(1, 9000) AS k;
CREATE ROLE regress_trigger_sets;
GRANT USAGE ON SCHEMA trigger_sets TO regress_trigger_sets;
GRANT ALL ON ALL TABLES IN SCHEMA trigger_sets TO regress_trigger_sets;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
CREATE POLICY members ON t USING (k IN (SELECT k FROM members));
SET ROLE regress_trigger_sets;
SELECT * FROM run(input(4901, 5100, 1));  -- inserted 100, updated 100|2|1
RESET ROLE;

DROP SCHEMA trigger_sets CASCADE;
DROP ROLE regress_trigger_sets;
