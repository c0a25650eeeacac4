-- Constraints WITHOUT OVERLAPS, which PostgreSQL has from 18 on.
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT current_setting('server_version_num')::int < 180000 AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA key_periods;
SET search_path = key_periods, public;
SET client_min_messages = warning;

CREATE TABLE t (id int4range, during daterange, v int, PRIMARY KEY (id, during WITHOUT OVERLAPS));
\set january '''{"id": "[1,2)", "during": "[2026-01-01,2026-02-01)"}'''

-- However it is named, it is no key, and the error says why.
SELECT action FROM upsert_row('t', :january, '{*}');
\set VERBOSITY sqlstate
SELECT action FROM upsert_row('t', :january, '{t_pkey}');  -- 0A000
SELECT action FROM upsert_row('t', :january, '{"id,during"}');  -- 0A000
SELECT action FROM upsert_row('t', :january, '{id}');  -- 0A000

-- Beside a unique index it is an ordinary constraint.
CREATE UNIQUE INDEX ON t (id, during);
SELECT action FROM upsert_row('t', :january, '{"id,during"}');  -- inserted
SELECT action FROM upsert_row('t', :january::jsonb || '{"v": 1}', '{*}');  -- updated
SELECT action FROM upsert_row('t', '{"id": "[1,2)", "during": "[2026-01-15,)"}', '{*}');  -- 23P01

DROP SCHEMA key_periods CASCADE;
