-- Works out all that a sync is to do, from one snapshot and without a write.

-- Returns the rows at these places, in the order of the request's keys if "sorts".
CREATE FUNCTION @schema@.upsert__rows_at(blank anyarray, request @schema@.upsert__request,
                                         places @schema@.upsert__place[], sorts boolean)
RETURNS TABLE (place @schema@.upsert__place, stored anyelement)
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN QUERY EXECUTE @schema@.upsert__on_path(request.path, format(
    'SELECT place, whole FROM (SELECT pg_catalog.unnest($1) AS place) AS p LEFT JOIN LATERAL (
       SELECT t.*::%s AS whole FROM %s AS t
       WHERE t.ctid OPERATOR(pg_catalog.=) (p.place).tid AND t.tableoid OPERATOR(pg_catalog.=) (p.place).relation
       OFFSET 0) AS i ON true %s',
    request.table_sql, request.from_sql,
    CASE WHEN sorts THEN 'ORDER BY ' || concat_ws(', ', (
      SELECT string_agg(order_sql, ', ') FROM unnest(@schema@.upsert__searches(request, ROW(NULL, NULL, false)))),
      'place') END))
  USING places, blank;
END $$;

-- Decides for inputs whose rows are known. It tries them together, and then in smaller parts, and
-- stops when more than "allowed" have failed. A step's "ord" is its position among these.
CREATE FUNCTION @schema@.upsert__decide_placed(blank anyarray, request @schema@.upsert__request, fields jsonb[],
                                               places @schema@.upsert__place[], allowed bigint)
