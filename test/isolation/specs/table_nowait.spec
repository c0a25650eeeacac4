# table_nowait waits for no part of a table, not even in the call that first reads its description.
# Each permutation has new tables, so nothing is cached.

setup
{
  CREATE TABLE parted (k int PRIMARY KEY) PARTITION BY LIST (k);
  CREATE TABLE one PARTITION OF parted FOR VALUES IN (1);
  CREATE TABLE two PARTITION OF parted FOR VALUES IN (2);
  CREATE TABLE plain (k int PRIMARY KEY);
}
teardown { DROP TABLE parted, plain; }

session other
setup { BEGIN; }
step lock_partition { LOCK TABLE two; }
step reindex { REINDEX INDEX plain_pkey; }
step commit { COMMIT; }

session caller
setup { SET article_upsert.locking = 'table_nowait'; }
step parted { SELECT action FROM upsert_row('parted', jsonb_build_object('k', 1), ARRAY['k']); }
step plain { SELECT action FROM upsert_row('plain', jsonb_build_object('k', 1), ARRAY['k']); }

permutation lock_partition parted commit parted
permutation reindex plain commit plain
