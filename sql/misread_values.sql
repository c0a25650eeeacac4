-- Values that an input function or a cast would misread are stored as meant, or refused.
\set VERBOSITY sqlstate
\pset format unaligned \pset tuples_only on \pset null NULL
CREATE SCHEMA misread_values;
SET search_path = misread_values, public;
SET client_min_messages = warning;
SET datestyle = iso;
SET intervalstyle = postgres;
SET timezone = utc;
SET lc_monetary = 'C';

CREATE EXTENSION hstore SCHEMA misread_values;
CREATE DOMAIN moment AS timestamptz;
CREATE DOMAIN moments AS moment[];
CREATE DOMAIN blob AS bytea;
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE DOMAIN required AS int NOT NULL;
CREATE DOMAIN known AS int CHECK (VALUE IS NOT NULL);
CREATE TYPE event AS (gone int, id bigint, at timestamptz, body bytea);
ALTER TYPE event DROP ATTRIBUTE gone;
CREATE TYPE typed_event AS (id int, at int, body bytea);

-- Sends a value to a column of the type, and returns what is stored, or the error. The value is
-- a JSON field, or with from_sql an expression in a source.
CREATE FUNCTION send(type text, value text, from_sql boolean DEFAULT false,
                     OUT result text, OUT message text, OUT hint text) LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE format('CREATE TABLE t (k int PRIMARY KEY, v %s)', type);
  IF from_sql THEN
    EXECUTE format('CREATE VIEW source AS SELECT 1 AS k, %s AS v', value);
    PERFORM upsert_from('t', 'source', '{k}');
    DROP VIEW source;
  ELSE
    PERFORM upsert_row('t', jsonb_build_object('k', 1, 'v', value::jsonb), '{k}');
  END IF;
  EXECUTE 'SELECT v::text FROM t' INTO result;
  DROP TABLE t;
EXCEPTION WHEN OTHERS THEN
  GET STACKED DIAGNOSTICS result = RETURNED_SQLSTATE, message = MESSAGE_TEXT, hint = PG_EXCEPTION_HINT;
END $$;

-- Unix time is no date, in any unit and however it is sent. The server itself reads the first four
-- as dates far from now. All 30 tries of each are 22008, with the hint.
SELECT number, result, hint ~ 'to_timestamp', count(*)
FROM unnest('{1700001215, 999991231, 1260101, 45000.125, 1700000000, 1700001215000,
              170000121500101, 1700001215.123, -1700001215}'::text[]) WITH ORDINALITY n (number, i),
  unnest('{timestamptz, timestamp, timestamp(0), date, moment}'::text[]) type,
  (VALUES ('%s', false), ('" %s "', false), ('(%s)', true), ('(%s)::float8', true),
          ('text ''%s''', true), ('jsonb ''%s''', true)) forms (form, from_sql),
  send(type, format(form, number), from_sql)
GROUP BY i, 1, 2, 3 ORDER BY i;

-- Nor is it inside another value: all 22008.
SELECT type, value, result FROM (VALUES
  ('timestamptz', '"1700001215 +0000"'), ('timestamptz', '"@1700001215"'), ('date', '[1700001215]'),
  ('date[]', '["2026-01-01", null, 1700001215]'), ('date[]', '[["20260101"], ["1700001215"]]'),
  ('date[]', '["2026-01-01", [1700001215]]'), ('moments', '[1700001215]'),
  ('moments', '"{NULL,1700001215}"'), ('event', '{"at": 1700001215}'), ('event', '"(1,1700001215,)"'),
  ('event[]', '[{"at": "1700001215"}]'), ('event[]', '"{\"(,1700001215,)\"}"'),
  ('tstzrange', '"[1700001215,)"'), ('daterange', '[1700001215, 1700001216]'),
  ('datemultirange', '"{[1700001215,)}"')) cases (type, value), send(type, value);
SELECT type, value, result FROM (VALUES
  ('moment', '1700001215::bigint'), ('moments', 'ARRAY[1700001215]'), ('date[]', 'ARRAY[''1700001215'']'),
  ('event', 'text ''(1,1700001215,)''')) cases (type, value), send(type, value, true);

