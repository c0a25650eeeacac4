-- The everyday uses of upsert_row, each reduced to a few rows.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_row;
SET search_path = upsert_row, public;
SET client_min_messages = warning;

-- The row is known by its second key only.
CREATE TABLE payers (email text UNIQUE, tax_no int UNIQUE);
INSERT INTO payers VALUES ('a', 1);
SELECT action FROM upsert_row('payers', '{"email": "b", "tax_no": 1}', '{email,tax_no}');  -- updated
TABLE payers;  -- b|1

-- Two keys name two rows; and an id that is no key is not written over the stored one.
CREATE TABLE users (id int PRIMARY KEY, email text UNIQUE);
INSERT INTO users VALUES (1, 'a'), (2, 'b');
\set VERBOSITY default
SELECT action FROM upsert_row('users', '{"id": 1, "email": "b"}', '{id,email}');
\echo :SQLSTATE
\set VERBOSITY sqlstate
SELECT action, id FROM upsert_row('users', '{"id": 9, "email": "b"}', '{email}');  -- unchanged|2

-- An email match may link a record to the CRM, but not to a second customer.
CREATE TABLE leads (crm text UNIQUE, email text UNIQUE);
INSERT INTO leads VALUES (NULL, 'a');
SELECT action
FROM upsert_row('leads', '{"crm": "X", "email": "a"}', '{crm,email}', set_once => '{crm}');  -- updated
SELECT action
FROM upsert_row('leads', '{"crm": "Y", "email": "a"}', '{crm,email}', set_once => '{crm}');  -- 23U02

-- The unique index is on an expression.
CREATE TABLE members (email text, name text);
CREATE UNIQUE INDEX ON members (lower(email));
INSERT INTO members VALUES ('A@x', 'old');
SELECT action FROM upsert_row('members', '{"email": "a@x", "name": "new"}', '{email}');  -- updated
TABLE members;  -- a@x|new

-- A soft-deleted row holds the same key.
CREATE TABLE items (src int, v text, gone bool);
CREATE UNIQUE INDEX ON items (src) WHERE gone IS NULL;
INSERT INTO items VALUES (1, 'dead', true);
SELECT action FROM upsert_row('items', '{"src": 1, "v": "first"}', '{src}');  -- inserted
SELECT action FROM upsert_row('items', '{"src": 1, "v": "second"}', '{src}');  -- updated
TABLE items ORDER BY v;  -- 1|dead|t, 1|second|NULL

-- A partial row beside a NOT NULL column; and a new row that leaves its id to the table.
CREATE TABLE messages (id serial PRIMARY KEY, body text, sender text NOT NULL);
INSERT INTO messages (body, sender) VALUES ('old', 'ann');
SELECT action FROM upsert_row('messages', '{"id": 1, "body": "new"}', '{id}');  -- updated
SELECT action, id FROM upsert_row('messages', '{"sender": "bob"}', '{id}');  -- inserted|2
TABLE messages ORDER BY id;  -- 1|new|ann, 2|NULL|bob

-- A null that means "unknown", then one that means "none".
CREATE TABLE people (k int UNIQUE, name text, phone text);
INSERT INTO people VALUES (1, 'a', '555');
SELECT record
FROM upsert_row('people', '{"k": 1, "name": "b", "phone": null}', '{k}', skip_nulls => true);  -- "555"
SELECT record FROM upsert_row('people', '{"k": 1, "name": "b", "phone": null}', '{k}');  -- null

-- "made" never moves, and "seen" only with a real change.
CREATE TABLE pages (k int UNIQUE, name text, made date, seen date);
INSERT INTO pages VALUES (1, 'old', '2001-01-01', '2001-01-01');
SELECT action, record
FROM unnest('{2002-02-02,2003-03-03}'::text[]) fresh,
  upsert_row('pages', jsonb_build_object('k', 1, 'name', 'new', 'made', fresh, 'seen', fresh), '{k}',
             insert_only => '{made}', touch => '{seen}');
                                      -- updated, 2001-01-01, 2002-02-02, unchanged, 2001-01-01, 2002-02-02

-- A repeat uses up no id, and still returns the one that it has.
CREATE TABLE tags (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text UNIQUE);
SELECT id
FROM unnest('{a,a,b}'::text[]) name, upsert_row('tags', jsonb_build_object('name', name), '{name}');
                                                                                     -- 1, 1, 2

-- An event arrives late.
CREATE TABLE events (k int UNIQUE, v text, at int);
INSERT INTO events VALUES (1, 'new', 10);
SELECT action, record->>'v'
FROM upsert_row('events', '{"k": 1, "v": "old", "at": 9}', '{k}', version => 'at');  -- stale|new

-- A nested setting keeps its neighbours.
CREATE TABLE settings (k int UNIQUE, opts jsonb);
INSERT INTO settings VALUES (1, '{"p": {"a": 1, "b": 2}}');
SELECT record->'opts'
FROM upsert_row('settings', '{"k": 1, "opts": {"p": {"a": 9}}}', '{k}', merge => '{opts}');
                                                                     -- {"p": {"a": 9, "b": 2}}

-- A misspelt field, a missing key, and a key that is none.
CREATE TABLE posts (k int UNIQUE, title text);
SELECT action FROM upsert_row('posts', '{"k": 1, "titel": "x"}', '{k}');  -- 42703
SELECT action FROM upsert_row('posts', '{"title": "x"}', '{k}');  -- 22004
SELECT action FROM upsert_row('posts', '{"k": 1, "title": "x"}', '{title}');  -- 42P10
SELECT count(*) FROM posts;  -- 0

DROP SCHEMA upsert_row CASCADE;
