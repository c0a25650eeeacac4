-- Many inputs, with the result of single calls in order.

-- Writes inputs together, or raises an error if that might differ from writing them in turn.
CREATE FUNCTION @schema@.upsert__set(blank anyarray, request @schema@.upsert__request,
                                     behaviour @schema@.upsert__behaviour, inputs @schema@.upsert__inputs)
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[])
LANGUAGE plpgsql AS $$
DECLARE
  -- A write to one of these could free a value for an earlier input, or depend on a later one.
  delicate constant text[] := ARRAY(
    SELECT name FROM unnest(request.unique_reach) AS name
    WHERE behaviour.is_referenced OR name <> ALL (request.key_reach) OR EXISTS (
      SELECT FROM unnest(request.indexes) AS i
      WHERE name = ANY (i.reach) AND i.index <> ALL (ARRAY(SELECT (unnest(request.keys)).index))));
  steps @schema@.upsert__step[];
  olds blank%TYPE;
  news blank%TYPE;
  is_independent boolean;
  locked @schema@.upsert__step[];
  kind_of_step text;
  alike record;
BEGIN
  SELECT array_agg(d.step), array_agg(d.old), array_agg(d.new),
         count(*) = cardinality(inputs.fields)
           AND count(DISTINCT ((d.step).relation::int8 << 32) + hashtid((d.step).tid)) = count((d.step).tid)
           AND bool_and(CASE WHEN (d.step).tid IS NULL THEN true
                             WHEN (d.step).kind = 'delete' THEN (d.step).is_sure AND NOT behaviour.is_referenced
                             ELSE (d.step).is_sure AND NOT (d.step).written && delicate END)
           -- An input that has found no row might have found one that another input writes.
           AND (bool_and((d.step).is_sure) OR NOT bool_or((d.step).written && request.unique_reach
                                                          OR (d.step).kind IS NOT DISTINCT FROM 'insert')),
         array_agg(d.step) FILTER (WHERE (d.step).tid IS NOT NULL
                                     AND ((d.step).kind IS NOT NULL OR request.locks_unchanged))
  INTO steps, olds, news, is_independent, locked
  FROM @schema@.upsert__decide(blank, request, inputs) AS d;
  IF NOT is_independent THEN
    RAISE SQLSTATE 'U0002';
  END IF;

  FOREACH kind_of_step IN ARRAY '{insert,update,delete}'::text[] LOOP
    IF kind_of_step = 'update' AND cardinality(locked) > @schema@.upsert__lock(blank, request, locked, 'NO KEY UPDATE') THEN
      RAISE SQLSTATE 'U0001';
    END IF;
    FOR alike IN
      SELECT array_agg(s) AS steps, array_agg(o) AS olds, array_agg(n) AS news
      FROM (SELECT unnest(steps) AS s, unnest(olds) AS o, unnest(news) AS n) AS d
      WHERE (s).kind = kind_of_step GROUP BY (s).action, (s).written
    LOOP
      RETURN QUERY SELECT * FROM @schema@.upsert__write_all(request, alike.steps, alike.olds, alike.news);
    END LOOP;
  END LOOP;
  RETURN QUERY SELECT (s).ord, (s).action, o, blank[1], NULL::text[]
  FROM (SELECT unnest(steps) AS s, unnest(olds) AS o) AS d WHERE (s).kind IS NULL;
END $$;

CREATE FUNCTION @schema@.upsert__max_set_size() RETURNS int IMMUTABLE RETURN 16384;

-- Says whether the inputs of a set that has failed might fare otherwise in smaller ones.
CREATE FUNCTION @schema@.upsert__may_divide(request @schema@.upsert__request, code text) RETURNS boolean STABLE
RETURN NOT @schema@.upsert__is_interruption(code) OR code = 'U0002' OR @schema@.upsert__is_lost_race(request, code);

CREATE FUNCTION @schema@.upsert__inserts_lookups(request @schema@.upsert__request) RETURNS boolean IMMUTABLE
RETURN coalesce(request.relations @> '{"lookup": [{"inserts": true}]}', false);

-- Returns NULL if the inputs go one by one whatever the table does.
CREATE FUNCTION @schema@.upsert__behaviour_in_batch(request @schema@.upsert__request, size int)
RETURNS @schema@.upsert__behaviour LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF size > 1 AND (request.relations IS NULL OR @schema@.upsert__may_look_ahead(request)) THEN
    RETURN @schema@.upsert__behaviour_of(request);
  END IF;
  RETURN NULL;
END $$;

-- Writes the inputs in sets where it can, and else one by one.
CREATE FUNCTION @schema@.upsert__in_order(blank anyarray, request @schema@.upsert__request,
                                          behaviour @schema@.upsert__behaviour, inputs jsonb[], originals jsonb[])
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  max_size constant int := @schema@.upsert__max_set_size();
  rejects bigint := 0;
  start int := 1;
  -- The size of the next set follows that of the last, so wasted work stays in proportion.
  size float8 := max_size;
  stop int;
  some_inputs jsonb[];
  some_originals jsonb[];
  result record;
