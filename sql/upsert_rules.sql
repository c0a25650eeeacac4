-- What each column rule and option of upsert makes of a row.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA upsert_rules;
SET search_path = upsert_rules, public;
SET client_min_messages = warning;
SET datestyle = ISO;
SET intervalstyle = postgres;
SET timezone = UTC;

-- Gives a line for each input and one for the table. A failed input shows its SQLSTATE.
CREATE FUNCTION run(target anyelement, data jsonb, keys text[], options jsonb, singly bool)
RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  lines text[];
  part jsonb;
  stored text;
BEGIN
  FOR part IN SELECT jsonb_array_elements(CASE WHEN singly THEN data ELSE jsonb_build_array(data) END) LOOP
    BEGIN
      lines := lines || ARRAY(
        SELECT coalesce(error->>'code', concat_ws(' ', action, new, 'was ' || old::text, changed))
        FROM upsert(target, part, keys, options || CASE WHEN singly THEN '{}' ELSE '{"max_rejects": -1}' END::jsonb));
    EXCEPTION WHEN OTHERS THEN
      IF NOT singly THEN RAISE; END IF;
      lines := lines || SQLSTATE;
    END;
  END LOOP;
  EXECUTE format('SELECT string_agg(whole::text, '' '' ORDER BY whole::text COLLATE "C") FROM %s whole', pg_typeof(target))
  INTO stored;
  RETURN lines || concat('table: ', stored);
END $$;
CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN coalesce(NEW, OLD); END';

-- Applies the inputs to table t. A batch and single calls must agree, also on a copy with a trigger
-- and, where k is the key, on a partitioned copy.
CREATE FUNCTION apply(data jsonb, options jsonb, keys text[] DEFAULT '{k}') RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
  kind text;
  singly bool;
  lines text[];
  wanted text[];
BEGIN
  FOR kind, singly IN SELECT * FROM unnest('{plain,trigger,partitioned}'::text[]), unnest('{f,t}'::bool[]) s ORDER BY s LOOP
    CONTINUE WHEN kind = 'partitioned' AND keys <> '{k}';
    BEGIN
      EXECUTE 'CREATE TABLE twin (LIKE t INCLUDING ALL)' || CASE kind WHEN 'partitioned' THEN
        'PARTITION BY HASH (k);
         CREATE TABLE twin_0 PARTITION OF twin FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE twin_1 PARTITION OF twin FOR VALUES WITH (MODULUS 2, REMAINDER 1)' ELSE '' END;
      INSERT INTO twin TABLE t;
      IF kind = 'trigger' THEN
        CREATE TRIGGER pass BEFORE INSERT OR UPDATE OR DELETE ON twin FOR EACH ROW EXECUTE FUNCTION pass();
      END IF;
      EXECUTE 'SELECT run(NULL::twin, $1, $2, $3, $4)' INTO lines USING data, keys, options, singly;
      RAISE SQLSTATE 'UNDO0';
    EXCEPTION WHEN SQLSTATE 'UNDO0' THEN
      wanted := coalesce(wanted, lines);
      IF lines <> wanted THEN RETURN NEXT format('DIFFERS (%s, singly %s): %s', kind, singly, lines); END IF;
    END;
  END LOOP;
  RETURN QUERY EXECUTE 'SELECT unnest(run(NULL::t, $1, $2, $3, false))' USING data, keys, options;
END $$;

-- A login: found by either key, counted, and never seen earlier than before.
CREATE TABLE t (sso text UNIQUE, email text UNIQUE, logins int, seen date);
INSERT INTO t VALUES (NULL, 'a', 7, '2026-03-02');
SELECT apply('[{"sso": "s1", "email": "a", "logins": 1, "seen": "2026-03-01"}]',
             '{"columns": {"logins": "add", "seen": "greatest"}}', '{sso,email}');
                                                       -- updated (s1,a,8,2026-03-02) {sso,logins}
DROP TABLE t;

-- add. A domain checks the sum, and on insert the input.
CREATE DOMAIN stock AS int NOT NULL CHECK (VALUE >= 0);
CREATE TABLE t (k text UNIQUE, qty stock);
INSERT INTO t VALUES ('a', 5);
SELECT apply('[{"k": "a", "qty": -2}, {"k": "a", "qty": -9}, {"k": "b", "qty": -1}, {"k": "c", "qty": 4},
               {"k": "a", "qty": null}, {"k": "d", "qty": null}, {"k": "a", "qty": 0}, {"k": "a"},
               {"k": "a", "qty": 2147483647}]', '{"columns": {"qty": "add"}}');
         -- updated (a,3), 23514, 23514, inserted (c,4), unchanged, 23502, unchanged, unchanged, 22003
