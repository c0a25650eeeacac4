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

DROP SCHEMA partition_generated CASCADE;
