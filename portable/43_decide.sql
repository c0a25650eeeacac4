-- Decides what becomes of each input. One statement does it for any number of them, in four layers:
-- the row and whether it is left alone, the values of rules, the columns to write, and the new row.

-- Returns what is known of a new row without writing it: no trigger runs and no id is drawn.
CREATE FUNCTION @schema@.upsert__completed_sql(request @schema@.upsert__request, finals text[])
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  col @schema@.upsert__column;
  preset record;
  drawn text[];
BEGIN
  FOR n IN 1..cardinality(finals) LOOP
    col := request.columns[n];
    CONTINUE WHEN col.is_generated;
    preset := @schema@.upsert__default(request, col);
    drawn[n] := CASE WHEN preset.is_volatile THEN format('inserting AND NOT w[%s]', n) END;
    IF preset.tree IS NOT NULL AND NOT preset.is_volatile THEN
      finals[n] := format('CASE WHEN inserting AND NOT w[%s] THEN (%s)::%s ELSE %s END',
                          n, preset.sql, col.type_sql, finals[n]);
    END IF;
  END LOOP;
  FOR n IN 1..cardinality(finals) LOOP
    col := request.columns[n];
    CONTINUE WHEN NOT col.is_generated;
    preset := @schema@.upsert__default(request, col);
    finals[n] := (
      SELECT format('CASE WHEN %s THEN %s ELSE (SELECT (%s)::%s FROM (SELECT %s::pg_catalog.oid AS tableoid%s) AS x) END',
                    coalesce(string_agg(drawn[p], ' OR '), 'false'), finals[n], preset.sql, col.type_sql,
                    request.relation, string_agg(format(', %s AS %I', finals[p], name), ''))
      FROM unnest(@schema@.upsert__reads(request, preset.tree::text)) AS name,
        array_position(request.names, name) AS p);
  END LOOP;
  RETURN finals;
END $$;