SELECT apply('[{"k": "a", "qty": -4}, {"k": "c", "qty": -4}]', '{"columns": {"qty": "add"}}');  -- 23514, (c,0)
DROP TABLE t;

SET lc_monetary = 'C';
CREATE TABLE t (k int PRIMARY KEY, s smallint, b bigint, r real, d float8, n numeric(4, 2), m money, i interval);
SELECT apply('[{"k": 1, "s": -1, "b": 9007199254740992, "r": 0.5, "d": 0.25, "n": 99.5, "m": 1.5, "i": "1 day"},
               {"k": 1, "s": -2, "b": 1, "r": 1, "d": 1, "n": 0.254, "m": 2, "i": "2 hours"},
               {"k": 1, "n": 0.25}, {"k": 1, "s": -32767}, {"k": 2}, {"k": 2, "s": 3}]', '{"columns": {"*": "add"}}');
   -- inserted, updated (1,-3,9007199254740993,1.5,1.25,99.75,$3.50,"1 day 02:00:00"), 22003, 22003,
   -- inserted, updated (2,3,,,,,,)
DROP TABLE t;

-- greatest and least go by the type's order. A NULL leaves the other side, and a tie the stored value.
CREATE TYPE status AS ENUM ('new', 'paid', 'shipped');
CREATE TABLE t (k int UNIQUE, status status, note text, low numeric);
INSERT INTO t VALUES (1, 'shipped', 'x');
SELECT apply('[{"k": 1, "status": "paid", "note": "y"}, {"k": 1, "low": 5}, {"k": 1, "low": 5.0},
               {"k": 1, "low": 10}, {"k": 1, "low": null, "status": null}, {"k": 1, "low": 4},
               {"k": 2, "status": "new"}, {"k": 2, "status": "paid"}]',
             '{"columns": {"status": "greatest", "low": "least"}}');
   -- updated (1,shipped,y,), updated 5, unchanged three times, updated 4, inserted, updated (2,paid,,)
DROP TABLE t;
CREATE TABLE t (k int UNIQUE, word varchar(3) COLLATE "C", list int[]);
SELECT apply('[{"k": 1, "word": "a", "list": [1, 2]}, {"k": 1, "word": "B", "list": [1, 10]}, {"k": 1, "word": "long"}]',
             '{"columns": {"*": "greatest"}}');  -- inserted, updated (1,a,"{1,10}") {list}, 22001
DROP TABLE t;

-- append and union.
CREATE TABLE t (k int UNIQUE, tags text[]);
INSERT INTO t VALUES (1, '{a,b}');
SELECT apply('[{"k": 1, "tags": ["b", "c", "c"]}, {"k": 1, "tags": ["b", "c", "c"]}, {"k": 1, "tags": null},
               {"k": 2, "tags": ["z", null, "y", "z", null]}, {"k": 2, "tags": [null]}, {"k": 1, "tags": [["x"]]}]',
             '{"columns": {"tags": "union"}}');
                    -- updated {a,b,c}, unchanged, unchanged, inserted {z,NULL,y}, unchanged, 22023
SELECT apply('[{"k": 1, "tags": ["a"]}, {"k": 1, "tags": []}, {"k": 3, "tags": null}, {"k": 3, "tags": ["p", "p"]}]',
             '{"columns": {"tags": "append"}}');  -- updated {a,b,c,a}, unchanged, inserted NULL, updated {p,p}
SELECT apply('[{"k": 1, "tags": ["d", "a"]}]', '{"columns": {"tags": "union"}}');  -- {a,b,c,a,d}: stored repeats stay
UPDATE t SET tags = CASE k WHEN 1 THEN '[5:6]={a,b}' WHEN 2 THEN '{{a},{b}}' ELSE '{}' END::text[];
SELECT apply('[{"k": 1, "tags": ["b"]}, {"k": 1, "tags": ["c"]}, {"k": 2, "tags": ["c"]}, {"k": 3, "tags": []}]',
             '{"columns": {"tags": "union"}}');  -- unchanged, updated [5:7]={a,b,c}, 22023, unchanged
DROP TABLE t;

