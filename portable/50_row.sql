-- The locking protocol for one input. A call never waits for a row while it holds another, and when
-- it finds that the table has moved on, it starts again holding nothing.

-- Decides for an input. Its caller turns the error for several matches into a full one.
CREATE FUNCTION @schema@.upsert__decide_one(blank anyarray, request @schema@.upsert__request,
                                            inputs @schema@.upsert__inputs, OUT step @schema@.upsert__step,
                                            OUT old anyelement, OUT new anyelement)
LANGUAGE plpgsql AS $$
DECLARE
  decision record;
BEGIN
  FOR decision IN SELECT * FROM @schema@.upsert__decide(blank, request, inputs) LOOP
    IF step.ord IS NOT NULL THEN
      RAISE SQLSTATE '23U01';
    END IF;
    step := decision.step;
    old := decision.old;
    new := decision.new;
  END LOOP;
END $$;

-- Locks the row that a step has seen, and returns the decision that then holds. Raises U0001 if the
-- input has to start again.
CREATE FUNCTION @schema@.upsert__lock_one(blank anyarray, request @schema@.upsert__request,
                                          inputs @schema@.upsert__inputs, INOUT step @schema@.upsert__step,
                                          INOUT old anyelement, INOUT new anyelement)
LANGUAGE plpgsql AS $$
DECLARE
  seen @schema@.upsert__step;
  is_locked boolean;
  again record;
BEGIN
  -- If the row changes while we wait, the server follows it to its new version and locks that. So a
  -- second try seldom fails, although it must not wait.
  FOR try IN 1..2 LOOP
    seen := step;
    is_locked := 1 = @schema@.upsert__lock(blank, request, ARRAY[step], concat(
      CASE WHEN NOT @schema@.upsert__needs_strong_lock(request, step) THEN 'NO KEY ' END, 'UPDATE',
      CASE WHEN try > 1 THEN ' SKIP LOCKED' END));
    IF is_locked AND step.is_sure THEN
      RETURN;
    END IF;

    -- While we waited, the row may have changed, or another may have got one of the input's keys.
    again := @schema@.upsert__decide_one(blank, request, inputs);
    step := again.step;
    old := again.old;
    new := again.new;
    IF (step.relation, step.tid) = (seen.relation, seen.tid) AND is_locked THEN
      RETURN;
    ELSIF (step.relation, step.tid) = (seen.relation, seen.tid) AND try = 1 THEN
      -- Only a policy can keep a row that has not changed from being locked.
      PERFORM @schema@.upsert__check_unwritten(request, 'lock');
    END IF;
    EXIT WHEN is_locked OR step.tid IS NULL OR step.kind IS NULL AND NOT request.locks_unchanged;
  END LOOP;
  RAISE SQLSTATE 'U0001';
END $$;

-- Says whether an input that has failed is to be rejected, and finds what its result shows. An error
-- of several matches replaces any other, as the call looks for rows before it applies rules.
CREATE FUNCTION @schema@.upsert__explain(blank anyarray, request @schema@.upsert__request,
                                         inputs @schema@.upsert__inputs, INOUT error jsonb,
                                         OUT is_fault boolean, OUT old anyelement)
LANGUAGE plpgsql AS $$
DECLARE
  code constant text := error->>'code';
  match record;
  matches jsonb := '[]';
BEGIN
  is_fault := @schema@.upsert__is_row_fault(code) OR error ? 'path';
  IF inputs.fields IS NULL THEN
    is_fault := is_fault OR code IN ('42701', '42703');
    RETURN;
  END IF;
  FOR match IN SELECT * FROM @schema@.upsert__find(blank, request, inputs, true) WHERE place IS NOT NULL LOOP
    matches := matches || jsonb_build_object('id', match.id, 'hits', match.hits);
    old := match.stored;
  END LOOP;
  IF jsonb_array_length(matches) > 1 AND error->>'path' IS NULL THEN
    error := @schema@.upsert__key_conflict(request, inputs.fields[1], matches);
    is_fault := true;
    old := NULL;
  ELSIF code = '23U01' AND error->>'message' = code THEN
    -- The rows have changed since.
    error := @schema@.upsert__error('U0001', code);
  END IF;
