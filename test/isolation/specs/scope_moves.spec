# A row leaves the scope of an upsert while that waits for it. The upsert then neither shows, changes
# nor holds that row.

setup
{
  CREATE TABLE t (id int PRIMARY KEY, tenant int, n int);
  INSERT INTO t SELECT generate_series(1, 20), 1, 0;
  CREATE FUNCTION put(ids int[], n int, inserts bool) RETURNS text LANGUAGE sql AS $$
    SELECT concat_ws(' ', coalesce(error->>'code', action), new, old)
    FROM upsert(NULL::t, (SELECT CASE count(*) WHEN 1 THEN jsonb_agg(q)->0 ELSE jsonb_agg(q) END
                          FROM (SELECT unnest(ids) AS id, n) q), ARRAY['id'],
                jsonb_build_object('scope', jsonb_build_object('tenant', 1), 'insert', inserts,
                                   'max_rejects', CASE WHEN inserts THEN 1 ELSE 0 END))
    WHERE ord = 1 $$;
}
teardown { DROP FUNCTION put; DROP TABLE t; }

session mover
step begin_move { BEGIN; UPDATE t SET tenant = 2 WHERE id = 1; }
step commit_move { COMMIT; }
step take_row { SELECT * FROM t WHERE id = 1 FOR UPDATE SKIP LOCKED; }

session tenant
setup { BEGIN; }
step update_one { SELECT put(ARRAY[1], 5, false); }
step update_set { SELECT put(ARRAY(SELECT generate_series(1, 20)), 5, false); }
step keep_set { SELECT put(ARRAY(SELECT generate_series(1, 20)), 0, false); }
step upsert_set { SELECT put(ARRAY(SELECT generate_series(1, 20)), 5, true); }
step commit { COMMIT; }

permutation begin_move update_one commit_move take_row commit
permutation begin_move update_set commit_move take_row commit
permutation begin_move keep_set commit_move take_row commit
permutation begin_move upsert_set commit_move take_row commit