CREATE TABLE t (k int UNIQUE, log jsonb, set jsonb);
INSERT INTO t VALUES (2, '{"a": 1}', 'null');
SELECT apply('[{"k": 1, "log": [1], "set": [1, 1.0, {"a": 1}, [2]]}, {"k": 1, "log": [[1]], "set": [[2], 2, {"a": 1}]},
               {"k": 1, "log": [], "set": [2]}, {"k": 1, "log": 3}, {"k": 1, "set": {"a": 1}},
               {"k": 2, "log": [1]}, {"k": 2, "set": [true]}]', '{"columns": {"log": "append", "set": "union"}}');
   -- inserted [1] and [1, {"a": 1}, [2]], updated [1, [1]] and [1, {"a": 1}, [2], 2], unchanged,
   -- 22023 three times, updated [true]
-- A null adds nothing, so it does not matter that the row holds no list.
UPDATE t SET set = '{"a": 1}' WHERE k = 2;
SELECT apply('[{"k": 2, "log": null, "set": null}]', '{"columns": {"log": "append", "set": "union"}}');  -- unchanged
DROP TABLE t;

CREATE DOMAIN pair AS varchar(2)[] CHECK (cardinality(VALUE) <= 2);
CREATE TABLE t (k int UNIQUE, p pair);
SELECT apply('[{"k": 1, "p": ["a", "a", "a"]}, {"k": 1, "p": ["long"]}, {"k": 1, "p": ["b"]}, {"k": 1, "p": ["c"]}]',
             '{"columns": {"p": "union"}}');  -- inserted {a}, 22001, updated {a,b}, 23514
DROP TABLE t;

-- fill, also on a key.
CREATE TABLE t (k int UNIQUE, source text UNIQUE);
INSERT INTO t VALUES (1, NULL);
SELECT apply('[{"k": 1, "source": "ad"}, {"k": 1, "source": "mail"}, {"k": 1, "source": null},
               {"k": 2, "source": "mail"}, {"k": 1, "source": "mail"}]', '{"columns": {"source": "fill"}}', '{k,source}');
                                      -- updated (1,ad), unchanged, unchanged, inserted (2,mail), 23U01
DROP TABLE t;

-- revision. A stored NULL counts as 0.
CREATE TABLE t (k int UNIQUE, body text, rev smallint DEFAULT 1);
INSERT INTO t VALUES (1, 'old', 3), (2, 'old', NULL), (3, 'old', 32767), (6, 'old', -2);
SELECT apply('[{"k": 1, "body": "ann", "rev": 3}, {"k": 1, "body": "bob", "rev": 3}, {"k": 1, "body": "bob", "rev": 5},
               {"k": 1, "body": "ann", "rev": 4}, {"k": 1, "body": "bob"}, {"k": 2, "body": "new", "rev": 0},
               {"k": 3, "body": "new", "rev": 32767}, {"k": 4}, {"k": 5, "rev": 9},
               {"k": 6, "body": "x", "rev": -2}, {"k": 6, "body": "y", "rev": -1}]', '{"columns": {"rev": "revision"}}');
   -- updated (1,ann,4) {body,rev}, stale, stale, unchanged, 22004, updated (2,new,1), 22003,
   -- inserted (4,,1), inserted (5,,9), updated to -1, updated to 0
DROP TABLE t;

-- The rules that upsert_row has too. "*" names the rest, and "replace" exempts a column from it.
CREATE TABLE t (k int UNIQUE, born int, code text, doc jsonb DEFAULT '{"d": 0}', top jsonb, at int, v int);
SELECT apply('[{"k": 1, "born": 1, "doc": {"a": {"x": 1}}, "top": {"a": {"x": 1}}, "at": 1},
               {"k": 1, "born": 2, "at": 2},
               {"k": 1, "code": "c", "doc": {"a": {"y": 2}, "d": null}, "top": {"a": null}, "at": 3},
               {"k": 1, "code": "d", "at": 4}]',
             '{"columns": {"born": "insert_only", "code": "set_once", "doc": "merge", "top": "merge_shallow",
                           "at": "touch"}}');  -- inserted, unchanged, updated {code,doc,top,at}, 23U02
SELECT apply('[{"k": 1, "born": 9, "v": 9}]', '{"columns": {"*": "insert_only", "v": "replace"}, "returning": ["born", "v"]}');
                                                                           -- updated (,1,,,,,9) {v}
DROP TABLE t;

