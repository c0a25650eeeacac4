# article_upsert.locking = table and table_nowait, beside plain writers and other calls.

setup
{
  CREATE TABLE t (k int UNIQUE, loose text, v text);
  INSERT INTO t VALUES (1, 'a', 'old');
  CREATE FUNCTION put(key text, value text, as_batch bool = false, OUT outcome text) LANGUAGE plpgsql AS $$
  DECLARE
    data jsonb := jsonb_build_object(key, value, 'v', 'new');
  BEGIN
    IF as_batch THEN
      SELECT action INTO outcome FROM upsert_rows('t', jsonb_build_array(data), ARRAY[key], max_rejects => -1);
    ELSE
      SELECT action INTO outcome FROM upsert_row('t', data, ARRAY[key]);
    END IF;
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP TABLE t; DROP FUNCTION put; }

session other
setup { BEGIN; }
step insert { INSERT INTO t VALUES (2, 'b', 'first'); }
step read { SELECT k FROM t WHERE k = 1; }
step row_mode { SELECT * FROM put('k', '3'); }
step commit { COMMIT; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step wait { SET LOCAL article_upsert.locking = 'table'; }
step nowait { SET LOCAL article_upsert.locking = 'table_nowait'; }
step loose_a { SELECT * FROM put('loose', 'a'); }
step loose_b { SELECT * FROM put('loose', 'b'); }
step k_2 { SELECT * FROM put('k', '2'); }
step batch { SELECT * FROM put('loose', 'b', as_batch => true); }
step done { COMMIT; SELECT * FROM t ORDER BY k; }

# The lock comes before the lookup, which then sees the other's row: updated. An older snapshot
# does not, and must not insert a duplicate: 0A000, or 40001 where an index reveals the race.
permutation rc wait insert loose_b commit done
permutation rr wait insert loose_b commit done
permutation ser wait insert loose_b commit done
permutation rc wait insert k_2 commit done
permutation rr wait insert k_2 commit done
permutation ser wait insert k_2 commit done
permutation rc wait insert batch commit done

# It waits for writers of any row, and then works at every level.
permutation rc wait insert loose_a commit done
permutation rr wait insert loose_a commit done
permutation ser wait insert loose_a commit done

# table_nowait does not wait: 55P03, which rejects no row. It works once the table is free.
permutation rc nowait insert loose_a commit loose_a done
permutation rr nowait insert loose_a commit loose_a done
permutation ser nowait insert loose_a commit loose_a done
permutation rc nowait insert batch commit done

# Readers go on while the lock is held, and writers wait.
permutation rc wait loose_a read row_mode done commit
