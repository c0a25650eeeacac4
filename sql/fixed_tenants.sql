-- The two fixed functions where the unique index is wider than their key.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA fixed_tenants;
SET search_path = fixed_tenants, public;
SET client_min_messages = warning;

CREATE ROLE regress_tenant;
GRANT USAGE ON SCHEMA fixed_tenants TO regress_tenant;
CREATE FUNCTION school() RETURNS int STABLE LANGUAGE sql RETURN current_setting('app.school')::int;

-- A further column is matched on its default, which is worked out at each call.
CREATE TABLE school_configs (
  school_id int NOT NULL DEFAULT school(), scope text, kind text, value jsonb,
  UNIQUE (school_id, scope, kind));
CREATE TABLE articles (
  id serial, school_id int DEFAULT school(), external_key text, slug text, title text,
  UNIQUE (school_id, external_key), UNIQUE (slug, school_id));
SET app.school = 1;
SELECT merge_config_key('s', 'k', 'one', '1');  -- {"one": 1}
SELECT * FROM upsert_article_either_key('e', 's', 'One');  -- 1|e|s|One|inserted
SET app.school = 2;
SELECT merge_config_key('s', 'k', 'two', '2');  -- {"two": 2}
SELECT * FROM upsert_article_either_key('e', 's', 'Two');  -- 2|e|s|Two|inserted
SET app.school = 1;
SELECT merge_config_key('s', 'k', 'more', '1');  -- {"one": 1, "more": 1}
SELECT * FROM upsert_article_either_key('e', 't', 'One');  -- 1|e|t|One|updated

-- Without a default, two rows are a conflict, and one or none is no safer to guess.
ALTER TABLE school_configs ALTER school_id DROP DEFAULT;
INSERT INTO school_configs VALUES (2, 's', 'only two', '{}');
SELECT merge_config_key('s', 'k', 'a', '1');  -- 23U01
SELECT merge_config_key('s', 'only two', 'a', '1');  -- 42P10
SELECT merge_config_key('s', 'none', 'a', '1');  -- 42P10

-- A volatile default says nothing about whose row is meant.
ALTER TABLE school_configs ALTER school_id SET DEFAULT 2 + 0 * random();
SELECT merge_config_key('s', 'only two', 'a', '1');  -- 42P10

-- Row-level security can say it, but only to a caller whom it binds.
ALTER TABLE school_configs ALTER school_id DROP DEFAULT, ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON school_configs USING (school_id = school());
CREATE FUNCTION claim() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN NEW.school_id := school(); RETURN NEW; END $$;
CREATE TRIGGER claim BEFORE INSERT ON school_configs FOR EACH ROW EXECUTE FUNCTION claim();
GRANT SELECT, INSERT, UPDATE ON school_configs TO regress_tenant;
SET ROLE regress_tenant;
SELECT merge_config_key('s', 'k', 'rls', '1');  -- {"one": 1, "rls": 1, "more": 1}
SELECT merge_config_key('s', 'only two', 'mine', '1');  -- {"mine": 1}
SET app.school = 2;
SELECT merge_config_key('s', 'k', 'rls', '2');  -- {"rls": 2, "two": 2}
RESET ROLE;
SELECT merge_config_key('s', 'k', 'a', '1');  -- 23U01
SELECT merge_config_key('s', 'none', 'a', '1');  -- 42P10
TABLE school_configs ORDER BY school_id, kind;
DROP TABLE school_configs;

-- Nor is a date or time matched on its default: tomorrow's call would start a new document.
CREATE TABLE school_configs (
  day date DEFAULT current_date, scope text, kind text, value jsonb, UNIQUE (scope, kind, day));
SELECT merge_config_key('s', 'k', 'a', '1');  -- 42P10
ALTER TABLE school_configs ALTER day TYPE timestamptz, ALTER day SET DEFAULT now();
SELECT merge_config_key('s', 'k', 'a', '1');  -- 42P10

-- An index on exactly the key's columns makes the wider one irrelevant.
CREATE UNIQUE INDEX ON school_configs (kind, scope);
SELECT merge_config_key('s', 'k', 'a', '1');  -- {"a": 1}
SELECT merge_config_key('s', 'k', 'b', '2');  -- {"a": 1, "b": 2}

DROP SCHEMA fixed_tenants CASCADE;
DROP ROLE regress_tenant;
