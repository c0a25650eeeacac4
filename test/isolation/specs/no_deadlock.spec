# Single calls that would deadlock if one of them waited while holding a row it does not need.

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

session swapper
setup { BEGIN; }
step swap
{
  UPDATE articles SET external_key = NULL, slug = NULL;
  UPDATE articles SET external_key = 'e' || 3 - id, slug = 's' || 3 - id;
}
step lock_2 { UPDATE articles SET title = 'edited' WHERE id = 2; }
step lock_1 { UPDATE articles SET title = 'edited' WHERE id = 1; }
step drop_key { ALTER TABLE articles DROP CONSTRAINT articles_slug_key; }
step commit { COMMIT; }

session one
step e1_s1 { SELECT * FROM put('e1', 's1', 'one'); }
step e1_s2 { SELECT * FROM put('e1', 's2', 'one'); }

session two
step e2_s2 { SELECT * FROM put('e2', 's2', 'two'); }
step show { SELECT * FROM articles ORDER BY id; }

# Each waits for a row that then has the other's keys, and must let go of it: both updated.
permutation swap e1_s1 e2_s2(e1_s1) commit show

# A conflict locks neither row, so it cannot cross a writer of both: 23U01.
permutation lock_2 e1_s2 lock_1 commit show

# Both get their first lock at once, and then find that they need the table lock: both updated.
permutation drop_key e1_s1 e2_s2(e1_s1) commit show
