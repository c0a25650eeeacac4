# A key change waits for an insert of the new key, whose transaction waits for a lock that the
# change has taken. The call is the victim, lets go and starts again: 23U01, and no 40P01.
# That lock is the trigger's, since a row lock is not sure to pass to the one who waits for it.

setup
{
  CREATE TABLE t (a int UNIQUE, b int UNIQUE);
  INSERT INTO t VALUES (1, 1);
  CREATE FUNCTION park() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END $$;
  CREATE TRIGGER park BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION park();
}
teardown { DROP TABLE t; DROP FUNCTION park; }

session gate
setup { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step resume { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

session other
setup { SET deadlock_timeout = '10min'; BEGIN; }
step insert { INSERT INTO t VALUES (2, 2); }
step lock { DO $$ BEGIN PERFORM pg_advisory_xact_lock(1); END $$; }
step commit { COMMIT; }

session caller
setup { SET deadlock_timeout = '10ms'; }
step rekey { SELECT action FROM upsert_row('t', jsonb_build_object('a', 1, 'b', 2), ARRAY['a', 'b']); }
step show { SELECT * FROM t ORDER BY a; }

permutation insert rekey(commit) lock resume commit show
