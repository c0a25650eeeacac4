-- Makes the writes of a sync, and narrows a failure down to its row.

-- Counts the rows that this transaction has deleted from the table, or tried to. It is NULL if the
-- server keeps no counts.
CREATE FUNCTION @schema@.upsert__deleted_count(request @schema@.upsert__request) RETURNS numeric
LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT sum(pg_stat_get_xact_tuples_deleted(member)) FROM unnest(@schema@.upsert__tree(request.relation)) AS member
          WHERE current_setting('track_counts')::boolean);
END $$;

-- The same for the rows that it has inserted or updated.
CREATE FUNCTION @schema@.upsert__written_count(request @schema@.upsert__request) RETURNS numeric
LANGUAGE plpgsql AS $$
BEGIN
  RETURN (SELECT sum(pg_stat_get_xact_tuples_inserted(member) + pg_stat_get_xact_tuples_updated(member))
          FROM unnest(@schema@.upsert__tree(request.relation)) AS member WHERE current_setting('track_counts')::boolean);
END $$;

-- A row that we can see, although its writer has not committed, is our own.
CREATE FUNCTION @schema@.upsert__is_ours(writer xid) RETURNS boolean
RETURN (SELECT CASE WHEN distance < 1e8 THEN pg_xact_status((own + distance)::text::xid8) = 'in progress' ELSE false END
        FROM coalesce(pg_current_xact_id()::text::int8) AS own,
          coalesce((writer::text::int8 - own) & x'FFFFFFFF'::int8) AS distance);

CREATE FUNCTION @schema@.upsert__lost_row(request @schema@.upsert__request, by_foreign_key boolean, key text)
RETURNS jsonb STABLE
RETURN CASE WHEN by_foreign_key THEN @schema@.upsert__error(
    '23503', format('foreign key would change rows of table "%s" against the input', request.name), NULL,
    'Keep the row in the input, or give the rows that refer to it another parent.', request.schema, request.name)
  ELSE @schema@.upsert__error(
    '27000', format('a trigger deleted a row of table "%s" or changed its key', request.name),
    'Key ' || key || ' would not find its row after the sync.',
    'Send the keys as the trigger stores them, and no row that it deletes.', request.schema, request.name) END;

-- Writes one step. If a trigger or a cascade of our own has changed its row, it decides again.
CREATE FUNCTION @schema@.upsert__write_step(blank anyarray, request @schema@.upsert__request,
                                            behaviour @schema@.upsert__behaviour, is_locked boolean, fields jsonb,
                                            step @schema@.upsert__step, OUT action text, INOUT new anyelement,
                                            INOUT old anyelement, OUT changed text[])
LANGUAGE plpgsql AS $$
DECLARE
  deleted constant numeric := CASE WHEN behaviour.cascades_delete THEN @schema@.upsert__deleted_count(request) END;
  result record;
  now record;
BEGIN
  SELECT * INTO result FROM @schema@.upsert__write(request, ARRAY[step], ARRAY[old], ARRAY[new]);
  IF FOUND THEN
    IF deleted IS NOT NULL AND step.kind = 'delete' AND @schema@.upsert__deleted_count(request) > deleted + 1 THEN
      PERFORM @schema@.upsert__throw(@schema@.upsert__lost_row(request, true, NULL));
    END IF;
  ELSIF step.kind = 'insert' OR is_locked AND 1 = @schema@.upsert__lock(blank, request, ARRAY[step], 'NO KEY UPDATE') THEN
    PERFORM @schema@.upsert__check_unwritten(request, step.kind);
    SELECT 'skipped' AS action, old AS new, blank[1] AS old, NULL::text[] AS changed INTO result;
  ELSIF NOT is_locked THEN
    RAISE SQLSTATE 'U0001';
  ELSE
    SELECT * INTO now FROM @schema@.upsert__holders(ARRAY[old], request, request.indexes) AS h
    WHERE NOT EXISTS (SELECT FROM unnest(request.within) AS name WHERE to_jsonb(h.stored)->name <> to_jsonb(old)->name)
    ORDER BY h.hits DESC LIMIT 1;
    IF FOUND THEN
      SELECT * INTO now FROM @schema@.upsert__decide(blank, request, @schema@.upsert__sampled(ARRAY[fields]),
                                                     ARRAY[(now.place).relation], ARRAY[(now.place).tid]);
      IF (now.step).kind IS NOT NULL THEN
        result := @schema@.upsert__write_step(blank, request, behaviour, true, fields, now.step, now.new, now.old);
      ELSIF (now.step).action = 'unchanged' THEN
        -- What the input asks for has been done already, which is still a change.
        SELECT step.action, now.old AS new, old, CASE WHEN step.action = 'updated' THEN step.written END AS changed INTO result;
      ELSE
        SELECT (now.step).action, now.old AS new, blank[1] AS old, NULL::text[] AS changed INTO result;
      END IF;
    ELSIF step.kind = 'delete' AND NOT EXISTS (
      SELECT FROM @schema@.upsert__holders(ARRAY[old], @schema@.upsert__unscoped(request), request.indexes)) THEN
      SELECT step.action, blank[1] AS new, old, NULL::text[] AS changed INTO result;
    ELSE
      PERFORM @schema@.upsert__throw(@schema@.upsert__lost_row(
        request, behaviour.cascades_delete OR behaviour.cascaded_columns <> '{}', NULL));
    END IF;
  END IF;
  action := result.action;
  new := result.new;
  old := result.old;
  changed := result.changed;
