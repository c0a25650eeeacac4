# A row that moves to another partition while a call waits for it. PostgreSQL reports that as
# 40001 even at READ COMMITTED, where a call must start again instead: inserted.

setup
{
  CREATE TABLE t (part int, k int, v text, PRIMARY KEY (part, k)) PARTITION BY LIST (part);
  CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
  CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
  INSERT INTO t VALUES (1, 1, 'old');
  CREATE FUNCTION put(VARIADIC rows t[], OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    IF cardinality(rows) = 1 THEN
      outcome := (upsert_row('t', to_json(rows[1])::jsonb, ARRAY['*'])).action;
    ELSE
      SELECT string_agg(action, ' ') INTO outcome
      FROM upsert_rows('t', to_json(rows)::jsonb, ARRAY['*']);
    END IF;
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP FUNCTION put; DROP TABLE t; }

session other
setup { BEGIN; }
step move { UPDATE t SET part = 2; }
step commit { COMMIT; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step old_place { SELECT * FROM put((1, 1, 'new')::t); }
step new_place { SELECT * FROM put((2, 1, 'new')::t); }
step batch { SELECT * FROM put((1, 1, 'new')::t, (1, 2, 'new')::t); }
step done { COMMIT; SELECT * FROM t ORDER BY part, k; }

permutation rc move old_place commit done
permutation rr move old_place commit done
permutation ser move old_place commit done
permutation rc move batch commit done
permutation rr move batch commit done
permutation ser move batch commit done

# A call for the row's new place loses an insert race: updated, else 40001.
permutation rc move new_place commit done
permutation rr move new_place commit done
permutation ser move new_place commit done
