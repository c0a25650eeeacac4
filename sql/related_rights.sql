-- Related tables are read and written with the rights of the caller, as they stand at each call.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA related_rights;
SET search_path = related_rights, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/related_helpers.psql
\set ECHO all

INSERT INTO customers (email) VALUES ('ann'), ('bob');
CREATE ROLE regress_related;
GRANT USAGE ON SCHEMA related_rights TO regress_related;
GRANT ALL ON ALL SEQUENCES IN SCHEMA related_rights TO regress_related;
GRANT ALL ON orders, order_lines, line_notes, order_tags TO regress_related;
GRANT SELECT ON tags TO regress_related;
CALL store('{"number": "N1", "lines": [{"sku": "A"}, {"sku": "B"}], "tags": ["x"]}');

SET ROLE regress_related;
SELECT save('{"number": "N1", "customer": "ann"}', '{"max_rejects": 1}');  -- fails with 42501
RESET ROLE;
GRANT SELECT ON customers TO regress_related;
SET ROLE regress_related;
SELECT save('{"number": "N1", "customer": "ann", "tags": ["x"]}');  -- updated {customer_id}
SELECT save('{"number": "N1", "tags": ["y"]}', '{"max_rejects": 1}');  -- fails with 42501
RESET ROLE;
REVOKE DELETE ON order_lines FROM regress_related;
SET ROLE regress_related;
SELECT save('{"number": "N1", "lines": []}', '{"max_rejects": 1}');  -- fails with 42501
RESET ROLE;
GRANT DELETE ON order_lines TO regress_related;

-- A row that a policy hides is not found, and not deleted.
ALTER TABLE customers ENABLE ROW LEVEL SECURITY;
CREATE POLICY shown ON customers USING (email = 'ann');
ALTER TABLE order_lines ENABLE ROW LEVEL SECURITY;
CREATE POLICY shown ON order_lines USING (sku <> 'B');
SET ROLE regress_related;
SELECT save('{"number": "N1", "customer": "bob"}');  -- fails with 23503
SELECT save('[{"number": "N1", "lines": []}, {"number": "N2", "lines": []}]');  -- updated {lines}, inserted
SELECT save('{"number": "N1", "lines": [{"sku": "B"}]}');  -- fails with 42501
SELECT save('{"number": "N1", "op": "d"}', '{"delete_when": "op"}');  -- fails with 23503
RESET ROLE;
TABLE stored;  -- N1(B #x) N2()

-- DDL on any of the tables is noticed.
ALTER TABLE order_lines ADD price int;
SELECT save('{"number": "N1", "lines": [{"sku": "B", "price": 1}]}');  -- updated {lines}
ALTER TABLE order_lines DROP CONSTRAINT order_lines_order_id_fkey;
SELECT save('{"number": "N1"}');  -- fails with 42830
ALTER TABLE order_lines ADD number text REFERENCES orders (number), ADD UNIQUE (number, sku);
SELECT save('{"number": "N2", "lines": [{"sku": "C"}]}', '{}', '{"keys": "number,sku"}');  -- updated {lines}
SELECT string_agg(concat(number, sku), ' ' ORDER BY sku) FROM order_lines;  -- B N2C
ALTER TABLE tags DROP CONSTRAINT tags_name_key;
SELECT save('{"number": "N1"}');  -- fails with 42P10

DROP SCHEMA related_rights CASCADE;
DROP ROLE regress_related;
