# Two batches that take the same rows in opposite orders, through different keys, so that neither
# queues behind the other. The foreign key makes them go row by row, and the trigger parks each
# after its first. The victim of the deadlock starts again, unseen by its caller.

setup
{
  CREATE TABLE t (k int PRIMARY KEY, u int UNIQUE, doc jsonb, gate int, parent int REFERENCES t);
  CREATE FUNCTION park() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM pg_advisory_xact_lock_shared(NEW.gate); RETURN NEW; END $$;
  CREATE TRIGGER park AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION park();
  CREATE TABLE forward AS
    SELECT *, -k AS u, jsonb_build_object('f', 1) AS doc
    FROM (VALUES (1, 1, 1), (2, 2, NULL)) v (line, k, gate);
  CREATE TABLE backward AS
    SELECT *, '-' || k AS u, jsonb_build_object('b', 1) AS doc
    FROM (VALUES (1, 'bad', NULL), (2, '2', 2), (3, '1', NULL)) v (line, k, gate);
}
teardown { DROP TABLE t, forward, backward; DROP FUNCTION park; }

session gates
setup { DO $$ BEGIN PERFORM pg_advisory_lock(gate) FROM generate_series(1, 3) gate; END $$; }
step existing { INSERT INTO t VALUES (1, -1), (2, -2); }
step free_rows { SELECT k FROM t FOR UPDATE SKIP LOCKED; }
step show { SELECT k, doc FROM t ORDER BY k; }
step open_1 { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }
step open_2 { DO $$ BEGIN PERFORM pg_advisory_unlock(2); END $$; }
step open_3 { DO $$ BEGIN PERFORM pg_advisory_unlock(3); END $$; }
teardown { DO $$ BEGIN PERFORM pg_advisory_unlock_all(); END $$; }

session bystander
step elsewhere
{
  SELECT action FROM upsert_rows('t', jsonb_build_array(jsonb_build_object('k', 3, 'gate', 3)), ARRAY['k']);
}

session winner
setup { SET deadlock_timeout = '10min'; }
step forward
{
  SELECT ord, action
  FROM upsert_from('t', 'forward', ARRAY['k'], merge => ARRAY['doc'], order_by => 'line');
}
step won { }

session victim
setup { SET deadlock_timeout = '10ms'; }
step backward
{
  SELECT ord, action
  FROM upsert_from('t', 'backward', ARRAY['u'], merge => ARRAY['doc'], order_by => 'line',
                   max_rejects => 1);
}
step same_key
{
  SELECT ord, action
  FROM upsert_from('t', 'backward', ARRAY['k'], merge => ARRAY['doc'], order_by => 'line',
                   max_rejects => 1);
}
step done { SELECT k, doc FROM t ORDER BY k; }

# The victim's results and its count of rejects are those of the second attempt alone.
permutation forward backward(forward) open_1 open_2 done
permutation existing forward backward(forward) open_1 open_2 done

# That attempt has the table to itself among batches, so it cannot be a victim of theirs again.
permutation elsewhere forward backward(forward) open_1 open_2 won show open_3 done

# Small batches on the same key avoid all this: the second waits before it takes any row.
permutation existing forward same_key(forward) free_rows open_2 open_1 done
