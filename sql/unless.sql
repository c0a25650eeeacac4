-- The option unless, which skips a matched row that has all of some values.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA unless;
SET search_path = unless, public;
SET client_min_messages = warning;
SET datestyle = ISO;
\set ECHO none
\i sql/feed_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, title text, status text, locked bool);
INSERT INTO t VALUES (1, 'a', 'closed', true), (2, 'a', 'open', true), (3, 'a', NULL, false), (4, 'a', 'closed', false);

-- It tests the stored row, so a row may be closed, and a new row may be born closed.
SELECT apply('[{"id": 1, "title": "b"}, {"id": 2, "title": "b"}, {"id": 3, "status": "closed"}, {"id": 3, "title": "b"},
               {"id": 5, "status": "closed"}]', '{"unless": {"status": "closed"}}');
                                                       -- skipped, updated, updated, skipped, inserted
UPDATE t SET title = 'a', status = CASE id WHEN 3 THEN NULL ELSE status END;

-- Several columns must all have their values. A list gives alternatives, and null matches NULL.
SELECT apply('[{"id": 1, "title": "c"}, {"id": 2, "title": "c"}, {"id": 3, "title": "c"}, {"id": 4, "title": "c"}]',
             '{"unless": {"status": ["closed", null], "locked": false}}');  -- updated, updated, skipped, skipped
SELECT apply('[{"id": 1, "title": "d"}]', '{"unless": {"status": []}}');  -- updated

-- With only_if, a row must pass both. Neither column has to be returned.
SELECT apply('[{"id": 1, "title": "e"}, {"id": 2, "title": "e"}, {"id": 3, "title": "e"}]',
             '{"only_if": {"locked": true}, "unless": {"status": "closed"}, "returning": []}');  -- skipped, updated, skipped

-- It guards deletes, also those of a sync.
SELECT apply('[{"id": 1, "op": "d"}, {"id": 3, "op": "d"}]', '{"unless": {"status": "closed"}, "delete_when": {"op": "d"}}');
                                                                                   -- skipped, deleted
SELECT action, (coalesce(new, old)).id
FROM upsert_sync(NULL::t, '[{"id": 1, "title": "f"}]', '{id}', '{"unless": {"status": "closed"}}') ORDER BY 2;
                                                                -- skipped, deleted, skipped, skipped

SELECT error_of('[]', '{"unless": {}}');
SELECT error_of('[]', '{"unless": "closed"}');
SELECT error_of('[]', '{"unless": {"state": "closed"}}');
SELECT error_of('[]', '{"unless": {"locked": "maybe"}}');
SELECT error_of('[]', '{"only_if": {"status": {"not": "closed"}}}');

DROP SCHEMA unless CASCADE;
