-- Reads records, tables and views as JSON.

CREATE FUNCTION @schema@.upsert__fields_of(relation oid, OUT names text[], OUT types oid[]) STABLE
BEGIN ATOMIC
  SELECT coalesce(array_agg(attname::text ORDER BY attnum), '{}'), array_agg(atttypid ORDER BY attnum)
  FROM pg_attribute WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped;
END;

-- SQL cannot ask for the types in an anonymous record, but its binary form lists them.
CREATE FUNCTION @schema@.upsert__types_in(image bytea) RETURNS oid[]
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  types oid[] := '{}';
  start int := 5;
BEGIN
  WHILE start < length(image) LOOP
    types := types || ('x' || encode(substr(image, start, 4), 'hex'))::bit(32)::int8::oid;
    start := start + 8 + greatest(('x' || encode(substr(image, start + 4, 4), 'hex'))::bit(32)::int, 0);
  END LOOP;
  RETURN types;
END $$;

-- Runs a query of the columns "original" and "texts". Its $1 is a record that holds the data.
CREATE FUNCTION @schema@.upsert__fetch(box record, path text, query text, has_texts boolean,
                                       OUT inputs jsonb[], OUT originals jsonb[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE @schema@.upsert__on_path(path, format(
    CASE WHEN has_texts
         THEN 'SELECT pg_catalog.array_agg(CASE WHEN pg_catalog.jsonb_eq(original, ''null'') THEN original
                                                ELSE pg_catalog.jsonb_concat(original, texts) END),
                      pg_catalog.array_agg(original) FROM (%s %s) AS q'
         ELSE 'SELECT pg_catalog.array_agg(original), NULL FROM (%s %s) AS q' END,
    query, @schema@.upsert__limit_sql()))
  INTO inputs, originals USING box;
END $$;

CREATE FUNCTION @schema@.upsert__read_relation(INOUT request @schema@.upsert__request, box record,
                                               source regclass, OUT inputs jsonb[], OUT originals jsonb[])
LANGUAGE plpgsql AS $$
DECLARE
  class record;
  fields record;
  layout record;
  sorting constant text[] := @schema@.upsert__names(request.options->'order_by');
BEGIN
  SELECT relkind, format('%s.%I', relnamespace::regnamespace, relname) AS sql INTO class
  FROM pg_class WHERE oid = source;
  IF NOT FOUND THEN
    RAISE undefined_table USING MESSAGE = format('relation with OID %s does not exist', source);
  ELSIF class.relkind NOT IN ('r', 'p', 'v', 'm', 'f') THEN
    RAISE wrong_object_type USING MESSAGE = format('source %s is not a table or view', source);
  END IF;
  EXECUTE format('SELECT s.* FROM %s AS s LIMIT 0', class.sql);
  fields := @schema@.upsert__fields_of(source);
  IF NOT sorting <@ fields.names THEN
    RAISE undefined_column USING
      MESSAGE = format('column "%s" of source %s does not exist',
                       (@schema@.upsert__except(sorting, fields.names))[1], source),
      HINT = 'order_by takes the name of one column, without quotes or a direction.';
  END IF;
  layout := @schema@.upsert__with_layout(request, fields.names, fields.types, true);
  request := layout.request;
  request.has_one_layout := true;
  IF request.relations IS NOT NULL THEN
    PERFORM @schema@.upsert__check_related_types(request, fields.names, fields.types, box, NULL);
  END IF;

  SELECT * INTO inputs, originals FROM @schema@.upsert__fetch(box, request.path, format(
    'SELECT pg_catalog.to_jsonb(s.whole) AS original, %s AS texts
     FROM (SELECT o.*::%s, o.* FROM %2$s AS o %s) AS s (%s)',
    coalesce(layout.texts_sql, 'NULL'), class.sql,
    (SELECT 'ORDER BY ' || string_agg(format('o.%I', name), ', ') FROM unnest(sorting) AS name),
    concat_ws(', ', 'whole', @schema@.upsert__aliases_sql(fields.names))),
    layout.texts_sql IS NOT NULL);
END $$;

-- Lists the layouts in an array of records, in the order in which they first occur. Anonymous records
-- can each have another. "test_sql" says whether the record "r" has this one.
CREATE FUNCTION @schema@.upsert__layouts(box record, list_sql text)
RETURNS TABLE (names text[], types oid[], columns_sql text, test_sql text) LANGUAGE plpgsql AS $$
DECLARE
  names_sql constant text := 'ARRAY(SELECT pg_catalog.json_object_keys(pg_catalog.to_json(r)))';
  types_sql constant text := '@schema@.upsert__types_in(pg_catalog.record_send(r))';
  records_sql constant text := format('(SELECT unnest(%s) AS r) AS l WHERE r IS DISTINCT FROM NULL', list_sql);
  row_type regtype;
BEGIN
  EXECUTE format('SELECT %s, pg_typeof(r), CASE WHEN pg_typeof(r) = ''record''::regtype THEN %s END FROM %s LIMIT 1',
                 names_sql, types_sql, records_sql) INTO names, row_type, types USING box;
  test_sql := 'true';
  IF row_type = 'record'::regtype THEN
    columns_sql := @schema@.upsert__definitions_sql(types);
    -- This fails unless all records have the same types and names.
    EXECUTE format('SELECT FROM unnest(%s) AS s (%s) LIMIT 1', list_sql, columns_sql) USING box;
  ELSE
    columns_sql := @schema@.upsert__aliases_sql(names);
    types := (SELECT (@schema@.upsert__fields_of(typrelid)).types FROM pg_type WHERE oid = @schema@.upsert__base(row_type));
  END IF;
  IF row_type IS NOT NULL THEN
    RETURN NEXT;
  END IF;
EXCEPTION WHEN datatype_mismatch THEN
  FOR names, types IN EXECUTE format(
    'SELECT names, types FROM (SELECT %s AS names, %s AS types, row_number() OVER () AS n FROM %s) AS s
     GROUP BY names, types ORDER BY min(n)', names_sql, types_sql, records_sql) USING box
  LOOP
    columns_sql := @schema@.upsert__definitions_sql(types);
    test_sql := format('pg_catalog.array_eq(%s, %L::pg_catalog.text[]) AND pg_catalog.array_eq(%s, %L::pg_catalog.oid[])',
                       names_sql, names, types_sql, types);
    RETURN NEXT;
  END LOOP;
WHEN undefined_function THEN
  PERFORM @schema@.upsert__refuse('a typed value without a binary form in an anonymous record',
                                  'Cast the records to a named type.');
END $$;

-- "list_sql" is the data in the box as an array of records.
CREATE FUNCTION @schema@.upsert__read_records(INOUT request @schema@.upsert__request, box record,
                                              list_sql text, OUT inputs jsonb[], OUT originals jsonb[])
LANGUAGE plpgsql AS $$
DECLARE
  layout record;
  carried record;
  arms text;
BEGIN
  FOR layout IN SELECT * FROM @schema@.upsert__layouts(box, list_sql) WITH ORDINALITY LOOP
    carried := @schema@.upsert__with_layout(request, layout.names, layout.types, layout.ordinality = 1);
    request := carried.request;
    IF request.relations IS NOT NULL THEN
      PERFORM @schema@.upsert__check_related_types(
        request, layout.names, layout.types, box, @schema@.upsert__layout_rows_sql(list_sql, layout.test_sql, layout.columns_sql));
    END IF;
    IF carried.texts_sql IS NOT NULL THEN
      arms := concat(arms, format(' WHEN %s THEN (SELECT %s FROM pg_catalog.unnest(ARRAY[r]) AS s (%s))',
                                  layout.test_sql, carried.texts_sql, layout.columns_sql));
    END IF;
  END LOOP;
  SELECT * INTO inputs, originals FROM @schema@.upsert__fetch(box, request.path, format(
    'SELECT coalesce(pg_catalog.to_jsonb(r), ''null'') AS original, %s AS texts FROM (SELECT pg_catalog.unnest(%s) AS r) AS l',
    coalesce('CASE WHEN r IS NOT DISTINCT FROM NULL THEN NULL' || arms || ' ELSE ''{}'' END', 'NULL'), list_sql),
    arms IS NOT NULL);
END $$;

CREATE FUNCTION @schema@.upsert__definitions_sql(types oid[]) RETURNS text STABLE
RETURN (SELECT string_agg(format('f%s %s', n, @schema@.upsert__type_sql(type)), ', ' ORDER BY n)
        FROM unnest(types) WITH ORDINALITY AS t (type, n));

CREATE FUNCTION @schema@.upsert__aliases_sql(names text[]) RETURNS text IMMUTABLE
RETURN (SELECT string_agg('f' || n, ', ') FROM generate_subscripts(names, 1) AS n);

