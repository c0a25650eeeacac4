-- The option "lookup".
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA lookup;
SET search_path = lookup, public;
SET client_min_messages = warning;
\set ECHO none
\i sql/related_helpers.psql
\set ECHO all

INSERT INTO customers (email) VALUES ('ann'), ('bob');
CREATE VIEW owners AS SELECT string_agg(concat(number, ':', email), ' ' ORDER BY number)
  FROM orders LEFT JOIN customers c ON c.id = customer_id;

SELECT save('[{"number": "N1", "customer": "ann"}, {"number": "N2", "customer": "bob"}, {"number": "N3", "customer": "ann"}]');  -- inserted, inserted, inserted
SELECT save('[{"number": "N1"}, {"number": "N2", "customer": null}, {"number": "N3", "customer_id": 2}]');  -- unchanged, updated {customer_id}, updated {customer_id}
SELECT save('{"number": "N1", "customer": null}', '{"skip_nulls": true}');  -- unchanged
SELECT save('{"number": "N1", "customer": "bob"}', '{"columns": {"customer_id": "set_once"}}');  -- fails with 23U02
SELECT save('{"number": "N1", "customer": "ann", "customer_id": 1}');  -- fails with 42701
SELECT save('{"number": "N1", "customer": {"email": "ann"}}');  -- fails with 22P02
SELECT save('{"number": "N1", "customer": {"email": "ann", "x": 1}}', '{"lookup": {"customer_id": {"by": {"email": "customer.email"}}}}');  -- unchanged
SELECT save('{"number": "N1", "buyer": "ann"}', '{"rename": {"buyer": "customer"}}');  -- unchanged
SELECT save('{"number": "N1", "customer_id": "ann"}', '{"lookup": {"customer_id": {"by": {"email": "customer_id"}}}}');  -- unchanged
SELECT error->>'code', error->>'detail' FROM upsert(NULL::orders, '{"number": "N1", "customer": "eve"}', '{number}', family() || '{"max_rejects": 1}');
TABLE owners;  -- N1:ann N2: N3:bob

-- A missing row is made once, and a lookup never updates.
\set insert '''{"lookup": {"customer_id": {"by": {"email": "customer"}, "missing": "insert"}}}'''
SELECT save('[{"number": "N1", "customer": "eve"}, {"number": "N2", "customer": "eve"}]', :insert);  -- updated {customer_id}, updated {customer_id}
SELECT string_agg(id || email, ' ' ORDER BY id) FROM customers;  -- 1ann 2bob 3eve
SELECT save('{"number": "N3", "customer": "joe", "op": "d"}', :insert::jsonb || '{"delete_when": "op"}');  -- deleted
SELECT count(*) FROM customers;  -- 3

-- The index says how to compare.
CREATE TABLE people (id serial PRIMARY KEY, email text, manager int REFERENCES people);
CREATE UNIQUE INDEX ON people (lower(email));
CREATE TABLE visits (person int REFERENCES people, day int, hits int, PRIMARY KEY (person, day));
SELECT array_agg(new) FROM upsert(NULL::visits, '[{"who": "Ann", "day": 1, "hits": 1}, {"who": "ANN", "day": 1, "hits": 1}]', '{"person,day"}',
  '{"columns": {"hits": "add"}, "lookup": {"person": {"by": {"email": "who"}, "missing": "insert"}}}');  -- {"(1,1,1)","(1,1,2)"}

-- A lookup into the target sees earlier inputs, and no later ones.
\set manager '''{"max_rejects": 1, "lookup": {"manager": {"by": {"email": "boss"}}}}'''
SELECT string_agg(concat(coalesce(error->>'code', action), ' ', (new).manager), ', ')
FROM upsert(NULL::people, '[{"email": "a", "boss": "b"}, {"email": "b", "boss": "ann"}, {"email": "c", "boss": "b"}]', '{email}', :manager);  -- 23503 , inserted 1, inserted 2
SELECT action FROM upsert_sync(NULL::people, '[]', '{email}', :manager);  -- 0A000

-- So does a lookup into a table that a trigger writes.
CREATE FUNCTION invite() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO customers (email) VALUES (NEW.number); RETURN NULL; END';
CREATE TRIGGER invite AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION invite();
SELECT save('[{"number": "X1", "customer": "X2"}, {"number": "X2"}, {"number": "X3", "customer": "X2"}]', '{"max_rejects": 1}');  -- 23503, inserted, inserted
DROP TRIGGER invite ON orders;

-- In a sync, a miss protects its row.
CREATE TABLE countries (id serial PRIMARY KEY, code text UNIQUE);
CREATE TABLE regions (id int PRIMARY KEY, country_id int REFERENCES countries, code text, UNIQUE (country_id, code));
CREATE FUNCTION regions(keys text[], options jsonb, missing text DEFAULT 'error') RETURNS text LANGUAGE sql AS $$
  SELECT string_agg(concat_ws(' ', coalesce(error->>'code', action), new), ', ')
  FROM upsert_sync(NULL::regions, '[{"id": 1, "country": "GB", "code": "a"}, {"id": 2, "country": "GB", "code": "b"}]', keys,
                   options || jsonb_build_object('lookup', jsonb_build_object('country_id', jsonb_build_object('by', '{"code": "country"}'::jsonb, 'missing', missing)))) $$;
