# A key change holds its row while it waits for an insert of the new key, whose transaction is
# waiting for that row. The call is the victim, lets go and starts again: 23U01, and no 40P01.

setup
{
  CREATE TABLE t (a int UNIQUE, b int UNIQUE, v text);
  INSERT INTO t VALUES (1, 1, 'old');
  CREATE FUNCTION park() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
  CREATE TRIGGER park BEFORE UPDATE ON t FOR EACH ROW WHEN (NEW.b <> OLD.b) EXECUTE FUNCTION park();
}
teardown { DROP TABLE t; DROP FUNCTION park; }

session gate
setup { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step resume { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

session other
setup { SET deadlock_timeout = '10min'; BEGIN; }
step insert { INSERT INTO t VALUES (2, 2, 'other'); }
step edit { UPDATE t SET v = 'edited' WHERE a = 1; }
step commit { COMMIT; }

session caller
setup { SET deadlock_timeout = '10ms'; }
step rekey { SELECT action FROM upsert_row('t', jsonb_build_object('a', 1, 'b', 2), ARRAY['a', 'b']); }
step show { SELECT * FROM t ORDER BY a; }

permutation insert rekey(commit) edit resume commit show