EXCEPTION WHEN OTHERS THEN
  IF @schema@.upsert__is_interruption(SQLSTATE) THEN
    RAISE;
  END IF;
  -- The input cannot even be read. Any error in converting a value is its fault.
  error := @schema@.upsert__with_failed_column(blank, request, inputs.fields[1], error);
  is_fault := is_fault OR error ? 'unreadable';
END $$;

-- Returns those of the columns whose values do not convert.
CREATE FUNCTION @schema@.upsert__unreadable(blank anyarray, request @schema@.upsert__request, fields jsonb,
                                            names text[]) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  name text;
BEGIN
  FOREACH name IN ARRAY names LOOP
    CONTINUE WHEN NOT fields ? name;
    BEGIN
      PERFORM @schema@.upsert__convert(blank, request, @schema@.upsert__sampled(
        ARRAY[jsonb_build_object(name, fields->name)]));
    EXCEPTION WHEN OTHERS THEN
      IF @schema@.upsert__is_interruption(SQLSTATE) THEN
        RAISE;
      END IF;
      RETURN NEXT name;
    END;
  END LOOP;
END $$;

CREATE FUNCTION @schema@.upsert__convert(blank anyarray, request @schema@.upsert__request,
                                         inputs @schema@.upsert__inputs) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE @schema@.upsert__on_path(request.path, @schema@.upsert__inputs_sql(request, inputs, false) || 'SELECT FROM i')
  USING inputs.fields, request.options;
END $$;

