-- Virtual generated columns, which PostgreSQL has from 18 on.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT current_setting('server_version_num')::int < 180000 AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA virtual_columns;
SET search_path = virtual_columns, public;
SET client_min_messages = warning;

CREATE TABLE t (k int PRIMARY KEY, twice int GENERATED ALWAYS AS (n * 2) VIRTUAL, n int);

-- They are computed for every kind of result, and never written.
SELECT action, record->'twice' FROM upsert_row('t', '{"k": 1, "n": 1}', '{k}');  -- inserted|2
SELECT action, record->'twice' FROM upsert_row('t', '{"k": 1, "n": 2}', '{k}');  -- updated|4
SELECT action, record->'twice' FROM upsert_row('t', '{"k": 1, "n": 2}', '{k}');  -- unchanged|4
SELECT action, record->'twice'
FROM upsert_rows('t', '[{"k": 1, "n": 3}, {"k": 2, "n": 4}]', '{k}', return_columns => '{*}');
                                                                        -- updated|6, inserted|8
SELECT action FROM upsert_row('t', '{"k": 1, "twice": 0}', '{k}');  -- 428C9

DROP SCHEMA virtual_columns CASCADE;
