-- Writes the SQL of the rules: what an input "i" makes of a column of the stored row "r".

CREATE FUNCTION @schema@.upsert__merge(document jsonb, patch jsonb) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  document := CASE WHEN jsonb_typeof(document) = 'object' THEN document ELSE '{}' END;
  RETURN (SELECT document - coalesce(array_agg(key), '{}') || coalesce(
            jsonb_object_agg(key, CASE WHEN jsonb_typeof(value) = 'object'
                                       THEN @schema@.upsert__merge(document->key, value) ELSE value END)
              FILTER (WHERE value <> 'null'), '{}')
          FROM jsonb_each(patch));
END $$;

-- Returns the elements of the input that are neither stored nor repeated.
CREATE FUNCTION @schema@.upsert__new_elements(stored anyarray, input anyarray) RETURNS anyarray
LANGUAGE sql IMMUTABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT ARRAY(
    SELECT element FROM (
      SELECT DISTINCT ON (element) element, n
      FROM (SELECT unnest(stored) AS element, 0 AS n
            UNION ALL SELECT unnest(input), generate_series(1, cardinality(input))) AS every
      ORDER BY element, n) AS firsts
    WHERE n > 0 ORDER BY n) $$;

CREATE FUNCTION @schema@.upsert__new_json_elements(stored jsonb, input jsonb) RETURNS jsonb IMMUTABLE
RETURN to_jsonb(@schema@.upsert__new_elements(ARRAY(SELECT jsonb_array_elements(nullif(stored, 'null'))),
                                              ARRAY(SELECT jsonb_array_elements(input))));

CREATE FUNCTION @schema@.upsert__is_no_list_sql(col @schema@.upsert__column, value text) RETURNS text
STABLE
RETURN format(CASE WHEN col.category = 'A' THEN 'pg_catalog.int4gt(pg_catalog.array_ndims(%s), 1)'
                   ELSE 'NOT pg_catalog.jsonb_contains(%s, ''[]'') AND pg_catalog.jsonb_ne(%1$s, ''null'')'
              END, value);

CREATE FUNCTION @schema@.upsert__stored_sql(col @schema@.upsert__column) RETURNS text IMMUTABLE
RETURN '(r).' || quote_ident(col.name);

