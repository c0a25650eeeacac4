-- Makes a table equal to a feed: plans, writes, checks, and plans again if it has lost a race.

-- Writes a plan. Returns the results of the writes, and last a row without an action if the outcome has
-- a flaw. "kept" are the places of the rows that inputs speak for.
CREATE FUNCTION @schema@.upsert__carry_out(request @schema@.upsert__request, behaviour @schema@.upsert__behaviour,
                                           is_locked boolean, fields jsonb[], originals jsonb[], steps @schema@.upsert__step[],
                                           olds anyarray, news anyarray, kept @schema@.upsert__place[],
                                           positions int[], levels int[], allowed bigint)
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  has_deletes constant boolean := (steps[positions[1]]).action = 'deleted';
  deleted numeric;
  result record;
  own_keys constant text[] :=
    @schema@.upsert__except(request.key_sources, @schema@.upsert__members(request.scope) || request.within);
  others olds%TYPE;
  awaited record;
  unwritten int[] := '{}';
  keyless int[] := '{}';
BEGIN
  IF @schema@.upsert__has_fixed_snapshot() THEN
    PERFORM @schema@.upsert__check_unwritten_rows(olds, request, steps);
  END IF;
  IF behaviour.is_quiet THEN
    RETURN QUERY SELECT * FROM @schema@.upsert__write_steps(request, behaviour, is_locked, has_deletes, fields, originals, steps,
                                                            olds, news, positions, levels, allowed);
    RETURN;
  END IF;

  deleted := @schema@.upsert__deleted_count(request);
  SELECT array_agg(stored) INTO others FROM @schema@.upsert__rows_at(olds, request, ARRAY(
    SELECT unnest(kept) EXCEPT SELECT ROW(relation, tid)::@schema@.upsert__place FROM unnest(steps)), false);
  FOR result IN
    SELECT * FROM @schema@.upsert__write_steps(request, behaviour, is_locked, has_deletes, fields, originals, steps, olds, news,
                                               positions, levels, allowed)
  LOOP
    ord := result.ord;
    action := result.action;
    new := result.new;
    old := result.old;
    changed := result.changed;
    error := result.error;
    IF action NOT IN ('inserted', 'updated', 'deleted') THEN
      unwritten := unwritten || ord;
    END IF;
    -- Only now is the key known that the table has drawn for an input without one.
    IF action = 'inserted' AND new IS DISTINCT FROM NULL AND NOT fields[ord] ?| own_keys THEN
      others := array_append(others, new);
      keyless := keyless || ord;
    END IF;
    allowed := allowed - (error IS NOT NULL)::int;
    RETURN NEXT;
  END LOOP;
  IF allowed < 0 THEN
    RETURN;
  END IF;

  SELECT array_agg(planned) || others AS rows, coalesce(array_agg(n), '{}') AS ords,
         array_agg(origin) AS origins, array_agg(is_faulty) AS is_faulty INTO awaited
  FROM (SELECT (step).ord AS n, (step).action = 'rejected' AS is_faulty,
               CASE WHEN (step).tid IS NOT NULL THEN min((step).ord) OVER (PARTITION BY (step).relation, (step).tid) END AS origin,
               CASE WHEN coalesce((step).kind, 'children') = 'children' OR (step).ord = ANY (unwritten) THEN before ELSE after END AS planned
        FROM (SELECT unnest(steps) AS step, unnest(olds) AS before, unnest(news) AS after) AS s) AS s
  WHERE n <= cardinality(fields) AND n <> ALL (keyless) AND planned IS DISTINCT FROM NULL;
  IF awaited.rows IS NOT NULL THEN
    error := @schema@.upsert__find_flaw(
      request, behaviour, awaited.rows, awaited.ords, awaited.origins,
      ARRAY(SELECT CASE WHEN NOT is_faulty THEN field END
            FROM unnest(@schema@.upsert__picked(fields, awaited.ords), awaited.is_faulty) AS f (field, is_faulty)),
      has_deletes OR coalesce(@schema@.upsert__deleted_count(request) > deleted, true));
    IF error IS NOT NULL THEN
      RETURN QUERY SELECT (error->>'ord')::int, NULL, olds[0], olds[0], NULL::text[],
                          error || jsonb_build_object('obstacle', 'flaw');
    END IF;
  END IF;
