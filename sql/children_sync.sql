-- upsert_sync with the option "children".
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA children_sync;
SET search_path = children_sync, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/related_helpers.psql
\set ECHO all

\set feed '''[{"number": "N1", "lines": [{"sku": "A", "qty": 1, "notes": ["a"]}], "tags": ["x"]}, {"number": "N2", "lines": [{"sku": "B", "qty": 1}]}]'''
SELECT sync(:feed, '{"dry_run": true}');  -- inserted, inserted
SELECT * FROM stored, (SELECT count(*) FROM tags) AS tags;  -- empty|0
SELECT sync(:feed);  -- inserted, inserted
TABLE stored;  -- N1(A1[a] #x) N2(B1)

-- If nothing differs, the transaction gets no id: it has written and locked nothing.
BEGIN;
SELECT sync(:feed, '{"columns": {"gone": "insert_only"}}');  -- nothing
SELECT sync(:feed, '{"results": "all"}');  -- unchanged, unchanged
SELECT pg_current_xact_id_if_assigned();  -- NULL
COMMIT;

-- A change at any depth is the parent's, and a dry run foretells it.
\set deep '''[{"number": "N1", "lines": [{"sku": "A", "notes": ["a", "b"]}]}, {"number": "N2", "version": 1, "tags": ["new"]}, {"number": "N3", "tags": ["new"]}]'''
SELECT sync(:deep, '{"dry_run": true}');  -- updated {lines}, updated {version,tags}, inserted
TABLE stored;  -- N1(A1[a] #x) N2(B1)
SELECT sync(:deep);  -- updated {lines}, updated {version,tags}, inserted
TABLE stored;  -- N1(A1[a b] #x) N2(B1 #new) N3(#new)

ALTER TABLE orders ADD changed_at timestamptz;
SELECT sync('[{"number": "N1", "tags": []}, {"number": "N2", "tags": []}, {"number": "N3", "tags": ["new"]}]', '{"columns": {"changed_at": "touch"}}');  -- updated {changed_at,tags}, updated {changed_at,tags}
SELECT string_agg(number, ' ' ORDER BY number) FROM orders WHERE changed_at IS NOT NULL;  -- N1 N2

-- A rejected input keeps its row and all its children.
CALL store(:feed);
\set bad '''[{"number": "N1", "tags": [], "lines": [{"sku": "C", "qty": "x"}]}, {"number": "N2", "version": 2, "lines": [{"sku": "C"}, {"sku": "D", "qty": "x"}]}, {"number": "N3", "lines": [{"sku": "A"}]}]'''
SELECT sync(:bad);  -- fails with 22P02
SELECT sync(:bad, '{"max_rejects": 2, "dry_run": true}');  -- 22P02 lines[1], 22P02 lines[2], inserted
SELECT sync(:bad, '{"max_rejects": 2}');  -- 22P02 lines[1], 22P02 lines[2], inserted
SELECT sync('[{"number": "N1", "lines": null}, {"number": "N2", "lines": []}, {"number": "N3"}]', '{"max_rejects": 2}', '{"max_deletes": 0}');  -- 22004 lines, 23U04 lines
SELECT * FROM stored, (SELECT count(version) FROM orders) AS o;  -- N1(A1[a] #x) N2(B1) N3(A)|0

-- A missing parent takes its children with it, unless it is only marked.
SELECT sync('[{"number": "N2"}]', '{"soft_delete": "gone"}');  -- deleted, deleted
TABLE stored;  -- N1(A1[a] #x) N2(B1) N3(A)
SELECT sync('[{"number": "N2"}]');  -- deleted, deleted
SELECT * FROM stored, (SELECT count(*) FROM line_notes) AS notes;  -- N2(B1)|0

-- The order of the inputs does not matter to a child that moves.
CALL store('[{"number": "N1"}, {"number": "N2", "lines": [{"id": 901, "sku": "A"}]}]');
SELECT sync('[{"number": "N1", "lines": [{"id": 901, "sku": "A"}]}, {"number": "N2", "lines": []}]', '{}', '{"keys": "id"}');  -- updated {lines}, updated {lines}
SELECT sync('[{"number": "N1", "lines": []}, {"number": "N2", "lines": [{"id": 901, "sku": "A"}]}]', '{}', '{"keys": "id"}');  -- updated {lines}, updated {lines}
TABLE stored;  -- N1() N2(A)

-- Parents that swap a value get their lists too.
SELECT string_agg(changed::text, ' ' ORDER BY ord)
FROM upsert_sync(NULL::orders, (SELECT jsonb_agg(jsonb_build_object('id', id, 'number', translate(number, '12', '21'),
                                                                    'lines', jsonb_build_array(jsonb_build_object('sku', number)))) FROM orders),
                 '{id}', family() || '{"park": {"number": "~"}}');  -- {number,lines} {number,lines}
TABLE stored;  -- N1(N2) N2(N1)

-- A cascade cannot take a child whose list was found equal before the writes.
CREATE TABLE products (id int PRIMARY KEY);
CREATE TABLE similar_to (a int REFERENCES products, b int REFERENCES products ON DELETE CASCADE, PRIMARY KEY (a, b));
INSERT INTO products VALUES (1), (2);
INSERT INTO similar_to VALUES (1, 2);
\set similar '{"table": "similar_to", "via": "a", "keys": "a,b", "as": "b"}'
SELECT action FROM upsert_sync(NULL::products, '[{"id": 1, "like": [2]}]', '{id}', jsonb_build_object('children', jsonb_build_object('like', :'similar'::jsonb)));  -- 23503
SELECT action FROM upsert_sync(NULL::products, '[{"id": 1}]', '{id}', jsonb_build_object('children', jsonb_build_object('like', :'similar'::jsonb)));  -- deleted

-- Nor can another list in the same table.
SELECT action FROM upsert(NULL::products, '[]', '{id}', jsonb_build_object('children', jsonb_build_object('like', :'similar'::jsonb, 'also', :'similar'::jsonb)));  -- 22023

-- The number of statements does not grow with the parents, with or without an index on the foreign key.
CREATE FUNCTION many(count int, qty int) RETURNS jsonb LANGUAGE sql RETURN
  (SELECT jsonb_agg(jsonb_build_object('number', 'N' || n, 'tags', jsonb_build_array('t' || n),
                                       'lines', jsonb_build_array(jsonb_build_object('id', n, 'sku', 'A', 'qty', qty))))
   FROM generate_series(1, count) AS n);
CREATE VIEW statements AS SELECT (SELECT count(DISTINCT (xmin::text, cmin::text)) FROM order_lines) AS lines,
                                 (SELECT count(DISTINCT (xmin::text, cmin::text)) FROM tags) AS tags,
                                 (SELECT sum(qty) FROM order_lines);
CALL store(many(1000, 1));
TABLE statements;  -- 1|1|1000
SELECT length(save(many(1000, 2))) > 0;  -- t
TABLE statements;  -- 1|1|2000
ALTER TABLE order_lines DROP CONSTRAINT order_lines_order_id_sku_key;
SELECT length(sync(many(1000, 3), '{}', '{"keys": "id"}')) > 0;  -- t
TABLE statements;  -- 1|1|3000
SELECT length(save(many(500, 4), '{}', '{"keys": "id"}')) > 0;  -- t
TABLE statements;  -- 2|1|3500

DROP SCHEMA children_sync CASCADE;
