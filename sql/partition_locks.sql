-- A call locks only the partitions that its keys can be in, from its first call on.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA partition_locks;
SET search_path = partition_locks, public;
SET client_min_messages = warning;

-- The actions of a call, and the partitions that it leaves locked.
CREATE FUNCTION put(target regclass, data jsonb, OUT actions text, OUT locked text) LANGUAGE plpgsql AS $$
BEGIN
  IF jsonb_typeof(data) = 'object' THEN
    actions := (upsert_row(target, data, '{*}')).action;
  ELSE
    SELECT string_agg(action, ' ') INTO actions FROM upsert_rows(target, data, '{*}', max_rejects => -1);
  END IF;
  SELECT string_agg(DISTINCT relname, ' ') INTO locked FROM pg_locks JOIN pg_class c ON c.oid = relation
  WHERE pid = pg_backend_pid() AND relispartition AND relkind IN ('r', 'p');
END $$;

CREATE TABLE list (a text, k int, code int, v int, UNIQUE (a, k), UNIQUE (code, a)) PARTITION BY LIST (a);
CREATE TABLE list_xy PARTITION OF list FOR VALUES IN ('x', 'y');
CREATE TABLE list_z PARTITION OF list FOR VALUES IN ('z');
CREATE TABLE list_rest PARTITION OF list DEFAULT;
SELECT * FROM put('list', '{"a": "x", "k": 1, "code": 1}');  -- inserted|list_xy
SELECT * FROM put('list', '{"a": "x", "k": 2, "code": 1}');  -- updated|list_xy
SELECT * FROM put('list', '{"a": "q", "k": 1}');  -- inserted|list_rest
SELECT * FROM put('list', '{"a": "q", "k": 1, "v": 1}');  -- updated|list_rest
SELECT * FROM put('list', '[{"a": "z", "k": 1}, {"a": "x", "code": 1, "v": 1}]');  -- inserted updated|list_xy list_z

CREATE TABLE range (a int, b date, v int, PRIMARY KEY (b, a)) PARTITION BY RANGE (a, b);
CREATE TABLE range_low PARTITION OF range FOR VALUES FROM (MINVALUE, MINVALUE) TO (5, '2026-01-01');
CREATE TABLE range_mid PARTITION OF range FOR VALUES FROM (5, '2026-01-01') TO (7, MAXVALUE);
CREATE TABLE range_top PARTITION OF range FOR VALUES FROM (9, MINVALUE) TO (MAXVALUE, MAXVALUE);
INSERT INTO range VALUES (5, '2025-12-31'), (5, '2026-01-01'), (7, 'infinity'), (9, '-infinity');
SELECT * FROM put('range', '{"a": 5, "b": "2025-12-31", "v": 1}');  -- updated|range_low
SELECT * FROM put('range', '{"a": 5, "b": "2026-01-01", "v": 1}');  -- updated|range_mid
SELECT * FROM put('range', '{"a": 8, "b": "2026-01-01"}');  -- 23514
SELECT * FROM put('range', '[{"a": 9, "b": "-infinity", "v": 1}, {"a": 8, "b": "2026-01-01"},
                             {"a": 7, "b": "infinity"}]');  -- updated rejected unchanged|range_mid range_top

-- Two levels, of which one has its columns in another order, and one has no partitions.
CREATE TABLE tree (region text, k int, v int, PRIMARY KEY (region, k)) PARTITION BY LIST (region);
CREATE TABLE eu PARTITION OF tree FOR VALUES IN ('eu') PARTITION BY RANGE (k);
CREATE TABLE us (v int, gone int, k int NOT NULL, region text NOT NULL) PARTITION BY RANGE (k);
ALTER TABLE us DROP gone;
ALTER TABLE tree ATTACH PARTITION us FOR VALUES IN ('us');
CREATE TABLE asia PARTITION OF tree FOR VALUES IN ('asia') PARTITION BY HASH (k);
SELECT format('CREATE TABLE %s_%s PARTITION OF %1$s FOR VALUES FROM (%2$s) TO (%2$s + 1)', region, k)
FROM unnest('{eu,us}'::text[]) region, generate_series(1, 2) k \gexec
INSERT INTO tree SELECT * FROM unnest('{eu,us}'::text[]), generate_series(1, 2);
SELECT * FROM put('tree', '{"region": "us", "k": 2, "v": 1}');  -- updated|us us_2
SELECT * FROM put('tree', '[{"region": "us", "k": 1, "v": 2}, {"region": "eu", "k": 2, "v": 3}]');
                                                                -- updated updated|eu eu_2 us us_1