RETURNS TABLE (step @schema@.upsert__step, old anyelement, new anyelement, error jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  part constant int := ceil(cardinality(fields) / 8.0);
  decision record;
  detail text;
  hint text;
  schema text;
  relation text;
  attribute text;
BEGIN
  IF cardinality(fields) = 0 THEN
    RETURN;
  END IF;
  BEGIN
    -- The subscript of an array without NULLs takes constant time.
    RETURN QUERY SELECT *, NULL::jsonb FROM @schema@.upsert__decide(
      blank, request, @schema@.upsert__sampled(fields),
      ARRAY(SELECT coalesce((unnest).relation, 0) FROM (SELECT unnest(places)) AS p),
      ARRAY(SELECT coalesce((unnest).tid, '(0,0)') FROM (SELECT unnest(places)) AS p));
    RETURN;
  EXCEPTION WHEN data_exception OR integrity_constraint_violation OR raise_exception THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, schema = SCHEMA_NAME,
      relation = TABLE_NAME, attribute = COLUMN_NAME;
    error := @schema@.upsert__error(SQLSTATE, SQLERRM, detail, hint, schema, relation, attribute);
  END;
  IF cardinality(fields) = 1 THEN
    step := ROW(1, 'rejected', NULL, NULL, (places[1]).relation, (places[1]).tid, NULL, NULL);
    old := (SELECT stored FROM @schema@.upsert__rows_at(blank, request, places, false));
    RETURN NEXT;
    RETURN;
  END IF;
  FOR start IN 1..cardinality(fields) BY part LOOP
    FOR decision IN
      SELECT * FROM @schema@.upsert__decide_placed(blank, request, fields[start:start + part - 1],
                                                   places[start:start + part - 1], allowed)
    LOOP
      step := decision.step;
      step.ord := step.ord + start - 1;
      old := decision.old;
      new := decision.new;
      error := decision.error;
      allowed := allowed - (error IS NOT NULL)::int;
      RETURN NEXT;
    END LOOP;
    EXIT WHEN allowed < 0;
  END LOOP;
END $$;

-- A dry run warns of a limit that is passed. In that of a list, it is the parent's error.
CREATE FUNCTION @schema@.upsert__only_warns(request @schema@.upsert__request) RETURNS boolean IMMUTABLE
RETURN request.is_dry_run AND NOT request.is_child;

CREATE FUNCTION @schema@.upsert__check_deletes(request @schema@.upsert__request, inputs int, deletes bigint,
                                               rows_in_scope bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  allowed constant jsonb := request.options->'max_deletes';
  reason constant text := CASE
    WHEN deletes = 0 THEN NULL
    WHEN allowed IS NULL AND inputs = 0 THEN 'The input is empty.'
    WHEN allowed IS NULL THEN CASE WHEN deletes > 100 AND 4 * deletes > rows_in_scope
                                   THEN 'That is more than 100 rows, and more than a quarter.' END
    WHEN CASE jsonb_typeof(allowed) WHEN 'string' THEN deletes * 100 > rtrim(allowed #>> '{}', '%')::numeric * rows_in_scope
         ELSE deletes > @schema@.upsert__limit(allowed) END
      THEN format('max_deletes is %s.', allowed #>> '{}') END;
  message constant text :=
    format('sync would delete %s of the %s rows in scope of table "%s"', deletes, rows_in_scope, request.name);
  hint constant text := 'Check that the input is whole. If it is, pass a larger "max_deletes", or -1 for no limit.';
BEGIN
  IF reason IS NOT NULL AND @schema@.upsert__only_warns(request) THEN
    RAISE WARNING SQLSTATE '23U04' USING MESSAGE = message, DETAIL = reason, HINT = hint;
  ELSIF reason IS NOT NULL THEN
    PERFORM @schema@.upsert__fail('23U04', message, reason, hint, request.schema, request.name);
  END IF;
END $$;

-- Refuses a write that needs a key value of a displaced row, if that row stays and keeps the value.
-- "leaving" has the places of the rows that are deleted, as its keys.
CREATE FUNCTION @schema@.upsert__displacement_error(request @schema@.upsert__request, step @schema@.upsert__step,
                                                    displaced jsonb, leaving jsonb) RETURNS jsonb STABLE
RETURN (SELECT @schema@.upsert__error(
          '23505', format('duplicate key value violates unique constraint "%s"', @schema@.upsert__index_name(k.index)),
          format('Row %s has that value, and stays.', d.id), NULL, request.schema, request.name, NULL,
          @schema@.upsert__index_name(k.index))
        FROM jsonb_to_recordset(displaced) AS d (key int, id text, place text), unnest(request.keys[d.key:d.key]) AS k
        WHERE step.written && k.reach AND NOT (leaving ? d.place AND coalesce(request.soft_delete = ANY (k.reach), true))
        LIMIT 1);

CREATE FUNCTION @schema@.upsert__numbered(step @schema@.upsert__step, ord int) RETURNS @schema@.upsert__step IMMUTABLE
RETURN ROW(ord, step.action, step.kind, step.written, step.relation, step.tid, step.xmin, step.is_sure)::@schema@.upsert__step;

-- Returns the steps of the inputs that the matching was about, and "turn" for the order of their keys.
CREATE FUNCTION @schema@.upsert__input_steps(blank anyarray, request @schema@.upsert__request, fields jsonb[], ords int[],
                                             matching @schema@.upsert__matching, leaving jsonb, allowed bigint)
RETURNS TABLE (step @schema@.upsert__step, old anyelement, new anyelement, error jsonb, turn bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  pending record;
  settled record;
BEGIN
  SELECT coalesce(array_agg(f), '{}') AS fields, array_agg(p) AS places, array_agg(o) AS ords, array_agg(t) AS turns,
         jsonb_agg(coalesce(d, '[]')) FILTER (WHERE leaving IS NOT NULL) AS displaced
  INTO pending
  FROM (SELECT unnest(fields) AS f, unnest(ords) AS o, unnest(matching.places) AS p, unnest(matching.errors) AS e,
               unnest(matching.is_superseded) AS s, unnest(matching.turns) AS t, unnest(matching.displaced) AS d) AS i
  WHERE e IS NULL AND NOT s;
  RETURN QUERY
    SELECT CASE WHEN refusal IS NULL THEN @schema@.upsert__numbered(d.step, ord)
                ELSE ROW(ord, 'rejected', NULL, NULL, (d.step).relation, (d.step).tid, NULL, NULL)::@schema@.upsert__step END,
           d.old, d.new, coalesce(d.error, refusal), d.turn
    FROM (SELECT *, pending.ords[(d.step).ord] AS ord, pending.turns[(d.step).ord] AS turn,
                 CASE WHEN leaving IS NOT NULL THEN @schema@.upsert__displacement_error(
                   request, d.step, pending.displaced->((d.step).ord - 1), leaving) END AS refusal
          FROM @schema@.upsert__decide_placed(blank, request, pending.fields, pending.places, allowed) AS d OFFSET 0) AS d;

  IF cardinality(pending.fields) < cardinality(fields) THEN
    SELECT array_agg(o) AS ords, array_agg(e) AS errors, array_agg(CASE WHEN e IS NOT NULL THEN p END) AS places INTO settled
    FROM (SELECT unnest(ords) AS o, unnest(matching.places) AS p, unnest(matching.errors) AS e,
                 unnest(matching.is_superseded) AS s) AS i
    WHERE e IS NOT NULL OR s;
    RETURN QUERY
      SELECT ROW(o, CASE WHEN e IS NULL THEN 'skipped' ELSE 'rejected' END, NULL, NULL, (p).relation, (p).tid, NULL,
                 NULL)::@schema@.upsert__step, r, blank[1], e, NULL::bigint
      FROM (SELECT unnest(settled.ords) AS o, unnest(settled.errors) AS e, unnest(settled.places) AS p,
                   unnest(ARRAY(SELECT stored FROM @schema@.upsert__rows_at(blank, request, settled.places, false))) AS r) AS i;
  END IF;
END $$;

-- Returns a step for each input that may need one, and for each missing row, whose "ord" goes on from
-- the last input's. They are in that order. "kept" has the rows that inputs speak for.
CREATE FUNCTION @schema@.upsert__plan(blank anyarray, request @schema@.upsert__request, inputs @schema@.upsert__inputs,
                                      faults jsonb[], drops_equals boolean, allowed bigint,
                                      OUT steps @schema@.upsert__step[], OUT olds anyarray, OUT news anyarray,
                                      OUT errors jsonb[], OUT turns bigint[], OUT kept @schema@.upsert__place[],
                                      OUT deletes bigint, OUT rows_in_scope bigint)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  size constant int := cardinality(inputs.fields);
  fields jsonb[] := inputs.fields;
  every constant @schema@.upsert__key[] := request.keys;
  ords int[];
  live @schema@.upsert__place[] := '{}';
  marked @schema@.upsert__place[];
  matching @schema@.upsert__matching;
  missing @schema@.upsert__place[];
  leaving jsonb;
BEGIN
  IF drops_equals THEN
    SELECT coalesce(d.ords, '{}'), coalesce(d.live, '{}'), d.marked, d.live_count INTO ords, live, marked, rows_in_scope
    FROM @schema@.upsert__drop_equals(blank, request, inputs) AS d;
    fields := @schema@.upsert__picked(fields, ords);
  ELSE
    ords := ARRAY(SELECT generate_series(1, size));
    IF NOT request.options @> '{"delete": false}' THEN
      live := ARRAY(SELECT p FROM @schema@.upsert__rows_in_scope(blank, request, inputs) AS p);
    END IF;
    rows_in_scope := cardinality(live);
  END IF;
  PERFORM @schema@.upsert__check_size(rows_in_scope + coalesce(cardinality(marked), 0), 'rows in scope');
  matching := @schema@.upsert__match(blank, request, ROW(fields, inputs.sample, inputs.is_uniform), ords, faults);

  -- The dropped pairs must have nothing to do with each other, or with what is left.
  IF drops_equals AND (size - cardinality(ords) <> rows_in_scope - cardinality(live)
                       OR EXISTS (SELECT unnest(matching.found) EXCEPT SELECT unnest(live || marked))) THEN
    SELECT * INTO steps, olds, news, errors, turns, kept, deletes, rows_in_scope
    FROM @schema@.upsert__plan(blank, request, inputs, faults, false, allowed);
    RETURN;
  END IF;

  kept := matching.kept;
  missing := ARRAY(SELECT unnest(live) EXCEPT SELECT unnest(kept));
  IF cardinality(missing) > 1 THEN
    request.keys := ARRAY(SELECT key FROM unnest(every) AS key WHERE size > 0 AND (inputs.sample || request.scope) ?| key.sources);
    missing := ARRAY(SELECT place FROM @schema@.upsert__rows_at(blank, request, missing, true));
    request.keys := every;
  END IF;
  SELECT array_agg(@schema@.upsert__numbered(step, size + (step).ord)), array_agg(old), array_agg(new), array_agg(error),
         array_agg((step).ord::bigint), count(*) FILTER (WHERE (step).action = 'deleted'),
         CASE WHEN request.options @> '{"conflicts": "first_key"}' THEN coalesce(
           jsonb_object_agg(ROW((step).relation, (step).tid)::text, 0)
             FILTER (WHERE (step).action = 'deleted' AND request.options ? 'conflicts'), '{}') END
  INTO steps, olds, news, errors, turns, deletes, leaving
  FROM @schema@.upsert__decide_placed(blank, request, array_fill('{"": true}'::jsonb, ARRAY[cardinality(missing)]),
                                      missing, allowed);

  SELECT array_agg(step) || steps, array_agg(old) || olds, array_agg(new) || news, array_agg(error) || errors,
         array_agg(turn) || turns
  INTO steps, olds, news, errors, turns
  FROM (SELECT * FROM @schema@.upsert__input_steps(blank, request, fields, ords, matching, leaving, allowed)
        ORDER BY (step).ord) AS s;
END $$;

