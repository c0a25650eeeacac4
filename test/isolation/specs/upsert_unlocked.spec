# With lock_unchanged false, a row that is not written is neither locked nor waited for.

setup
{
  CREATE TABLE t (name text UNIQUE, n int);
  INSERT INTO t VALUES ('a', 0), ('b', 0);
  CREATE FUNCTION put(rule text, locks bool, VARIADIC rows t[], OUT outcome text, OUT has_xid bool)
  LANGUAGE plpgsql AS $$
  DECLARE
    data jsonb := CASE cardinality(rows) WHEN 1 THEN to_jsonb(rows[1]) ELSE to_jsonb(rows) END;
  BEGIN
    SELECT string_agg(action || ' ' || new::text, ', ') INTO outcome
    FROM upsert(NULL::t, data, ARRAY['name'],
                jsonb_build_object('columns', jsonb_build_object('*', rule), 'lock_unchanged', locks));
    has_xid := pg_current_xact_id_if_assigned() IS NOT NULL;
  END $$;
}
teardown { DROP FUNCTION put; DROP TABLE t; }

session first
setup { BEGIN; }
step get_a_1 { SELECT * FROM put('insert_only', false, ('a', 9)::t); }
step get_b_1 { SELECT * FROM put('insert_only', false, ('b', 9)::t); }
step get_ab_1 { SELECT * FROM put('insert_only', false, ('a', 9)::t, ('b', 9)::t); }
step lock_a_1 { SELECT * FROM put('insert_only', true, ('a', 9)::t); }
step update_a_1 { UPDATE t SET n = 5 WHERE name = 'a'; }
step insert_c_1 { INSERT INTO t VALUES ('c', 5); }
step commit_1 { COMMIT; }

session second
setup { BEGIN; }
step get_a_2 { SELECT * FROM put('insert_only', false, ('a', 9)::t); }
step get_b_2 { SELECT * FROM put('insert_only', false, ('b', 9)::t); }
step get_c_2 { SELECT * FROM put('insert_only', false, ('c', 9)::t); }
step get_ba_2 { SELECT * FROM put('insert_only', false, ('b', 9)::t, ('a', 9)::t); }
step lock_a_2 { SELECT * FROM put('insert_only', true, ('a', 9)::t); }
step add_a_2 { SELECT * FROM put('add', false, ('a', 1)::t); }
step add_ab_2 { SELECT * FROM put('add', false, ('a', 1)::t, ('b', 0)::t); }
step add_b_2 { SELECT * FROM put('add', false, ('a', 0)::t, ('b', 1)::t); }
step set_a_2 { SELECT * FROM put('replace', false, ('a', 5)::t); }
step set_ab_2 { SELECT * FROM put('replace', false, ('a', 5)::t, ('b', 0)::t); }
step commit_2 { COMMIT; }

session third
step free_rows { SELECT string_agg(name, ' ' ORDER BY name) AS free FROM (SELECT name FROM t FOR UPDATE SKIP LOCKED) t; }

# Two transactions fetch both rows in opposite orders: no wait, no transaction id, no lock.
permutation get_a_1 get_b_2 get_b_1 get_a_2 free_rows commit_1 commit_2
permutation get_ab_1 get_ba_2 free_rows commit_1 commit_2

# By default, the same call takes an id and a lock, and waits.
permutation lock_a_1 free_rows lock_a_2 commit_1 commit_2

# Nor does a fetch wait for a writer, even in a batch that writes another row. It sees the committed row.
permutation update_a_1 get_a_2 get_ba_2 add_b_2 commit_1 free_rows commit_2

# A write still waits, and adds to what it then finds: 6. Only the written row stays locked.
permutation update_a_1 add_a_2 commit_1 free_rows commit_2
permutation update_a_1 add_ab_2 commit_1 free_rows commit_2

# The other transaction has done the work: unchanged, and the row is left free.
permutation update_a_1 set_a_2 commit_1 free_rows commit_2
permutation update_a_1 set_ab_2 commit_1 free_rows commit_2
permutation insert_c_1 get_c_2 commit_1 free_rows commit_2
