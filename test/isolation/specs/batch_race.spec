# A batch against a transaction that writes some of its rows.
# Comments give the outcome at READ COMMITTED. A lost race is 40001 at the two higher levels, for
# the whole call: it is never a rejected row.

setup
{
  CREATE FUNCTION doc(key text) RETURNS jsonb RETURN jsonb_build_object(key, 1);
  CREATE TABLE t (a int UNIQUE, b int UNIQUE, doc jsonb);
  INSERT INTO t VALUES (1, 1, doc('x')), (2, 2, NULL), (7, 7, NULL);
  CREATE FUNCTION put(VARIADIC rows t[], OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    SELECT string_agg(coalesce(error->>'code', action), ' ') INTO outcome
    FROM upsert_rows('t', to_json(rows)::jsonb, ARRAY['a', 'b'], merge => ARRAY['doc'],
                     skip_nulls => true, max_rejects => -1);
  EXCEPTION WHEN OTHERS THEN
    outcome := 'failed with ' || SQLSTATE;
  END $$;
}
teardown { DROP FUNCTION put, doc; DROP TABLE t; }

session other
setup { BEGIN; }
step edit_1 { UPDATE t SET doc = doc('other') WHERE a = 1; }
step edit_2 { UPDATE t SET doc = doc('other') WHERE a = 2; }
step delete_7 { DELETE FROM t WHERE a = 7; }
step delete_2 { DELETE FROM t WHERE a = 2; }
step rekey_2 { UPDATE t SET a = 9, b = 9 WHERE a = 2; }
step insert_3 { INSERT INTO t VALUES (9, 3, doc('other')); }
step insert_4 { INSERT INTO t VALUES (9, 4); }
step lock_1 { SELECT a FROM t WHERE a = 1 FOR UPDATE; }
step batch_1 { SELECT * FROM put((1, 1, doc('other'))::t); }
step batch_2 { SELECT * FROM put((2, 2, doc('other'))::t); }
step other_batch { SELECT * FROM put((7, 7, doc('y'))::t, (8, 8, NULL)::t); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step batch { SELECT * FROM put((1, 1, doc('x'))::t, (2, 2, doc('x'))::t, (3, 3, doc('x'))::t); }
step all_differ { SELECT * FROM put((1, 1, doc('y'))::t, (2, 2, doc('y'))::t); }
step reversed { SELECT * FROM put((2, 2, doc('y'))::t, (1, 1, doc('y'))::t); }
step rekey { SELECT * FROM put((1, 4, NULL)::t, (2, 5, NULL)::t); }
step keep_2 { SELECT * FROM put((1, 1, NULL)::t, (2, 2, NULL)::t); }
step two_sets
{
  SELECT * FROM put((1, 1, NULL)::t, (1, 1, NULL)::t, (1, 1, NULL)::t, (3, 3, NULL)::t,
                    (3, 3, doc('y'))::t, (2, 2, doc('y'))::t, (7, 7, NULL)::t);
}
step keep_b
{
  SELECT coalesce(error->>'code', action) AS outcome
  FROM upsert_rows('t', to_json(ARRAY[(1, 4, doc('y'))::t, (2, 2, doc('y'))::t])::jsonb,
                   ARRAY['a', 'b'], insert_only => ARRAY['b'], max_rejects => -1);
}
step done { COMMIT; SELECT * FROM t ORDER BY a; }

# Alone, the batch gives unchanged, updated, inserted. It does not wait for a batch on other rows.
permutation rc other_batch batch commit done
permutation rr other_batch batch commit done
permutation ser other_batch batch commit done
permutation rc edit_2 insert_3 batch rollback done
permutation rr edit_2 insert_3 batch rollback done
permutation ser edit_2 insert_3 batch rollback done

# The row that looked unchanged is updated, and the other's part of a document is kept.
permutation rc edit_1 batch commit done
permutation rr edit_1 batch commit done
permutation ser edit_1 batch commit done
permutation rc edit_2 batch commit done
permutation rr edit_2 batch commit done
permutation ser edit_2 batch commit done

# The same where every row differs, so that the UPDATE itself does the waiting.
permutation rc edit_2 all_differ commit done
permutation rr edit_2 all_differ commit done

# Unchanged rows stay locked until the caller's transaction ends.
permutation rc keep_2 delete_2 done commit

# A repeat starts a second set. After mostly unchanged rows, that one locks what is free as it
# looks it up, and still waits for what is not.
permutation rc edit_2 two_sets commit done
permutation rc two_sets delete_7 done commit

# A matched row is deleted, or gives up its keys: inserted.
permutation rc delete_2 batch commit done
permutation rr delete_2 batch commit done
permutation ser delete_2 batch commit done
permutation rc rekey_2 batch commit done
permutation rr rekey_2 batch commit done
permutation ser rekey_2 batch commit done

# A new row is inserted first by the other: updated.
permutation rc insert_3 batch commit done
permutation rr insert_3 batch commit done
permutation ser insert_3 batch commit done

# A key change runs into the other's new row: 23U01 for that row alone.
permutation rc insert_4 rekey commit done
permutation rr insert_4 rekey commit done
permutation ser insert_4 rekey commit done

# So does a key that the batch does not write, if it is taken while the batch waits for the row.
permutation rc lock_1 insert_4 keep_b commit done

# Rows are locked in key order, so a writer who also goes in that order never waits for the batch.
permutation rc edit_1 reversed edit_2 commit done

# Nor does its second batch queue behind one that is waiting for its first.
permutation rc batch_1 all_differ batch_2 commit done
