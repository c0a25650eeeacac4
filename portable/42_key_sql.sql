-- Writes the SQL that says which keys take part for an input "i", and which rows "t" they match.

-- Evaluates an expression of the table's columns on the row that inserting the input would make.
CREATE FUNCTION @schema@.upsert__on_new_row_sql(request @schema@.upsert__request,
                                                inputs @schema@.upsert__inputs, expression text,
                                                reads text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  col @schema@.upsert__column;
  preset record;
  given text;
  value text;
  list text := format('%s::pg_catalog.oid AS tableoid', request.relation);
BEGIN
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN col.name <> ALL (reads);
    given := @schema@.upsert__given_sql(request, inputs, col);
    value := @schema@.upsert__value_sql(request, inputs, col);
    IF col.is_generated THEN
      preset := @schema@.upsert__default(request, col);
      value := @schema@.upsert__on_new_row_sql(request, inputs, preset.sql,
                                               @schema@.upsert__reads(request, preset.tree::text));
    ELSIF inputs.sample IS NOT NULL THEN
      IF col.rule <> 'replace' THEN
        value := @schema@.upsert__on_insert_sql(request, col, value);
      END IF;
      IF given <> 'true' AND col.rule NOT IN ('touch', 'revision') THEN
        value := @schema@.upsert__choose_sql(given, value, (@schema@.upsert__default(request, col)).sql);
      END IF;
      IF col.name = request.soft_delete THEN
        value := @schema@.upsert__choose_sql(@schema@.upsert__deletes_sql(inputs),
                                             @schema@.upsert__mark_sql(request, col), value);
      END IF;
    END IF;
    IF expression = quote_ident(col.name) THEN
      RETURN value;
    END IF;
    list := format('%s, (%s)%s AS %I', list, value, col.collate_sql, col.name);
  END LOOP;
  RETURN format('(SELECT %s FROM (SELECT %s) AS x)', expression, list);
END $$;

-- Says whether the input gives any of these columns, all of them, or leaves one to a volatile default.
CREATE FUNCTION @schema@.upsert__coverage(request @schema@.upsert__request, inputs @schema@.upsert__inputs,
                                          names text[], OUT any_sql text, OUT all_sql text,
                                          OUT volatile_sql text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  col @schema@.upsert__column;
  given text;
  every text[] := '{}';
  drawn text[] := '{}';
BEGIN
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN col.name <> ALL (names);
    given := @schema@.upsert__given_sql(request, inputs, col);
    every := every || given;
    IF col.rule IN ('merge', 'merge_shallow') AND inputs.sample IS NOT NULL THEN
      given := 'false';
    END IF;
    IF given <> 'true' AND (@schema@.upsert__default(request, col)).is_volatile THEN
      drawn := drawn || @schema@.upsert__not_sql(given);
    END IF;
  END LOOP;
  any_sql := @schema@.upsert__any_sql(every);
  all_sql := @schema@.upsert__all_sql(every);
  volatile_sql := @schema@.upsert__any_sql(drawn);
END $$;

CREATE FUNCTION @schema@.upsert__search_by(request @schema@.upsert__request, inputs @schema@.upsert__inputs,
                                           key @schema@.upsert__key)
RETURNS @schema@.upsert__search LANGUAGE plpgsql STABLE AS $$
DECLARE
  search @schema@.upsert__search := ROW('false', 'false', 'true', 'false', NULL);
  covered record;
  condition @schema@.upsert__condition;
  part @schema@.upsert__key_part;
  applies text := 'true';
  holds text;
  value text;
  used text[];
  matches text[];
BEGIN
  IF NOT (inputs.is_uniform AND inputs.sample ?& key.sources AND NOT request.options ? 'columns') THEN
    covered := @schema@.upsert__coverage(request, inputs, key.sources);
    search.fresh_sql := covered.volatile_sql;
    applies := @schema@.upsert__all_sql(ARRAY[covered.any_sql, @schema@.upsert__not_sql(covered.volatile_sql)]);
    IF applies = 'false' THEN
      RETURN search;
    END IF;
  END IF;

  -- An input that cannot be inserted need not satisfy the predicate: it may be about to move its
  -- row out of the index.
  FOREACH condition IN ARRAY key.conditions LOOP
    covered := @schema@.upsert__coverage(request, inputs, condition.sources);
    holds := @schema@.upsert__any_sql(ARRAY[covered.volatile_sql, format('(%s IS TRUE)',
      @schema@.upsert__on_new_row_sql(request, inputs, condition.sql, condition.reads))]);
    search.holds_sql := @schema@.upsert__all_sql(ARRAY[search.holds_sql, holds]);
    IF request.inserts OR inputs.sample IS NULL THEN
      applies := @schema@.upsert__choose_sql(
        applies, @schema@.upsert__choose_sql(covered.all_sql, holds, 'true'), 'false');
    END IF;
    matches := matches || format('(%s)', condition.sql);
  END LOOP;

  used := ARRAY[applies];
  FOREACH part IN ARRAY key.parts LOOP
    -- The predicate may guard an expression against values that it cannot take.
    value := @schema@.upsert__on_new_row_sql(request, inputs, part.sql, part.reads);
    IF applies <> 'true' OR part.cast_sql <> '' THEN
      value := format('((%s)%s)', @schema@.upsert__choose_sql(applies, value, 'NULL'), part.cast_sql);
    END IF;
    IF key.nulls_match THEN
      matches := matches || format('((%s)%s %s %s OR %s AND %s AND %s)', part.sql, part.cast_sql,
                                   part.equals_sql, value, @schema@.upsert__is_null_sql(part.sql),
                                   @schema@.upsert__is_null_sql(value), applies);
    ELSE
      matches := matches || format('((%s)%s %s %s)', part.sql, part.cast_sql, part.equals_sql, value);
      used := used || (value || ' IS DISTINCT FROM NULL');
    END IF;
    search.order_sql := concat_ws(', ', search.order_sql, value || part.less_sql);
  END LOOP;
  search.used_sql := @schema@.upsert__all_sql(used);
  search.match_sql := '(' || array_to_string(matches, ' AND ') || ')';
  RETURN search;
END $$;

CREATE FUNCTION @schema@.upsert__searches(request @schema@.upsert__request, inputs @schema@.upsert__inputs)
RETURNS @schema@.upsert__search[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  key @schema@.upsert__key;
  searches @schema@.upsert__search[] := '{}';
BEGIN
  FOREACH key IN ARRAY request.keys LOOP
    searches := searches || @schema@.upsert__search_by(request, inputs, key);
  END LOOP;
  RETURN searches;
END $$;

-- Says whether an input is a new row although it has no key: it asks the table to draw one, or in a
-- dry run its key is still to be made.
CREATE FUNCTION @schema@.upsert__is_keyless_sql(request @schema@.upsert__request,
                                                inputs @schema@.upsert__inputs,
                                                searches @schema@.upsert__search[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  search @schema@.upsert__search;
  col @schema@.upsert__column;
  fresh text[] := '{}';
  tests text[];
  awaited text[];
  is_null text;
BEGIN
  FOREACH search IN ARRAY searches LOOP
    fresh := fresh || search.fresh_sql;
  END LOOP;
  tests := ARRAY[@schema@.upsert__any_sql(fresh)];
  IF tests = '{false}' AND request.tentative IS NULL THEN
    RETURN 'false';
  END IF;
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN col.name <> ALL (request.key_sources);
    is_null := @schema@.upsert__is_null_sql(@schema@.upsert__value_sql(request, inputs, col));
    IF col.name = ANY (request.tentative) THEN
      awaited := awaited || format('%s AND %s', @schema@.upsert__given_sql(request, inputs, col), is_null);
    END IF;
    CONTINUE WHEN request.scope ? col.name OR col.name = ANY (request.within);
    tests := tests || is_null;
  END LOOP;
  IF request.is_sync AND NOT request.options @> '{"keyless": "insert"}' THEN
    tests := '{false}';
  END IF;
  RETURN @schema@.upsert__any_sql(awaited || @schema@.upsert__all_sql(tests));
END $$;

CREATE FUNCTION @schema@.upsert__unfindable(schema text, name text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN @schema@.upsert__fail(
    '22004', format('no key would find the new row of table "%s" again', name),
    'Each key is missing, holds a null, or has a partial index that leaves the row out.',
    'Give a value for every column of at least one key.', schema, name);
END $$;

-- Joins each input to the rows that its keys match, as "r". "h1" says whether the first key does.
-- All keys need one snapshot, or they could show a conflict that the table never had. LATERAL makes
-- it one search for each input, whatever the planner believes about the table's size.
CREATE FUNCTION @schema@.upsert__matches_sql(request @schema@.upsert__request,
                                             searches @schema@.upsert__search[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  matches text[] := '{}';
  hits text := '';
BEGIN
  FOR n IN 1..cardinality(searches) LOOP
    matches := matches || (searches[n]).match_sql;
    hits := format('%s, %s AS h%s', hits,
                   CASE WHEN cardinality(searches) = 1 THEN 'true' ELSE matches[n] END, n);
  END LOOP;
  RETURN format('i LEFT JOIN LATERAL (SELECT t.tableoid AS relation, t.ctid AS tid, t.xmin AS writer,'
                ' t.*::%s AS r%s FROM %s AS t WHERE %s AND %s OFFSET 0) AS m ON true',
                request.table_sql, hits, request.from_sql, @schema@.upsert__any_sql(matches),
                CASE WHEN request.scope = '{}' THEN 'true'
                     ELSE @schema@.upsert__in_scope_sql(request, false) END);
END $$;

