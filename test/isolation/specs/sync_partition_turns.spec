# Syncs of the same rows take turns, whichever table of a partition tree they name. A role that can
# only read takes no turn.

setup
{
  CREATE TABLE t (id int, shop int, grp int, PRIMARY KEY (id, shop)) PARTITION BY LIST (shop);
  CREATE TABLE t1 (grp int, shop int NOT NULL, id int NOT NULL);
  ALTER TABLE t ATTACH PARTITION t1 FOR VALUES IN (1);
  CREATE TABLE t2 PARTITION OF t FOR VALUES IN (2);
  CREATE ROLE regress_sync_reader;
  GRANT SELECT ON t TO regress_sync_reader;
  CREATE FUNCTION sync(target anyelement, id int, shop int, is_scoped boolean, OUT outcome text)
  LANGUAGE sql AS $$
    SELECT string_agg(action, ', ' ORDER BY ord)
    FROM upsert_sync(target, ARRAY(SELECT q FROM (SELECT id, shop, 1 AS grp) AS q WHERE q.id > 0), ARRAY['id,shop'],
                     CASE WHEN is_scoped THEN jsonb_build_object('scope', jsonb_build_object('shop', shop, 'grp', 1))
                          ELSE jsonb_build_object('delete', true) END) $$;
}
teardown { DROP FUNCTION sync; DROP TABLE t; DROP ROLE regress_sync_reader; }

session first
setup { BEGIN; }
step scope_of_table { SELECT * FROM sync(NULL::t, 11, 1, true); }
step whole_table { SELECT * FROM sync(NULL::t, 11, 1, false); }
step whole_partition { SELECT * FROM sync(NULL::t1, 11, 1, false); }
step as_reader { SET LOCAL ROLE regress_sync_reader; SELECT * FROM sync(NULL::t, 0, 1, false); }
step commit { COMMIT; }

session second
step scope_of_partition { SELECT * FROM sync(NULL::t1, 21, 1, true); }
step same_partition { SELECT * FROM sync(NULL::t1, 21, 1, false); }
step other_partition { SELECT * FROM sync(NULL::t2, 22, 2, false); }
step same_scope { SELECT * FROM sync(NULL::t, 21, 1, true); }
step show { SELECT id FROM t ORDER BY id; }

permutation scope_of_table scope_of_partition commit show
permutation scope_of_table same_partition commit show
permutation whole_table scope_of_partition commit show
permutation whole_partition same_scope commit show

permutation whole_partition other_partition commit show
permutation as_reader same_scope commit show