-- Real dates stay, however compact or distant, and so does a long number in a field beside one.
SELECT type, value, result FROM (VALUES
  ('date', '20260101'), ('date', '"260101"'), ('date', '"2026.032"'), ('date', '"J2461042"'),
  ('date', '"5874897-12-31"'), ('date', '[2026, 1, 31]'), ('timestamp', '"20260101T123456"'),
  ('timestamptz', '"170000-12-15"'), ('timestamptz', '"2026-01-01T00:00:00.123456789012Z"'),
  ('moments', '[20260101, null]'), ('date[]', '"[0:0]={20260101}"'), ('daterange', '[20260101, 20260102]'),
  ('event', '{"id": 1700001215, "at": 20260101}'), ('event[]', '"{\"(1700001215,20260101,)\"}"'),
  ('interval', '1700001215')) cases (type, value), send(type, value);
SELECT result FROM send('date', '20260101', true);  -- 2026-01-01
SELECT result FROM send('moment', 'to_timestamp(1700001215)', true);  -- 2023-11-14 22:33:35+00

-- Of the numbers, only YYYYMMDD is a date, and none is a time of day: all 22008.
SELECT type, value, result FROM (VALUES
  ('date', '100101', false), ('timestamp', '2026.032', false), ('moments', '[100101]', false),
  ('daterange', '[100101, 100102]', false), ('event', '{"at": 100101}', false), ('time', '1230', false),
  ('timetz', '123000', false), ('time[]', '[1230]', false), ('date', '100101', true),
  ('date[]', 'ARRAY[100101]', true), ('time', '1230.0', true), ('time', 'to_jsonb(1230)', true),
  ('event', 'ROW(1, 100101, NULL::bytea)::typed_event', true))
  cases (type, value, from_sql), send(type, value, from_sql);
SELECT result FROM send('time', '"1230"');  -- 12:30:00

-- As a version, such a number made every later event stale.
CREATE TABLE versioned (k int PRIMARY KEY, at timestamptz);
SELECT coalesce(error->>'code', action)
FROM upsert_rows('versioned', '[{"k": 1, "at": 1700001215}, {"k": 1, "at": "2026-01-01"}]', '{k}',
                 version => 'at', max_rejects => 1);  -- 22008, inserted

-- Only a string spells bytes: all 22P02.
SELECT type, value, result FROM (VALUES
  ('bytea', '{"type": "Buffer", "data": [1, 2]}'), ('bytea', '{"0": 1, "1": 2}'), ('bytea', '{}'),
  ('bytea', '[1, 2]'), ('bytea', '12'), ('bytea', 'true'), ('blob', '[1, 2]'), ('bytea[]', '[1, 2]'),
  ('bytea[]', '[[1, 2], [3, 4]]'), ('blob[]', '["\\x01", [1]]'), ('bytea[]', '[{"0": 1}]'),
  ('event', '{"body": [1, 2]}')) cases (type, value), send(type, value);
SELECT type, value, result FROM (VALUES
  ('bytea', '12'), ('blob', 'ARRAY[1, 2]'), ('bytea', 'ARRAY[''a'']'), ('bytea[]', 'ARRAY[1, 2]'),
  ('bytea', 'jsonb ''[1, 2]'''), ('bytea', 'json ''{"0": 1}'''), ('bytea', 'gen_random_uuid()'))
  cases (type, value), send(type, value, true);
-- Each of these holds the bytes 1 and 2.
SELECT type, value, result FROM (VALUES
  ('blob', '"\\x0102"', false), ('bytea[]', '[["\\x0102"], [null]]', false),
  ('event', '{"body": "\\x0102"}', false), ('bytea', 'text ''\x0102''', true),
  ('bytea', 'bpchar ''\x0102''', true), ('blob', 'bytea ''\x0102''', true),
  ('bytea[]', 'ARRAY[''\x0102'']', true), ('bytea', 'json ''"\\x0102"''', true))
  cases (type, value, from_sql), send(type, value, from_sql);