-- ignore drops a field unread, whether it is a column or not.
CREATE TABLE t (k int UNIQUE, v int DEFAULT 7, w int);
SELECT apply('[{"k": 1, "v": "bad", "extra": 1}, {"k": 1, "v": 2}, {"k": 1, "other": 1}]',
             '{"columns": {"v": "ignore", "extra": "ignore"}}');  -- inserted (1,7,), unchanged, 42703
SELECT apply('[{"k": 1, "v": 2, "w": 3, "other": 1}]', '{"columns": {"*": "ignore", "w": "replace"}}');  -- updated (1,7,3)

-- rename, unknown_fields and skip_nulls. The other options name columns, not fields.
SELECT apply('[{"Key": 1, "plus": 1, "livemode": true}, {"k": 2, "v": null}, {"k": 1, "Key": 2}]',
             '{"rename": {"Key": "k", "plus": "v"}, "unknown_fields": "ignore", "columns": {"v": "add"},
               "skip_nulls": true}');  -- updated (1,8,3), inserted (2,7,), 42701
SELECT apply('[{"k": 3, "v": 1, "w": 2}]', '{"rename": {"v": "w", "w": "v"}}');  -- inserted (3,2,1)
DROP TABLE t;

-- only_if. An array lists alternatives, so an array column's value is a list within it.
CREATE TABLE t (k int UNIQUE, name text, locked bool, status status, tags text[], price numeric(4, 1));
INSERT INTO t VALUES (1, 'a', true, 'new'), (2, 'a', false, 'paid'), (3, 'a', false, 'shipped'), (4, 'a', NULL, 'new');
SELECT apply('[{"k": 1, "name": "b"}, {"k": 2, "name": "b", "locked": true}, {"k": 2, "name": "c"}, {"k": 3, "name": "b"},
               {"k": 4, "name": "b"}, {"k": 5, "locked": true, "tags": ["x", "y"], "price": 1}]',
             '{"only_if": {"locked": false, "status": ["new", "paid"]}}');
                                        -- skipped, updated, skipped, skipped, skipped, inserted
DELETE FROM t WHERE k < 4;
SELECT apply('[{"k": 4, "name": "c"}, {"k": 5, "name": "c"}]', '{"only_if": {"locked": [null, false]}}');  -- updated, skipped
SELECT apply('[{"k": 4, "name": "d"}, {"k": 5, "name": "d"}]', '{"only_if": {"tags": [["x", "y"]], "price": 1.00}}');
                                                                                  -- skipped, updated
SELECT action FROM upsert(NULL::t, '{"k": 5}', '{k}', '{"only_if": {"price": 1.04}}');  -- skipped: not rounded
SELECT action FROM upsert(NULL::t, '{"k": 5}', '{k}', '{"only_if": {"name": []}}');  -- skipped
DROP TABLE t;

-- version and ties.
CREATE TABLE t (k int UNIQUE, n int, at int, seq int);
SELECT apply('[{"k": 1, "n": 1, "at": 5, "seq": 1}, {"k": 1, "n": 1, "at": 5, "seq": 2},
               {"k": 1, "n": 1, "at": 5, "seq": 1}, {"k": 1, "n": 1, "at": 5, "seq": 2}]',
             '{"version": ["at", "seq"], "ties": "stale", "columns": {"n": "add"}}');
                                                          -- inserted, updated, stale, stale; n is 2
INSERT INTO t VALUES (2, 0, NULL, 9);
SELECT apply('[{"k": 1, "n": 3, "at": 5, "seq": 2}, {"k": 1, "at": 4, "seq": 9}, {"k": 1, "at": 6, "seq": 0},
               {"k": 1, "at": 7}, {"k": 2, "at": 1, "seq": 1}]', '{"version": ["at", "seq"]}');
                                                           -- updated, stale, updated, 22004, updated
DROP TABLE t;

-- A matched row is checked for only_if, then set_once, then version and revision.
CREATE TABLE t (k int UNIQUE, open bool, code text, at int, rev int);
INSERT INTO t VALUES (1, false, 'a', 5, 5), (2, true, 'a', 5, 5);
SELECT apply('[{"k": 1, "code": "b", "at": 1, "rev": 1}, {"k": 2, "code": "b", "at": 1, "rev": 1},
               {"k": 2, "at": 1, "rev": 5}, {"k": 2, "at": 6, "rev": 1}, {"k": 2, "at": 5, "rev": 5}, {"k": 2, "at": 6, "rev": 5}]',
             '{"only_if": {"open": true}, "version": "at", "columns": {"code": "set_once", "rev": "revision"}}');
                                        -- skipped, 23U02, stale, stale, unchanged, updated {at,rev}
