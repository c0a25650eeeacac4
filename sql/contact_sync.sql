-- A nightly import of contacts, with one line of every kind of trouble.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA contact_sync;
SET search_path = contact_sync, public;
SET client_min_messages = warning;

CREATE TABLE contacts (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  crm_id text UNIQUE, email text, phone text UNIQUE, name text NOT NULL,
  attrs jsonb NOT NULL DEFAULT '{}', src_ts timestamptz, deleted_at timestamptz);
CREATE UNIQUE INDEX ON contacts (lower(email)) WHERE deleted_at IS NULL;
INSERT INTO contacts (crm_id, email, phone, name, attrs, src_ts, deleted_at) VALUES
  ('C1', 'ann@example.test',  '555-01', 'Ann',  '{"prefs": {"tz": "UTC"}}', '2026-12-01', NULL),
  (NULL, 'bob@example.test',  NULL,     'Bob',  '{}', NULL,         NULL),
  ('C3', 'cat@example.test',  '555-03', 'Cat',  '{}', '2026-12-01', NULL),
  ('C4', 'dan@example.test',  '555-04', 'Dan',  '{}', '2026-12-01', NULL),
  ('C5', 'gone@example.test', NULL,     'Gone', '{}', '2026-12-01', '2026-01-01'),
  ('C6', 'eve@example.test',  NULL,     'Eve',  '{}', '2026-12-01', NULL);
CREATE TABLE stage (
  line serial, crm_id text, email text, phone text, name text, attrs text, src_ts text);
COPY stage (crm_id, email, phone, name, attrs, src_ts) FROM stdin
  (FORMAT csv, HEADER, FORCE_NULL (crm_id, email, phone));
crm_id,email,phone,name,attrs,src_ts
C1,ann@example.test,,Ann A,"{""prefs"":{""lang"":""ja""}}",2026-12-10
C2,BOB@Example.test,555-02,Bob,,2026-12-10
C3,cat@example.test,555-03,Cat OLD,,2026-11-01
C4,dan@example.test,555-04,Dan,,2026-12-01
C9,gone@example.test,,New owner,,2026-12-10
C10,new@example.test,"",New v2,"{""b"":2}",2026-12-11
C10,new@example.test,"",New v1,"{""a"":1}",2026-12-10
C11,other@example.test,"",Other,,2026-12-10
C1,dan@example.test,,Ann or Dan,,2026-12-12
C12,x@example.test,,Bad json,{oops,2026-12-10
C13,y@example.test,,Bad date,,31/31/2026
,,,No keys,,2026-12-10
C4,,,,"{""vip"":true}",2026-12-13
C77,eve@example.test,,Somebody else,,2026-12-10
C14,z@example.test,555-03,Shares desk phone,,2026-12-10
C15,noname@example.test,,,,2026-12-10
\.
CREATE FUNCTION sync(max_rejects bigint) RETURNS TABLE (line bigint, result text) LANGUAGE sql AS $$
  SELECT ord, coalesce(error->>'code', action)
  FROM upsert_from('contacts', 'stage', '{crm_id,email}', set_once => '{crm_id}', merge => '{attrs}',
                   version => 'src_ts', skip_nulls => true, max_rejects => max_rejects,
                   order_by => 'line') $$;
CREATE VIEW row_versions AS SELECT string_agg(ctid::text, '' ORDER BY id) AS versions FROM contacts;

-- The seventh bad line, the last of the file, is one too many: nothing is written.
TABLE row_versions \gset
TABLE stage ORDER BY line;
SELECT * FROM sync(6);  -- 23502
SELECT versions = :'versions' FROM row_versions;  -- t

SELECT line, result, result = expected, why FROM sync(100) FULL JOIN (VALUES
  (1, 'updated', 'blank phone kept, attrs merged'),
  (2, 'updated', 'email in other case; gains a crm_id'),
  (3, 'stale', 'older than the stored row'),
  (4, 'unchanged', 'as stored'),
  (5, 'inserted', 'the old owner of the email is deleted'),
  (6, 'inserted', 'new'),
  (7, 'stale', 'an older repeat of line 6'),
  (8, 'inserted', 'a second blank phone'),
  (9, '23U01', 'the id of Ann, the email of Dan'),
  (10, '22P02', 'bad JSON'),
  (11, '22008', 'bad date'),
  (12, '22004', 'no key'),
  (13, 'updated', 'attrs only'),
  (14, '23U02', 'would take over the record of Eve'),
  (15, '23505', 'phone is unique but no key'),
  (16, '23502', 'new row without a name')) e (line, expected, why) USING (line) ORDER BY line;
SELECT crm_id, email, phone, name, attrs, src_ts::date FROM contacts ORDER BY crm_id COLLATE "C";

-- A second run writes nothing.
TABLE row_versions \gset
SELECT count(*) FROM sync(100) WHERE result IN ('inserted', 'updated');  -- 0
SELECT versions = :'versions' FROM row_versions;  -- t

DROP SCHEMA contact_sync CASCADE;
