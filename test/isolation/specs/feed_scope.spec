# An upsert with a scope never returns, locks or changes a row outside it, whoever else is writing.
# Comments give the outcome of the call, whose scope is tenant 2.

setup
{
  CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, tenant int, n int DEFAULT 0);
  INSERT INTO t VALUES (1, 'theirs', 1), (2, 'ours', 2), (3, 'spare', 2);

  -- A statement here cannot hold braces, so JSON is written with angle brackets.
  CREATE FUNCTION j(text) RETURNS jsonb RETURN translate($1, '<>', chr(123) || chr(125))::jsonb;
  CREATE FUNCTION put(data text, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    -- As a batch, the row comes with one that changes nothing.
    IF current_setting('test.batch') THEN data := format('[%s, <"id": 3>]', data); END IF;
    SELECT concat_ws(' ', coalesce(error->>'code', action), new, 'was ' || old::text) INTO outcome
    FROM upsert(NULL::t, j(data), ARRAY['id', 'code'],
                j('<"scope": <"tenant": 2>, "delete_when": "gone", "max_rejects": 1>'))
    WHERE ord = 1;
  EXCEPTION WHEN OTHERS THEN
    outcome := 'fails with ' || SQLSTATE;
  END $$;
}
teardown { DROP FUNCTION put, j; DROP TABLE t; }

session other
setup { BEGIN; }
step lock_theirs { SELECT id FROM t WHERE id = 1 FOR UPDATE NOWAIT; }
step move_out { UPDATE t SET tenant = 1 WHERE id = 2; }
step move_in { UPDATE t SET tenant = 2 WHERE id = 1; }
step insert_theirs { INSERT INTO t VALUES (4, 'new', 1); }
step insert_ours { INSERT INTO t VALUES (4, 'new', 2); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session caller
step one { BEGIN; SET LOCAL test.batch = off; }
step batch { BEGIN; SET LOCAL test.batch = on; }
step put_1 { SELECT put('<"id": 1, "n": 1>'); }
step put_2 { SELECT put('<"id": 2, "n": 1>'); }
step put_2_as_is { SELECT put('<"id": 2>'); }
step put_4 { SELECT put('<"id": 4, "n": 1>'); }
step put_both { SELECT put('<"id": 2, "code": "theirs">'); }
step delete_1 { SELECT put('<"id": 1, "gone": true>'); }
step delete_2 { SELECT put('<"id": 2, "gone": true>'); }
step done { COMMIT; SELECT string_agg(t::text, ' ' ORDER BY id) AS stored FROM t; }

session observer
step lock_2 { SELECT id FROM t WHERE id = 2 FOR UPDATE NOWAIT; }

# Another tenant's row is not locked: 23505, 23505 (and not 23U01), unmatched.
permutation one put_1 put_both delete_1 lock_theirs commit done
permutation batch put_1 put_both delete_1 lock_theirs commit done
# Nor is its lock waited for.
permutation one lock_theirs put_1 put_both delete_1 commit done
permutation batch lock_theirs put_1 put_both delete_1 commit done

# The row leaves the scope during the wait, and stays as it left, unlocked: 23505, 23505, unmatched.
permutation one move_out put_2 commit lock_2 done
permutation batch move_out put_2 commit lock_2 done
permutation one move_out put_2_as_is commit lock_2 done
permutation batch move_out put_2_as_is commit lock_2 done
permutation one move_out delete_2 commit lock_2 done
permutation batch move_out delete_2 commit lock_2 done
# It stays after all: updated.
permutation one move_out put_2 rollback done
permutation batch move_out put_2 rollback done

# A row enters the scope, or is inserted there: updated.
permutation one move_in put_1 commit done
permutation batch move_in put_1 commit done
permutation one insert_ours put_4 commit done
permutation batch insert_ours put_4 commit done

# Another tenant takes the key first: 23505, and no endless retry. If it gives up: inserted.
permutation one insert_theirs put_4 commit done
permutation batch insert_theirs put_4 commit done
permutation one insert_theirs put_4 rollback done