END $$;

-- Raises the error of the first reject that is one too many, or that might cost a row, and checks
-- "max_deletes". Returns how many more rejects are allowed.
CREATE FUNCTION @schema@.upsert__count_rejects(request @schema@.upsert__request, size int, steps @schema@.upsert__step[],
                                               errors jsonb[], deletes bigint, rows_in_scope bigint) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
  rejects constant int[] := ARRAY(
    SELECT n FROM (SELECT unnest(errors) AS error, generate_subscripts(errors, 1) AS n) AS e
    WHERE error IS NOT NULL ORDER BY NOT error ? 'unreadable', n);
  n int;
BEGIN
  IF cardinality(rejects) > request.max_rejects AND NOT @schema@.upsert__only_warns(request) THEN
    n := rejects[request.max_rejects + 1];
    PERFORM @schema@.upsert__throw_for(CASE WHEN (steps[n]).ord <= size THEN (steps[n]).ord END, errors[n]);
  END IF;
  FOREACH n IN ARRAY rejects LOOP
    IF deletes > 0 AND errors[n]->'unreadable' <> '[]' AND (steps[n]).tid IS NULL THEN
      PERFORM @schema@.upsert__throw_for((steps[n]).ord, errors[n] || jsonb_build_object('detail', concat_ws(
        ' ', errors[n]->>'detail', 'A key cannot be read, and no other key finds a row.',
        'So the input cannot be rejected: its row might be deleted.')));
    END IF;
  END LOOP;
  PERFORM @schema@.upsert__check_deletes(request, size, deletes, rows_in_scope);
  RETURN request.max_rejects - cardinality(rejects);
END $$;

-- Returns the results of the steps that write nothing, or in a dry run of all.
CREATE FUNCTION @schema@.upsert__foreseen(request @schema@.upsert__request, steps @schema@.upsert__step[], olds anyarray,
                                          news anyarray, errors jsonb[], lists jsonb[])
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN QUERY
    SELECT (s).ord, (s).action, CASE WHEN (s).kind IS NOT NULL THEN after WHEN e IS NULL THEN before END,
           CASE WHEN (s).kind IS NOT NULL OR e IS NOT NULL THEN before END,
           CASE WHEN (s).action = 'updated' THEN ARRAY(
             SELECT name FROM unnest(request.columns) AS c
             WHERE name = ANY ((s).written) AND rule <> 'touch'
                OR (is_generated OR rule = 'touch') AND to_json(before)->>name IS DISTINCT FROM to_json(after)->>name)
             || @schema@.upsert__names(l) END, e
    FROM (SELECT unnest(steps) AS s, unnest(olds) AS before, unnest(news) AS after, unnest(errors) AS e,
                 unnest(lists) AS l) AS p
    WHERE (s).kind IS NULL OR request.is_dry_run;
END $$;

-- Plans and writes once. The caller undoes that if the results hold too many errors, or doubtful ones.
CREATE FUNCTION @schema@.upsert__attempt(blank anyarray, request @schema@.upsert__request,
                                         behaviour @schema@.upsert__behaviour, inputs @schema@.upsert__inputs,
                                         faults jsonb[], originals jsonb[], is_careful boolean)
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  plan record;
  compared record;
  lists jsonb[];
  schedule record;
  allowed bigint;
  locked @schema@.upsert__step[];
  missed @schema@.upsert__step[];