-- A whole number is an integer however it is written.
SELECT type, value, result FROM (VALUES
  ('int', '12.0'), ('int2', '-12.000'), ('int', '1e3'), ('int', '1.20e1'), ('int', '-0.0'),
  ('int8', '9223372036854775807.0'), ('positive', '12.0'), ('int', '" +12.00 "'), ('int', '"1234.000"'),
  ('int[]', '[[1.0, null], [2e0, "3.0"]]'), ('event[]', '[{"id": 12.0}, null]'))
  cases (type, value), send(type, value);
SELECT type, value, result FROM (VALUES
  ('int', '12.000'), ('int8', '1e15::float8'), ('positive', '12::real'), ('int', 'text ''12.0'''),
  ('int', 'json ''1.2e1'''), ('int[]', 'ARRAY[1.0, NULL]')) cases (type, value), send(type, value, true);

-- A fraction is never rounded, and text that may be a mangled or grouped number fails: all 22P02.
SELECT type, value, result FROM (VALUES
  ('int', '12.5'), ('int', '1e-20'), ('int8', '12.000000000000000000001'), ('positive[]', '[1, 1.5]'),
  ('event', '{"id": 0.5}'), ('int', '"12.50"'), ('int', '"12.000"'), ('int8', '"1.23457E+11"'),
  ('int', '"1.0.0"'), ('int', '".0"')) cases (type, value), send(type, value);
SELECT type, value, result FROM (VALUES
  ('int', '12.5'), ('int8', '-0.1::float8'), ('positive', '1.5::real'), ('int', 'text ''12.5'''),
  ('int[]', 'ARRAY[1, NULL, 2.5]'), ('positive[]', 'ARRAY[2.5::real]'))
  cases (type, value), send(type, value, true);

-- The type's limits still hold.
SELECT result FROM send('int2', '32768.0');  -- 22003
SELECT result FROM send('int', '''NaN''::float8', true);  -- 22003
SELECT result FROM send('positive', '0.0');  -- 23514

-- A NULL is checked against the domain: 23502 for the first four, then 23514.
SELECT type, value, result FROM unnest('{required, known}'::text[]) WITH ORDINALITY types (type, i),
  (VALUES (1, 'null', false), (2, 'NULL::int', true), (3, 'NULL::text', true),
          (4, '(SELECT 1::required WHERE false)', true)) cases (j, value, from_sql),
  send(type, value, from_sql) ORDER BY i, j;
SELECT result FROM send('positive', 'NULL::text', true);  -- NULL

-- A JSON number is an amount of money. test_conversion.py tries it with a decimal comma.
SELECT result FROM send('money', '-1234.565');  -- -$1,234.57
SELECT result FROM send('money[]', '[12.5, "$1"]');  -- {$12.50,$1.00}

-- A JSON column of a source is read as JSON where there is no cast.
SELECT result FROM send('int[]', 'jsonb ''[1, 2]''', true);  -- {1,2}
SELECT result FROM send('tsvector', 'jsonb ''"a b"''', true);  -- 'a' 'b'
SELECT result FROM send('text', 'jsonb ''"a b"''', true);  -- "a b", as in an INSERT

