-- Partitioned tables, whose partitions differ in column order and repeat each other's ctids.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA partitions;
SET search_path = partitions, public;
SET client_min_messages = warning;

CREATE TABLE t (region text, k int, code text, v text, UNIQUE (region, k), UNIQUE (region, code))
  PARTITION BY LIST (region);
CREATE TABLE eu PARTITION OF t FOR VALUES IN ('eu');
CREATE TABLE us (v text, gone int, code text, k int, region text);
ALTER TABLE us DROP gone;
ALTER TABLE t ATTACH PARTITION us FOR VALUES IN ('us');
\set keys '''{"region,k","region,code"}'''
PREPARE put (jsonb) AS SELECT action, record->>'v' FROM upsert_row('t', $1, :keys);

-- Each row is the first of its partition. A write reaches just the one that is meant.
EXECUTE put('{"region": "eu", "k": 1, "code": "a", "v": "eu"}');  -- inserted|eu
EXECUTE put('{"region": "us", "k": 1, "code": "a", "v": "us"}');  -- inserted|us
EXECUTE put('{"region": "us", "k": 1, "code": "a"}');  -- unchanged|us
EXECUTE put('{"region": "us", "k": 1, "code": "a", "v": "us 2"}');  -- updated|us 2
EXECUTE put('{"region": "eu", "k": 1, "code": "b"}');  -- updated|eu
SELECT action FROM upsert_rows('t',
  '[{"region": "us", "k": 1, "v": "us 3"}, {"region": "us", "k": 2, "code": "c"},
    {"region": "eu", "k": 2, "code": "c"}]', :keys);  -- updated, inserted, inserted
TABLE t ORDER BY 1, 2;  -- eu|1|b|eu, eu|2|c|NULL, us|1|a|us 3, us|2|c|NULL
EXECUTE put('{"region": "us", "k": 1, "code": "c"}');  -- 23U01
EXECUTE put('{"region": "asia", "k": 1}');  -- 23514

-- A partition can be the target, within its bounds.
SELECT action FROM upsert_row('us', '{"region": "us", "k": 2, "v": "direct"}', :keys);  -- updated
SELECT action FROM upsert_row('us', '{"region": "eu", "k": 3}', :keys);  -- 23514

-- A unique index of one partition is an ordinary constraint.
CREATE UNIQUE INDEX ON us (v);
EXECUTE put('{"region": "us", "k": 3, "v": "direct"}');  -- 23505

-- An index that not every partition has yet is no key.
CREATE UNIQUE INDEX ON ONLY t (region, v);
SELECT action FROM upsert_row('t', '{"region": "us", "v": "direct"}', '{"region,v"}');  -- 42P10

-- A deferrable constraint on a partition must not break the insert.
ALTER TABLE eu ADD UNIQUE (v) DEFERRABLE;
EXECUTE put('{"region": "eu", "k": 4, "v": "four"}');  -- inserted|four

-- Under the table lock a key need not hold the partition column. Equal ctids in two partitions
-- are two rows, and an update may move a row.
CREATE TABLE moving (k int, code text, part int) PARTITION BY LIST (part);
CREATE TABLE moving_1 PARTITION OF moving FOR VALUES IN (1);
CREATE TABLE moving_2 PARTITION OF moving FOR VALUES IN (2);
INSERT INTO moving VALUES (1, 'a', 1), (2, 'b', 2);
SET article_upsert.locking = 'table';
SELECT action FROM upsert_row('moving', '{"k": 1, "code": "b"}', '{k,code}');  -- 23U01
SELECT action, record->'part' FROM upsert_row('moving', '{"k": 1, "part": 2}', '{k}');  -- updated|2
SELECT action FROM upsert_rows('moving', '[{"k": 2, "part": 1}, {"k": 1, "code": "c"}]', '{k}');
                                                                             -- updated, updated
SELECT tableoid::regclass, * FROM moving ORDER BY k;  -- moving_2|1|c|2, moving_1|2|b|1
RESET article_upsert.locking;

-- An index of a partitioned table becomes a key when its last partition is attached, at any depth.
CREATE TABLE parted (region int, k int, code text, v int, PRIMARY KEY (region, k)) PARTITION BY LIST (region);
CREATE TABLE middle PARTITION OF parted FOR VALUES IN (1) PARTITION BY LIST (region);
CREATE TABLE leaf PARTITION OF middle FOR VALUES IN (1);
CREATE UNIQUE INDEX parted_code ON ONLY parted (region, code);
CREATE UNIQUE INDEX middle_code ON ONLY middle (region, code);
CREATE UNIQUE INDEX leaf_code ON leaf (region, code);
ALTER INDEX parted_code ATTACH PARTITION middle_code;
SELECT action FROM upsert_row('parted', '{"region": 1, "k": 1, "code": "a"}', '{*}');  -- inserted
ALTER INDEX middle_code ATTACH PARTITION leaf_code;
SELECT action FROM upsert_row('parted', '{"region": 1, "k": 2, "code": "a", "v": 1}', '{*}');  -- updated

DROP SCHEMA partitions CASCADE;
