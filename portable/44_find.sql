-- Finds the rows that keys match, without deciding anything.

-- Returns one row for each input and each row that it matches, or one for an input without a match.
-- "ranks" numbers the input's value in each key, in the key's order, and is NULL if it has none.
-- One more element ranks its version, where option "duplicates" needs that.
-- With "rows" in place of inputs, it finds the rows that have the same entries as those.
CREATE FUNCTION @schema@.upsert__find(rows anyarray, request @schema@.upsert__request,
                                      inputs @schema@.upsert__inputs, checks boolean)
RETURNS TABLE (ord int, ranks bigint[], is_keyless boolean, place @schema@.upsert__place, hits boolean[],
               writer xid, id text, stored anyelement)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  outline constant @schema@.upsert__inputs := @schema@.upsert__outline(inputs);
  searches constant @schema@.upsert__search[] := @schema@.upsert__searches(request, outline);
  query text;
BEGIN
  SELECT @schema@.upsert__inputs_sql(request, outline, checks) || format(
    'SELECT ord, ARRAY[%s%s], %s, CASE WHEN tid IS NOT NULL THEN ROW(relation, tid)::@schema@.upsert__place END,
            ARRAY[%s], writer, %s, r FROM %s',
    string_agg(CASE WHEN used_sql = 'false' THEN 'NULL::pg_catalog.int8' ELSE format(
      'CASE WHEN %s THEN pg_catalog.dense_rank() OVER (ORDER BY %s) END', used_sql, order_sql) END, ', '),
    (SELECT ', pg_catalog.dense_rank() OVER (ORDER BY '
              || string_agg(@schema@.upsert__value_sql(request, outline, @schema@.upsert__named(request, name)), ', ') || ')'
     FROM unnest(request.version) AS name WHERE request.options ? 'duplicates'),
    @schema@.upsert__is_keyless_sql(request, outline, searches), string_agg(format('h%s IS TRUE', ordinality), ', '),
    (SELECT coalesce('pg_catalog.concat_ws('', '', ' || string_agg('(r).' || quote_ident(name), ', ') || ')',
                     'tid::pg_catalog.text') FROM unnest(request.primary_key) AS name),
    @schema@.upsert__matches_sql(request, searches))
  INTO query FROM unnest(searches) WITH ORDINALITY;

  IF inputs.sample IS NULL THEN
    RETURN QUERY EXECUTE @schema@.upsert__on_path(request.path, query) USING rows, request.options;
  ELSE
    RETURN QUERY EXECUTE @schema@.upsert__on_path(request.path, query) USING inputs.fields, request.options;
  END IF;
END $$;

CREATE FUNCTION @schema@.upsert__unscoped(request @schema@.upsert__request) RETURNS @schema@.upsert__request
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  request.scope := '{}';
  RETURN request;
END $$;

-- Finds the rows in scope that have the same entries in these indexes as the given ones.
CREATE FUNCTION @schema@.upsert__holders(rows anyarray, request @schema@.upsert__request,
                                         indexes @schema@.upsert__key[])
RETURNS TABLE (ord int, place @schema@.upsert__place, hits boolean[], writer xid, stored anyelement)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  request.keys := ARRAY(SELECT @schema@.upsert__with_parts(request, key) FROM unnest(indexes) AS key);
  RETURN QUERY SELECT f.ord, f.place, f.hits, f.writer, f.stored
  FROM @schema@.upsert__find(rows, request, ROW(NULL, NULL, false), false) AS f WHERE f.place IS NOT NULL;
END $$;

CREATE FUNCTION @schema@.upsert__key_label(key @schema@.upsert__key, fields jsonb) RETURNS text STABLE
RETURN (SELECT format('(%s)=(%s)', string_agg(name, ', '), string_agg(coalesce(fields->>name, 'DEFAULT'), ', '))
        FROM unnest(key.sources) AS name);

-- Returns the error of an input whose keys match several rows. "found" lists their "id" and "hits".
CREATE FUNCTION @schema@.upsert__key_conflict(request @schema@.upsert__request, fields jsonb, found jsonb)
RETURNS jsonb STABLE
BEGIN ATOMIC
  WITH matches AS (
    SELECT n, request.keys[n] AS key, match->>'id' AS id, row_number() OVER (ORDER BY n, m) AS place,
           row_number() OVER (PARTITION BY match->>'id' ORDER BY n) = 1 AS is_first
    FROM jsonb_array_elements(found) WITH ORDINALITY AS f (match, m), generate_subscripts(request.keys, 1) AS n
    WHERE match->'hits'->(n - 1) = 'true')
  SELECT @schema@.upsert__error(
           '23U01', format('keys match more than one row of table "%s"', request.name),
           'K' || substr(string_agg(
             format('key %s matches row (%s)=(%s)', @schema@.upsert__key_label(key, request.scope || fields),
                    coalesce(nullif(array_to_string(request.primary_key, ', '), ''), 'ctid'), id),
             ', but ' ORDER BY place) FILTER (WHERE is_first), 2) || '.',
           'Correct the input, or merge or delete one of the rows.', request.schema, request.name)
         || jsonb_build_object(
              'ids', jsonb_agg(id ORDER BY place) FILTER (WHERE is_first),
              'matches', jsonb_agg(jsonb_build_object('key', array_to_string((key).columns, ','), 'id', id)
                                   ORDER BY place))
  FROM matches;
END;

