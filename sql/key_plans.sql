-- A key is searched through its own index, whatever statistics and settings say.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA key_plans;
SET search_path = key_plans, public;
SET client_min_messages = warning;

-- The rows and index entries that a statement reads from the tables whose names match.
CREATE FUNCTION entries_read(pattern text) RETURNS numeric LANGUAGE sql AS $$
  SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
  WHERE relnamespace = 'key_plans'::regnamespace AND relname ~ pattern $$;
CREATE FUNCTION reads(pattern text, statement text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
  before numeric := entries_read(pattern);
BEGIN
  EXECUTE statement;
  RETURN entries_read(pattern) - before;
END $$;

-- With one row a tenant, each index looks as good as the others. Then one tenant gets 500 rows.
CREATE TABLE users (tenant int, login text, email text, v int, UNIQUE (tenant, login), UNIQUE (tenant, email))
  WITH (autovacuum_enabled = off);
CREATE TABLE users_parted (LIKE users INCLUDING INDEXES) PARTITION BY HASH (tenant);
CREATE TABLE users_part PARTITION OF users_parted FOR VALUES WITH (MODULUS 1, REMAINDER 0)
  WITH (autovacuum_enabled = off);
CREATE INDEX ON users (tenant);
CREATE INDEX ON users_parted (tenant);
INSERT INTO users SELECT n, n, n FROM generate_series(1, 1000) n;
INSERT INTO users_parted TABLE users;
ANALYZE users, users_parted;
CREATE VIEW stage AS SELECT 0 AS tenant, 'l' || n AS login, 'e' || n AS email FROM generate_series(1, 500) n;
SELECT reads('^users', $$ SELECT upsert_row('users', to_jsonb(s), '{*}') FROM stage s $$);  -- 0
SELECT reads('^users', $$ SELECT upsert_from('users_parted', 'stage', '{*}') $$);  -- 0
SELECT reads('^users', $$ SELECT upsert_from('users', 'stage', '{*}') $$);  -- 500
SELECT reads('^users', $$ SELECT upsert_from('users_parted', 'stage', '{"tenant,login"}') $$);  -- 500
SELECT reads('^users', $$ SELECT upsert_from('users_parted', 'stage', '{"tenant,email"}') $$);  -- 500

-- A key's predicate is a condition on the index of another key, but no way to search for a value.
CREATE TABLE linked (ext int UNIQUE, code int) WITH (autovacuum_enabled = off);
CREATE UNIQUE INDEX ON linked (code) WHERE ext IS NOT NULL;
INSERT INTO linked SELECT n, n FROM generate_series(1, 100) n;
SELECT reads('^linked', $$ SELECT upsert_row('linked', '{"ext": 0, "code": 0}', '{ext,code}') $$);  -- 0

-- The planner's settings have no say either.
SET enable_indexscan = off; SET enable_tidscan = off; SET enable_nestloop = off;
CREATE VIEW changes AS SELECT tenant, email, 1 AS v FROM stage;
SELECT reads('^users', $$ SELECT upsert_from('users', 'changes', '{"tenant,email"}') $$);  -- 500
RESET enable_indexscan; RESET enable_tidscan; RESET enable_nestloop;

-- A key without a unique index uses any other, even if the table was analysed while empty.
CREATE TABLE loose (login text) WITH (autovacuum_enabled = off);
CREATE INDEX ON loose (login);
VACUUM ANALYZE loose;
SET article_upsert.locking = 'table';
SELECT reads('^loose', $$ SELECT upsert_row('loose', jsonb_build_object('login', login), '{login}') FROM stage $$);  -- 0
RESET article_upsert.locking;

-- A policy's join is planned freely: each statement reads its tables once, not once for each row.
CREATE ROLE regress_key_plans;
CREATE TABLE grants AS SELECT n AS k, n % 100 AS team FROM generate_series(1, 1000) n;
CREATE TABLE members AS SELECT n AS team FROM generate_series(0, 99) n;
ANALYZE grants, members;
CREATE TABLE guarded (k int PRIMARY KEY, v int);
INSERT INTO guarded VALUES (1000);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY teams ON guarded USING (k <= (SELECT count(*) FROM grants JOIN members USING (team)));
-- The planner calls an immutable function, so this policy counts the plans that are made.
CREATE SEQUENCE plans;
CREATE FUNCTION planned() RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN nextval('plans') > 0; END $$;
CREATE POLICY counter ON guarded AS RESTRICTIVE USING (planned());
CREATE FUNCTION plans_made(statement text) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  before bigint := nextval('plans');
BEGIN
  EXECUTE statement;
  RETURN nextval('plans') > before + 1;
END $$;
CREATE FUNCTION show_mode() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN PERFORM set_config('key_plans.seen', current_setting('plan_cache_mode'), false); RETURN NULL; END $$;
CREATE TRIGGER show_mode BEFORE UPDATE ON guarded EXECUTE FUNCTION show_mode();
GRANT ALL ON SCHEMA key_plans TO regress_key_plans;
GRANT ALL ON grants, members, guarded, plans TO regress_key_plans;
SET ROLE regress_key_plans;
SET enable_material = off;
\set change '$$ SELECT upsert_row(''guarded'', jsonb_build_object(''k'', 1000, ''v'', nextval(''numbers'')), ''{k}'') $$'
CREATE SEQUENCE numbers;
SELECT reads('^(grants|members)', :change) < 10 * 1100;  -- t

-- force_custom_plan makes no new plans, and still holds for a trigger and after an error.
SET plan_cache_mode = force_custom_plan;
SELECT plans_made(:change);  -- f
SELECT current_setting('key_plans.seen');  -- force_custom_plan
SELECT action FROM upsert_row('guarded', '{"k": 2000}', '{k}');  -- 42501
SHOW plan_cache_mode;  -- force_custom_plan
RESET plan_cache_mode;

-- Nor does DDL that has nothing to do with the table.
CREATE FUNCTION unrelated() RETURNS int RETURN 1;
CREATE TABLE unrelated (k int PRIMARY KEY);
DROP FUNCTION unrelated;
DROP TABLE unrelated;
SELECT plans_made(:change);  -- f
RESET ROLE;
ALTER FUNCTION show_mode COST 50;
SET ROLE regress_key_plans;
SELECT plans_made(:change);  -- t
RESET ROLE;

-- A function that the description rests on is watched, also behind a default argument.
CREATE FUNCTION inner_part() RETURNS int STABLE RETURN 1;
CREATE FUNCTION outer_part(n int = inner_part()) RETURNS int IMMUTABLE RETURN n;
CREATE TABLE drawn (k int PRIMARY KEY DEFAULT outer_part(), v int);
SELECT action FROM upsert_row('drawn', '{"v": 1}', '{k}');  -- 22004
ALTER FUNCTION inner_part VOLATILE;
SELECT action FROM upsert_row('drawn', '{"v": 1}', '{k}');  -- inserted

DROP SCHEMA key_plans CASCADE;
DROP ROLE regress_key_plans;
