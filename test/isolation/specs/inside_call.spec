# Races between the steps of one call, which is parked on an advisory lock: in a policy during
# its lookup, in a default before its insert, or in a trigger between its lock and its update.
# Comments give the outcome at READ COMMITTED.

setup
{
  CREATE FUNCTION park(place text) RETURNS bool LANGUAGE plpgsql AS $$
  BEGIN
    IF current_setting('test.park', true) = place THEN PERFORM pg_advisory_xact_lock(1); END IF;
    RETURN true;
  END $$;
  CREATE FUNCTION park() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN PERFORM park('update'); RETURN NEW; END $$;
  CREATE TABLE t (a text UNIQUE, b text UNIQUE, v text, parked bool DEFAULT park('insert'));
  INSERT INTO t VALUES ('a1', 'b1', 'old');
  CREATE ROLE regress_parked;
  GRANT ALL ON t TO regress_parked;
  ALTER TABLE t ENABLE ROW LEVEL SECURITY;
  CREATE POLICY park ON t USING (park('lookup'));
  CREATE FUNCTION put(a text, b text, insert_only text[] = ARRAY[]::text[], OUT outcome text)
  LANGUAGE plpgsql AS $$
  BEGIN
    SELECT action || ' ' || (record->>'v') INTO outcome
    FROM upsert_row('t', jsonb_build_object('a', a, 'b', b, 'v', 'new'), ARRAY['a', 'b'], insert_only);
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP TABLE t; DROP FUNCTION put, park(), park(text); DROP ROLE regress_parked; }

session other
setup { DO $$ BEGIN PERFORM pg_advisory_lock(1); END $$; }
step trigger { CREATE TRIGGER park BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION park(); }
step insert_b2 { INSERT INTO t VALUES ('a2', 'b2', 'other'); }
step replace { DELETE FROM t; INSERT INTO t VALUES ('a2', 'b2', 'other'); }
step edit_and_insert { UPDATE t SET v = 'edited'; INSERT INTO t VALUES ('a2', 'b2', 'other'); }
step delete_b2 { DELETE FROM t WHERE b = 'b2'; }
step resume { DO $$ BEGIN PERFORM pg_advisory_unlock(1); END $$; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step in_lookup { SET LOCAL ROLE regress_parked; SET LOCAL test.park = 'lookup'; }
step in_insert { SET LOCAL test.park = 'insert'; }
step in_update { SET LOCAL test.park = 'update'; }
step a1_b2 { SELECT * FROM put('a1', 'b2'); }
step a3_b2 { SELECT * FROM put('a3', 'b2'); }
step get_a1_b2 { SELECT * FROM put('a1', 'b2', ARRAY['*']); }
step batch
{
  SELECT coalesce(error->>'code', action) AS outcome
  FROM upsert_rows('t', (SELECT jsonb_agg(r) FROM (VALUES ('a1', 'b2'), ('a9', 'b9')) r (a, b)),
                   ARRAY['a', 'b'], max_rejects => -1);
}
step done { COMMIT; SELECT a, b, v FROM t ORDER BY a; }

# The two keys never matched two rows at once, so there is no conflict: updated, else 40001.
permutation rc in_lookup a1_b2 replace resume done
permutation rc in_lookup batch replace resume done
permutation rr in_lookup a1_b2 replace resume done
permutation ser in_lookup a1_b2 replace resume done

# The edited row never existed without the second one. So the answer is 23U01 (else 40001), and
# not that row, although the call has nothing to write that would reveal the conflict.
permutation rc in_lookup get_a1_b2 edit_and_insert resume done
permutation rr in_lookup get_a1_b2 edit_and_insert resume done
permutation ser in_lookup get_a1_b2 edit_and_insert resume done

# A row arrives between the lookup and the insert: updated, else 40001.
permutation rc in_insert a3_b2 insert_b2 resume done
permutation rr in_insert a3_b2 insert_b2 resume done
permutation ser in_insert a3_b2 insert_b2 resume done

# It has come and gone again: inserted, at every level.
permutation rc in_insert a3_b2 insert_b2 delete_b2 resume done
permutation rr in_insert a3_b2 insert_b2 delete_b2 resume done
permutation ser in_insert a3_b2 insert_b2 delete_b2 resume done

# A row takes the new key between the lock and the update: 23U01. The higher levels cannot tell
# that from a key rewritten by the trigger, and say 23505.
permutation rc trigger in_update a1_b2 insert_b2 resume done
permutation rr trigger in_update a1_b2 insert_b2 resume done
permutation ser trigger in_update a1_b2 insert_b2 resume done
