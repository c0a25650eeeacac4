-- The option delete_when as the bare name of a field.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA delete_marks;
SET search_path = delete_marks, public;
SET client_min_messages = warning;
SET datestyle = ISO;
\set ECHO none
\i sql/feed_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, v int);
INSERT INTO t VALUES (1, 1), (2, 2);
SELECT apply('[{"id": 1, "deleted_at": "2026-03-01T10:00Z"}, {"id": 2, "deleted_at": null}, {"id": 3},
               {"id": 4, "deleted_at": 1700001215}]', '{"delete_when": "deleted_at"}');
                                                           -- deleted, unchanged, inserted, unmatched

-- No row matches here, so a delete is "unmatched", and anything else is "inserted".
CREATE FUNCTION deletes(data text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  action text;
BEGIN
  DELETE FROM t;
  EXECUTE format($query$SELECT action FROM upsert(NULL::t, %s, '{id}', '{"delete_when": "gone"}')$query$, data) INTO action;
  RETURN action = 'unmatched';
END $$;
CREATE DOMAIN amount AS numeric(4, 2);
SELECT deletes(format('%L::jsonb', input)), deletes(as_record(input)), string_agg(value::text, ' ')
FROM jsonb_array_elements('[null, "", " \t", false, "f", "FALSE", " no ", "off", "n", 0, 0.00, "0",
                            true, "t", 1, -1, 0.5, "x", "o", "null", "2026-03-01", {}, [], {"at": 1}]') value,
     jsonb_build_object('id', 1, 'gone', value) input
GROUP BY 1, 2 ORDER BY 1, 2;
SELECT deletes(format('(SELECT q FROM (SELECT 1 AS id, %s AS gone) q)', value)), string_agg(value, ', ')
FROM unnest(ARRAY['NULL::timestamptz', '0::int2', '0::float8', '0::amount', $$' '::char(3)$$, $$jsonb 'null'$$, $$json '""'$$,
                  $$json 'false'$$, $$B'0'$$, 'now()', 'current_date', '1::amount', $$jsonb '"x"'$$, $$B'1'$$]) value
GROUP BY 1 ORDER BY 1;

-- From a table, and with the same name as the column that marks a row.
DROP TABLE t;
CREATE TABLE t (id int PRIMARY KEY, v int, deleted_at timestamptz);
INSERT INTO t VALUES (1, 1, NULL), (2, 2, '2026-01-01'), (3, 3, NULL);
CREATE TABLE staging AS SELECT * FROM (VALUES (1, '9', '2026-03-01'), (2, '9', ''), (3, '3', NULL)) q (id, v, deleted_at);
SELECT action, (new).v, (new).deleted_at = now()
FROM upsert(NULL::t, 'staging'::regclass, '{id}', '{"delete_when": "deleted_at", "soft_delete": "deleted_at"}');
                                                    -- deleted|1|t, updated|9|NULL, unchanged|3|NULL

-- The field can be renamed, and skip_nulls makes no difference. Two fields for it are 42701.
SELECT apply('[{"id": 2, "deletedAt": null}, {"id": 2, "deletedAt": true, "gone": false}, {"id": 2, "deletedAt": true}]',
             '{"delete_when": "gone", "rename": {"deletedAt": "gone"}, "skip_nulls": true, "returning": "id"}')
LIMIT 3;  -- unchanged, 42701, deleted

SELECT error_of('[]', '{"delete_when": ""}');
SELECT error_of('[]', '{"delete_when": ["gone"]}');
SELECT error_of('[]', '{"delete_when": "{\"op\": \"d\"}"}');
SELECT error_of('[]', '{"delete_when": "id"}');
SELECT error_of($$upsert_sync(NULL::t, '[]', '{id}', '{"delete_when": "gone"}')$$);

DROP SCHEMA delete_marks CASCADE;
