# The rules and deletes of upsert, against a transaction that gets to the row first.
# Comments give the outcome of the second call at READ COMMITTED.

setup
{
  CREATE TABLE t (k int PRIMARY KEY, n int, rev int, gone bool);
  INSERT INTO t VALUES (1, 0, 3, false), (2, 0, 3, false);

  -- A statement here cannot hold braces, so JSON is written with angle brackets.
  CREATE FUNCTION j(text) RETURNS jsonb RETURN translate($1, '<>', chr(123) || chr(125))::jsonb;
  CREATE FUNCTION put(data text, options text, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    -- As a batch, the row comes with one that changes nothing.
    IF current_setting('test.batch') THEN data := format('[%s, <"k": 2, "rev": 3>]', data); END IF;
    SELECT concat_ws(' ', action, new, 'was ' || old::text) INTO outcome
    FROM upsert(NULL::t, j(data), ARRAY['k'], j(options) || j('<"delete_when": <"op": "d">>'))
    WHERE ord = 1;
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP FUNCTION put, j; DROP TABLE t; }

session first
setup { BEGIN; SET LOCAL test.batch = off; }
step edit_1 { SELECT put('<"k": 1, "n": 10, "rev": 3>', '<"columns": <"rev": "revision">>'); }
step add_1 { SELECT put('<"k": 1, "n": 10>', '<"columns": <"n": "add">>'); }
step add_new_1 { SELECT put('<"k": 0, "n": 10>', '<"columns": <"n": "add">>'); }
step delete_1 { SELECT put('<"k": 1, "op": "d">', '<>'); }
step mark_1 { SELECT put('<"k": 1, "op": "d">', '<"soft_delete": "gone">'); }
step mark_new_1 { SELECT put('<"k": 0, "rev": 20, "op": "d">', '<"soft_delete": "gone", "version": "rev">'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session second
step one { BEGIN; SET LOCAL test.batch = off; }
step batch { BEGIN; SET LOCAL test.batch = on; }
step rr { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; }
step edit_2 { SELECT put('<"k": 1, "n": 20, "rev": 3>', '<"columns": <"rev": "revision">>'); }
step add_2 { SELECT put('<"k": 1, "n": 1>', '<"columns": <"n": "add">>'); }
step add_new_2 { SELECT put('<"k": 0, "n": 1>', '<"columns": <"n": "add">>'); }
step update_2 { SELECT put('<"k": 1, "n": 1>', '<"insert": false>'); }
step if_zero_2 { SELECT put('<"k": 1, "n": 1>', '<"only_if": <"n": 0>>'); }
step delete_2 { SELECT put('<"k": 1, "op": "d">', '<>'); }
step delete_zero_2 { SELECT put('<"k": 1, "op": "d">', '<"only_if": <"n": 0>>'); }
step delete_old_2 { SELECT put('<"k": 1, "rev": 3, "op": "d">', '<"version": "rev">'); }
step mark_2 { SELECT put('<"k": 1, "op": "d">', '<"soft_delete": "gone">'); }
step create_late_2 { SELECT put('<"k": 0, "n": 1, "rev": 10>', '<"soft_delete": "gone", "version": "rev">'); }
step done { COMMIT; SELECT string_agg(t::text, ' ' ORDER BY k) AS stored FROM t; }

# Two editors with one revision: stale, with the winner's row. If the first gives up: updated.
permutation one edit_1 edit_2 commit done
permutation batch edit_1 edit_2 commit done
permutation one edit_1 edit_2 rollback done
permutation one rr edit_1 edit_2 commit done

# No increment is lost, on a stored row or a new one: 11, and old is the other's row.
permutation one add_1 add_2 commit done
permutation batch add_1 add_2 commit done
permutation one add_new_1 add_new_2 commit done
permutation batch add_new_1 add_new_2 commit done
permutation batch rr add_1 add_2 commit done

# only_if is judged on the row as it is after the wait: skipped.
permutation one add_1 if_zero_2 commit done
permutation batch add_1 if_zero_2 commit done

# The row is deleted first: inserted with the input alone; unmatched; unmatched.
permutation one delete_1 add_2 commit done
permutation batch delete_1 add_2 commit done
permutation one delete_1 update_2 commit done
permutation batch delete_1 update_2 commit done
permutation one delete_1 delete_2 commit done
permutation batch delete_1 delete_2 commit done

# The row is updated first: deleted, with the updated row as old; skipped; stale.
permutation one add_1 delete_2 commit done
permutation batch add_1 delete_2 commit done
permutation one add_1 delete_zero_2 commit done
permutation batch add_1 delete_zero_2 commit done
permutation one edit_1 delete_old_2 commit done
permutation batch edit_1 delete_old_2 commit done
permutation one rr add_1 delete_2 commit done

# A row is marked only once: unchanged. A marked row that is just being inserted stops a late event: stale.
permutation one mark_1 mark_2 commit done
permutation batch mark_1 mark_2 commit done
permutation one mark_new_1 create_late_2 commit done
permutation batch mark_new_1 create_late_2 commit done