-- A record goes into a composite by the names of its fields, at any depth. Positions count only if
-- no name speaks against them.
CREATE TYPE address AS (street text, city varchar(5));
CREATE TYPE reversed AS (city text, street text);
CREATE TYPE person AS (name text, home address);
CREATE DOMAIN known_address AS address CHECK ((VALUE).city IS NOT NULL);
CREATE TABLE homes (k int PRIMARY KEY, one address, many address[], owner person, known known_address DEFAULT '(,Rome)');
CREATE FUNCTION send_record(field text, value text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  result text;
BEGIN
  EXECUTE format($query$SELECT (new).%1$I::text
                        FROM upsert(NULL::homes, (SELECT q FROM (SELECT 1 AS k, %2$s AS %1$I) q), '{k}')$query$,
                 field, replace(value, 'SWAPPED', $q$(SELECT r FROM (SELECT 'Oslo' AS city, 'Main' AS street) r)$q$))
  INTO result;
  RETURN result;
EXCEPTION WHEN OTHERS THEN
  RETURN SQLSTATE;
END $$;
-- Each of these has the street Main and the city Oslo.
SELECT field, value, send_record(field, value) FROM (VALUES
  ('one', 'SWAPPED'), ('known', 'SWAPPED'), ('one', $$('Oslo', 'Main')::reversed$$), ('one', $$ROW('Main', 'Oslo')$$),
  ('one', $$(SELECT r FROM (SELECT 'Main' AS street, 'Oslo' AS town) r)$$),
  ('many', 'ARRAY[SWAPPED, NULL]'), ('many', $$ARRAY[[('Oslo', 'Main')::reversed]]$$),
  ('owner', $$(SELECT p FROM (SELECT SWAPPED AS home, 'Ann' AS name) p)$$)) cases (field, value);
-- A missing field is NULL. The others are 22P02 twice, 22001 and 23514.
SELECT field, value, send_record(field, value) FROM (VALUES
  ('one', $$(SELECT r FROM (SELECT 'Oslo' AS city) r)$$),
  ('one', $$(SELECT r FROM (SELECT 'Oslo' AS city, 'Main' AS road) r)$$), ('one', $$ROW('Main', 'Oslo', 'NO')$$),
  ('one', $$('Springfield', 'Main')::reversed$$), ('known', $$(NULL, 'Main')::reversed$$)) cases (field, value);

-- The text of an object or a list is no key: 22P02 in every form. Another column takes that text.
CREATE TABLE invoices (id varchar(20), note text);
CREATE UNIQUE INDEX ON invoices (lower(id));
SELECT coalesce(error->>'code', new::text) FROM upsert(NULL::invoices,
  '[{"id": {"id": "in_2"}}, {"id": ["in_2"]}, {"id": 2, "note": {"a": 1}}]', '{id}', '{"max_rejects": -1}');
SELECT coalesce(error->>'code', new::text) FROM upsert(NULL::invoices,
  ARRAY[(SELECT q FROM (SELECT jsonb '{"id": "in_2"}' AS id) q), (SELECT q FROM (SELECT json '[2]' AS id) q),
        (SELECT q FROM (SELECT ARRAY['in_2'] AS id) q), (SELECT q FROM (SELECT ('a', 'b')::address AS id) q),
        (SELECT q FROM (SELECT jsonb '3' AS id) q)], '{id}', '{"max_rejects": -1}');
-- A sync cannot tell which row such an input means, so it deletes none.
SELECT action FROM upsert_sync(NULL::invoices, '[{"id": 2}, {"id": {"id": 3}}]', '{id}', '{"max_rejects": -1}');  -- 22P02

-- Each refusal names the column and says what to send.
\pset fieldsep '\n  '
SELECT result, message, hint FROM (VALUES
  ('timestamptz', '1700001215', false), ('time', '1230', false), ('date', '{"$date": "2026-01-01"}', false),
  ('bytea', '[1, 2]', false), ('bytea', '12', true), ('int', '12.5', false), ('int', '"1.000"', false),
  ('hstore', '{"size": "L"}', false), ('hstore[]', '[{}]', false),
  ('interval', '{"days": 1, "hours": 2}', false), ('tsvector', '["a", "b"]', false))
  cases (type, value, from_sql), send(type, value, from_sql);
\pset fieldsep '|'
SELECT result FROM send('hstore', '"size=>L"');  -- "size"=>"L"

-- A domain's function that failed for one row starts afresh for the next.
CREATE FUNCTION divides(n int) RETURNS boolean LANGUAGE sql IMMUTABLE
  AS 'SELECT bool_and(100 / n > 0) FROM generate_series(1, 2)';
CREATE DOMAIN divisor AS int CHECK (divides(VALUE) IS NOT FALSE);
CREATE TABLE divided (k int PRIMARY KEY, one divisor, many divisor[]);
SELECT coalesce(error->>'code', action) FROM upsert_rows('divided',
  '[{"k": 1, "one": 1, "many": [1]}, {"k": 2, "one": 0}, {"k": 3, "one": -1}, {"k": 4, "many": [0]},
    {"k": 5, "many": [-1]}, {"k": 6, "one": 1, "many": [1]}]', '{k}', max_rejects => -1);
  -- inserted, 22012, 23514, 22012, 23514, inserted

DROP SCHEMA misread_values CASCADE;