SELECT * FROM put('tree', '{"region": "asia", "k": 1}');  -- 23514
SELECT * FROM put('eu', '{"region": "eu", "k": 1, "v": 4}');  -- updated|eu eu_1
TABLE tree ORDER BY 1, 2;  -- eu|1|4, eu|2|3, us|1|2, us|2|1

-- A partition that is added below a level in use is found.
CREATE TABLE asia_0 PARTITION OF asia FOR VALUES WITH (MODULUS 1, REMAINDER 0);
INSERT INTO tree VALUES ('asia', 1);
SELECT * FROM put('tree', '{"region": "asia", "k": 1, "v": 1}');  -- updated|asia asia_0

-- More partitions than one statement takes, and than the cache has plans for.
CREATE TABLE hash (a int, b text, v int, PRIMARY KEY (a, b)) PARTITION BY HASH (b, a);
\set ECHO none
SELECT format('CREATE TABLE hash_%s PARTITION OF hash FOR VALUES WITH (MODULUS 100, REMAINDER %1$s)', n)
FROM generate_series(0, 99) n \gexec
\set ECHO all
INSERT INTO hash SELECT n, n, 0 FROM generate_series(1, 600, 2) n;
BEGIN;
SELECT actions, locked = (SELECT '' || tableoid::regclass FROM hash WHERE (a, b) = (1, '1'))
FROM put('hash', '{"a": 1, "b": "1", "v": -1}');  -- updated|t
COMMIT;
BEGIN;
SELECT action FROM upsert_row('hash', '{"a": 3, "b": "3", "v": -1}', '{"a,b"}');  -- updated
SELECT count(*) <= 20 FROM pg_locks WHERE pid = pg_backend_pid();  -- t
COMMIT;
SELECT action, count(*), bool_and((record->'a')::int = ord AND (record->'v')::int = ord % 3)
FROM upsert_rows('hash', (SELECT jsonb_agg(jsonb_build_object('a', n, 'b', n, 'v', n % 3))
                          FROM generate_series(1, 600) n), '{*}', return_columns => '{*}')
GROUP BY 1 ORDER BY 1;  -- inserted|300|t, unchanged|99|t, updated|201|t
SELECT action, count(*)
FROM generate_series(1, 600) n, upsert_row('hash', jsonb_build_object('a', n, 'b', n, 'v', n), '{*}')
WHERE n > 2 GROUP BY 1;  -- updated|598
SELECT count(*), count(*) FILTER (WHERE v = a) FROM hash;  -- 600|600

-- Whatever the type and the method, every stored row is found again, alone and in a batch.
CREATE TYPE mood AS ENUM ('a', 'b', 'c');
CREATE DOMAIN code AS varchar(3);
CREATE FUNCTION found_again(type text, method text, vals text[]) RETURNS bool LANGUAGE plpgsql AS $$
DECLARE
  rows jsonb := (SELECT jsonb_agg(jsonb_build_object('a', val)) FROM unnest(vals) val);
  actions text[];
BEGIN
  EXECUTE format('CREATE TABLE typed (a %s UNIQUE) PARTITION BY %s (a)', type, method);
  FOR n IN 1..2 LOOP
    EXECUTE format('CREATE TABLE typed_%s PARTITION OF typed FOR VALUES ', n) || CASE method
      WHEN 'LIST' THEN format('IN (%L)', vals[n])
      WHEN 'RANGE' THEN format('FROM (%L) TO (%L)', vals[n], vals[n + 1])
      ELSE format('WITH (MODULUS 2, REMAINDER %s)', n - 1) END;
  END LOOP;
  IF method <> 'HASH' THEN CREATE TABLE typed_rest PARTITION OF typed DEFAULT; END IF;
  INSERT INTO typed SELECT * FROM jsonb_populate_recordset(NULL::typed, rows);
  actions := ARRAY(SELECT action FROM upsert_rows('typed', rows, '{a}') UNION
                   SELECT action FROM jsonb_array_elements(rows) data, upsert_row('typed', data, '{a}'));
  DROP TABLE typed;
  RETURN actions = '{unchanged}';