SELECT regions('{"country_id,code"}', '{"dry_run": true}', 'insert');  -- inserted (1,,a), inserted (2,,b)
SELECT regions('{id}', '{}', 'insert');  -- inserted (1,1,a), inserted (2,1,b)
UPDATE countries SET code = 'UK';
SELECT regions('{id}', '{"max_rejects": 2}');  -- 23503, 23503
SELECT regions('{"country_id,code",id}', '{"max_rejects": 2}');  -- 23503, 23503
SELECT regions('{"country_id,code"}', '{"max_rejects": 2}');  -- 23503
SELECT regions('{id}', '{"dry_run": true}', 'insert');  -- updated (1,,a), updated (2,,b)
SELECT array_agg(regions ORDER BY id), (SELECT count(*) FROM countries) FROM regions;  -- {"(1,1,a)","(2,1,b)"}|1

-- One lookup may need the column of another.
CREATE TABLE towns (name text PRIMARY KEY, region_id int REFERENCES regions, country_id int REFERENCES countries);
\set chain '''{"lookup": {"region_id": {"by": {"country_id": "country_id", "code": "region"}}, "country_id": {"by": {"code": "country"}}}}'''
SELECT array_agg(new) FROM upsert(NULL::towns, '[{"name": "x", "country": "UK", "region": "b"}, {"name": "y", "country": "UK"}]', '{name}', :chain);  -- {"(x,2,1)","(y,,1)"}
SELECT action FROM upsert(NULL::towns, '{"name": "x", "region": "b"}', '{name}', :chain);  -- 22004

-- A tenant comes from the input or the scope, and a lookup never leads to another tenant's row.
CREATE TABLE accounts (tenant int, id int, login text, email text UNIQUE, PRIMARY KEY (tenant, id), UNIQUE (tenant, login));
CREATE TABLE posts (tenant int, slug text, author int, PRIMARY KEY (tenant, slug), FOREIGN KEY (tenant, author) REFERENCES accounts);
INSERT INTO accounts VALUES (1, 1, 'ann', 'ann@1'), (2, 1, 'bob', 'bob@2'), (2, 2, 'ann', 'ann@2');
\set login '''{"lookup": {"author": {"by": {"tenant": "tenant", "login": "login"}}}}'''
SELECT new FROM upsert(NULL::posts, '{"tenant": 2, "slug": "a", "login": "ann"}', '{"tenant,slug"}', :login);  -- (2,a,2)
SELECT new FROM upsert(NULL::posts, '{"slug": "a", "login": "ann"}', '{"tenant,slug"}', :login::jsonb || '{"scope": {"tenant": 1}}');  -- (1,a,1)
SELECT new FROM upsert_sync(NULL::posts, '[{"slug": "a", "login": "bob"}]', '{"tenant,slug"}', :login::jsonb || '{"scope": {"tenant": 2}}');  -- (2,a,1)
SELECT action FROM upsert(NULL::posts, '{"tenant": 2, "slug": "a"}', '{"tenant,slug"}', :login);  -- unchanged
SELECT new FROM upsert(NULL::posts, '{"tenant": 1, "slug": "a", "by": "bob@2"}', '{"tenant,slug"}', '{"lookup": {"author": {"by": {"email": "by"}}}}');  -- 23503

-- A value that the column would round is no reference to the row that was found.
CREATE TABLE rates (id numeric PRIMARY KEY, code text UNIQUE);
INSERT INTO rates VALUES (1.6, 'a'), (2.0, 'b');
CREATE TABLE loans (id int PRIMARY KEY, rate numeric(5, 0) REFERENCES rates);
SELECT array_agg(coalesce(new::text, error->>'code')) FROM upsert(NULL::loans, '[{"id": 1, "code": "a"}, {"id": 2, "code": "b"}]', '{id}',
  '{"max_rejects": 1, "lookup": {"rate": {"by": {"code": "code"}}}}');  -- {23503,"(2,2)"}

-- The other column of the foreign key may itself be looked up.
CREATE TABLE tenants (id int PRIMARY KEY, slug text UNIQUE);
INSERT INTO tenants VALUES (1, 'one'), (2, 'two');
ALTER TABLE posts ADD FOREIGN KEY (tenant) REFERENCES tenants;
SELECT array_agg(coalesce(new::text, error->>'code')) FROM upsert(NULL::posts, '[{"at": "two", "slug": "b", "by": "ann@2"}, {"at": "one", "slug": "b", "by": "ann@2"}]', '{"tenant,slug"}',
  '{"max_rejects": 1, "lookup": {"author": {"by": {"email": "by"}}, "tenant": {"by": {"slug": "at"}}}}');  -- {"(2,b,2)",23503}

DROP SCHEMA lookup CASCADE;
