-- merge_config_key on the table that it was written for.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA config;
SET search_path = config, public;
SET client_min_messages = warning;

CREATE TABLE school_configs (
  id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope text  NOT NULL,
  kind  text  NOT NULL,
  value jsonb NOT NULL DEFAULT '{}',
  UNIQUE (scope, kind));

-- A save replaces one top-level key, whole, and keeps the others.
SELECT merge_config_key('school', 'display', 'a', '{"x": 1}');  -- {"a": {"x": 1}}
SELECT merge_config_key('school', 'display', 'b', '2');  -- {"a": {"x": 1}, "b": 2}
SELECT merge_config_key('school', 'display', 'a', '{"y": 3}');  -- {"a": {"y": 3}, "b": 2}

-- Scope and kind together pick the row.
SELECT merge_config_key('school', 'other', 'c', '[1]');  -- {"c": [1]}
SELECT merge_config_key('class', 'display', 'd', '"text"');  -- {"d": "text"}
SELECT id, scope, kind FROM school_configs ORDER BY id;  -- 1|school, 2|school, 3|class

-- The key is literal, and JSON null is a value.
SELECT merge_config_key('school', 'other', 'c.0', 'true');  -- {"c": [1], "c.0": true}
SELECT merge_config_key('school', 'other', 'c', 'null');  -- {"c": null, "c.0": true}
SELECT merge_config_key('odd', 'keys', '', '1');  -- {"": 1}
SELECT merge_config_key('odd', 'keys', '{a,"b"}', '2');  -- {"": 1, "{a,\"b\"}": 2}

-- Saving what is there returns the document and leaves the row where it is.
SELECT ctid AS before FROM school_configs WHERE id = 3 \gset
SELECT merge_config_key('class', 'display', 'd', '"text"');  -- {"d": "text"}
SELECT ctid = :'before' FROM school_configs WHERE id = 3;  -- t

SELECT merge_config_key(NULL, 'k', 'key', '1');  -- 22004
SELECT merge_config_key('s', NULL, 'key', '1');  -- 22004
SELECT merge_config_key('s', 'k', NULL, '1');  -- 22004
SELECT merge_config_key('s', 'k', 'key', NULL);  -- 22004

-- A stored SQL NULL or JSON null is an empty document. Any other non-object is kept for its owner.
TRUNCATE school_configs;
ALTER TABLE school_configs ALTER value DROP NOT NULL;
INSERT INTO school_configs (scope, kind, value) VALUES
  ('s', 'sql null', NULL), ('s', 'json null', 'null'), ('s', 'string', '"{\"a\": 1}"'),
  ('s', 'array', '[]'), ('s', 'number', '1'), ('s', 'boolean', 'false');
SELECT merge_config_key('s', 'sql null', 'b', '2');  -- {"b": 2}
SELECT merge_config_key('s', 'json null', 'b', '2');  -- {"b": 2}
SELECT merge_config_key('s', 'string', 'b', '2');  -- 22023
SELECT merge_config_key('s', 'array', 'b', '2');  -- 22023
SELECT merge_config_key('s', 'number', 'b', '2');  -- 22023
SELECT merge_config_key('s', 'boolean', 'b', '2');  -- 22023
SELECT kind, value FROM school_configs ORDER BY id;

-- Only a first save starts from the column's default.
ALTER TABLE school_configs ALTER value SET DEFAULT '{"a": 0, "z": 0}';
SELECT merge_config_key('s', 'first', 'a', '1');  -- {"a": 1, "z": 0}
SELECT merge_config_key('s', 'sql null', 'a', '1');  -- {"a": 1, "b": 2}
ALTER TABLE school_configs ALTER value DROP DEFAULT;
SELECT merge_config_key('s', 'no default', 'a', '1');  -- {"a": 1}

-- The result is the document as stored, after the table's triggers.
CREATE FUNCTION sign() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN NEW.value := NEW.value || jsonb_build_object('by', TG_OP); RETURN NEW; END $$;
CREATE TRIGGER sign BEFORE INSERT OR UPDATE ON school_configs FOR EACH ROW EXECUTE FUNCTION sign();
SELECT merge_config_key('s', 'signed', 'a', '1');  -- {"a": 1, "by": "INSERT"}
SELECT merge_config_key('s', 'signed', 'a', '2');  -- {"a": 2, "by": "UPDATE"}

DROP SCHEMA config CASCADE;