DROP TABLE t;

-- With insert false, a partial index is searched for an input that is about to leave it.
CREATE TABLE t (email text, name text NOT NULL, deleted_at date);
CREATE UNIQUE INDEX ON t (email) WHERE deleted_at IS NULL;
INSERT INTO t VALUES ('a', 'Ann');
SELECT apply('[{"email": "a", "deleted_at": "2026-03-01"}, {"email": "b", "deleted_at": "2026-03-01"},
               {"email": "a", "deleted_at": "2026-03-02"}, {"name": "no key"}]', '{"insert": false}', '{email}');
                                                          -- updated, unmatched, unmatched, unmatched
DROP TABLE t;

-- delete_when. A delete's other values are not even read.
CREATE TABLE t (k int PRIMARY KEY, v int NOT NULL DEFAULT 0, op text);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
SELECT apply('[{"k": 1, "op": "d", "v": "bad"}, {"k": 1, "op": "d"}, {"k": 1, "op": "c"}, {"k": 2, "op": "u", "v": 5},
               {"k": 2, "op": "d", "v": null}, {"k": 4}, {"k": 4, "op": "d"}, {"op": "d"}]', '{"delete_when": {"op": "d"}}');
   -- deleted was (1,1,), unmatched, inserted (1,0,), updated, deleted was (2,5,), inserted, deleted, unmatched
SELECT apply('[{"k": 1, "a": "x"}, {"k": 1, "a": "y", "b": 2}, {"k": 1, "a": "y", "b": "1"}]',
             '{"delete_when": {"a": ["x", "y"], "b": 1}}');  -- unchanged, unchanged, deleted
SELECT apply('[{"k": 3}, {"k": 3, "row": {}}, {"k": 3, "row": null}]',
             '{"delete_when": {"row": null}, "skip_nulls": true}');  -- unchanged, unchanged, deleted
DROP TABLE t;

-- A delete obeys only_if, version and revision.
CREATE TABLE t (k int PRIMARY KEY, locked bool, at int);
INSERT INTO t VALUES (1, true, 5), (2, false, 5), (3, false, 5);
SELECT apply('[{"k": 1, "at": 6, "op": "d"}, {"k": 2, "at": 4, "op": "d"}, {"k": 2, "op": "d"}, {"k": 2, "at": 5, "op": "d"},
               {"k": 9, "at": 5, "op": "d"}]', '{"delete_when": {"op": "d"}, "only_if": {"locked": false}, "version": "at"}');
                                                        -- skipped, stale, 22004, deleted, unmatched
SELECT apply('[{"k": 3, "at": 4, "op": "d"}, {"k": 3, "op": "d"}, {"k": 3, "at": 5, "op": "d"}]',
             '{"delete_when": {"op": "d"}, "columns": {"at": "revision"}}');  -- stale, 22004, deleted
DROP TABLE t;

-- A deleted row frees its other unique values from its turn on, and keys that disagree delete nothing.
CREATE TABLE t (k int PRIMARY KEY, code text UNIQUE);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
SELECT apply('[{"k": 4, "code": "a"}, {"k": 1, "op": "d"}, {"k": 5, "code": "a"}, {"k": 2, "op": "d"}, {"k": 3, "code": "b"}]',
             '{"delete_when": {"op": "d"}}', '{k,k}');  -- 23505, deleted, inserted, deleted, updated
SELECT apply('[{"k": 5, "code": "b", "op": "d"}, {"k": 9, "code": "b", "op": "d"}]', '{"delete_when": {"op": "d"}}', '{k,code}');
                                                                         -- 23U01, deleted was (3,b)
DROP TABLE t;

-- soft_delete.
CREATE TABLE t (k int PRIMARY KEY, v int, at int, gone bool);
INSERT INTO t VALUES (1, 1, 0, NULL), (2, 2, 0, true), (3, 3, 0, true);
SELECT apply('[{"k": 1, "op": "d", "v": 9, "at": 1}, {"k": 1, "op": "d", "at": 2}, {"k": 1, "at": 3},
               {"k": 2, "v": 5, "gone": true, "at": 4}, {"k": 9, "op": "d", "at": 5}]',
             '{"delete_when": {"op": "d"}, "soft_delete": "gone", "columns": {"at": "touch"}}');
             -- deleted (1,1,1,t), unchanged, updated (1,1,3,f) {at,gone}, updated (2,5,4,t), unmatched
