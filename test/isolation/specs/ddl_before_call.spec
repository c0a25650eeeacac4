# DDL that commits while a call, with its statements cached, waits for the table.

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
  CREATE FUNCTION put_all(title text) RETURNS SETOF upsert_result LANGUAGE plpgsql AS $$
  BEGIN
    RETURN QUERY SELECT * FROM upsert_rows(
      'articles', (SELECT jsonb_agg(r) FROM (VALUES ('s1', title), ('s2', title)) r (slug, title)),
      ARRAY['slug'], return_columns => ARRAY['*']);
  EXCEPTION WHEN OTHERS THEN
    RETURN NEXT (NULL::bigint, SQLSTATE, NULL::text, NULL::jsonb, NULL::jsonb);
  END $$;
  CREATE ROLE regress_ddl_caller;
  GRANT ALL ON articles, articles_id_seq TO regress_ddl_caller;
}
teardown
{
  SET client_min_messages = warning;
  DROP TABLE IF EXISTS articles, old_articles;
  DROP FUNCTION put, put_all;
  DROP ROLE regress_ddl_caller;
}

session other
step lock { BEGIN; LOCK articles; }
step add_column { ALTER TABLE articles ADD extra int DEFAULT 1; }
step drop_column { ALTER TABLE articles DROP title; }
step retype { ALTER TABLE articles ALTER title TYPE varchar(3), ALTER id TYPE bigint; }
step swap_columns
{
  ALTER TABLE articles RENAME slug TO was_slug;
  ALTER TABLE articles RENAME external_key TO slug;
  ALTER TABLE articles RENAME was_slug TO external_key;
}
step swap_table
{
  ALTER TABLE articles RENAME TO old_articles;
  CREATE TABLE articles (id int DEFAULT 1, external_key text UNIQUE, slug text UNIQUE, title text);
  GRANT ALL ON articles TO regress_ddl_caller;
}
step drop_table { DROP TABLE articles; }
step drop_key { ALTER TABLE articles DROP CONSTRAINT articles_slug_key; }
step truncate { TRUNCATE articles; }
step revoke { REVOKE UPDATE ON articles FROM regress_ddl_caller; }
step policy { ALTER TABLE articles ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON articles USING (id > 1); }
step commit { COMMIT; }

session caller
setup
{
  SET ROLE regress_ddl_caller;
  DO $$ BEGIN
    PERFORM put('e1', 's1', 'one'), put_all('two');
  END $$;
}
step fixed { SELECT * FROM put('e1', 's1', 'new'); }
step batch { SELECT action, record FROM put_all('new'); }
teardown { RESET ROLE; }

# updated
permutation lock add_column fixed commit
permutation lock add_column batch commit
permutation lock retype fixed commit
permutation lock drop_key fixed commit

# inserted
permutation lock swap_columns fixed commit
permutation lock swap_table fixed commit
permutation lock truncate fixed commit

# 42703, 42P01, 42P10, 42501, 23505
permutation lock drop_column fixed commit
permutation lock drop_table fixed commit
permutation lock drop_key batch commit
permutation lock revoke fixed commit
permutation lock policy fixed commit
