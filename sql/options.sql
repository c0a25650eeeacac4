-- The options of upsert_row, but for the two merges.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA options;
SET search_path = options, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, u text UNIQUE, a text, b text, n numeric, at timestamptz, j jsonb);

-- insert_only: written once. With * the call is a get-or-create, which moves no key either.
SELECT action FROM upsert_row('t', '{"k": 1, "a": "1"}', '{k}', insert_only => '{a,b}');  -- inserted
SELECT action FROM upsert_row('t', '{"k": 1, "b": "2"}', '{k}', insert_only => '{a,b}');  -- unchanged
SELECT action
FROM upsert_row('t', '{"k": 1, "a": "2", "u": "x"}', '{k}', insert_only => '{a}');  -- updated
SELECT action, id
FROM upsert_row('t', '{"k": 2, "u": "x", "a": "3"}', '{k,u}', insert_only => '{*}');  -- unchanged|1
SELECT action, id
FROM upsert_row('t', '{"k": 2, "u": "y", "a": "3"}', '{k,u}', insert_only => '{*}');  -- inserted|2
SELECT action FROM upsert_row('t', '{"k": 2, "u": "x"}', '{k,u}', insert_only => '{*}');  -- 23U01
SELECT k, u, a, b FROM t ORDER BY k;  -- 1|x|1|NULL, 2|y|3|NULL

-- set_once: a NULL may be filled, and the value repeated or left out. Nothing else.
TRUNCATE t;
PREPARE once (jsonb) AS SELECT action FROM upsert_row('t', $1, '{k}', set_once => '{n}');
EXECUTE once('{"k": 1, "n": null}');  -- inserted
EXECUTE once('{"k": 1, "n": null}');  -- unchanged
EXECUTE once('{"k": 1, "n": 1}');  -- updated
EXECUTE once('{"k": 1, "n": 1, "a": "x"}');  -- updated
EXECUTE once('{"k": 1, "a": "y"}');  -- updated
EXECUTE once('{"k": 1, "n": 2, "a": "z"}');  -- 23U02
EXECUTE once('{"k": 1, "n": 1.0}');  -- 23U02
EXECUTE once('{"k": 1, "n": null}');  -- 23U02
SELECT action
FROM upsert_row('t', '{"k": 1, "n": null}', '{k}', set_once => '{n}', skip_nulls => true);  -- unchanged
SELECT a, n FROM t;  -- y|1

-- touch: on insert and with a real change only; the input's value, or else now().
TRUNCATE t;
PREPARE touch (jsonb) AS
  SELECT action, CASE (record->>'at')::timestamptz WHEN now() THEN 'now' ELSE left(record->>'at', 4) END
  FROM upsert_row('t', $1, '{k}', touch => '{at}');
EXECUTE touch('{"k": 1}');  -- inserted|now
EXECUTE touch('{"k": 2, "at": "2001-06-01"}');  -- inserted|2001
EXECUTE touch('{"k": 2, "at": "2002-06-01"}');  -- unchanged|2001
EXECUTE touch('{"k": 2}');  -- unchanged|2001
EXECUTE touch('{"k": 2, "a": "x", "at": "2003-06-01"}');  -- updated|2003
EXECUTE touch('{"k": 2, "a": "y"}');  -- updated|now

-- now() converts to the column's type as in an assignment, and wins over a default.
CREATE TABLE stamps (k int PRIMARY KEY, d date DEFAULT '2001-01-01', s timestamp(0), who text);
BEGIN;
SELECT action FROM upsert_row('stamps', '{"k": 1, "who": "me"}', '{k}', touch => '{d,s,who}');  -- inserted
SELECT action FROM upsert_row('stamps', '{"k": 1, "who": "you"}', '{k}', touch => '{d,s,who}');  -- unchanged
SELECT d = current_date, s = localtimestamp(0), who FROM stamps;  -- t|t|me
COMMIT;

-- version: lower is stale, equal applies, a stored NULL is oldest, and the input needs one.
TRUNCATE t;
INSERT INTO t (k, a) VALUES (1, 'unversioned');
PREPARE versioned (jsonb) AS
  SELECT action, record->>'a' FROM upsert_row('t', $1, '{k}', version => 'n');
