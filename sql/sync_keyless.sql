-- The option keyless of upsert_sync, for the new lines of an edit form.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA sync_keyless;
SET search_path = sync_keyless, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/sync_helpers.psql
\set ECHO all

CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY (START 11) PRIMARY KEY, order_id int, text text, qty int);
CREATE PROCEDURE start_again() LANGUAGE sql AS $$
  TRUNCATE t RESTART IDENTITY;
  INSERT INTO t OVERRIDING SYSTEM VALUE VALUES (1, 7, 'a'), (2, 7, 'b'), (3, 8, 'c');
$$;
\set form '{"scope": {"order_id": 7}, "keyless": "insert"}'

CALL start_again();
SELECT sync('1 ,,new', '{"scope": {"order_id": 7}}');  -- 22004
SELECT sync('1 ,,new', :'form'::jsonb || '{"dry_run": true}');  -- 2 inserted, deleted 2
SELECT sync('1 ,,new', :'form');  -- 2 inserted, deleted 2
TABLE stored;  -- 1,7,a 11,7,new 3,8,c

-- Equal inputs are no duplicates, and none matches a row that looks like it. Ids follow the input.
CALL start_again();
SELECT sync(',,z ,,a ,,z', :'form');  -- 1 inserted, 2 inserted, 3 inserted, deleted 1, deleted 2
TABLE stored;  -- 11,7,z 12,7,a 13,7,z 3,8,c
CALL start_again();
SELECT count(*), bool_and((new).id = ord + 10)
FROM upsert_sync(NULL::t, ARRAY(SELECT q FROM (SELECT repeat('x', 1000) AS text FROM generate_series(1, 20000)) q), '{id}',
                 '{"keyless": "insert", "delete": false, "returning": "id"}');  -- 20000|t

-- A bad new line is a plain reject. But an input whose key is unreadable, or may be misspelt, fails the call.
CALL start_again();
SELECT sync('1 ,,new,x', :'form'::jsonb || '{"max_rejects": 1}');  -- 2 22P02, deleted 2
SELECT sync('x,,new', :'form'::jsonb || '{"max_rejects": 1}');  -- 22P02
SELECT sync('[{"Id": 1}]', :'form'::jsonb || '{"max_rejects": 1}');  -- 42703

-- A null id needs skip_nulls.
SELECT sync('1 null,,new', :'form');  -- 22004
SELECT sync('1 null,,new', :'form'::jsonb || '{"skip_nulls": true}');  -- 2 inserted
SELECT sync('1 11 ,,new', :'form'::jsonb || '{"insert": false}');  -- 3 unmatched

-- The columns of scope and within do not count as a key that is given.
CREATE UNIQUE INDEX ON t (order_id, id);
CREATE UNIQUE INDEX ON t (order_id, qty);
CALL start_again();
SELECT sync('1 ,,new', :'form', '{"order_id,id","order_id,qty"}');  -- 2 inserted, deleted 2
SELECT sync(',8,new', '{"within": "order_id", "keyless": "insert"}', '{"order_id,id"}');  -- 1 inserted, deleted 3
SELECT sync(',8,new', '{"keyless": "insert"}', '{"order_id,id"}');  -- 22004

-- The table must generate one of the keys.
\set VERBOSITY default
SELECT FROM upsert_sync(NULL::t, '{"text": "new"}', '{"order_id,qty"}', :'form');
SELECT FROM upsert_sync(NULL::t, '{"text": "new"}', '{id}');
SELECT FROM upsert_sync(NULL::t, '{"id": null}', '{id}', :'form');

DROP SCHEMA sync_keyless CASCADE;
