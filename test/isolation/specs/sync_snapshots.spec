# At REPEATABLE READ a sync plans from a snapshot that can be older than its turn. If what others
# have committed since would spoil its result it is 40001, and otherwise it is not.

setup
{
  CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, note text);
  INSERT INTO t VALUES (1, 'A'), (2, 'B');
  CREATE FUNCTION sync(ids int[], codes text[], OUT outcome text) LANGUAGE sql AS $$
    SELECT string_agg(action || ' ' || (coalesce(new, old)).id, ', ' ORDER BY ord, (old).id)
    FROM upsert_sync(NULL::t, ARRAY(SELECT q FROM unnest(ids, codes) AS q (id, code)), ARRAY['id'],
                     jsonb_build_object('max_rejects', 1)) $$;
}
teardown { DROP FUNCTION sync; DROP TABLE t; }

session first
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step keep_1 { SELECT * FROM sync(ARRAY[1], ARRAY['A']); }
step change_2 { SELECT * FROM sync(ARRAY[1, 2], ARRAY['A', 'X']); }
step note_2 { UPDATE t SET note = 'seen' WHERE id = 2; }
step take_code { INSERT INTO t VALUES (3, 'C'); }
step commit { COMMIT; }

session second
setup { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t; }
step keep_2 { SELECT * FROM sync(ARRAY[2], ARRAY['B']); }
step change_1 { SELECT * FROM sync(ARRAY[1, 2], ARRAY['C', 'B']); }
step end { COMMIT; }
step show { SELECT * FROM t ORDER BY id; }

# Each would delete the row that the other keeps.
permutation keep_1 keep_2 commit end show
# Each would change the row that the other keeps.
permutation change_2 change_1 commit end show
# A column that the input does not give is no reason to fail.
permutation note_2 commit change_1 end show
# An update meets a value that the snapshot hides.
permutation take_code commit change_1 end show