EXECUTE versioned('{"k": 1, "a": "first", "n": -5}');  -- updated|first
EXECUTE versioned('{"k": 1, "a": "newer", "n": 10}');  -- updated|newer
EXECUTE versioned('{"k": 1, "a": "older", "n": 9}');  -- stale|newer
EXECUTE versioned('{"k": 1, "a": "newer", "n": 9}');  -- stale|newer
EXECUTE versioned('{"k": 1, "a": "equal", "n": 10}');  -- updated|equal
EXECUTE versioned('{"k": 1, "a": "equal", "n": 10}');  -- unchanged|equal
EXECUTE versioned('{"k": 1, "a": "equal", "n": 11}');  -- updated|equal
EXECUTE versioned('{"k": 1, "a": "none"}');  -- 22004
EXECUTE versioned('{"k": 1, "a": "null", "n": null}');  -- 22004
EXECUTE versioned('{"k": 2, "a": "new row"}');  -- 22004

-- It orders by the column's type, which must have an order.
CREATE TYPE stage AS ENUM ('new', 'paid', 'closed');
CREATE TABLE orders (k int PRIMARY KEY, stage stage, tag varchar(9) COLLATE "C", p point);
INSERT INTO orders VALUES (1, 'closed', 'a', '(0,0)');
SELECT action FROM upsert_row('orders', '{"k": 1, "stage": "paid"}', '{k}', version => 'stage');  -- stale
SELECT action FROM upsert_row('orders', '{"k": 1, "tag": "B"}', '{k}', version => 'tag');  -- stale
SELECT action FROM upsert_row('orders', '{"k": 1, "p": "(1,1)"}', '{k}', version => 'p');  -- 42883

-- set_once is checked before version, so a late event for another customer is still an error.
SELECT action
FROM upsert_row('t', '{"k": 1, "a": "x", "n": 1}', '{k}', set_once => '{a}', version => 'n');  -- 23U02
SELECT action, record->'b'
FROM upsert_row('t', '{"k": 1, "b": "x", "n": 1}', '{k}', set_once => '{b}', version => 'n');  -- stale|null

-- skip_nulls: a top-level null is absent, so an insert takes the default. Nested nulls stay.
TRUNCATE t;
ALTER TABLE t ALTER a SET DEFAULT 'default';
SELECT record->'a', record->'j'
FROM upsert_row('t', '{"k": 1, "a": null, "j": {"x": null}}', '{k}', skip_nulls => true);
                                                                       -- "default"|{"x": null}
SELECT action FROM upsert_row('t', '{"k": 1, "a": null, "j": null}', '{k}', skip_nulls => true);  -- unchanged

-- return_columns.
SELECT record FROM upsert_row('t', '{"k": 1}', '{k}');  -- "a": "default", "at": null
SELECT record FROM upsert_row('t', '{"k": 1}', '{k}', return_columns => '{j,a}');
                                                           -- {"a": "default", "j": {"x": null}}
SELECT id, record FROM upsert_row('t', '{"k": 1}', '{k}', return_columns => '{}');  -- 1|NULL

-- Every option names real columns.
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', insert_only => '{A}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', set_once => '{x}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', merge => '{x}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', merge_shallow => '{x}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', touch => '{x}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', version => 'x');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', return_columns => '{xmin}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', return_columns => '{"k, (SELECT 1)"}');  -- 42703
SELECT action FROM upsert_row('t', '{"k": 1}', '{k}', set_once => '{NULL}');  -- 22004

-- Options that contradict each other.
\set row '''{"k": 1, "n": 1, "j": {}}'''
SELECT action FROM upsert_row('t', :row, '{k}', version => 'n', touch => '{n}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', version => 'n', insert_only => '{n}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', version => 'n', insert_only => '{*}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', version => 'n', set_once => '{n}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', insert_only => '{n}', set_once => '{n}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', insert_only => '{at}', touch => '{at}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', insert_only => '{j}', merge => '{j}');  -- 22023
SELECT action FROM upsert_row('t', :row, '{k}', merge => '{j}', merge_shallow => '{j}');  -- 22023

-- Nor can a primary key that updates leave alone hold a version or be touched.
CREATE TABLE events (id int, n int, code text UNIQUE, PRIMARY KEY (id, n));
\set event '''{"id": 1, "n": 1, "code": "a"}'''
SELECT action FROM upsert_row('events', :event, '{code}', version => 'n');  -- 22023
SELECT action FROM upsert_row('events', :event, '{code}', touch => '{n}');  -- 22023
SELECT action FROM upsert_row('events', :event, '{code,events_pkey}', version => 'n');  -- inserted

-- The options in their positions.
SELECT action, record
FROM upsert_row('t', '{"k": 1, "a": "x", "b": "y", "j": {"z": 1}, "n": 1, "u": null}', '{k}',
                '{a}', '{b}', '{j}', '{}', '{at}', 'n', true, '{a,b,j}');
                                    -- updated|{"a": "default", "b": "y", "j": {"x": null, "z": 1}}

DROP SCHEMA options CASCADE;
