# Two saves of different keys to one document keep both, whether or not its row exists yet.
# At the two higher levels the second save is 40001, and loses nothing silently either.

setup
{
  CREATE TABLE school_configs (scope text, kind text, value jsonb);
  CREATE UNIQUE INDEX by_kind ON school_configs (scope, kind);
  CREATE FUNCTION save(key text, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    outcome := merge_config_key('school', 'display_settings', key, '1');
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP TABLE school_configs; DROP FUNCTION save; }

session other
step existing { SELECT * FROM save('editorDayCutover'); }
step no_index { DROP INDEX by_kind; }
step first { BEGIN; SELECT * FROM save('assignmentDeadlineFormat'); }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step second { SELECT * FROM save('signageDesign'); }
step done { COMMIT; SELECT value FROM school_configs; }

permutation rc existing first second commit done
permutation rr existing first second commit done
permutation ser existing first second commit done
permutation rc first second commit done
permutation rr first second commit done
permutation ser first second commit done
permutation rc first second rollback done
permutation rr first second rollback done
permutation ser first second rollback done

# Without a unique index the table lock does the work. Above READ COMMITTED it cannot protect a
# first save: 0A000.
permutation rc no_index existing first second commit done
permutation rr no_index existing first second commit done
permutation ser no_index existing first second commit done
permutation rc no_index first second commit done
permutation rr no_index first second commit done
permutation ser no_index first second commit done
