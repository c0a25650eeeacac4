# DDL against a call that is under way. The call waits for a row that is being deleted, and so
# has to look again and insert after the DDL has begun.

setup
{
  CREATE SCHEMA live;
  CREATE TABLE live.t (k int, v text);
  CREATE UNIQUE INDEX by_k ON live.t (k);
  CREATE TABLE live.parted (k int PRIMARY KEY, v text) PARTITION BY LIST (k);
  CREATE TABLE live.one PARTITION OF live.parted FOR VALUES IN (1);
  CREATE TABLE live.two (k int PRIMARY KEY, v text);
  INSERT INTO live.t VALUES (1, 'old');
  INSERT INTO live.parted VALUES (1);
  INSERT INTO live.two VALUES (2);
  CREATE VIEW rows AS TABLE live.t;
  CREATE FUNCTION data(k int) RETURNS jsonb RETURN jsonb_build_object('k', k, 'v', 'new');
  CREATE FUNCTION put(target regclass, k int, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    outcome := (upsert_row(target, data(k), ARRAY['k'])).action;
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown
{
  SET client_min_messages = warning;
  DROP SCHEMA IF EXISTS live, retired CASCADE;
  DROP FUNCTION put, data;
}

session deleter
setup { BEGIN; DELETE FROM live.t; DELETE FROM live.one; }
step commit { COMMIT; }

session caller
step call { SELECT * FROM put('live.t', 1); }
step batch { SELECT action FROM upsert_rows('live.t', jsonb_build_array(data(1), data(2)), ARRAY['k']); }
step parted { SELECT * FROM put('live.parted', 1); }
step next { SELECT * FROM put('live.t', 1); }
step next_parted { SELECT * FROM put('live.parted', 2); }

session ddl
step add_column { ALTER TABLE live.t ADD extra int; }
step create_index { CREATE UNIQUE INDEX CONCURRENTLY ON live.t (v); }
step reindex { REINDEX INDEX CONCURRENTLY live.by_k; }
step drop_index { DROP INDEX CONCURRENTLY live.by_k; }
step attach { ALTER TABLE live.parted ATTACH PARTITION live.two FOR VALUES IN (2); }
step swap_schema
{
  ALTER SCHEMA live RENAME TO retired;
  CREATE SCHEMA live CREATE TABLE t (k int UNIQUE, v text);
}
step inherit { CREATE TABLE live.heir () INHERITS (live.t); INSERT INTO live.heir VALUES (1, 'heir'); }
step show_new { SELECT * FROM live.t; }
step show { SELECT * FROM rows ORDER BY k, v; }

# These wait for the call, which inserts. The next call finds its row, or has lost its key.
permutation call add_column(call) commit show next
permutation call create_index(call) commit show next
permutation call reindex(call) commit show next
permutation call drop_index(call) commit show next

# These do not wait. The call writes to the table that it locked, and to no other.
permutation call swap_schema commit show show_new
permutation batch swap_schema commit show show_new
permutation call inherit commit show next
permutation parted attach commit next_parted
