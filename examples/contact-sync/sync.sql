-- Syncs contacts.csv into contacts, and writes the rows that do not fit to rejects.csv.
\set ON_ERROR_STOP on
BEGIN;

-- Refuse 01/02/2026 instead of guessing its month.
SET LOCAL DateStyle = 'ISO, YMD';

-- Text columns let a bad value cost one row, not the whole COPY. line is the spreadsheet's row.
CREATE TEMP TABLE stage (
    line serial, crm_id text, email text, phone text, name text, attrs text, src_ts text
) ON COMMIT DROP;
\copy stage (crm_id, email, phone, name, attrs, src_ts) FROM 'contacts.csv' (FORMAT csv, ENCODING 'UTF8')

-- A blank is no value. Kept as '' or ' ', it would be a key that unrelated rows share.
CREATE FUNCTION pg_temp.cell(text) RETURNS text
    RETURN nullif(btrim($1, E' \t\r\n\u00A0\u200B\u3000\uFEFF'), '');

CREATE TEMP TABLE cleaned ON COMMIT DROP AS
SELECT line, pg_temp.cell(crm_id) AS crm_id, pg_temp.cell(email) AS email,
       pg_temp.cell(phone) AS phone, pg_temp.cell(name) AS name,
       pg_temp.cell(attrs) AS attrs, pg_temp.cell(src_ts) AS src_ts
FROM stage;
DROP FUNCTION pg_temp.cell;
DELETE FROM cleaned WHERE num_nonnulls(crm_id, email, phone, name, attrs, src_ts) = 0;

-- COPY fills columns by position, and its HEADER option would skip the first row unread.
DO $$
DECLARE
    expected CONSTANT text := 'crm_id,email,phone,name,attrs,src_ts';
    header text;
BEGIN
    DELETE FROM cleaned WHERE line = (SELECT min(line) FROM cleaned)
    RETURNING concat_ws(',', crm_id, email, phone, name, attrs, src_ts) INTO header;
    IF lower(header) IS DISTINCT FROM expected THEN
        RAISE 'contacts.csv must begin with the row "%", not "%"', expected, header;
    END IF;
END $$;

CREATE TEMP TABLE outcome ON COMMIT DROP AS
SELECT line, action, id, error
FROM upsert_from('contacts', 'cleaned', '{crm_id,email}',
                 set_once => '{crm_id}', merge => '{attrs}', version => 'src_ts',
                 skip_nulls => true, max_rejects => 100, order_by => 'line')
JOIN (SELECT line, row_number() OVER (ORDER BY line) AS ord FROM cleaned) AS lines USING (ord);

SELECT line, action, error->>'code' AS code FROM outcome ORDER BY line;

COPY (SELECT stage.*, error->>'code' AS code, error->>'message' AS message,
             error->>'detail' AS detail
      FROM stage JOIN outcome USING (line)
      WHERE action = 'rejected'
      ORDER BY line)
TO STDOUT (FORMAT csv, HEADER) \g rejects.csv

COMMIT;