BEGIN
  -- A set that is undone would take the rows of its lookups with it, and waste their ids.
  IF behaviour.is_quiet AND @schema@.upsert__inserts_lookups(request) THEN
    BEGIN
      PERFORM @schema@.upsert__read_inputs(blank, request, inputs, originals);
    EXCEPTION WHEN OTHERS THEN
      IF NOT @schema@.upsert__may_divide(request, SQLSTATE) THEN
        RAISE;
      END IF;
    END;
  END IF;
  WHILE start <= cardinality(inputs) LOOP
    stop := least(start + floor(size) - 1, cardinality(inputs));
    IF behaviour.is_quiet AND stop > start THEN
      some_inputs := '{}';
      some_originals := NULL;
      IF stop - start + 1 = cardinality(inputs) THEN
        some_inputs := inputs;
        some_originals := originals;
      ELSE
        -- A slice would copy the whole array first.
        FOR n IN start..stop LOOP
          some_inputs[n - start + 1] := inputs[n];
          CONTINUE WHEN originals IS NULL;
          some_originals[n - start + 1] := originals[n];
        END LOOP;
      END IF;
      BEGIN
        RETURN QUERY SELECT start - 1::bigint + s.ord, s.action, s.new, s.old, s.changed, NULL::jsonb
        FROM @schema@.upsert__set(blank, request, behaviour,
                                  @schema@.upsert__read_inputs(blank, request, some_inputs, some_originals)) AS s
        ORDER BY s.ord;
        start := stop + 1;
        size := least(size * 2, max_size);
      EXCEPTION WHEN OTHERS THEN
        IF NOT @schema@.upsert__may_divide(request, SQLSTATE) THEN
          RAISE;
        END IF;
        size := (stop - start + 1) / 4.0;
      END;
    ELSE
      result := @schema@.upsert__one(blank, request, inputs[start], originals[start], true);
      rejects := rejects + (result.error IS NOT NULL)::int;
      IF result.action IS NULL OR rejects > request.max_rejects THEN
        PERFORM @schema@.upsert__throw_for(start, result.error);
      END IF;
      ord := start;
      action := result.action;
      new := result.new;
      old := result.old;
      changed := result.changed;
      error := @schema@.upsert__shown_error(result.error, coalesce(originals[start], inputs[start]));
      RETURN NEXT;
      start := start + 1;
      size := least(size * 1.25, 2);
    END IF;
  END LOOP;
END $$;

-- Returns the key of an advisory lock. Each table has its own, and "purpose" tells those apart.
CREATE FUNCTION @schema@.upsert__lock_key(relation oid, purpose int) RETURNS bigint IMMUTABLE
RETURN (x'5550'::int8 << 48) + (purpose::int8 << 32) + relation::int8;

CREATE FUNCTION @schema@.upsert__turn_of_batches(request @schema@.upsert__request) RETURNS bigint IMMUTABLE
RETURN @schema@.upsert__lock_key(request.relation, 1000);

-- Overlapping batches meet their rows in any order. Their deadlocks cannot always be recovered from:
-- undoing a call does not wake a batch that is waiting for its transaction as a whole. So batches share
-- a lock only if each is one set, which takes its rows in the order of their keys. Any other has that
-- lock to itself. PostgreSQL keeps it until the transaction ends.
CREATE FUNCTION @schema@.upsert__batch(blank anyarray, request @schema@.upsert__request, inputs jsonb[],
                                       originals jsonb[])
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  turn constant bigint := @schema@.upsert__turn_of_batches(request);
  behaviour constant @schema@.upsert__behaviour := @schema@.upsert__behaviour_in_batch(request, cardinality(inputs));
  had_written constant boolean := pg_current_xact_id_if_assigned() IS NOT NULL;
  deadlocks_left int := CASE WHEN had_written THEN 4 ELSE 20 END;
  takes_turn boolean := cardinality(inputs) > 1 OR request.relations IS NOT NULL;
  is_queuing boolean;
BEGIN
  IF behaviour.is_quiet AND cardinality(inputs) <= @schema@.upsert__max_set_size()
     AND NOT @schema@.upsert__inserts_lookups(request) THEN
    BEGIN
      PERFORM pg_advisory_xact_lock_shared(turn);
      RETURN QUERY SELECT s.ord::bigint, s.action, s.new, s.old, s.changed, NULL::jsonb
      FROM @schema@.upsert__set(blank, request, behaviour, @schema@.upsert__read_inputs(blank, request, inputs, originals)) AS s
      ORDER BY s.ord;
      RETURN;
    EXCEPTION WHEN OTHERS THEN
      IF NOT @schema@.upsert__may_divide(request, SQLSTATE) AND SQLSTATE <> '40P01' THEN
        RAISE;
      END IF;
    END;
  END IF;
  LOOP
    BEGIN
      is_queuing := takes_turn;
      IF takes_turn THEN
        PERFORM pg_advisory_xact_lock(turn);
      END IF;
      is_queuing := false;
      RETURN QUERY SELECT * FROM @schema@.upsert__in_order(blank, request, behaviour, inputs, originals);
      RETURN;
    EXCEPTION WHEN deadlock_detected THEN
      deadlocks_left := deadlocks_left - 1;
      IF deadlocks_left < 0 THEN
        RAISE;
      END IF;
      -- The batch whose turn it is may be waiting for something that we have had since before this call.
      takes_turn := takes_turn AND NOT is_queuing;
      PERFORM pg_sleep(0.01);
    END;
  END LOOP;
END $$;