SELECT apply('[{"k": 1, "gone": true}, {"k": 3, "gone": false}]', '{"delete_when": {"gone": true}, "soft_delete": "gone"}');
                                                              -- deleted (1,1,3,t), updated (3,3,0,f)

-- With a version, no late event revives a deleted row.
TRUNCATE t;
SELECT apply('[{"k": 1, "op": "d", "at": 20}, {"k": 1, "op": "c", "v": 1, "at": 10}, {"k": 1, "op": "d", "at": 20},
               {"k": 1, "op": "d", "at": 40}, {"k": 1, "op": "c", "v": 3, "at": 30}, {"k": 1, "op": "c", "v": 5, "at": 50},
               {"k": 1, "op": "d", "v": 6, "at": 60}]', '{"delete_when": {"op": "d"}, "soft_delete": "gone", "version": "at"}');
   -- deleted (1,,20,t), stale, unchanged, updated {at}, stale, updated (1,5,50,f), deleted (1,5,60,t)
SELECT apply('[{"k": 2, "op": "d", "at": 1}]',
             '{"delete_when": {"op": "d"}, "soft_delete": "gone", "version": "at", "insert": false}');  -- unmatched
DROP TABLE t;

-- The nulls with which a stream pads a delete do not stop it. Only a new marked row needs values.
CREATE TABLE t (k int PRIMARY KEY, qty stock DEFAULT 0, doc jsonb DEFAULT '{}', name text NOT NULL, at int, gone bool);
INSERT INTO t VALUES (1, 1, '{"a": 1}', 'x', 1, false);
SELECT apply('[{"k": 1, "qty": null, "doc": null, "name": null, "at": 2, "op": "d"},
               {"k": 2, "qty": null, "doc": null, "name": "y", "at": 2, "op": "d"}, {"k": 3, "at": 2, "op": "d"}]',
             '{"delete_when": {"op": "d"}, "soft_delete": "gone", "version": "at", "columns": {"doc": "merge"}}');
                                           -- deleted (1,1,{"a": 1},x,2,t), deleted (2,0,{},y,2,t), 23502
DROP TABLE t;

-- A partial index leaves a marked row out, so nothing would find one that was inserted.
CREATE TABLE t (email text, at int, gone bool NOT NULL DEFAULT false);
CREATE UNIQUE INDEX ON t (email) WHERE NOT gone;
INSERT INTO t VALUES ('a', 1);
SELECT apply('[{"email": "a", "op": "d"}, {"email": "a", "op": "d"}, {"email": "a", "at": 2}]',
             '{"delete_when": {"op": "d"}, "soft_delete": "gone"}', '{email}');  -- deleted, unmatched, inserted
SELECT apply('[{"email": "b", "at": 1, "op": "d"}]',
             '{"delete_when": {"op": "d"}, "soft_delete": "gone", "version": "at"}', '{email}');  -- 22004
DROP TABLE t;

-- A timestamp is set to now(), and cleared to NULL.
CREATE TABLE t (k int PRIMARY KEY, gone timestamptz, at timestamp);
INSERT INTO t VALUES (1);
\set options '{"delete_when": {"op": "d"}, "soft_delete": "gone", "columns": {"at": "touch"}}'
SELECT action, (new).gone = now(), (new).at = now(), (old).gone, changed
FROM upsert(NULL::t, '[{"k": 1, "op": "d"}, {"k": 1}]', '{k}', :'options') ORDER BY ord LIMIT 1;  -- deleted|t|t|NULL|NULL
SELECT gone FROM t;  -- NULL
DROP TABLE t;

-- lock_unchanged changes no result.
CREATE TABLE t (k int PRIMARY KEY, v int);
INSERT INTO t VALUES (1, 1), (2, 2), (3, 3);
SELECT apply('[{"k": 1, "v": 1}, {"k": 2, "v": 5}, {"k": 3, "op": "d"}, {"k": 4}, {"k": 2, "v": 5}]',
             '{"lock_unchanged": false, "delete_when": {"op": "d"}}');  -- unchanged, updated, deleted, inserted, unchanged

DROP SCHEMA upsert_rules CASCADE;
