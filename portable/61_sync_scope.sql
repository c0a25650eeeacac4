-- Takes the turn of a sync, and reads the rows in its scope.

-- Returns the numbers of the locks that stand for the values of "scope" and "within". They are the same
-- for the same columns and values, whichever option names them. NULL stands for the whole table.
CREATE FUNCTION @schema@.upsert__slots(blank anyarray, request @schema@.upsert__request,
                                       inputs @schema@.upsert__inputs) RETURNS int[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  outline constant @schema@.upsert__inputs := @schema@.upsert__outline(inputs);
  of_scope text;
  of_within text;
  slots int[];
BEGIN
  SELECT string_agg(format('%L, %s', col.name, @schema@.upsert__scope_value_sql(col) || col.collate_sql), ', '
                    ORDER BY col.name COLLATE "C") FILTER (WHERE request.scope ? col.name),
         string_agg(format('%L, %s', col.name, @schema@.upsert__value_sql(request, outline, col)), ', '
                    ORDER BY col.name COLLATE "C") FILTER (WHERE col.name = ANY (request.within))
  INTO of_scope, of_within FROM unnest(request.columns) AS col;
  EXECUTE @schema@.upsert__on_path(request.path, concat(
    CASE WHEN of_within IS NOT NULL THEN @schema@.upsert__inputs_sql(request, outline, false) END,
    'SELECT ARRAY(SELECT DISTINCT pg_catalog.int4and(hash, 255) FROM (',
    concat_ws(' UNION ALL ', 'SELECT pg_catalog.hash_record(ROW(' || of_scope || '))',
              'SELECT pg_catalog.hash_record(ROW(' || of_within || ')) FROM i'),
    ') AS h (hash) ORDER BY 1)'))
  INTO slots USING inputs.fields, request.options, blank;
  RETURN slots;
EXCEPTION WHEN undefined_function THEN
  RETURN NULL;
END $$;

-- Syncs of the same rows take turns until the first commits, or the outcome could be a mixture.
CREATE FUNCTION @schema@.upsert__wait_for_turn(blank anyarray, request @schema@.upsert__request,
                                               inputs @schema@.upsert__inputs) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  root constant oid := @schema@.upsert__root(request.relation);
  whole constant bigint := @schema@.upsert__lock_key(root, 256);
  slots int[];
BEGIN
  -- A role that can only read leaves no mixture, and must not be able to hold others up.
  IF NOT has_table_privilege(request.relation, 'DELETE')
     AND NOT has_any_column_privilege(request.relation, 'INSERT, UPDATE') THEN
    RETURN;
  ELSIF request.scope <> '{}' OR request.within <> '{}' THEN
    slots := @schema@.upsert__slots(blank, request, inputs);
  END IF;
  IF cardinality(slots) <= current_setting('max_locks_per_transaction')::int THEN
    PERFORM pg_advisory_xact_lock_shared(whole);
    PERFORM pg_advisory_xact_lock(@schema@.upsert__lock_key(root, slot)) FROM unnest(slots) AS slot;
  ELSE
    PERFORM pg_advisory_xact_lock(whole);
  END IF;
END $$;

-- Lists the rows that the sync deletes unless an input matches them.
CREATE FUNCTION @schema@.upsert__rows_in_scope(blank anyarray, request @schema@.upsert__request,
                                               inputs @schema@.upsert__inputs)
RETURNS SETOF @schema@.upsert__place LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  outline constant @schema@.upsert__inputs := @schema@.upsert__outline(inputs);
  query text := format('SELECT t.tableoid, t.ctid FROM %s AS t WHERE %s AND NOT %s', request.from_sql,
                       @schema@.upsert__in_scope_sql(request, false), @schema@.upsert__is_marked_sql(request, 't'));
BEGIN
  IF request.within <> '{}' THEN
    SELECT @schema@.upsert__inputs_sql(request, outline, false) || query || format(
      ' AND EXISTS (SELECT FROM i WHERE %s AND %s)', @schema@.upsert__in_scope_sql(request, true),
      string_agg(@schema@.upsert__equals_sql(col, 't.' || quote_ident(col.name),
                                             @schema@.upsert__value_sql(request, outline, col)), ' AND '))
    INTO query FROM unnest(request.columns) AS col WHERE col.name = ANY (request.within);
  END IF;
  RETURN QUERY EXECUTE @schema@.upsert__on_path(request.path, query || @schema@.upsert__limit_sql())
  USING inputs.fields, request.options, blank;
END $$;

-- Says whether an input that equals its row is unchanged, and whether the call can forget both.
CREATE FUNCTION @schema@.upsert__may_drop_equals(request @schema@.upsert__request, inputs @schema@.upsert__inputs)
RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN NOT request.options ?| '{only_if,unless,ties,within,children}'
    AND NOT request.options @> '{"results": "all"}' AND NOT request.options @> '{"delete": false}'
    AND NOT @schema@.upsert__has_fixed_snapshot()
    AND NOT EXISTS (SELECT FROM unnest(request.columns) WHERE rule IN ('merge', 'merge_shallow', 'union'))
    AND inputs.sample ?& (request.keys[1]).sources AND (request.keys[1]).conditions = '{}'
    AND NOT (request.keys[1]).nulls_match AND (request.keys[1]).sources = (request.keys[1]).columns;
END $$;

-- Joins the feed to the scope by the first key, and returns what is left of both without the pairs
-- that are equal. That is most of a usual feed. A FULL JOIN is never planned as a nested loop.
CREATE FUNCTION @schema@.upsert__drop_equals(blank anyarray, request @schema@.upsert__request,
                                             inputs @schema@.upsert__inputs, OUT ords int[],
                                             OUT live @schema@.upsert__place[], OUT marked @schema@.upsert__place[],
                                             OUT live_count bigint)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  outline constant @schema@.upsert__inputs := @schema@.upsert__outline(inputs);
  strongest constant @schema@.upsert__key := request.keys[1];
  is_marked constant text := @schema@.upsert__is_marked_sql(request, 't');
  key @schema@.upsert__key;
  part @schema@.upsert__key_part;
  col @schema@.upsert__column;
  given text;
  entries text := '';
  tests text[];
BEGIN
  FOR n IN 1..cardinality(strongest.parts) LOOP
    part := strongest.parts[n];
    entries := format('%s, (%s)%s AS k%s', entries, part.sql, part.cast_sql, n);
    tests := tests || format('(s.k%s %s (%s)%s)', n, part.equals_sql,
                             @schema@.upsert__on_new_row_sql(request, outline, part.sql, part.reads), part.cast_sql);
  END LOOP;
  tests := tests || (@schema@.upsert__coverage(request, outline, strongest.sources)).all_sql;
  -- The input's values for the other keys must be the row's too, so that no other input has them unseen.
  FOREACH key IN ARRAY request.keys[2:] LOOP
    tests := tests || (SELECT CASE WHEN key.conditions = '{}' THEN format('(%s OR NOT %s)', all_sql, any_sql)
                                   ELSE format('(NOT %s)', any_sql) END
                       FROM @schema@.upsert__coverage(request, outline, key.sources));
  END LOOP;
  FOREACH col IN ARRAY request.columns LOOP
    given := @schema@.upsert__given_sql(request, outline, col);
    CONTINUE WHEN given = 'false' OR col.rule = 'touch';
    entries := format('%s, t.%I AS c%s', entries, col.name, col.number);
    tests := tests || format('NOT (%s AND %s)', given,
                             @schema@.upsert__differs_sql(col, 's.c' || col.number, 'i.c' || col.number));
  END LOOP;

  EXECUTE @schema@.upsert__on_path(request.path, @schema@.upsert__inputs_sql(request, outline, true) || format(
    'SELECT pg_catalog.array_agg(ord ORDER BY ord) FILTER (WHERE tid IS NULL),
            pg_catalog.array_agg(ROW(relation, tid)::@schema@.upsert__place) FILTER (WHERE ord IS NULL AND NOT is_marked),
            pg_catalog.array_agg(ROW(relation, tid)::@schema@.upsert__place) FILTER (WHERE ord IS NULL AND is_marked),
            (SELECT pg_catalog.count(*) FROM %1$s AS t WHERE %2$s AND NOT %3$s)
     FROM i FULL JOIN (SELECT t.tableoid AS relation, t.ctid AS tid, %3$s AS is_marked %4$s
                       FROM %1$s AS t WHERE %2$s %6$s) AS s ON %5$s AND NOT is_marked
     WHERE ord IS NULL OR tid IS NULL',
    request.from_sql, @schema@.upsert__in_scope_sql(request, false), is_marked, entries,
    @schema@.upsert__all_sql(array_replace(tests, 'false', 'ord IS NULL')), @schema@.upsert__limit_sql()))
  INTO ords, live, marked, live_count USING inputs.fields, request.options, blank;
END $$;

