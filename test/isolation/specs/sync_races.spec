# A sync against a transaction that writes some of its rows. Each row is judged as it then stands.

setup
{
  CREATE TABLE t (id int PRIMARY KEY, code text UNIQUE, grp int, v int, note text, gone boolean);
  CREATE TABLE child (id int REFERENCES t);
  INSERT INTO t VALUES (1, 'A', 1, 0), (2, 'B', 1, 0), (3, 'C', 1, 0);
  CREATE FUNCTION input(id int, code text, v int) RETURNS jsonb
    RETURN jsonb_build_object('id', id, 'code', code, 'grp', 1, 'v', v);
  -- Alone, it leaves row 1, updates 2, deletes 3 and inserts 4.
  CREATE FUNCTION feed() RETURNS jsonb
    RETURN jsonb_build_array(input(1, 'A', 0), input(2, 'B', 5), input(4, 'D', 5));
  CREATE FUNCTION sync(data jsonb, option text, value jsonb, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    SELECT string_agg(concat_ws(' ', coalesce(error->>'code', action), old), ', '
                      ORDER BY ord, (old).id) INTO outcome
    FROM upsert_sync(NULL::t, data, ARRAY['id', 'code'],
                     jsonb_build_object('max_rejects', -1, option, value));
  EXCEPTION WHEN OTHERS THEN
    outcome := 'failed with ' || SQLSTATE;
  END $$;
}
teardown { DROP FUNCTION sync, feed, input; DROP TABLE child, t; }

session other
setup { BEGIN; }
step edit_1 { UPDATE t SET note = 'edited' WHERE id = 1; }
step edit_2 { UPDATE t SET note = 'edited' WHERE id = 2; }
step edit_3 { UPDATE t SET note = 'edited' WHERE id = 3; }
step equal_2 { UPDATE t SET v = 5 WHERE id = 2; }
step newer_2 { UPDATE t SET v = 9 WHERE id = 2; }
step delete_2 { DELETE FROM t WHERE id = 2; }
step delete_3 { DELETE FROM t WHERE id = 3; }
step replace_2 { DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 'B', 1, 0, 'new'); }
step soft_delete_3 { UPDATE t SET gone = true WHERE id = 3; }
step move_out_2 { UPDATE t SET grp = 2 WHERE id = 2; }
step move_out_3 { UPDATE t SET grp = 2 WHERE id = 3; }
step rekey_3 { UPDATE t SET id = 4, note = 'was 3' WHERE id = 3; }
step recode_3 { UPDATE t SET code = 'D', note = 'was 3' WHERE id = 3; }
step recode_2 { UPDATE t SET code = 'X' WHERE id = 2; }
step insert_4 { INSERT INTO t VALUES (4, 'X', 1, 0, 'new'); }
step insert_d { INSERT INTO t VALUES (9, 'D', 1, 0, 'new'); }
step insert_4_outside { INSERT INTO t VALUES (4, 'X', 2, 0, 'new'); }
step upsert_4 { SELECT action FROM upsert(NULL::t, input(4, 'D', 0), ARRAY['id', 'code']); }
step refer_to_3 { INSERT INTO child VALUES (3); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session third
step late_move_out_2 { BEGIN; UPDATE t SET grp = 2 WHERE id = 2; }
step late_newer_2 { BEGIN; UPDATE t SET v = 9 WHERE id = 2; }
step late_commit { COMMIT; }

session caller
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step end { COMMIT; }
step scope { SELECT * FROM sync(feed(), 'scope', jsonb_build_object('grp', 1)); }
step within { SELECT * FROM sync(feed(), 'within', '"grp"'); }
step version { SELECT * FROM sync(feed(), 'version', '"v"'); }
step only_if { SELECT * FROM sync(feed(), 'only_if', jsonb_build_object('v', 0)); }
step soft { SELECT * FROM sync(feed(), 'soft_delete', '"gone"'); }
step bad_4 { SELECT * FROM sync(jsonb_set(feed(), ARRAY['2', 'v'], '"x"'), 'delete', 'true'); }
step chain
{
  SELECT * FROM sync(jsonb_build_array(input(1, 'B', 0), input(2, 'C', 0), input(3, 'D', 0)), 'delete', 'true');
}
step swap
{
  SELECT * FROM sync(jsonb_build_array(input(1, 'B', 0), input(2, 'A', 0), input(3, 'C', 0)),
                     'park', jsonb_build_object('code', '~'));
}
step show { SELECT string_agg(t::text, ' ' ORDER BY id) AS rows FROM t; }

# A row that is not written is not waited for.
permutation edit_1 scope commit show
permutation edit_2 edit_3 insert_4 scope rollback show

# A row to update keeps the other's change, or needs none, or is now stale or skipped.
permutation edit_2 scope commit show
permutation equal_2 scope commit show
permutation newer_2 version commit show
permutation newer_2 only_if commit show
# It is inserted if it is gone, and matched if it is back.
permutation delete_2 scope commit show
permutation replace_2 scope commit show
# It is not pulled back into the scope. Its key is then taken, as it would be without a race.
permutation move_out_2 scope commit show

# A row to delete is deleted as it now stands, and only once.
permutation edit_3 scope commit show
permutation delete_3 scope commit show
permutation soft_delete_3 soft commit show
# It stays if it has left the scope or the input's groups, or has got a child.
permutation move_out_3 scope commit show
permutation move_out_3 within commit show
permutation refer_to_3 scope commit show
# It stays if it now has a key of an input, even of a rejected one.
permutation rekey_3 scope commit show
permutation recode_3 scope commit show
permutation rekey_3 bad_4 commit show

# A row to insert that has appeared is updated, by either key, unless it is outside the scope.
permutation insert_4 scope commit show
permutation insert_d scope commit show
permutation upsert_4 scope commit show
permutation insert_4_outside scope commit show

# Chains and cycles get through, and no row stays parked.
permutation edit_2 chain commit show
permutation delete_2 chain commit show
permutation edit_2 swap commit show
permutation recode_2 swap commit show
permutation delete_2 swap commit show

# After a lost race the sync starts again and locks its rows first. It can lose that race too.
permutation edit_3 scope late_move_out_2 commit late_commit show
permutation edit_3 version late_newer_2 commit late_commit show

# At REPEATABLE READ a lost race fails the call, and is never a reject.
permutation rr edit_2 scope commit end show
permutation rr move_out_3 scope commit end show
permutation rr insert_4 scope commit end show
