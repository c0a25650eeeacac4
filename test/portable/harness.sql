-- What the tests of the extension need in order to run on the plain-SQL edition.

-- A refusal that the manual allows says so in a message, which gets through any handler. It does not
-- depend on client_min_messages either.
CREATE OR REPLACE FUNCTION upsert__refuse(what text, hint text DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
  IF what IN ('the table lock', 'a sync in which rows swap unique values',
              'a sync of a table with a foreign key to itself') OR what LIKE 'a typed value %' THEN
    RAISE INFO 'ALLOW' USING ERRCODE = 'ALLOW';
  END IF;
  RAISE feature_not_supported USING MESSAGE = what || ' needs the extension article_upsert';
END $$;

-- Many cases call upsert_row, upsert_rows or upsert_from, which only the extension has. These stand in
-- for them by calling upsert.
CREATE TYPE upsert_result AS (ord bigint, action text, id text, record jsonb, error jsonb);

CREATE FUNCTION of_type(data jsonb, type text) RETURNS jsonb
RETURN CASE WHEN jsonb_typeof(data) = type THEN data
            ELSE upsert__fail(CASE WHEN data IS NULL THEN '22004' ELSE '22023' END, 'wrong data')::jsonb END;

CREATE FUNCTION upsert_as_json(path text, target regclass, data anyelement, keys text[], rules jsonb,
                               options jsonb, return_columns text[])
RETURNS SETOF upsert_result LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  id constant text := (SELECT attname FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
                       WHERE indrelid = target AND indisprimary AND indnkeyatts = 1);
  shown constant text[] := CASE WHEN '*' = ANY (return_columns) THEN ARRAY(
    SELECT attname::text FROM pg_attribute WHERE attrelid = target AND attnum > 0 AND NOT attisdropped)
    ELSE return_columns END;
BEGIN
  options := jsonb_strip_nulls(options || jsonb_build_object(
    'columns', (SELECT jsonb_object_agg(name, rule) FROM jsonb_each(rules) AS r (rule, names),
                  jsonb_array_elements_text(names) AS name),
    'returning', array_remove(return_columns || id, NULL)));
  RETURN QUERY EXECUTE public.upsert__on_path(path, format(
    'SELECT ord, action, %s, %s, (error OPERATOR(pg_catalog.-) ''{input,matches}''::pg_catalog.text[])
     FROM public.upsert(NULL::%s, $1, $2, $3)',
    CASE WHEN id IS NULL THEN 'NULL::pg_catalog.text' ELSE format('(new).%I::pg_catalog.text', id) END,
    coalesce((SELECT format('(SELECT pg_catalog.to_jsonb(r.*) FROM (SELECT %s) AS r WHERE new IS DISTINCT FROM NULL)',
                            string_agg('(new).' || quote_ident(name), ', ')) FROM unnest(shown) AS name
              HAVING count(*) > 0), 'NULL::pg_catalog.jsonb'),
    (SELECT public.upsert__type_sql(reltype) FROM pg_class WHERE oid = target)))
  USING data, keys, options;
END $$;

CREATE FUNCTION upsert_rows(
  target regclass, data jsonb, keys text[], insert_only text[] DEFAULT '{}', set_once text[] DEFAULT '{}',
  merge text[] DEFAULT '{}', merge_shallow text[] DEFAULT '{}', touch text[] DEFAULT '{}',
  version text DEFAULT NULL, skip_nulls boolean DEFAULT false, return_columns text[] DEFAULT '{}',
  max_rejects bigint DEFAULT 0) RETURNS SETOF upsert_result
BEGIN ATOMIC
  SELECT * FROM upsert_as_json(
    current_setting('search_path'), target, of_type(data, 'array'), keys,
    jsonb_build_object('insert_only', insert_only, 'set_once', set_once, 'merge', merge,
                       'merge_shallow', merge_shallow, 'touch', touch),
    jsonb_build_object('version', version, 'skip_nulls', skip_nulls, 'max_rejects', max_rejects), return_columns);
END;

CREATE FUNCTION upsert_row(
  target regclass, data jsonb, keys text[], insert_only text[] DEFAULT '{}', set_once text[] DEFAULT '{}',
  merge text[] DEFAULT '{}', merge_shallow text[] DEFAULT '{}', touch text[] DEFAULT '{}',
  version text DEFAULT NULL, skip_nulls boolean DEFAULT false, return_columns text[] DEFAULT '{*}')
RETURNS upsert_result
BEGIN ATOMIC
  SELECT * FROM upsert_rows(target, jsonb_build_array(of_type(data, 'object')), keys, insert_only, set_once, merge, merge_shallow, touch, version,
                            skip_nulls, return_columns);
END;

CREATE FUNCTION upsert_from(
  target regclass, source regclass, keys text[], insert_only text[] DEFAULT '{}', set_once text[] DEFAULT '{}',
  merge text[] DEFAULT '{}', merge_shallow text[] DEFAULT '{}', touch text[] DEFAULT '{}',
  version text DEFAULT NULL, skip_nulls boolean DEFAULT false, return_columns text[] DEFAULT '{}',
  max_rejects bigint DEFAULT 0, order_by text DEFAULT NULL) RETURNS SETOF upsert_result
BEGIN ATOMIC
  SELECT * FROM upsert_as_json(
    current_setting('search_path'), target, source, keys,
    jsonb_build_object('insert_only', insert_only, 'set_once', set_once, 'merge', merge,
                       'merge_shallow', merge_shallow, 'touch', touch),
    jsonb_build_object('version', version, 'skip_nulls', skip_nulls, 'max_rejects', max_rejects,
                       'order_by', order_by), return_columns);
END;
