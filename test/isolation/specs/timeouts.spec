# lock_timeout, statement_timeout and cancel end every kind of wait, and reject no row.
# (*) shows a step as waiting even if its timeout comes before the tester looks.

setup
{
  CREATE TABLE t (a int UNIQUE, b int UNIQUE, v int);
  INSERT INTO t VALUES (1, 1), (2, 2);
  CREATE FUNCTION put(a int, b int) RETURNS text
    RETURN (upsert_row('t', jsonb_build_object('a', a, 'b', b), ARRAY['a', 'b'])).action;
  CREATE FUNCTION put_all(VARIADIC keys int[]) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT action FROM upsert_rows('t', (SELECT jsonb_agg(r) FROM (SELECT unnest(keys) AS a) r),
                                   ARRAY['a'], max_rejects => -1) $$;
}
teardown { DROP FUNCTION put, put_all; DROP TABLE t; }

session other
setup { BEGIN; UPDATE t SET v = 0 WHERE a = 1; INSERT INTO t VALUES (3, 3); }
step cancel
{
  SELECT pg_cancel_backend(pid) FROM pg_stat_activity
  WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid));
}
teardown { ROLLBACK; }

session caller
setup { BEGIN; }
step lock_timeout { SET LOCAL lock_timeout = '10ms'; }
step statement_timeout { SET LOCAL statement_timeout = '10ms'; }
step table_mode { SET LOCAL article_upsert.locking = 'table'; }
step update { SELECT put(1, 1); }
step insert { SELECT put(3, 3); }
step rekey { SELECT put(2, 3); }
step batch { SELECT put_all(4, 1, 3); }
step again { ROLLBACK; SELECT put_all(4, 2); }

permutation lock_timeout update(*) again
permutation lock_timeout insert(*) again
permutation lock_timeout rekey(*) again
permutation lock_timeout batch(*) again
permutation table_mode lock_timeout update(*) again
permutation statement_timeout update(*) again
permutation statement_timeout insert(*) again
permutation statement_timeout rekey(*) again
permutation statement_timeout batch(*) again
permutation update(cancel) cancel again
permutation insert(cancel) cancel again
permutation rekey(cancel) cancel again
permutation batch(cancel) cancel again
