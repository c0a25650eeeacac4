-- A key that is NULLS NOT DISTINCT finds a NULL in whichever partition holds it.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
SELECT current_setting('server_version_num')::int < 150000 AS unsupported \gset
\if :unsupported
\quit
\endif
CREATE SCHEMA partition_nulls;
SET search_path = partition_nulls, public;
SET client_min_messages = warning;

CREATE TABLE t (a int, b int, c int, v int, UNIQUE NULLS NOT DISTINCT (a, b, c)) PARTITION BY LIST (a);
CREATE TABLE t_rest PARTITION OF t DEFAULT;
CREATE TABLE t_null PARTITION OF t FOR VALUES IN (NULL) PARTITION BY RANGE (b);
CREATE TABLE t_null_any PARTITION OF t_null FOR VALUES FROM (MINVALUE) TO (MAXVALUE);
CREATE TABLE t_null_null PARTITION OF t_null DEFAULT PARTITION BY HASH (b, c);
CREATE TABLE t_0 PARTITION OF t_null_null FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE t_1 PARTITION OF t_null_null FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO t SELECT *, 0 FROM unnest('{0,NULL}'::int[]) a, unnest('{0,NULL}'::int[]) b, unnest('{0,1,2,3,NULL}'::int[]) c;
CREATE TABLE stage AS SELECT a, b, c, 1 AS v FROM t;

SELECT action, count(*) FROM upsert_from('t', 'stage', '{*}') GROUP BY 1;  -- updated|20
SELECT action, count(*) FROM stage, upsert_row('t', to_jsonb(stage) || '{"v": 2}', '{*}') GROUP BY 1;  -- updated|20

DROP SCHEMA partition_nulls CASCADE;
