# A batch never waits for a row while it holds a later one, even if that row changed after the
# lookup. It is stopped between its lookup and its locks by an insert that is then rolled back.

setup
{
  CREATE TABLE t (k int PRIMARY KEY, v text);
  INSERT INTO t VALUES (1, 'old'), (2, 'old');
  CREATE TABLE two_keys (k int PRIMARY KEY, u int UNIQUE, v text);
  INSERT INTO two_keys VALUES (1, 1, 'old'), (2, NULL, 'old'), (3, 3, 'old');
}
teardown { DROP TABLE t, two_keys; }

session gate
step close { BEGIN; INSERT INTO t VALUES (0, 'gate'); }
step close_two_keys { BEGIN; INSERT INTO two_keys VALUES (0); }
step open { ROLLBACK; }

session batch
step batch
{
  SELECT ord, action, (old).v
  FROM upsert(NULL::t, ARRAY[(0, 'batch'), (1, 'batch'), (2, 'old')]::t[], ARRAY['k']);
}
step mixed
{
  SELECT ord, action
  FROM upsert(NULL::two_keys,
              ARRAY[(0, 0, 'new'), (1, 1, 'new'), (2, NULL, 'new'), (3, 3, 'new')]::two_keys[],
              ARRAY['k', 'u']);
}
step show { SELECT * FROM t ORDER BY k; }

session writer
step change_1 { UPDATE t SET v = 'first' WHERE k = 1; }
step hold_1 { BEGIN; UPDATE t SET v = 'second' WHERE k = 1; }
step free_rows { SELECT k FROM t WHERE k = 2 FOR UPDATE SKIP LOCKED; }
step change_second { UPDATE two_keys SET v = 'first' WHERE k = 2; }
step hold_second { BEGIN; SELECT k FROM two_keys WHERE k = 2 FOR UPDATE; }
step free_third { SELECT k FROM two_keys WHERE k = 3 FOR UPDATE SKIP LOCKED; }
step commit { COMMIT; }

# While the batch waits for row 1, row 2 is free.
permutation close batch change_1 hold_1 open free_rows commit show

# A changed row that nobody holds is simply taken.
permutation close batch change_1 open show

# The second attempt keeps the order too, although row 2 matches fewer keys: row 3 is free.
permutation close_two_keys mixed change_second hold_second open free_third commit