-- Returns the first layer's column "outcome", which is NULL if the input is to be applied.
CREATE FUNCTION @schema@.upsert__outcome_sql(request @schema@.upsert__request, inputs @schema@.upsert__inputs,
                                             searches @schema@.upsert__search[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  search @schema@.upsert__search;
  col @schema@.upsert__column;
  findable text[] := ARRAY[@schema@.upsert__is_keyless_sql(request, inputs, searches)];
  refusals text := '';
BEGIN
  FOREACH search IN ARRAY searches LOOP
    findable := findable || @schema@.upsert__all_sql(ARRAY[search.used_sql, search.holds_sql]);
  END LOOP;
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN NOT col.is_always_identity OR NOT (inputs.sample ? col.name OR request.scope ? col.name);
    refusals := refusals || format(' WHEN %s THEN %s', @schema@.upsert__given_sql(request, inputs, col),
      @schema@.upsert__fail_sql(request, '428C9', 'cannot insert a value into identity column "%2$s"',
                                'Leave the field out of new rows, or use skip_nulls if it is null.', col.name));
  END LOOP;
  RETURN format(
    'CASE WHEN tid IS NULL THEN CASE WHEN %s THEN ''unmatched'' WHEN NOT %s'
    ' THEN @schema@.upsert__unfindable(%L, %L)%s END%s END',
    CASE WHEN NOT request.inserts THEN 'true'
         WHEN request.soft_delete IS NOT NULL AND request.version <> '{}' THEN 'false'
         ELSE @schema@.upsert__deletes_sql(inputs) END,
    @schema@.upsert__any_sql(findable), request.schema, request.name, refusals,
    CASE WHEN request.options <> '{}' THEN @schema@.upsert__guards_sql(request, inputs) END);
END $$;

-- See "is_sure" in upsert__step. "writes" has the flag of each column that may be written.
CREATE FUNCTION @schema@.upsert__is_sure_sql(request @schema@.upsert__request, inputs @schema@.upsert__inputs,
                                             searches @schema@.upsert__search[], writes jsonb) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  key @schema@.upsert__key;
  search @schema@.upsert__search;
  col @schema@.upsert__column;
  replaced text[];
  touched text[];
  tests text[] := '{}';
BEGIN
  FOR n IN 1..cardinality(searches) LOOP
    key := request.keys[n];
    search := searches[n];
    replaced := ARRAY['updating', (key.conditions = '{}')::text];
    touched := '{}';
    FOREACH col IN ARRAY request.columns LOOP
      CONTINUE WHEN col.name <> ALL (key.reach) OR col.is_generated;
      replaced := replaced || CASE WHEN col.rule IN ('replace', 'set_once') AND NOT col.is_kept
                                   THEN @schema@.upsert__given_sql(request, inputs, col) ELSE 'false' END;
      touched := touched || coalesce(writes->>col.name, 'false');
    END LOOP;
    tests := tests || CASE WHEN NOT key.finds_one_row THEN 'false' ELSE format(
      '(%s OR ' || CASE search.holds_sql WHEN 'true' THEN 'inserting' ELSE 'inserting AND (%2$s OR NOT %3$s)' END
        || ' OR tid IS NOT NULL AND (h%4$s IS TRUE OR NOT %3$s) AND NOT %5$s)',
      @schema@.upsert__all_sql(replaced), search.holds_sql, search.used_sql, n,
      @schema@.upsert__any_sql(touched)) END;
  END LOOP;
  RETURN @schema@.upsert__all_sql(tests);
END $$;

-- With "is_placed", $3 and $4 say where each input's row is. "is_forced" counts as a change.
CREATE FUNCTION @schema@.upsert__decision_sql(request @schema@.upsert__request, inputs @schema@.upsert__inputs,
                                              is_placed boolean, is_forced boolean, is_set boolean) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  searches constant @schema@.upsert__search[] := @schema@.upsert__searches(request, inputs);
  deletes constant text := @schema@.upsert__deletes_sql(inputs);
  is_marked constant text := @schema@.upsert__is_marked_sql(request, '(r)');
  col @schema@.upsert__column;
  given text;
  value text;
  computed text := '';
  -- A statement has room for only one value for each column of a wide table, so these are an array.
  flags text[] := '{}';
  flag text;
  writes jsonb := '{}';
  changes text[] := ARRAY[CASE WHEN is_forced THEN 'updating' ELSE 'false' END];
  written text := '';
  finals text[];
  query text;
BEGIN
  FOREACH col IN ARRAY request.columns LOOP
    given := @schema@.upsert__given_sql(request, inputs, col);
    IF given = 'false' AND col.rule NOT IN ('touch', 'revision')
       AND col.name IS DISTINCT FROM request.soft_delete THEN
      finals := finals || @schema@.upsert__stored_sql(col);
      flags := flags || 'false'::text;
      CONTINUE;
    END IF;

    value := @schema@.upsert__value_sql(request, inputs, col);
    flag := format('w[%s]', cardinality(flags) + 1);
    IF col.rule IN ('touch', 'revision') THEN
      -- These follow the other columns, so the last layer computes them.
      value := format('CASE WHEN inserting THEN %s ELSE %s END', @schema@.upsert__on_insert_sql(request, col, value),
                      @schema@.upsert__on_update_sql(request, col, value));
      flags := flags || 'true'::text;
      flag := 'is_written';
    ELSIF col.name = request.soft_delete THEN
      flags := flags || format(
        'CASE WHEN inserting THEN %s OR %s WHEN updating AND %1$s THEN %3$s WHEN updating THEN %4$s'
        ' ELSE marking AND NOT %4$s END',
        given, deletes, @schema@.upsert__differs_sql(col, @schema@.upsert__stored_sql(col), value), is_marked);
      value := format('CASE WHEN %s THEN %s WHEN %s THEN %s ELSE %s END', deletes,
                      @schema@.upsert__mark_sql(request, col), given, value,
                      CASE col.category WHEN 'B' THEN 'false' ELSE 'NULL' END);
    ELSE
      IF col.rule NOT IN ('replace', 'insert_only', 'set_once') THEN
        computed := computed || format(', CASE WHEN NOT %s THEN NULL WHEN inserting THEN %s WHEN updating AND %s'
          ' THEN %s END AS v%s', given, @schema@.upsert__on_insert_sql(request, col, value), (NOT col.is_kept)::text,
          @schema@.upsert__on_update_sql(request, col, value), col.number);
        value := 'v' || col.number;
      END IF;
      -- A marked row takes the version of a delete, or an event between two deletes would revive it.
      flags := flags || format('%s AND (inserting OR %s AND %s)', given,
        CASE WHEN col.is_kept THEN 'false' WHEN col.name = ANY (request.version) THEN '(updating OR marking)'
             ELSE 'updating' END,
        @schema@.upsert__differs_sql(col, @schema@.upsert__stored_sql(col), value));
    END IF;
    changes := changes || CASE WHEN flag = 'is_written' THEN 'false' ELSE flag END;
    writes := jsonb_set(writes, ARRAY[col.name], to_jsonb(flag));
    written := written || format('CASE WHEN %s THEN %L END, ', flag, col.name);
    finals := finals || format('CASE WHEN %s THEN (%s)%s ELSE %s END', flag, value,
                               CASE WHEN col.type <> col.base THEN '::' || col.type_sql END, @schema@.upsert__stored_sql(col));
  END LOOP;
  IF request.completes_rows THEN
    finals := @schema@.upsert__completed_sql(request, finals);
  END IF;

  query := format(
    'SELECT *, outcome IS NULL AND tid IS NULL AS inserting,'
    ' outcome IS NULL AND tid IS NOT NULL AND NOT %s AS updating,'
    ' outcome IS NULL AND tid IS NOT NULL AND %1$s AND %s AS marking FROM (SELECT *, %s AS outcome FROM %s OFFSET 0) AS i',
    deletes, (request.soft_delete IS NOT NULL)::text, @schema@.upsert__outcome_sql(request, inputs, searches),
    CASE WHEN NOT is_placed THEN @schema@.upsert__matches_sql(request, searches) ELSE format(
      'i LEFT JOIN LATERAL (SELECT t.tableoid AS relation, t.ctid AS tid, t.xmin AS writer, t.*::%s AS r FROM %s AS t'
      ' WHERE t.ctid OPERATOR(pg_catalog.=) $4[i.ord] AND t.tableoid OPERATOR(pg_catalog.=) $3[i.ord] OFFSET 0) AS m ON true',
      request.table_sql, request.from_sql) END);
  IF computed <> '' THEN
    query := format('SELECT *%s FROM (%s) AS i OFFSET 0', computed, query);
  END IF;
  RETURN @schema@.upsert__inputs_sql(request, inputs, true) || format(
    'SELECT ROW(ord,
       CASE WHEN outcome IS NOT NULL THEN outcome WHEN %1$s AND NOT (marking AND %2$s) THEN ''deleted''
            WHEN inserting THEN ''inserted'' WHEN is_written THEN ''updated'' ELSE ''unchanged'' END,
       CASE WHEN inserting THEN ''insert'' WHEN is_written THEN ''update''
            WHEN outcome IS NULL AND %1$s AND NOT marking THEN ''delete'' END,
       pg_catalog.array_remove(ARRAY[%3$sNULL], NULL), relation, tid, writer, %4$s)::@schema@.upsert__step,
       r, CASE WHEN is_written THEN ROW(%5$s)::%6$s END
     FROM (SELECT *, inserting OR %7$s AS is_written FROM (SELECT *, ARRAY[%8$s] AS w FROM (%9$s) AS i OFFSET 0) AS i) AS i %10$s',
    deletes, is_marked, written,
    CASE WHEN is_placed THEN 'true' ELSE @schema@.upsert__is_sure_sql(request, inputs, searches, writes) END,
    array_to_string(finals, ', '), request.table_sql, @schema@.upsert__any_sql(changes), array_to_string(flags, ', '), query,
    -- Sets that write in the order of their keys wait for each other, and do not deadlock.
    CASE WHEN is_set AND NOT is_placed
         THEN 'ORDER BY ' || (SELECT string_agg(order_sql, ', ') FROM unnest(searches)) END);
END $$;

-- Returns one row for each input and each row that it matches, or one for an input without a match.
CREATE FUNCTION @schema@.upsert__decide(blank anyarray, request @schema@.upsert__request,
                                        inputs @schema@.upsert__inputs, relations oid[] DEFAULT NULL,
                                        tids tid[] DEFAULT NULL, is_forced boolean DEFAULT false)
RETURNS TABLE (step @schema@.upsert__step, old anyelement, new anyelement)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN QUERY EXECUTE @schema@.upsert__on_path(
    request.path, @schema@.upsert__decision_sql(request, @schema@.upsert__outline(inputs), tids IS NOT NULL, is_forced,
                                                cardinality(inputs.fields) > 1))
  USING inputs.fields, request.options, relations, tids;
END $$;

