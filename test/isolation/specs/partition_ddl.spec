# A call holds only the partitions that it uses, so the others are free to change.
# Each permutation has new tables, so its first call also reads their description.

setup
{
  CREATE TABLE t (part int, k int, v text, PRIMARY KEY (part, k)) PARTITION BY LIST (part);
  CREATE TABLE one PARTITION OF t FOR VALUES IN (1);
  CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
  INSERT INTO t VALUES (1, 1, 'old'), (2, 1, 'old');
  CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
  CREATE FUNCTION put(VARIADIC rows t[], OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    IF cardinality(rows) = 1 THEN
      outcome := (upsert_row('t', to_json(rows[1])::jsonb, ARRAY['*'])).action;
    ELSE
      SELECT string_agg(action, ' ') INTO outcome
      FROM upsert_rows('t', to_json(rows)::jsonb, ARRAY['*']);
    END IF;
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP FUNCTION put; DROP TABLE two, t; DROP FUNCTION cancel; }

session ddl
setup { BEGIN; }
step truncate_two { TRUNCATE two; }
step trigger_on_two
{
  CREATE TRIGGER cancel BEFORE INSERT OR UPDATE ON two FOR EACH ROW EXECUTE FUNCTION cancel();
}
step commit { COMMIT; }

session detacher
step detach_two { ALTER TABLE t DETACH PARTITION two CONCURRENTLY; }

session caller
setup { BEGIN; }
step row_in_one { SELECT * FROM put((1, 1, 'row')::t); }
step batch_in_one { SELECT * FROM put((1, 1, 'batch')::t, (1, 2, 'batch')::t); }
step row_in_two { SELECT * FROM put((2, 1, 'row')::t); }
step batch_in_two { SELECT * FROM put((2, 1, 'batch')::t, (2, 2, 'batch')::t); }
step done { COMMIT; SELECT * FROM t ORDER BY part, k; }

# Neither waits for the other.
permutation truncate_two row_in_one batch_in_one commit done
permutation row_in_one batch_in_one truncate_two commit done

# A call for that very partition waits, and then finds it empty: inserted.
permutation truncate_two row_in_two commit done

# The next call knows of a new trigger, even in a transaction that has the parent locked: skipped.
permutation row_in_one batch_in_one trigger_on_two commit row_in_two batch_in_two done

# A call that was waiting for the trigger's transaction has not reckoned with it: 40001, then skipped.
permutation trigger_on_two row_in_two commit row_in_two done
permutation trigger_on_two batch_in_two commit batch_in_two done

# A partition that is being detached is gone for a new snapshot, though its plans are cached: 23514.
permutation row_in_two batch_in_two detach_two row_in_two batch_in_two done commit
