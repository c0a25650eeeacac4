-- A column that a partition generates and its parent does not, which PostgreSQL allows before 16.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT current_setting('server_version_num')::int >= 160000 AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA partition_generated;
SET search_path = partition_generated, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, n int, twice int) PARTITION BY RANGE (k);
CREATE TABLE part (k int NOT NULL, n int, twice int GENERATED ALWAYS AS (n * 2) STORED);
ALTER TABLE t ATTACH PARTITION part DEFAULT;

-- The result shows what the partition stored.
SELECT action, record->'twice' FROM upsert_row('t', '{"k": 1, "n": 1}', '{k}');  -- inserted|2
SELECT action, record->'twice' FROM upsert_row('t', '{"k": 1, "n": 2}', '{k}');  -- updated|4
SELECT action, record->'twice'
FROM upsert_rows('t', '[{"k": 1, "n": 3}, {"k": 2, "n": 4}]', '{k}', return_columns => '{*}');
                                                                        -- updated|6, inserted|8
TABLE t ORDER BY k;  -- 1|3|6, 2|4|8

-- A key that it generates cannot be foreseen. Nobody is racing, so a retry would not help.
CREATE TABLE keyed (p int DEFAULT 0, code text, k text, UNIQUE (p, k)) PARTITION BY LIST (p);
CREATE TABLE keyed_part (p int, code text, k text GENERATED ALWAYS AS (lower(code)) STORED);
ALTER TABLE keyed ATTACH PARTITION keyed_part DEFAULT;
SELECT action FROM upsert_row('keyed', '{"code": "A", "k": "A"}', '{"p,k"}');  -- inserted
SELECT action FROM upsert_row('keyed', '{"code": "A", "k": "A"}', '{"p,k"}');  -- 23505
SELECT action, error->>'code'
FROM upsert(NULL::keyed, '[{"code": "B", "k": "B"}, {"code": "B", "k": "B"}]', '{"p,k"}',
            '{"max_rejects": 1}');  -- inserted|NULL, rejected|23505

DROP SCHEMA partition_generated CASCADE;
