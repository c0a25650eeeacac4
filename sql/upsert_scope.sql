-- The option scope of upsert. The spec scope_moves has a race.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_scope;
SET search_path = upsert_scope, public;
SET client_min_messages = warning;
SET datestyle = ISO;
\set ECHO none
\i sql/feed_helpers.psql
\set ECHO all

CREATE TABLE t (id int PRIMARY KEY, tenant int, code text UNIQUE, v int);
INSERT INTO t VALUES (1, 1, 'a', 0), (2, 2, 'b', 0), (3, NULL, 'c', 0);

-- A row outside the scope is no match, by any key, and is not shown.
SELECT apply('[{"id": 1, "v": 9}, {"id": 9, "code": "a"}, {"id": 3}, {"id": 2, "code": "a"}, {"id": 1, "code": "c"}]',
             '{"scope": {"tenant": 2}}', '{id,code}');  -- 23505 five times, the fourth with its own row 2
SELECT * FROM upsert(NULL::t, '{"id": 1}', '{id}', '{"scope": {"tenant": 2}, "max_rejects": 1}');
SELECT apply('[{"id": 1, "v": 9}, {"id": 1, "op": "d"}, {"code": "c", "op": "d"}]',
             '{"scope": {"tenant": 2}, "insert": false, "delete_when": {"op": "d"}}', '{id,code}');  -- unmatched three times

-- Inputs get the scope's values. One with others is 22023, even if it deletes.
SELECT apply('[{"id": 4}, {"id": 2, "v": 1}, {"id": 4, "tenant": "2", "v": 1}, {"id": 2, "tenant": 1}, {"id": 2, "tenant": null},
               {"id": 2, "tenant": 1, "op": "d"}, {"id": 4, "op": "d"}]', '{"scope": {"tenant": 2}, "delete_when": {"op": "d"}}');
                                               -- inserted, updated twice, 22023 three times, deleted
SELECT error_of('{"id": 2, "tenant": 1}', '{"scope": {"tenant": 2}}');

-- null matches NULL, several columns count together, and a cached plan serves any values.
SELECT apply('[{"id": 3, "v": 1}, {"id": 2, "v": 5}, {"id": 5}]', '{"scope": {"tenant": null}}');  -- updated, 23505, inserted
SELECT scope, string_agg((new).id::text, ' ')
FROM jsonb_array_elements('[{"tenant": 1}, {"tenant": 2}, {"tenant": null}, {"tenant": 7}, {"tenant": null, "v": 1},
                            {"tenant": 2, "v": 1}, {"tenant": 1, "v": 1}]') WITH ORDINALITY s (scope, n),
     upsert(NULL::t, '[{"id": 1}, {"id": 2}, {"id": 3}, {"id": 5}]', '{id}', jsonb_build_object('scope', scope, 'insert', false))
GROUP BY n, scope ORDER BY n;

-- No row outside is locked, by single calls or by sets.
TRUNCATE t;
INSERT INTO t SELECT n, n % 2, n, 0 FROM generate_series(1, 400) n;
BEGIN;
SELECT action, count(*) FROM upsert(NULL::t, ARRAY(SELECT q FROM (SELECT id, code FROM t) q), '{id,code}',
                                    '{"scope": {"tenant": 1}, "insert": false}') GROUP BY 1 ORDER BY 1;
SELECT action FROM upsert(NULL::t, '{"id": 2}', '{id}', '{"scope": {"tenant": 1}, "max_rejects": 1}');  -- rejected
SELECT tenant, count(*) FILTER (WHERE xmax <> '0') FROM t GROUP BY 1 ORDER BY 1;  -- 0|0, 1|200
COMMIT;

-- Nor is a collision with one taken for a race, at any isolation level.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT apply('[{"id": 2}, {"id": 1, "code": "2"}]', '{"scope": {"tenant": 1}, "returning": []}', '{id,code}') LIMIT 2;  -- 23505 twice
COMMIT;

-- The scope completes a key, over its default. An input that gives no more of it gets a new id.
DROP TABLE t;
CREATE TABLE t (tenant int DEFAULT 1, id serial, v int, PRIMARY KEY (tenant, id)) PARTITION BY LIST (tenant);
CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
CREATE TABLE t2 PARTITION OF t DEFAULT;
INSERT INTO t VALUES (1, 7, 0), (2, 7, 0), (2, 8, 1);
SELECT action, new FROM upsert(NULL::t, '[{"id": 7, "v": 1}, {"v": 2}]', '{"tenant,id"}', '{"scope": {"tenant": 2}}');
                                                                     -- updated (2,7,1), inserted (2,1,2)
SELECT apply('[{"tenant": 1, "id": 7}, {"tenant": 2, "id": 8}]', '{"scope": {"v": 1}}', '{"tenant,id"}');  -- 23505, unchanged

-- With no index, other scopes may have the same key. A large batch scans the table, and obeys the scope too.
DROP TABLE t;
CREATE TABLE t AS SELECT n / 2 AS id, n % 2 AS tenant, 0 AS v FROM generate_series(0, 3999) n;
SET article_upsert.locking = 'table';
SELECT action, (new).tenant, count(*)
FROM upsert(NULL::t, ARRAY(SELECT q FROM (SELECT generate_series(1000, 2499) AS id, 1 AS v) q), '{id}', '{"scope": {"tenant": 1}}')
GROUP BY 1, 2 ORDER BY 1;  -- inserted 500, updated 1000
SELECT tenant, sum(v) FROM t GROUP BY 1 ORDER BY 1;  -- 0|0, 1|1500
RESET article_upsert.locking;

-- The scope compares as its column does, even where the key's index is more lenient.
DROP TABLE t;
CREATE TABLE t (id int, tenant text, n int);
CREATE UNIQUE INDEX ON t (lower(tenant), id);
INSERT INTO t VALUES (1, 'ACME');
SELECT apply('[{"id": 1}]', '{"scope": {"tenant": "acme"}}', '{"tenant,id"}');  -- 23505

SELECT error_of('[]', '{"scope": {}}', '{"tenant,id"}');
SELECT error_of('[]', '{"scope": {"tenant": ["a", "b"]}}', '{"tenant,id"}');
SELECT error_of('[]', '{"scope": {"tenent": "a"}}', '{"tenant,id"}');
SELECT error_of('[]', '{"scope": {"n": 1}, "delete_when": "n"}', '{"tenant,id"}');
SELECT error_of('[]', '{"scope": {"n": 1}, "columns": {"n": "add"}}', '{"tenant,id"}');

DROP SCHEMA upsert_scope CASCADE;
