# A call waits for the default partition, whose holder moves the wanted rows to a new partition.

setup
{
  CREATE TABLE t (part int, k int, v text, PRIMARY KEY (part, k)) PARTITION BY LIST (part);
  CREATE TABLE rest PARTITION OF t DEFAULT;
  CREATE TABLE one (LIKE t);
  INSERT INTO t VALUES (1, 1, 'old'), (1, 2, 'old');
}
teardown { DROP TABLE one, t; }

session mover
setup { BEGIN; LOCK TABLE rest; }
step move
{
  WITH moved AS (DELETE FROM rest RETURNING *) INSERT INTO one TABLE moved;
  ALTER TABLE t ATTACH PARTITION one FOR VALUES IN (1);
  COMMIT;
}

session caller
step row
{
  SELECT action FROM upsert(NULL::t, ROW(1, 1, 'new')::t, ARRAY['*'], jsonb_build_object('insert', false));
}
step batch
{
  SELECT action
  FROM upsert(NULL::t, ARRAY[(1, 1, 'new'), (1, 2, 'old')]::t[], ARRAY['*'],
              jsonb_build_object('insert', false));
}
step sync
{
  SELECT action
  FROM upsert_sync(NULL::t, ARRAY[(1, 1, 'new')]::t[], ARRAY['*'],
                   jsonb_build_object('scope', jsonb_build_object('part', 1), 'insert', false));
}
step show { SELECT tableoid::regclass, * FROM t ORDER BY k; }

# Each finds the rows in their new place.
permutation row move show
permutation batch move show
permutation sync move show
