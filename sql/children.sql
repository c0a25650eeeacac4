-- upsert with the option "children".
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA children;
SET search_path = children, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/related_helpers.psql
\set ECHO all

INSERT INTO customers (email) VALUES ('ann@example.com');
\set example '''{"number": "N1", "customer": "ann@example.com", "lines": [{"sku": "A", "qty": 2}], "tags": ["gift"]}'''
SELECT save(:example);  -- inserted
SELECT * FROM stored, (SELECT customer_id FROM orders) AS o;  -- N1(A2 #gift)|1
SELECT save(:example);  -- unchanged
SELECT nextval('orders_id_seq'), nextval('order_lines_id_seq'), nextval('tags_id_seq');  -- 2|2|2

-- A line that stays keeps its id.
CALL store('{"number": "N1", "lines": [{"sku": "A", "qty": 1}, {"sku": "B", "qty": 1}]}');
SELECT id AS line_b FROM order_lines WHERE sku = 'B' \gset
SELECT save('{"number": "N1", "lines": [{"sku": "B", "qty": 5}, {"sku": "C", "qty": 1}]}');  -- updated {lines}
SELECT stored.*, id = :line_b FROM stored, order_lines WHERE sku = 'B';  -- N1(B5 C1)|t
SELECT save('{"number": "N1", "version": 1, "lines": [{"sku": "B"}], "tags": ["x"]}');  -- updated {version,tags,lines}

-- Only an empty list deletes all.
\set two '''[{"number": "N1", "version": 5, "lines": [{"sku": "A", "qty": 1, "notes": ["a"]}], "tags": ["x"]}, {"number": "N2", "version": 5, "lines": [{"sku": "B", "qty": 1}]}]'''
CALL store(:two);
SELECT save('{"number": "N1", "lines": null}');  -- fails with 22004
SELECT save('[{"number": "N1", "lines": null}, {"number": "N2", "lines": {}}, {"number": "N2", "lines": "[]"}]', '{"max_rejects": 3}');  -- 22004 lines, 22023 lines, 22023 lines
SELECT save('{"number": "N1", "lines": null}', '{"skip_nulls": true}');  -- unchanged
SELECT save('[{"number": "N1", "version": 4, "lines": []}, {"number": "N2", "version": 4, "lines": []}]', '{"version": "version"}');  -- stale, stale
SELECT save('{"number": "N1", "lines": []}', '{"only_if": {"version": 0}}');  -- skipped
SELECT save('{"number": "N3", "lines": []}', '{"insert": false}');  -- unmatched
SELECT save('{"number": "N1", "version": "x", "lines": []}', '{"max_rejects": 1}');  -- 22P02
SELECT save('{"number": "N1", "customer": "nobody", "lines": []}', '{"max_rejects": 1}');  -- 23503
TABLE stored;  -- N1(A1[a] #x) N2(B1)
SELECT save('[{"number": "N1", "lines": []}, {"number": "N2"}]');  -- updated {lines}, unchanged
TABLE stored;  -- N1(#x) N2(B1)

-- max_deletes counts for each parent.
CALL store(:two);
\set empty '''[{"number": "N1", "lines": []}, {"number": "N2", "lines": []}]'''
SELECT save(:empty, '{"max_rejects": 2}', '{"max_deletes": 0}');  -- 23U04 lines, 23U04 lines
SELECT save(:empty, '{"max_rejects": 2}', '{"max_deletes": "50%"}');  -- 23U04 lines, 23U04 lines
SELECT save(:empty, '{}', '{"delete": false}');  -- unchanged, unchanged
SELECT save(:empty, '{}', '{"max_deletes": 1}');  -- updated {lines}, updated {lines}
CALL store('[{"number": "N1", "lines": [{"sku": "A"}, {"sku": "B"}]}, {"number": "N2", "lines": [{"sku": "A"}]}]');
SELECT save('[{"number": "N1", "lines": [{"sku": "A"}]}, {"number": "N2", "lines": []}]', '{"max_rejects": 1}', '{"max_deletes": "50%"}');  -- updated {lines}, 23U04 lines

-- An input stands or falls with its children.
CALL store('[]');
\set three '''[{"number": "N1", "lines": [{"sku": "A"}]}, {"number": "N2", "tags": ["x"], "lines": [{"sku": "A"}, {"sku": "B", "qty": 0}]}, {"number": "N3", "lines": [{"sku": "A"}]}]'''
SELECT save(:three);  -- fails with 23514
SELECT save(:three, '{"max_rejects": 1}');  -- inserted, 23514 lines[2], inserted
TABLE stored;  -- N1(A) N3(A)
SELECT save('{"number": "N1", "lines": [{"sku": "B"}, {"sku": "C", "qty": "x"}]}', '{"max_rejects": 1}');  -- 22P02 lines[2]
SELECT save('{"number": "N1", "lines": [{"sku": "B", "qyt": 1}]}', '{"max_rejects": 1}');  -- 42703 lines[1]
SELECT save('{"number": "N1", "lines": [{"qty": 1}]}', '{"max_rejects": 1}');  -- 22004 lines[1]
SELECT save('{"number": "N1", "lines": ["B"]}', '{"max_rejects": 1}');  -- 22023 lines[1]
SELECT save('{"number": "N1", "lines": [{"sku": "B"}, {"sku": "B"}]}', '{"max_rejects": 1}');  -- 23U03 lines[1]
SELECT save('{"number": "N1", "tags": ["y", "bad"]}', '{"max_rejects": 1}');  -- 23514 tags[2]
SELECT save('{"number": "N1", "lines": [{"sku": "B"}, {"sku": "C", "notes": ["a", {"place": 1}]}]}', '{"max_rejects": 1}');  -- 42701 lines[2].notes[2]
SELECT save('{"number": "N1", "lines": [{"sku": "B", "notes": null}]}', '{"max_rejects": 1}');  -- 22004 lines[1].notes
TABLE stored;  -- N1(A) N3(A)

-- A repeated parent is written in turn, and a change at any depth is the parent's.
SELECT save('[{"number": "N1", "lines": [{"sku": "B"}]}, {"number": "N1", "lines": [{"sku": "B"}]}, {"number": "N1", "lines": [{"sku": "B", "notes": ["a", "b"]}]}]');  -- updated {lines}, unchanged, updated {lines}
SELECT save('{"number": "N1", "lines": [{"sku": "B", "notes": ["b"]}]}');  -- updated {lines}
TABLE stored;  -- N1(B[b]) N3(A)
SELECT save('{"number": "N1", "lines": [{"sku": "C"}, {"sku": "B"}]}', '{}', '{"position": "place"}');  -- updated {lines}
SELECT string_agg(sku, '' ORDER BY place) FROM order_lines WHERE place > 0;  -- CB

-- The parent is written only for a column that follows its changes.
SELECT string_agg(ctid::text, '' ORDER BY id) AS places FROM orders \gset
SELECT save(:empty);  -- updated {lines}, inserted
SELECT string_agg(ctid::text, '' ORDER BY id) = :'places' FROM orders WHERE number <> 'N2';  -- t
UPDATE orders SET revision = 3;
\set revision '''{"columns": {"revision": "revision"}}'''
SELECT save('[{"number": "N1", "revision": 3, "lines": [{"sku": "A"}]}, {"number": "N2", "revision": 3, "lines": []}, {"number": "N3", "revision": 3, "lines": []}]', :revision);  -- updated {revision,lines}, unchanged, updated {revision,lines}
SELECT save('{"number": "N1", "revision": 3, "lines": [{"sku": "B"}]}', :revision);  -- stale
SELECT save('{"number": "N1", "revision": 4, "lines": [{"sku": "B"}]}', :revision);  -- updated {revision,lines}
SELECT array_agg(revision ORDER BY number) FROM orders;  -- {5,3,4}

-- A child's trigger may write to its parent.
CREATE FUNCTION count_lines() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  UPDATE orders SET version = (SELECT count(*) FROM order_lines WHERE order_id = orders.id) WHERE id = NEW.order_id;
  RETURN NULL;
END $$;
CREATE TRIGGER count_lines AFTER INSERT ON order_lines FOR EACH ROW EXECUTE FUNCTION count_lines();
SELECT save('[{"number": "N2", "revision": 3, "lines": [{"sku": "A"}, {"sku": "B"}]}, {"number": "N3", "revision": 4, "lines": [{"sku": "A"}]}]', :revision);  -- updated {revision,lines}, updated {revision,lines}
SELECT array_agg(concat(version, '/', revision) ORDER BY number) FROM orders;  -- {/5,2/4,1/5}
DROP TRIGGER count_lines ON order_lines;
CREATE FUNCTION forget_line() RETURNS trigger LANGUAGE plpgsql
  AS 'BEGIN UPDATE orders SET version = version - 1 WHERE id = OLD.order_id; RETURN NULL; END';
CREATE TRIGGER forget_line AFTER DELETE ON order_lines FOR EACH ROW EXECUTE FUNCTION forget_line();
SELECT save('{"number": "N1", "op": "d"}', '{"delete_when": "op"}');  -- deleted
SELECT sync('[]', '{"max_deletes": -1}');  -- deleted, deleted
DROP TRIGGER forget_line ON order_lines;

-- A parent that goes for good loses its children first, whatever their options.
CALL store(:two);
\set deletes '''[{"number": "N1", "op": "d", "lines": null}, {"number": "N2", "op": "d"}]'''
SELECT save(:deletes, '{"delete_when": "op", "soft_delete": "gone"}');  -- deleted, deleted
TABLE stored;  -- N1(A1[a] #x) N2(B1)
CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER keep BEFORE DELETE ON orders FOR EACH ROW WHEN (OLD.number = 'N2') EXECUTE FUNCTION keep();
SELECT save(:deletes, '{"delete_when": "op"}', '{"delete": false, "max_deletes": 0}');  -- deleted, skipped
SELECT * FROM stored, (SELECT count(*) FROM order_lines) AS lines;  -- N2(B1)|1
DROP TRIGGER keep ON orders;

-- A child is never taken from another parent, but an earlier input may give it up.
CALL store('[{"number": "N1", "lines": [{"id": 901, "sku": "A"}]}, {"number": "N2"}]');
SELECT save('{"number": "N2", "lines": [{"id": 901, "sku": "B"}]}', '{}', '{"keys": "id"}');  -- fails with 23505
SELECT save('[{"number": "N2", "lines": [{"id": 901, "sku": "B"}]}, {"number": "N1", "lines": []}]', '{}', '{"keys": "id"}');  -- fails with 23505
SELECT save('[{"number": "N1", "lines": []}, {"number": "N2", "lines": [{"id": 901, "sku": "B"}]}]', '{}', '{"keys": "id"}');  -- updated {lines}, updated {lines}
SELECT save(jsonb_build_array('{"number": "N2", "lines": []}'::jsonb, jsonb_build_object('number', 'N1', 'lines',
            jsonb_build_array(jsonb_build_object('sku', 'A', 'order_id', id))))) FROM orders WHERE number = 'N2';  -- fails with 22023
SELECT save('{"number": "N2", "lines": [{"id": 901}, {"sku": "new"}]}', '{}', '{"keys": "id", "keyless": "insert"}');  -- updated {lines}
TABLE stored;  -- N1() N2(B new)

-- The list may be an array of records, or in a column of a table.
CREATE TYPE item AS (sku text, qty int);
CREATE TABLE staging AS SELECT 'N' || n AS number, ARRAY[('A', n), ('B', n)]::item[] AS lines, ARRAY['x', 'y'] AS tags FROM generate_series(1, 2) AS n;
SELECT call('upsert', 'staging'::regclass, '{}', '{}');  -- updated {tags,lines}, updated {tags,lines}
TABLE stored;  -- N1(A1 B1 #x #y) N2(A2 B2 #x #y)
ALTER TABLE staging ALTER lines TYPE json USING to_json(lines[2:]);
SELECT call('upsert', ARRAY(SELECT staging FROM staging), '{}', '{}');  -- updated {lines}, updated {lines}
SELECT call('upsert', '[{"number": "N1", "order": {"items": []}}]'::text, '{"rename": {"order.items": "lines"}}', '{}');  -- updated {lines}
TABLE stored;  -- N1(#x #y) N2(B2 #x #y)

-- A tree within one table.
CREATE TABLE nodes (id serial PRIMARY KEY, parent int REFERENCES nodes, name text UNIQUE);
\set below '''{"children": {"below": {"table": "nodes", "keys": "name", "children": {"below": {"table": "nodes", "keys": "name", "as": "name"}}}}}'''
SELECT action FROM upsert(NULL::nodes, '{"name": "a", "below": [{"name": "b", "below": ["c", "d"]}, {"name": "e"}]}', '{name}', :below);  -- inserted
SELECT action FROM upsert(NULL::nodes, '{"name": "a", "below": [{"name": "e", "below": ["f"]}]}', '{name}', :below);  -- updated
SELECT string_agg(concat(p.name, '>', n.name), ' ' ORDER BY n.name) FROM nodes n LEFT JOIN nodes p ON p.id = n.parent;  -- >a a>e e>f
SELECT action FROM upsert_sync(NULL::nodes, '[{"name": "a"}]', '{name}', :below);  -- 0A000
SELECT action FROM upsert_sync(NULL::nodes, '[{"name": "a", "below": []}]', '{name}', :below::jsonb || '{"scope": {"parent": null}}');  -- updated
SELECT string_agg(name, ' ') FROM nodes;  -- a

INSERT INTO nodes (name, parent) SELECT 'b', id FROM nodes;
INSERT INTO nodes (name) VALUES ('gone');
SELECT string_agg(concat_ws(' ', action, error->>'code', error->>'path'), ', ') FROM upsert_sync(NULL::nodes, '[{"name": "a"}, {"name": "c", "below": [{"name": "b"}]}]', '{name}',
  :below::jsonb || '{"max_rejects": 1, "scope": {"parent": null}}');  -- rejected 23505 below[1], deleted
DELETE FROM nodes WHERE name = 'b';

-- A row that refers to itself is not its own child.
UPDATE nodes SET parent = id;
SELECT action FROM upsert(NULL::nodes, '{"name": "a", "below": []}', '{name}', :below);  -- unchanged
SELECT action FROM upsert(NULL::nodes, '{"name": "a", "op": "d"}', '{name}', :below::jsonb || '{"delete_when": "op"}');  -- deleted

-- A sync writes to its own table at no depth.
CREATE TABLE depts (id int PRIMARY KEY, boss int);
CREATE TABLE staff (id int PRIMARY KEY, dept int REFERENCES depts, visits int REFERENCES depts);
ALTER TABLE depts ADD FOREIGN KEY (boss) REFERENCES staff;
\set staff '"table": "staff", "keys": "id", "via": "dept"'
SELECT action FROM upsert_sync(NULL::depts, '[]', '{id}', ('{"children": {"staff": {' || :'staff' || ', "children": {"leads": {"table": "depts", "keys": "id"}}}}}')::jsonb);  -- 0A000
SELECT action FROM upsert_sync(NULL::depts, '[]', '{id}', ('{"children": {"staff": {' || :'staff' || ', "lookup": {"visits": {"by": {"id": "to"}, "missing": "insert"}}}}}')::jsonb);  -- 0A000

-- A parent's value is never cut or rounded to fit its children's column.
CREATE TABLE days (at timestamp PRIMARY KEY, code text UNIQUE, big bigint UNIQUE);
CREATE TABLE events (id int PRIMARY KEY, day date REFERENCES days, code varchar(3) REFERENCES days (code),
                     big int REFERENCES days (big), padded char(3) REFERENCES days (code));
CREATE FUNCTION events(data jsonb, via text) RETURNS text LANGUAGE sql AS $$
  SELECT action FROM upsert(NULL::days, data, '{at}', jsonb_build_object('delete_when', 'op', 'children',
    jsonb_build_object('events', jsonb_build_object('table', 'events', 'keys', 'id', 'via', via)))) $$;
SELECT events('{"at": "2020-01-01", "events": [{"id": 1}]}', 'day');  -- inserted
SELECT events('{"at": "2020-01-01 12:00", "events": [{"id": 2}]}', 'day');  -- 22023
SELECT events('{"at": "2020-01-01 12:00", "big": 5000000000, "events": []}', 'day');  -- inserted
SELECT events('{"at": "2020-01-01 12:00", "op": "d"}', 'big');  -- deleted
SELECT events('{"at": "2020-01-02", "code": "long", "events": [{"id": 2}]}', 'code');  -- 22023
SELECT events('{"at": "2020-01-02", "code": "x", "events": [{"id": 2}]}', 'padded');  -- 0A000
SELECT array_agg(id) FROM events;  -- {1}

-- A row cannot have children by a NULL, and the rows without a parent are nobody's.
CREATE TABLE mails (id int PRIMARY KEY, email text REFERENCES customers (email));
INSERT INTO mails VALUES (1, NULL);
\set mails '''{"delete_when": "op", "children": {"mails": {"table": "mails", "keys": "id"}}}'''
SELECT action FROM upsert(NULL::customers, '{"id": 50, "mails": []}', '{id}', :mails);  -- 22004
INSERT INTO customers (id) VALUES (50), (51);
SELECT count(*) FROM upsert(NULL::customers, '[{"id": 50, "op": 1}, {"id": 51, "op": 1}]', '{id}', :mails) WHERE action = 'deleted';  -- 2
SELECT count(*) FROM mails;  -- 1

DROP SCHEMA children CASCADE;