BEGIN
  -- The lock on a parent's row is the turn of its children.
  IF NOT request.is_dry_run AND NOT request.is_child THEN
    PERFORM @schema@.upsert__wait_for_turn(blank, request, inputs);
  END IF;
  -- The locks are kept from plan to plan, so even busy rows cannot hold the sync up for ever.
  FOR round IN 1..1000 LOOP
    plan := @schema@.upsert__plan(blank, request, inputs, faults,
                                  behaviour.is_quiet AND faults IS NULL
                                    AND @schema@.upsert__may_drop_equals(request, @schema@.upsert__outline(inputs)),
                                  CASE WHEN @schema@.upsert__only_warns(request) THEN 1e18 ELSE request.max_rejects END::bigint);
    IF request.relations ? 'children' THEN
      compared := @schema@.upsert__compare_children(request, inputs.fields, originals, plan.steps, plan.olds, plan.news,
                                                    plan.errors);
      plan.steps := compared.steps;
      plan.news := compared.news;
      plan.errors := compared.errors;
      lists := compared.lists;
    END IF;
    allowed := @schema@.upsert__count_rejects(request, cardinality(inputs.fields), plan.steps, plan.errors, plan.deletes,
                                              plan.rows_in_scope);
    schedule := @schema@.upsert__schedule(request, behaviour.is_quiet, plan.steps, plan.news, plan.turns);
    locked := ARRAY(SELECT s FROM unnest(@schema@.upsert__picked(plan.steps, schedule.positions)) AS s
                    WHERE is_careful AND NOT request.is_dry_run AND s.tid IS NOT NULL);
    IF locked = '{}' OR cardinality(locked) = @schema@.upsert__lock(blank, request, locked, 'NO KEY UPDATE') THEN
      RETURN QUERY SELECT * FROM @schema@.upsert__foreseen(request, plan.steps, plan.olds, plan.news, plan.errors, lists);
      IF request.is_dry_run AND allowed < 0 THEN
        RAISE WARNING 'sync of table "%" would fail for its rejected rows', request.name USING DETAIL =
          format('It would reject %s, and max_rejects is %s.', request.max_rejects - allowed, request.max_rejects);
      ELSIF NOT request.is_dry_run AND schedule.positions <> '{}' THEN
        RETURN QUERY SELECT * FROM @schema@.upsert__carry_out(
          request, behaviour, is_careful, inputs.fields, originals, plan.steps, plan.olds, plan.news, plan.kept, schedule.positions,
          schedule.levels, allowed);
      END IF;
      RETURN;
    ELSIF locked::text = missed::text THEN
      -- Only a policy can keep a row that has not changed from being locked.
      PERFORM @schema@.upsert__check_unwritten(request, 'lock');
    END IF;
    missed := locked;
  END LOOP;
  PERFORM @schema@.upsert__give_up(request);
END $$;

CREATE FUNCTION @schema@.upsert__sync(blank anyarray, request @schema@.upsert__request, inputs jsonb[], originals jsonb[])
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  size constant int := cardinality(inputs);
  behaviour constant @schema@.upsert__behaviour := @schema@.upsert__behaviour_of(request);
  feed @schema@.upsert__inputs;
  faults jsonb[];
  has_read_closely boolean := false;
  -- The first attempt just writes its plan. A careful one locks the rows that it is going to write.
  is_careful boolean := NOT behaviour.is_quiet AND has_any_column_privilege(request.relation, 'UPDATE');
  deadlocks_left int := CASE WHEN pg_current_xact_id_if_assigned() IS NULL THEN 20 ELSE 4 END;
  -- An obstacle that was there before the plan was made is not the work of a race.
  known jsonb := '{}';
  doubtful_attempts int := 0;
  outcome record;
  salvaged jsonb[];
  shown_inputs jsonb[];