-- For the rules that combine two values, returns an expression of the stored one and the input.
CREATE FUNCTION @schema@.upsert__combine_sql(request @schema@.upsert__request,
                                             col @schema@.upsert__column, stored text, input text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  is_json constant boolean := col.base = 'jsonb'::regtype;
  is_absent constant text := CASE WHEN is_json AND col.rule IN ('append', 'union')
                                  THEN 'pg_catalog.jsonb_ne(%s, ''null'') IS NOT TRUE'
                                  ELSE '%s IS NOT DISTINCT FROM NULL' END;
BEGIN
  stored := format('(%s)::%s%s', stored, col.base_sql, col.collate_sql);
  CASE col.rule
  WHEN 'fill' THEN
    RETURN format('coalesce(%s, %s)', stored, input);
  WHEN 'merge', 'merge_shallow' THEN
    RETURN format(
      'CASE WHEN NOT pg_catalog.jsonb_contains(%s, ''{}'') AND pg_catalog.jsonb_ne(%1$s, ''null'') THEN %3$s::pg_catalog.jsonb '
      || CASE col.rule WHEN 'merge' THEN 'ELSE @schema@.upsert__merge(%1$s, %2$s) END'
         ELSE 'WHEN pg_catalog.jsonb_ne(%1$s, ''null'') THEN pg_catalog.jsonb_concat(%1$s, %2$s) ELSE %2$s END' END,
      stored, input,
      @schema@.upsert__fail_sql(request, '22023', 'cannot merge into column "%2$s" of table "%1$s"',
        'What it holds is no object, and would be lost. Replace that with an object first.', col.name));
  WHEN 'append', 'union' THEN
    RETURN format(
      'CASE WHEN %s THEN %s WHEN %s THEN %s::%s WHEN %s THEN %s ELSE pg_catalog.%s(%2$s, %7$s) END',
      format(is_absent, input), stored, @schema@.upsert__is_no_list_sql(col, stored),
      @schema@.upsert__fail_sql(request, '22023', 'cannot add elements to column "%2$s" of table "%1$s"',
        'What it holds is no list. Replace that with a flat array first.', col.name),
      col.base_sql, format(is_absent, stored),
      CASE WHEN col.rule = 'append' THEN input
           ELSE format('@schema@.upsert__new_%selements(%s, %s)', CASE WHEN is_json THEN 'json_' END,
                       stored, input) END,
      CASE WHEN is_json THEN 'jsonb_concat' ELSE 'array_cat' END);
  ELSE
    RETURN format('CASE WHEN %s THEN %s WHEN %s THEN %s ELSE %s END',
      format(is_absent, stored), input, format(is_absent, input), stored,
      CASE col.rule
        WHEN 'add' THEN @schema@.upsert__fit_sql(col, format('(%s OPERATOR(pg_catalog.+) %s)', stored, input))
        WHEN 'function' THEN @schema@.upsert__fit_sql(
          col, format(col.function_sql, stored, input) || '::' || col.base_sql)
        ELSE @schema@.upsert__choose_sql(
          @schema@.upsert__order_sql(col, input, CASE col.rule WHEN 'least' THEN 'lt' ELSE 'gt' END, stored),
          input, stored) END);
  END CASE;
END $$;

CREATE FUNCTION @schema@.upsert__now_sql(request @schema@.upsert__request, col @schema@.upsert__column)
RETURNS text STABLE
RETURN CASE WHEN @schema@.upsert__is_assignable('timestamptz'::regtype, col.base)
            THEN @schema@.upsert__fit_sql(col, 'pg_catalog.now()::' || col.base_sql)
            ELSE @schema@.upsert__fail_sql(request, '42804', 'cannot set column "%2$s" to now()',
                   'Give the column a value in the input.', col.name) || '::' || col.base_sql END;

CREATE FUNCTION @schema@.upsert__mark_sql(request @schema@.upsert__request, col @schema@.upsert__column)
RETURNS text STABLE
RETURN CASE WHEN col.category = 'B' THEN 'true' ELSE @schema@.upsert__now_sql(request, col) END;

-- Says whether option "soft_delete" has marked the row.
CREATE FUNCTION @schema@.upsert__is_marked_sql(request @schema@.upsert__request, row_sql text)
RETURNS text STABLE
RETURN CASE WHEN request.soft_delete IS NULL THEN 'false' ELSE format(
  '(%s.%I IS %s)', row_sql, request.soft_delete,
  CASE (@schema@.upsert__named(request, request.soft_delete)).category WHEN 'B' THEN 'TRUE'
    ELSE 'NOT NULL' END) END;

-- Returns what an insert writes, for an input that gives the column or a rule that needs none.
CREATE FUNCTION @schema@.upsert__on_insert_sql(request @schema@.upsert__request,
                                               col @schema@.upsert__column, input text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  preset record;
BEGIN
  IF col.rule IN ('merge', 'merge_shallow', 'revision') THEN
    preset := @schema@.upsert__default(request, col);
    IF preset.is_volatile THEN
      preset.sql := coalesce(
        '(' || @schema@.upsert__deparse(request.path, preset.tree, request.relation) || ')',
        format('pg_catalog.nextval(%L)', pg_get_serial_sequence(request.table_sql, col.name)))
        || '::' || col.base_sql;
    END IF;
  END IF;
  CASE col.rule
  WHEN 'merge', 'merge_shallow' THEN
    RETURN format('(SELECT %s FROM (SELECT %s AS preset OFFSET 0) AS d)',
                  @schema@.upsert__combine_sql(request, col, 'd.preset', input), preset.sql);
  WHEN 'revision' THEN
    RETURN format('coalesce(%s, %s)', input, preset.sql);
  WHEN 'union' THEN
    RETURN @schema@.upsert__combine_sql(request, col, 'NULL', input);
  WHEN 'touch' THEN
    RETURN format('coalesce(%s, %s)', input, @schema@.upsert__now_sql(request, col));
  ELSE
    RETURN input;
  END CASE;
END $$;

CREATE FUNCTION @schema@.upsert__on_update_sql(request @schema@.upsert__request,
                                               col @schema@.upsert__column, input text)
RETURNS text STABLE
RETURN CASE
  WHEN col.rule IN ('replace', 'insert_only', 'set_once') THEN input
  WHEN col.rule = 'touch' THEN @schema@.upsert__on_insert_sql(request, col, input)
  WHEN col.rule = 'revision' THEN format('(coalesce(%s::%s, ''0'') OPERATOR(pg_catalog.+) 1::%2$s)',
                                         @schema@.upsert__stored_sql(col), col.base_sql)
  ELSE @schema@.upsert__combine_sql(request, col, @schema@.upsert__stored_sql(col), input) END;

-- Says whether the stored row has the values in option "only_if" or "unless".
CREATE FUNCTION @schema@.upsert__filter_sql(request @schema@.upsert__request, option text)
RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN @schema@.upsert__all_sql(ARRAY(
    SELECT format('EXISTS (SELECT FROM (%s) AS o WHERE %s)', @schema@.upsert__listed_values_sql(col, option),
                  CASE WHEN @schema@.upsert__has_order(col)
                       THEN @schema@.upsert__order_sql(col, @schema@.upsert__stored_sql(col), 'eq', 'o.v')
                       ELSE 'NOT ' || @schema@.upsert__differs_sql(col, @schema@.upsert__stored_sql(col), 'o.v')
                  END)
    FROM unnest(request.columns) AS col WHERE request.options->option ? col.name));
END $$;

-- Returns the arms of a CASE that leave a matched row as it is, or refuse the input.
CREATE FUNCTION @schema@.upsert__guards_sql(request @schema@.upsert__request,
                                            inputs @schema@.upsert__inputs)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  deletes constant text := @schema@.upsert__deletes_sql(inputs);
  col @schema@.upsert__column;
  name text;
  stored text;
  input text;
  arms text := '';
  revisions text := '';
  older text := '';
BEGIN
  IF request.options ? 'only_if' THEN
    arms := format(' WHEN NOT %s THEN ''skipped''', @schema@.upsert__filter_sql(request, 'only_if'));
  END IF;
  IF request.options ? 'unless' THEN
    arms := arms || format(' WHEN %s THEN ''skipped''', @schema@.upsert__filter_sql(request, 'unless'));
  END IF;
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN col.rule NOT IN ('set_once', 'revision');
    stored := @schema@.upsert__stored_sql(col);
    input := @schema@.upsert__value_sql(request, inputs, col);
    IF col.rule = 'set_once' THEN
      arms := arms || format(' WHEN NOT %s AND %s AND NOT %s AND %s THEN %s', deletes,
        @schema@.upsert__given_sql(request, inputs, col), @schema@.upsert__is_null_sql(stored),
        @schema@.upsert__differs_sql(col, stored, input),
        @schema@.upsert__fail_sql(request, '23U02', 'cannot change column "%2$s" of table "%1$s" once it is set',
                                  NULL, col.name));
    ELSE
      revisions := revisions || format(' WHEN %s IS NULL THEN %s WHEN %s THEN ''stale''', input,
        @schema@.upsert__fail_sql(request, '22004', 'input has no value for revision column "%2$s"',
                                  'Send the revision that was read with the row.', col.name),
        @schema@.upsert__differs_sql(col, format('coalesce(%s::%s, ''0'')', stored, col.base_sql), input));
    END IF;
  END LOOP;

  FOREACH name IN ARRAY request.version LOOP
    col := @schema@.upsert__named(request, name);
    stored := @schema@.upsert__stored_sql(col);
    input := @schema@.upsert__value_sql(request, inputs, col);
    older := older || format(' WHEN %s OR %s OR %s THEN false WHEN %s THEN true',
      @schema@.upsert__is_null_sql(stored), @schema@.upsert__is_null_sql(input),
      @schema@.upsert__order_sql(col, input, 'gt', stored), @schema@.upsert__order_sql(col, input, 'lt', stored));
  END LOOP;
  IF older <> '' THEN
    -- A sync marks a missing row without changing its version, so the same version is news.
    arms := arms || format(' WHEN CASE %s ELSE %s END THEN ''stale''', older, CASE
      WHEN NOT request.options @> '{"ties": "stale"}' THEN 'false'
      WHEN request.is_sync AND request.soft_delete IS NOT NULL THEN format('NOT %s OR %s',
        @schema@.upsert__is_marked_sql(request, '(r)'),
        @schema@.upsert__given_sql(request, inputs, @schema@.upsert__named(request, request.soft_delete)))
      ELSE 'true' END);
  END IF;
  RETURN arms || revisions;
END $$;

