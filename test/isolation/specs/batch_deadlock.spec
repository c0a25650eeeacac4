# Two batches that take the same rows in opposite orders, through different keys, so that neither
# queues behind the other. The trigger makes them go row by row, and parks each after its first.
# The victim of the deadlock starts again, unseen by its caller.

setup
{
  CREATE TABLE t (k int PRIMARY KEY, u int UNIQUE, doc jsonb, gate int);
  CREATE FUNCTION park() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(NEW.gate); RETURN NEW; END $$;
  CREATE TRIGGER park AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION park();
  CREATE TABLE forward AS
    SELECT *, k AS u, jsonb_build_object('f', 1) AS doc
    FROM (VALUES (1, 1, 1), (2, 2, NULL)) v (line, k, gate);
  CREATE TABLE backward AS
    SELECT *, k AS u, jsonb_build_object('b', 1) AS doc
    FROM (VALUES (1, 'bad', NULL), (2, '2', 2), (3, '1', NULL)) v (line, k, gate);
}
teardown { DROP TABLE t, forward, backward; DROP FUNCTION park; }

session gates
setup { DO $$ BEGIN PERFORM pg_advisory_lock(1), pg_advisory_lock(2); END $$; }
step existing { INSERT INTO t VALUES (1, 1), (2, 2); }
step open_1 { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step open_2 { DO $$ BEGIN PERFORM pg_advisory_unlock(2); END $$; }

session winner
setup { SET deadlock_timeout = '10min'; }
step forward
{
  SELECT ord, action
  FROM upsert_from('t', 'forward', ARRAY['k'], merge => ARRAY['doc'], order_by => 'line');
}

session victim
setup { SET deadlock_timeout = '10ms'; }
step backward
{
  SELECT ord, action
  FROM upsert_from('t', 'backward', ARRAY['u'], merge => ARRAY['doc'], order_by => 'line',
                   max_rejects => 1);
}
step done { SELECT k, doc FROM t ORDER BY k; }

# The victim's results and its count of rejects are those of the second attempt alone.
permutation forward backward(forward) open_1 open_2 done
permutation existing forward backward(forward) open_1 open_2 done
