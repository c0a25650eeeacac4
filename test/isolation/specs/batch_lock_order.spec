# A batch never waits for a row while it holds a later one, even if that row changed after the
# lookup. It is stopped between its lookup and its locks by an insert that is then rolled back.

setup
{
  CREATE TABLE t (k int PRIMARY KEY, v text);
  INSERT INTO t VALUES (1, 'old'), (2, 'old');
}
teardown { DROP TABLE t; }

session gate
step close { BEGIN; INSERT INTO t VALUES (0, 'gate'); }
step open { ROLLBACK; }

session batch
step batch
{
  SELECT ord, action, (old).v
  FROM upsert(NULL::t, ARRAY[(0, 'batch'), (1, 'batch'), (2, 'old')]::t[], ARRAY['k']);
}
step show { SELECT * FROM t ORDER BY k; }

session writer
step change_1 { UPDATE t SET v = 'first' WHERE k = 1; }
step hold_1 { BEGIN; UPDATE t SET v = 'second' WHERE k = 1; }
step free_rows { SELECT k FROM t WHERE k = 2 FOR UPDATE SKIP LOCKED; }
step commit { COMMIT; }

# While the batch waits for row 1, row 2 is free.
permutation close batch change_1 hold_1 open free_rows commit show

# A changed row that nobody holds is simply taken.
permutation close batch change_1 open show
