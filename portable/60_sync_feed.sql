-- Finds the inputs of a sync that cannot be read, and as much of their keys as can.

-- Says whether a key would find the input's row again, or it needs none.
CREATE FUNCTION @schema@.upsert__has_key(request @schema@.upsert__request, ranks bigint[], is_keyless boolean)
RETURNS boolean STABLE
RETURN array_remove(ranks[:cardinality(request.keys)], NULL) <> '{}' OR is_keyless;

-- Returns the fields of a faulty input that say which row it means, and adds to its error the numbers
-- of the keys that cannot be read.
CREATE FUNCTION @schema@.upsert__salvage(blank anyarray, request @schema@.upsert__request, input jsonb,
                                         original jsonb, OUT fields jsonb, INOUT error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  every constant @schema@.upsert__key[] := request.keys;
  wanted constant text[] := ARRAY(
    SELECT name FROM unnest(request.columns)
    WHERE (name = ANY (request.key_reach || request.within) OR request.scope ? name) AND NOT is_generated);
  name text;
  read jsonb;
  unreadable text[] := '{}';
  left_out int[] := '{}';
  is_placed boolean := false;
  trial record;
BEGIN
  fields := '{}';
  FOREACH name IN ARRAY wanted LOOP
    BEGIN
      fields := fields || @schema@.upsert__read_input(request, input, original, ARRAY[name]);
    EXCEPTION WHEN data_exception OR duplicate_column THEN
      unreadable := unreadable || CASE WHEN SQLSTATE = '42701' THEN wanted ELSE ARRAY[name] END;
    END;
  END LOOP;
  read := fields;
  IF request.relations ? 'lookup' THEN
    FOREACH name IN ARRAY @schema@.upsert__among(wanted, @schema@.upsert__members(request.options->'lookup')) LOOP
      BEGIN
        fields := fields || jsonb_strip_nulls(jsonb_build_object(name, (@schema@.upsert__look_up(
          blank, request, ARRAY[read], ARRAY[coalesce(original, input)], ARRAY[name]))[1]->name));
      EXCEPTION WHEN data_exception OR integrity_constraint_violation OR duplicate_column OR raise_exception THEN
        unreadable := unreadable || name;
      END;
    END LOOP;
  END IF;
  unreadable := unreadable || ARRAY(SELECT @schema@.upsert__unreadable(blank, request, fields, wanted));
  fields := fields - unreadable;
  -- The unknown field may be any other column, misspelt, and its default would be a guess.
  IF error->>'code' = '42703' AND NOT error ? 'path' THEN
    unreadable := @schema@.upsert__except(request.names, @schema@.upsert__members(fields));
  END IF;
  unreadable := @schema@.upsert__except(unreadable, @schema@.upsert__members(request.scope));

  FOR n IN 1..cardinality(every) LOOP
    request.keys := every[n:n];
    IF (every[n]).sources && unreadable THEN
      left_out := left_out || n;
      CONTINUE;
    END IF;
    BEGIN
      SELECT * INTO trial FROM @schema@.upsert__find(blank, request, @schema@.upsert__sampled(ARRAY[fields]), false);
      is_placed := is_placed OR trial.ranks[1] IS NOT NULL;
    EXCEPTION WHEN data_exception OR integrity_constraint_violation OR raise_exception THEN
      left_out := left_out || n;
      fields := fields - (every[n]).sources;
    END;
  END LOOP;
  error := error || jsonb_build_object('unreadable', left_out);

  request.keys := every;
  IF NOT is_placed AND left_out = '{}' AND request.options @> '{"keyless": "insert"}' THEN
    SELECT is_keyless INTO is_placed
    FROM @schema@.upsert__find(blank, request, @schema@.upsert__sampled(ARRAY[fields]), false);
  END IF;
  IF NOT is_placed AND NOT request.options @> '{"delete": false}' THEN
    fields := NULL;
    error := error || jsonb_build_object('detail', concat_ws(' ', error->>'detail',
      'The input has no readable key, so it cannot be rejected: its row would be deleted.'));
  END IF;
END $$;

-- Returns each input's fields and fault. It tries them together, and then in smaller parts. "done"
-- counts the inputs before these, and "allowed" says how many more may be faulty.
CREATE FUNCTION @schema@.upsert__read_feed(blank anyarray, request @schema@.upsert__request, inputs jsonb[],
                                           originals jsonb[], done int, allowed bigint)
RETURNS TABLE (fields jsonb, fault jsonb) LANGUAGE plpgsql AS $$
DECLARE
  part constant int := ceil(cardinality(inputs) / 8.0);
  read @schema@.upsert__inputs;
  detail text;
  hint text;
  rule text;
BEGIN
  BEGIN
    read := @schema@.upsert__read_inputs(blank, request, inputs, originals);
    PERFORM @schema@.upsert__unfindable(request.schema, request.name)
    FROM @schema@.upsert__find(blank, request, read, true)
    WHERE NOT @schema@.upsert__has_key(request, ranks, is_keyless);
    RETURN QUERY SELECT unnest(read.fields), NULL::jsonb;
    RETURN;
  EXCEPTION WHEN OTHERS THEN
    IF @schema@.upsert__is_interruption(SQLSTATE) THEN
      RAISE;
    END IF;
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT, rule = CONSTRAINT_NAME;
    fault := @schema@.upsert__error(SQLSTATE, SQLERRM, detail, hint, rule => rule);
  END;

  IF cardinality(inputs) > 1 THEN
    FOR start IN 1..cardinality(inputs) BY part LOOP
      FOR fields, fault IN
        SELECT * FROM @schema@.upsert__read_feed(blank, request, inputs[start:start + part - 1],
                                                 originals[start:start + part - 1], done + start - 1, allowed)
      LOOP
        allowed := allowed - (fault IS NOT NULL)::int;
        RETURN NEXT;
      END LOOP;
    END LOOP;
    RETURN;
  END IF;

  fault := @schema@.upsert__with_failed_column(blank, request, read.fields[1], fault);
  IF allowed > 0 AND (@schema@.upsert__is_row_fault(fault->>'code') OR fault->>'code' IN ('42701', '42703')
                      OR fault ? 'unreadable') THEN
    SELECT * INTO fields, fault FROM @schema@.upsert__salvage(blank, request, inputs[1], originals[1], fault);
  END IF;
  IF fields IS NULL THEN
    PERFORM @schema@.upsert__throw_for(done + 1, fault);
  END IF;
  RETURN NEXT;
END $$;

