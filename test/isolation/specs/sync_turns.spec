# Syncs that answer for the same rows take turns, so the table ends as one input and no mixture.
# The two sessions write different rows: only the turn makes the second wait.

setup
{
  CREATE TABLE t (id int PRIMARY KEY, grp numeric, shop int DEFAULT 0);
  INSERT INTO t VALUES (1, 1), (2, 2);
  CREATE FUNCTION sync(ids int[], groups numeric[], VARIADIC options jsonb[], OUT outcome text)
  LANGUAGE sql AS $$
    SELECT string_agg(action || ' ' || (coalesce(new, old)).id, ', ' ORDER BY ord, (old).id)
    FROM upsert_sync(NULL::t, ARRAY(SELECT q FROM unnest(ids, groups) AS q (id, grp)), ARRAY['id'],
                     (SELECT jsonb_object_agg(key, value) FROM unnest(options) o, jsonb_each(o))) $$;
  CREATE FUNCTION scope(grp anyelement) RETURNS jsonb LANGUAGE sql AS
    $$ SELECT jsonb_build_object('scope', jsonb_build_object('grp', grp)) $$;
  CREATE FUNCTION within() RETURNS jsonb RETURN jsonb_build_object('within', 'grp');
  CREATE FUNCTION whole() RETURNS jsonb RETURN jsonb_build_object('delete', true);
}
teardown { DROP FUNCTION sync, scope, within, whole; DROP TABLE t; }

session first
setup { BEGIN; }
step scope_1 { SELECT * FROM sync(ARRAY[1, 11], ARRAY[1, 1], scope(1)); }
step scope_1_as_is { SELECT * FROM sync(ARRAY[1], ARRAY[1], scope(1)); }
step scope_3 { SELECT * FROM sync(ARRAY[13], ARRAY[3], scope(3)); }
step within_1_3 { SELECT * FROM sync(ARRAY[1, 11, 13], ARRAY[1, 1, 3], within()); }
step within_many
{
  SELECT length(outcome) > 0 AS written
  FROM sync(ARRAY(SELECT generate_series(103, 3000)), ARRAY(SELECT generate_series(3.0, 2900)), within());
}
step whole_table { SELECT * FROM sync(ARRAY[1, 2, 11], ARRAY[1, 2, 1], whole()); }
step savepoint { SAVEPOINT s; }
step release { RELEASE s; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step same_scope { SELECT * FROM sync(ARRAY[1, 21], ARRAY[1, 1], scope(1)); }
step same_scope_as_is { SELECT * FROM sync(ARRAY[1], ARRAY[1], scope(1)); }
step same_scope_as_text { SELECT * FROM sync(ARRAY[23], ARRAY[3.00], scope('3.00'::text)); }
step other_scope { SELECT * FROM sync(ARRAY[22], ARRAY[2], scope(2)); }
step within_3_4 { SELECT * FROM sync(ARRAY[24, 23], ARRAY[4, 3.0], within()); }
step within_2_4 { SELECT * FROM sync(ARRAY[22, 24], ARRAY[2, 4], within()); }
step whole { SELECT * FROM sync(ARRAY[1, 2, 22], ARRAY[1, 2, 2], whole()); }
step dry_run { SELECT * FROM sync(ARRAY[21], ARRAY[1], scope(1), jsonb_build_object('dry_run', true)); }
step plain { INSERT INTO t VALUES (31, 1); UPDATE t SET shop = 1 WHERE id = 1; }
step impatient { SET lock_timeout = '10ms'; }
step show { SELECT id, grp FROM t WHERE id < 104 ORDER BY id; }
teardown { RESET lock_timeout; }

# The second sees all that the first committed, also if its input equals the table as it was.
permutation scope_1 same_scope commit show
permutation scope_1 same_scope rollback show
permutation scope_1 same_scope_as_is commit show
permutation scope_1_as_is same_scope commit show
permutation savepoint scope_1 release same_scope commit show
# A scope that has no rows yet, and whose value is spelt in two ways.
permutation scope_3 same_scope_as_text commit show
# One shared value is enough, however many others there are.
permutation within_1_3 within_3_4 commit show
permutation within_many within_3_4 commit show
# A sync of the whole table takes turns with all.
permutation whole_table whole commit show
permutation whole_table other_scope commit show
permutation whole_table within_2_4 commit show
permutation scope_1 whole commit show
permutation within_1_3 whole commit show

# Nobody else waits.
permutation scope_1 other_scope commit show
permutation within_1_3 within_2_4 commit show
permutation whole_table dry_run plain commit show

# A timeout ends the wait.
permutation scope_1 impatient same_scope(*) show commit