END $$;
SELECT type, bool_and(found_again(type, method, vals::text[]))
FROM unnest('{LIST,RANGE,HASH}'::text[]) method, (VALUES
  ('mood', '{a,b,c}'), ('code', '{a,b,c}'), ('char(3)', '{a,b,c}'), ('name', '{a,b,c}'),
  ('numeric', '{1.0,2.50,NaN}'), ('float8', '{-0,1,NaN}'), ('int2', '{-1,0,1}'),
  ('interval', '{1 day,25 hours,1 month}'), ('int[]', '{"{}","{1}","{1,2}"}')) types (type, vals)
GROUP BY 1 ORDER BY 1;  -- t for each

-- A key that compares in another way than the partitions do, or lacks their column, searches all.
CREATE TABLE by_bytes (a text COLLATE "C", k int) PARTITION BY RANGE (a COLLATE "POSIX");
CREATE TABLE by_bytes_1 PARTITION OF by_bytes FOR VALUES FROM (MINVALUE) TO ('m');
CREATE TABLE by_bytes_2 PARTITION OF by_bytes DEFAULT;
INSERT INTO by_bytes VALUES ('a', 1), ('z', 2);
SET article_upsert.locking = 'table';
SELECT action FROM upsert_rows('by_bytes', '[{"a": "a"}, {"a": "z"}]', '{a}');  -- unchanged, unchanged
SELECT action FROM upsert_rows('by_bytes', '[{"k": 1}, {"k": 2}]', '{k}');  -- unchanged, unchanged
SELECT action FROM upsert_row('by_bytes', '{"a": "a", "k": 2}', '{a,k}');  -- 23U01
RESET article_upsert.locking;

-- The statements are still the parent's: its privileges, policy and statement trigger apply.
CREATE ROLE regress_partition_locks;
GRANT USAGE ON SCHEMA partition_locks TO regress_partition_locks;
GRANT SELECT, UPDATE (v) ON tree TO regress_partition_locks;
ALTER TABLE tree ENABLE ROW LEVEL SECURITY;
CREATE POLICY small ON tree USING (region <> 'eu') WITH CHECK (v < 10);
CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE WARNING USING ERRCODE = '01U00'; RETURN NULL; END $$;
CREATE TRIGGER announce AFTER UPDATE ON tree EXECUTE FUNCTION announce();
SET ROLE regress_partition_locks;
SET enable_partition_pruning = off;
SELECT * FROM put('tree', '{"region": "us", "k": 1, "v": 5}');  -- WARNING, updated|us us_1
SELECT * FROM put('tree', '{"region": "us", "k": 1, "v": 50}');  -- 42501
SELECT * FROM put('tree', '{"region": "eu", "k": 1, "v": 5}');  -- 42501
RESET enable_partition_pruning;
RESET ROLE;
-- A policy may name a partition.
DROP TRIGGER announce ON tree;
ALTER POLICY small ON tree USING (tableoid = 'us_1'::regclass) WITH CHECK (true);
SET ROLE regress_partition_locks;
SELECT * FROM put('tree', '{"region": "us", "k": 1, "v": 6}');  -- updated|us us_1
SELECT * FROM put('tree', '{"region": "us", "k": 2, "v": 6}');  -- 42501
RESET ROLE;

-- What a partition has of its own is noticed, though the parent does not change.
CREATE FUNCTION cancel() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RETURN NULL; END $$;
SELECT * FROM put('list', '{"a": "z", "k": 1, "v": 1}');  -- updated|list_z
CREATE TRIGGER cancel BEFORE INSERT OR UPDATE ON list_z FOR EACH ROW EXECUTE FUNCTION cancel();
SELECT * FROM put('list', '[{"a": "z", "k": 1, "v": 2}, {"a": "z", "k": 2}]');  -- skipped skipped|list_z
DROP TRIGGER cancel ON list_z;
ALTER TABLE list_z ADD UNIQUE (v) DEFERRABLE;
SELECT * FROM put('list', '{"a": "z", "k": 2}');  -- inserted|list_z
ALTER TABLE list_z DROP CONSTRAINT list_z_v_key;
ALTER TABLE list_z ADD FOREIGN KEY (a, v) REFERENCES list_z (a, k);
SELECT * FROM put('list', '[{"a": "z", "k": 3, "v": 4}, {"a": "z", "k": 4}]');  -- rejected inserted|list_z

DROP SCHEMA partition_locks CASCADE;
DROP ROLE regress_partition_locks;