CREATE FUNCTION @schema@.upsert__with_failed_column(blank anyarray, request @schema@.upsert__request,
                                                    fields jsonb, error jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
  names constant text[] := ARRAY(SELECT @schema@.upsert__unreadable(blank, request, fields, request.names));
BEGIN
  RETURN CASE WHEN names = '{}' THEN error ELSE error || jsonb_build_object(
    'unreadable', names, 'detail', CASE
      WHEN strpos(concat(error->>'message', error->>'detail'), '"' || names[1] || '"') > 0 THEN error->>'detail'
      ELSE concat_ws(' ', error->>'detail', format('The value is for column "%s".', names[1])) END) END;
END $$;

-- Says how often a collision may happen before it is believed. In a key whose very values we have
-- searched for, another transaction must be the cause, unless something can hide or change a row.
CREATE FUNCTION @schema@.upsert__collision_limit(request @schema@.upsert__request, step @schema@.upsert__step,
                                                 error jsonb) RETURNS int
LANGUAGE plpgsql STABLE AS $$
DECLARE
  key constant @schema@.upsert__key := @schema@.upsert__violated(request.keys, error);
BEGIN
  RETURN CASE
    WHEN step.kind IS NULL OR step.kind = 'delete' OR NOT EXISTS (
      SELECT FROM pg_class WHERE oid = ANY (@schema@.upsert__tree(request.relation)) AND relname = error->>'table')
      THEN 1
    WHEN key.index IS NULL OR NOT step.written && key.reach THEN 2
    WHEN step.is_sure AND NOT request.has_row_security AND request.scope = '{}' AND NOT EXISTS (
      SELECT FROM pg_trigger WHERE tgrelid = ANY (@schema@.upsert__tree(request.relation)) AND NOT tgisinternal)
      THEN 500
    ELSE 8 END;
END $$;

-- Carries out a step, whose row "is_locked" or else may have changed.
CREATE FUNCTION @schema@.upsert__write_one(request @schema@.upsert__request, step @schema@.upsert__step,
                                           before anyelement, after anyelement, is_locked boolean, OUT action text,
                                           OUT new anyelement, OUT old anyelement, OUT changed text[])
LANGUAGE plpgsql AS $$
DECLARE
  result record;
BEGIN
  action := step.action;
  IF step.kind IS NOT NULL THEN
    FOR result IN SELECT * FROM @schema@.upsert__write(request, ARRAY[step], ARRAY[before], ARRAY[after]) LOOP
      new := result.new;
      old := result.old;
      changed := result.changed;
      RETURN;
    END LOOP;
    IF step.tid IS NOT NULL AND NOT is_locked THEN
      RAISE SQLSTATE 'U0001';
    END IF;
    PERFORM @schema@.upsert__check_unwritten(request, step.kind);
    action := 'skipped';
  END IF;
  new := before;
END $$;

-- Applies one input. If "in_batch", an error is returned, with an action only if it is the input's fault.
-- A batch also recovers from deadlocks as a whole.
CREATE FUNCTION @schema@.upsert__one(blank anyarray, request @schema@.upsert__request, input jsonb, original jsonb,
                                     in_batch boolean, OUT action text, OUT new anyelement,
                                     OUT old anyelement, OUT changed text[], OUT error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  inputs @schema@.upsert__inputs;
  decision record;
  step @schema@.upsert__step;
  result record;
  news blank%TYPE;
  -- Where nothing else can leave a row out, the write itself shows whether the row has changed.
  locks_first boolean := request.may_have_triggers OR request.options ? 'children' OR request.has_row_security;
  collisions int := 0;
  deadlocks_left int := CASE WHEN in_batch THEN 0 WHEN pg_current_xact_id_if_assigned() IS NULL THEN 20 ELSE 1 END;
  detail text;
  hint text;
  schema text;
  relation text;
  attribute text;
  rule text;
BEGIN
  FOR attempt IN 0..1000 LOOP
    BEGIN
      inputs := NULL;
      step := NULL;
      inputs := @schema@.upsert__read_inputs(blank, request, ARRAY[input], CASE WHEN original IS NOT NULL THEN ARRAY[original] END);
      decision := @schema@.upsert__decide_one(blank, request, inputs);
      step := decision.step;
      IF step.tid IS NOT NULL AND (CASE WHEN step.kind IS NULL THEN request.locks_unchanged
                                        ELSE locks_first OR NOT step.is_sure OR step.kind = 'delete' END) THEN
        locks_first := true;
        decision := @schema@.upsert__lock_one(blank, request, inputs, step, decision.old, decision.new);
        step := decision.step;
      END IF;

      news := ARRAY[decision.new];
      IF request.relations ? 'children' THEN
        result := @schema@.upsert__write_family(request, inputs.fields[1], coalesce(original, input), step, decision.old,
                                                decision.new);
        error := result.error;
        IF error IS NOT NULL THEN
          PERFORM @schema@.upsert__throw(error);
        END IF;
      ELSE
        result := @schema@.upsert__write_one(request, step, decision.old, decision.new, locks_first);
      END IF;
      action := result.action;
      new := result.new;
      old := result.old;
      changed := result.changed;
      RETURN;

    EXCEPTION WHEN OTHERS THEN
      GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, schema = SCHEMA_NAME,
        relation = TABLE_NAME, attribute = COLUMN_NAME, rule = CONSTRAINT_NAME;
      error := coalesce(error, @schema@.upsert__error(SQLSTATE, SQLERRM, detail, hint, schema, relation, attribute, rule));
      locks_first := true;
      IF error ? 'path' THEN
        NULL;
      ELSIF SQLSTATE IN ('23505', '23P01') THEN
        PERFORM @schema@.upsert__check_snapshot(request, step, news, error);
        collisions := collisions + 1;
        IF collisions < @schema@.upsert__collision_limit(request, step, error) THEN
          error := '{"code": "U0001"}';
        END IF;
      ELSIF SQLSTATE = '40P01' AND deadlocks_left > 0 THEN
        deadlocks_left := deadlocks_left - 1;
        PERFORM pg_sleep(0.01);
        error := '{"code": "U0001"}';
      END IF;

      IF NOT @schema@.upsert__is_interruption(error->>'code') THEN
        result := @schema@.upsert__explain(blank, request, inputs, error);
        IF result.error->>'code' = 'U0001' THEN
          NULL;
        ELSIF in_batch THEN
          action := CASE WHEN result.is_fault THEN 'rejected' END;
          old := result.old;
          error := result.error;
          RETURN;
        ELSIF result.error = error THEN
          RAISE;
        ELSE
          PERFORM @schema@.upsert__throw(result.error);
        END IF;
      ELSIF NOT @schema@.upsert__is_lost_race(request, error->>'code') THEN
        RAISE;
      END IF;
      error := NULL;
    END;
  END LOOP;
  PERFORM @schema@.upsert__give_up(request);
END $$;

