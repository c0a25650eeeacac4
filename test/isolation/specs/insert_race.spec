# A call that finds no row, against a transaction that is inserting one.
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
  CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
}
teardown { DROP TABLE articles; DROP FUNCTION put, pass; }

session other
setup { BEGIN; }
step first { SELECT * FROM put('e3', 's3', 'first'); }
step plain_two { INSERT INTO articles (external_key, slug) VALUES ('e3', 's3'), ('e4', 's4'); }
step serializable { SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; }
step edit_1 { UPDATE articles SET title = 'edited' WHERE id = 1; }
step commit { COMMIT; }
step rollback { ROLLBACK; }

session caller
step rc { BEGIN ISOLATION LEVEL READ COMMITTED; }
step rr { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step ser { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step deferrable { ALTER TABLE articles ADD UNIQUE (id) DEFERRABLE; }
step trigger { CREATE TRIGGER pass BEFORE INSERT ON articles FOR EACH ROW EXECUTE FUNCTION pass(); }
step snapshot { SELECT count(*) FROM articles; }
step edit_2 { UPDATE articles SET title = 'edited' WHERE id = 2; }
step same_ext { SELECT * FROM put('e3', 's4', 'second'); }
step same_slug { SELECT * FROM put('e4', 's3', 'second'); }
step same_all { SELECT * FROM put('e3', 's3', 'first'); }
step unrelated { SELECT * FROM put('e4', 's4', 'second'); }
step done { COMMIT; SELECT external_key, slug, title FROM articles WHERE id > 2 ORDER BY id; }

# Either key finds the winner's row: updated. The same values: unchanged.
permutation rc first same_ext commit done
permutation rr first same_ext commit done
permutation ser first same_ext commit done
permutation rc first same_slug commit done
permutation rr first same_slug commit done
permutation ser first same_slug commit done
permutation rc first same_all commit done
permutation rr first same_all commit done
permutation ser first same_all commit done

# The same on tables where ON CONFLICT DO NOTHING will not serve. Above READ COMMITTED the
# collision could as well be a trigger's doing, so with one it is 23505.
permutation deferrable rc first same_slug commit done
permutation deferrable rr first same_slug commit done
permutation trigger rc first same_slug commit done
permutation trigger rr first same_slug commit done

# The other side gives up: inserted, at every level.
permutation rc first same_ext rollback done
permutation rr first same_ext rollback done
permutation ser first same_ext rollback done

# Each key turns out to belong to another new row: 23U01.
permutation rc plain_two same_ext commit done
permutation rr plain_two same_ext commit done
permutation ser plain_two same_ext commit done

# The race is lost without any wait, to a row that is newer than the snapshot.
permutation rc snapshot first commit same_slug done
permutation rr snapshot first commit same_slug done
permutation ser snapshot first commit same_slug done

# Both sides are serializable.
permutation ser serializable first same_ext commit done

# Both wrote to the table earlier, which would deadlock an upgrade to a table lock: updated.
permutation rc edit_1 edit_2 first same_slug commit done
permutation rr edit_1 edit_2 first same_slug commit done
permutation ser edit_1 edit_2 first same_slug commit done

# Other keys do not wait: inserted, at every level.
permutation rc first unrelated commit done
permutation rr first unrelated commit done
permutation ser first unrelated commit done
