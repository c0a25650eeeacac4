# A call that finds a row, against a transaction that changes or deletes rows.
# Comments give the outcome at READ COMMITTED. A lost race is 40001 at the two higher levels.

setup
{
  CREATE TABLE articles (
    id serial PRIMARY KEY, external_key text UNIQUE, slug text UNIQUE, title text);
  INSERT INTO articles VALUES (DEFAULT, 'e1', 's1', 'old'), (DEFAULT, 'e2', 's2', 'old');
  CREATE FUNCTION put(ext text, slug text, title text, OUT outcome text) LANGUAGE plpgsql AS $$
  BEGIN
    outcome := (upsert_article_either_key(ext, slug, title)).action;
  EXCEPTION WHEN OTHERS THEN
    outcome := SQLSTATE;
  END $$;
}
teardown { DROP TABLE articles; DROP FUNCTION put; }

session other
setup { BEGIN; }
step edit { UPDATE articles SET title = 'edited' WHERE id = 1; }
step delete { DELETE FROM articles WHERE id = 1; }
step insert_e1 { INSERT INTO articles VALUES (DEFAULT, 'e1', 's9', 'again'); }
step insert_s3 { SELECT * FROM put('e3', 's3', 'first'); }
step move_to_s3 { SELECT * FROM put('e1', 's3', 'moved'); }
step move_away { UPDATE articles SET external_key = 'e9', slug = 's9' WHERE id = 1; }
step reference { SELECT id FROM articles WHERE id = 1 FOR KEY SHARE; }
step lock_now { SELECT id FROM articles WHERE id = 1 FOR UPDATE NOWAIT; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step e1_s1_old { SELECT * FROM put('e1', 's1', 'old'); }
step e1_s1 { SELECT * FROM put('e1', 's1', 'new'); }
step e1_s3 { SELECT * FROM put('e1', 's3', 'new'); }
step e2_s1 { SELECT * FROM put('e2', 's1', 'new'); }
step e2_s2 { SELECT * FROM put('e2', 's2', 'new'); }
step e3_s1 { SELECT * FROM put('e3', 's1', 'new'); }
step e3_s3 { SELECT * FROM put('e3', 's3', 'new'); }
step done { COMMIT; SELECT external_key, slug, title FROM articles ORDER BY id; }

# The comparison is with the row as it is once locked: updated, not unchanged.
permutation rc edit e1_s1_old commit done
permutation rr edit e1_s1_old commit done
permutation ser edit e1_s1_old commit done

# The row is deleted: inserted. Or it is not after all: updated, at every level.
permutation rc delete e1_s1 commit done
permutation rr delete e1_s1 commit done
permutation ser delete e1_s1 commit done
permutation rc delete e1_s1 rollback done
permutation rr delete e1_s1 rollback done
permutation ser delete e1_s1 rollback done

# It is deleted, and its key given to a new row: that one is updated.
permutation rc delete insert_e1 e1_s1 commit done
permutation rr delete insert_e1 e1_s1 commit done
permutation ser delete insert_e1 e1_s1 commit done

# A key change against an insert of that key: 23U01. If the insert is undone: updated.
permutation rc insert_s3 e1_s3 commit done
permutation rr insert_s3 e1_s3 commit done
permutation ser insert_s3 e1_s3 commit done
permutation rc insert_s3 e1_s3 rollback done
permutation rr insert_s3 e1_s3 rollback done
permutation ser insert_s3 e1_s3 rollback done

# An insert against a key change to its key: the changed row is updated.
permutation rc move_to_s3 e3_s3 commit done
permutation rr move_to_s3 e3_s3 commit done
permutation ser move_to_s3 e3_s3 commit done

# The row gives up the key that found it: inserted, and no lock on that row is left behind.
permutation rc move_to_s3 e3_s1 commit lock_now done
permutation rr move_to_s3 e3_s1 commit lock_now done
permutation ser move_to_s3 e3_s1 commit lock_now done
permutation rc move_away e1_s1 commit lock_now done

# A conflict in the committed state is reported without a wait: 23U01, at every level.
permutation rc move_to_s3 e2_s1 commit done
permutation rr move_to_s3 e2_s1 commit done
permutation ser move_to_s3 e2_s1 commit done

# Another row does not wait, nor does a same-key update for a foreign key's check: updated.
permutation rc edit reference e2_s2 commit done
permutation rr edit reference e2_s2 commit done
permutation ser edit reference e2_s2 commit done
permutation rc reference e1_s1 commit done
permutation rc edit e1_s1 commit reference done

# A key change does wait for that check, holding no weaker lock that would stop its owner: updated.
permutation rc reference e1_s3 edit commit done

# An unchanged row stays locked until the caller's transaction ends.
permutation rc e1_s1_old delete done commit
