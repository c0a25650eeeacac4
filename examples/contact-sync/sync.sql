-- psql --quiet -v file=contacts.csv [-v preview=on] -f sync.sql
--
-- Makes contacts equal to the file, reports the changes, and writes the rows that do not fit to
-- rejects.csv.
\set ON_ERROR_STOP on
\if :{?file} \else \set file contacts.csv \endif
\if :{?preview} \else \set preview off \endif

BEGIN;
\ir load.sql

-- Stored first, and joined later: PostgreSQL need not run a function on one side of a join.
CREATE TEMP TABLE outcome ON COMMIT DROP AS
SELECT *
FROM upsert_sync(NULL::contacts, 'incoming'::regclass, '{crm_id,email}',
                 '{"order_by": "line",
                   "columns": {"crm_id": "set_once"},
                   "soft_delete": "deleted_at",
                   "park": {"phone": null},
                   "max_rejects": 100}'::jsonb
                 || jsonb_build_object('dry_run', :'preview'::boolean));

CREATE TEMP TABLE report ON COMMIT DROP AS
SELECT line, incoming.name, outcome.*
FROM outcome
LEFT JOIN (SELECT *, row_number() OVER (ORDER BY line) AS ord FROM incoming) AS incoming USING (ord);

SELECT line, action, coalesce(name, (old).name) AS contact,
       coalesce(error->>'message', changes) AS details
FROM report, LATERAL (
    SELECT string_agg(format('%s: %s -> %s', col, to_jsonb(old)->col, to_jsonb(new)->col), ', ')
    FROM unnest(changed) AS col) AS c (changes)
ORDER BY line, (old).id;

-- A detail such as "Inputs 9 and 10" counts contacts, not lines.
COPY (SELECT stage.*, ord AS input, error->>'code' AS code, error->>'message' AS message,
             error->>'detail' AS detail
      FROM report JOIN stage USING (line)
      WHERE action = 'rejected'
      ORDER BY line)
TO STDOUT (FORMAT csv, HEADER) \g rejects.csv

SELECT CASE WHEN count(*) > 0 AND count(*) = (SELECT count(*) FROM incoming)
            THEN 'has no row that fits: see rejects.csv' ELSE '' END AS problem
FROM report WHERE action = 'rejected' AND line IS NOT NULL \gset
\ir stop.sql

COMMIT;