BEGIN
  IF behaviour.refers_to_itself THEN
    PERFORM @schema@.upsert__refuse('a sync of a table with a foreign key to itself');
  END IF;
  request.completes_rows := request.is_dry_run OR NOT behaviour.is_quiet;

  FOR attempt IN 1..1000 LOOP
    BEGIN
      IF NOT has_read_closely THEN
        feed := @schema@.upsert__read_inputs(blank, request, inputs, originals);
      END IF;
      SELECT array_agg(a.ord) AS ords, array_agg(a.action) AS actions, array_agg(a.new) AS news, array_agg(a.old) AS olds,
             array_agg(a.changed::text) AS changes, array_agg(a.error) AS errors, count(a.error) AS rejects,
             (array_agg(a.error || jsonb_build_object('ord', CASE WHEN a.ord <= size THEN a.ord END) ORDER BY ordinality DESC)
                FILTER (WHERE a.error IS NOT NULL))[1] AS last_error,
             bool_or(a.action IS NULL) AS is_flawed,
             jsonb_object_agg(concat(a.ord, ' ', a.error->>'obstacle'), 0) FILTER (WHERE a.error ? 'obstacle') AS obstacles
      INTO outcome
      FROM @schema@.upsert__attempt(blank, request, behaviour, feed, faults, coalesce(originals, inputs), is_careful) WITH ORDINALITY AS a
      WHERE a.action IS DISTINCT FROM 'unchanged' OR request.options @> '{"results": "all"}';

      -- A row that is updated all the time looks new to every plan, so the doubts must end some time.
      IF NOT known @> outcome.obstacles AND doubtful_attempts < 20 AND NOT @schema@.upsert__has_fixed_snapshot() THEN
        known := known || outcome.obstacles;
        doubtful_attempts := doubtful_attempts + 1;
        RAISE SQLSTATE 'U0001';
      ELSIF outcome.is_flawed OR outcome.rejects > request.max_rejects AND NOT @schema@.upsert__only_warns(request) THEN
        has_read_closely := true;
        PERFORM @schema@.upsert__throw_for((outcome.last_error->>'ord')::int, outcome.last_error);
      END IF;
      EXIT;
    EXCEPTION WHEN OTHERS THEN
      IF SQLSTATE = '40P01' AND deadlocks_left > 0 THEN
        deadlocks_left := deadlocks_left - 1;
        PERFORM pg_sleep(0.01);
      ELSIF @schema@.upsert__is_lost_race(request, SQLSTATE) THEN
        is_careful := true;
      ELSIF has_read_closely OR @schema@.upsert__is_interruption(SQLSTATE) OR size = 0 THEN
        RAISE;
      ELSE
        -- Nearly every feed is sound, so only an error is a reason to look at its inputs more closely.
        SELECT array_agg(fields), CASE WHEN count(fault) > 0 THEN array_agg(fault) END INTO salvaged, faults
        FROM @schema@.upsert__read_feed(blank, request, inputs, originals, 0,
                                        CASE WHEN @schema@.upsert__only_warns(request) THEN size ELSE request.max_rejects END);
        IF faults IS NULL THEN
          RAISE;
        END IF;
        feed := @schema@.upsert__sampled(salvaged);
        has_read_closely := true;
      END IF;
    END;
    IF attempt = 1000 THEN
      PERFORM @schema@.upsert__give_up(request);
    END IF;
  END LOOP;

  shown_inputs := CASE WHEN outcome.rejects > 0 THEN @schema@.upsert__picked(coalesce(originals, inputs), outcome.ords) END;
  RETURN QUERY
    SELECT CASE WHEN n <= size THEN n::bigint END, a, after, before, c::text[], @schema@.upsert__shown_error(e, input)
    FROM (SELECT unnest(outcome.ords) AS n, unnest(outcome.actions) AS a, unnest(outcome.news) AS after,
                 unnest(outcome.olds) AS before, unnest(outcome.changes) AS c, unnest(outcome.errors) AS e,
                 unnest(shown_inputs) AS input) AS r
    ORDER BY n;
END $$;

