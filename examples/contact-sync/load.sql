-- Reads :file into the temporary table incoming, or stops and says what is wrong with the file.
\setenv FILE :file
\setenv LC_ALL C

-- COPY fills columns by position, and takes a quote anywhere as the start of a quoted cell, which
-- then swallows rows up to the next quote. So look at the header and the quotes first. Only the
-- header's ASCII is kept, since its other bytes may not be valid text.
\set header `grep -a -m 1 '[[:alnum:]]' "$FILE" | tr '\0' '\1' | tr -d '\200-\377'`
\setenv CELL '([^,"]*|[^,"[:alnum:]]*("[^"]*")+[^,"[:alnum:]]*)'
\set stray_quote `grep -a -m 1 -n -v -x -E "($CELL,)*$CELL" "$FILE" | cut -d : -f 1`

SELECT coalesce(CASE
    WHEN :'header' = '' THEN 'is empty or missing'
    WHEN :'header' ~ '\x01' THEN 'is UTF-16 or a workbook: save it as "CSV UTF-8"'
    WHEN :'header' ~* '^\W*sep=' THEN 'begins with a "sep=" line: delete it'
    WHEN :'header' ~ '\r.' THEN 'has the line ends of old Macs: save it as "CSV UTF-8"'
    WHEN :'header' !~* 'crm.?id' THEN
        format('begins with a title, or has no header with crm_id: "%s"', rtrim(:'header', E',\r'))
    WHEN :'header' ~ ';' THEN 'has semicolons between its cells: save it with commas'
    WHEN :'header' ~ '^[^,]*\t[^,]*$' THEN 'has tabs between its cells: save it with commas'
    WHEN regexp_replace(:'header', '[^[:alnum:],]', '', 'g') !~* '^crmid,email,phone,name,born,*$' THEN
        format('has the columns "%s", and needs "crm_id,email,phone,name,born"', rtrim(:'header', E'\r'))
    WHEN :'stray_quote' <> '' THEN
        format('has a stray quote, or a line break in a cell, on line %s', :'stray_quote')
END, '') AS problem \gset
\ir stop.sql

-- Text columns let a bad value cost one row, not the whole COPY. COPY wants exactly five cells on
-- a line, so sed fills in blank lines and drops trailing commas.
CREATE TEMP TABLE stage (
    line serial, crm_id text, email text, phone text, name text, born text
) ON COMMIT DROP;
\copy stage (crm_id, email, phone, name, born) FROM PROGRAM 'sed -E -e "s/[[:space:]]+$//" -e "s/^,*$/,,,,/" -e "s/^(($CELL,){4}$CELL)[, ]*$/\1/" "$FILE"' (FORMAT csv, ENCODING 'UTF8')

-- A blank is no value. Kept as '' or ' ', it would be a key that unrelated rows share.
CREATE FUNCTION pg_temp.cell(text) RETURNS text
    RETURN nullif(btrim($1, E' \t\u00A0\u200B\u3000\uFEFF'), '');

CREATE TEMP TABLE incoming ON COMMIT DROP AS
SELECT line, pg_temp.cell(crm_id) AS crm_id, pg_temp.cell(email) AS email,
       pg_temp.cell(phone) AS phone, pg_temp.cell(name) AS name, pg_temp.cell(born) AS born
FROM stage;
DROP FUNCTION pg_temp.cell;
DELETE FROM incoming WHERE num_nonnulls(crm_id, email, phone, name, born) = 0;
DELETE FROM incoming WHERE line = (SELECT min(line) FROM incoming);  -- the header

-- PostgreSQL would guess what 03/04/90 means. With these words after it, its row is rejected.
UPDATE incoming SET born = born || ' (write it as YYYY-MM-DD)' WHERE born !~ '^\d{4}\D\d\d?\D\d';

-- Such a row could be anybody's, so no contact could safely be deleted.
SELECT coalesce('has neither a crm_id nor an email on line ' || min(line), '') AS problem
FROM incoming WHERE crm_id IS NULL AND email IS NULL \gset
\ir stop.sql