END $$;

-- Looks for the row that a write has collided with. Returns its place if it is another transaction's,
-- "own" if it is ours, and NULL if there is none in sight.
CREATE FUNCTION @schema@.upsert__obstacle(blank anyarray, request @schema@.upsert__request, fields jsonb,
                                          step @schema@.upsert__step, error jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  index constant @schema@.upsert__key := @schema@.upsert__violated(request.indexes, error);
BEGIN
  request.completes_rows := true;
  RETURN (SELECT CASE WHEN @schema@.upsert__is_ours(h.writer) THEN 'own' ELSE h.place::text END
          FROM @schema@.upsert__decide(blank, request, @schema@.upsert__sampled(ARRAY[fields]),
                                       ARRAY[coalesce(step.relation, 0)], ARRAY[coalesce(step.tid, '(0,0)')]) AS d,
            @schema@.upsert__holders(ARRAY[d.new], @schema@.upsert__unscoped(request), ARRAY[index]) AS h
          WHERE index.index IS NOT NULL AND h.place IS DISTINCT FROM ROW(step.relation, step.tid)::@schema@.upsert__place
          LIMIT 1);
END $$;

-- Writes one step, or returns its error. That names an "obstacle" if a race may be the cause.
CREATE FUNCTION @schema@.upsert__try_step(blank anyarray, request @schema@.upsert__request,
                                          behaviour @schema@.upsert__behaviour, is_locked boolean, has_deletes boolean,
                                          fields jsonb, input jsonb, step @schema@.upsert__step, OUT action text,
                                          INOUT new anyelement, INOUT old anyelement, OUT changed text[], OUT error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  result record;
  obstacle text;
  detail text;
  hint text;
  schema text;
  relation text;
  attribute text;
  rule text;
  written numeric;
BEGIN
  -- The row that was in the way may have gone again before we looked, but hardly time after time.
  FOR attempt IN 1..8 LOOP
    -- Only a write that has already collided needs this.
    written := CASE WHEN attempt > 1 THEN @schema@.upsert__written_count(request) END;
    BEGIN
      error := NULL;
      IF request.relations ? 'children' THEN
        IF step.kind = 'children' THEN
          step.action := 'unchanged';
          step.kind := NULL;
        END IF;
        result := @schema@.upsert__write_family(
          request, fields, input, CASE WHEN step.tid IS NULL THEN step ELSE @schema@.upsert__followed(request, step, old) END,
          old, new);
        error := result.error;
        IF error IS NOT NULL THEN
          PERFORM @schema@.upsert__throw(error || '{"code": "P0001"}');
        END IF;
      ELSE
        result := @schema@.upsert__write_step(blank, request, behaviour, is_locked, fields, step, new, old);
      END IF;
      action := result.action;
      new := result.new;
      old := result.old;
      changed := result.changed;
      RETURN;
    EXCEPTION WHEN data_exception OR integrity_constraint_violation OR raise_exception THEN
      GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, schema = SCHEMA_NAME,
        relation = TABLE_NAME, attribute = COLUMN_NAME, rule = CONSTRAINT_NAME;
      error := coalesce(error, @schema@.upsert__error(SQLSTATE, SQLERRM, detail, hint, schema, relation, attribute, rule));
    END;
    EXIT WHEN error->>'code' <> '23505' OR error ? 'path';
    obstacle := @schema@.upsert__obstacle(blank, request, fields, step, error);
    EXIT WHEN obstacle IS NOT NULL;
    PERFORM @schema@.upsert__check_snapshot(request, step, ARRAY[new], error);
  END LOOP;

  IF error->>'code' <> '23505' OR error ? 'path' OR obstacle = 'own' THEN
    NULL;
  ELSIF obstacle IS NOT NULL THEN
    error := error || jsonb_build_object('obstacle', obstacle);
  ELSE
    -- No row has the input's value of this key, so a trigger has changed it. The row in the way is then
    -- the input's own, and the sync has taken it for missing. But a policy may just as well hide a row,
    -- unless a trigger ran before the insert or wrote to the table after it.
    IF step.kind = 'insert' AND has_deletes AND NOT behaviour.is_quiet
       AND (NOT request.has_row_security OR request.soft_delete IS NOT NULL
            AND (@schema@.upsert__has_before_trigger(request)
                 OR coalesce(@schema@.upsert__written_count(request) > written + 1, true)))
       AND (@schema@.upsert__violated(request.keys, error)).sources && step.written THEN
      PERFORM @schema@.upsert__throw_for(step.ord, @schema@.upsert__lost_row(
        request, false, @schema@.upsert__key_label(@schema@.upsert__violated(request.keys, error), fields)));
    END IF;
  END IF;
  action := 'rejected';
  new := NULL;
END $$;

-- Makes the writes at these positions among the steps. It stops when more than "allowed" have failed.
CREATE FUNCTION @schema@.upsert__write_steps(request @schema@.upsert__request, behaviour @schema@.upsert__behaviour,
                                             is_locked boolean, has_deletes boolean, fields jsonb[], originals jsonb[],
                                             steps @schema@.upsert__step[], olds anyarray, news anyarray,
                                             positions int[], levels int[], allowed bigint)
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  blank constant olds%TYPE := '{}';
  planned constant int[] := positions;
  start int := 1;
  size float8 := 16384;
  step @schema@.upsert__step;
  some_steps @schema@.upsert__step[];
  some_olds olds%TYPE;
  some_news olds%TYPE;
  p int;
  result record;
  -- A plan knows nothing of exclusion constraints, other tables, or values that triggers compute. So
  -- with those, a write that meets another row is tried again after the others.
  may_postpone boolean := NOT behaviour.is_quiet OR behaviour.is_referenced;
  postponed int[] := '{}';
  is_first_pass boolean := true;
BEGIN
  LOOP
    IF start > cardinality(positions) THEN
      EXIT WHEN postponed = '{}';
      -- Each pass goes the other way, as neighbours in key order mostly wait for each other. Once a pass
      -- gets nothing written, the next one rejects, in the order of the plan.
      may_postpone := is_first_pass OR cardinality(postponed) < cardinality(positions);
      positions := ARRAY(SELECT q FROM unnest(postponed) WITH ORDINALITY AS s (q, n)
                         ORDER BY CASE WHEN may_postpone THEN -n ELSE array_position(planned, q) END);
      is_first_pass := false;
      postponed := '{}';
      start := 1;
    END IF;
    step := steps[positions[start]];
    some_steps := '{}';
    some_olds := '{}';
    some_news := '{}';
    FOR n IN start..CASE WHEN behaviour.is_quiet THEN least(start + floor(size) - 1, cardinality(positions)) ELSE 0 END LOOP
      p := positions[n];
      EXIT WHEN (steps[p]).action <> step.action OR (steps[p]).written <> step.written OR levels[n] <> levels[start];
      some_steps[n - start + 1] := steps[p];
      some_olds[n - start + 1] := olds[p];
      some_news[n - start + 1] := news[p];
    END LOOP;

    IF cardinality(some_steps) > 1 THEN
      BEGIN
        RETURN QUERY SELECT *, NULL::jsonb FROM @schema@.upsert__write_all(request, some_steps, some_olds, some_news);
        start := start + cardinality(some_steps);
        size := least(size * 2, 16384);
      EXCEPTION WHEN data_exception OR integrity_constraint_violation OR raise_exception OR SQLSTATE 'U0001' THEN
        IF SQLSTATE = 'U0001' AND NOT is_locked THEN
          RAISE;
        END IF;
        size := cardinality(some_steps) / 4.0;
      END;
      CONTINUE;
    END IF;

    p := positions[start];
    ord := step.ord;
    -- A query would copy the whole arrays to take these elements.
    result := @schema@.upsert__try_step(blank, request, behaviour, is_locked, has_deletes,
                                        coalesce(fields[ord], '{"": true}'), originals[ord], step, news[p], olds[p]);
    action := result.action;
    new := result.new;
    old := result.old;
    changed := result.changed;
    error := result.error;
    start := start + 1;
    size := greatest(size, least(size * 1.25, 2));
    IF may_postpone AND error->>'code' IN ('23505', '23P01', '23503', '23001') AND cardinality(postponed) < 1000 THEN
      postponed := postponed || p;
    ELSE
      RETURN NEXT;
      allowed := allowed - (error IS NOT NULL)::int;
      EXIT WHEN allowed < 0;
    END IF;
  END LOOP;
END $$;

