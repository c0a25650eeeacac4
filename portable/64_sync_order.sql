-- Puts the writes of a sync in an order that its unique indexes accept.

-- Returns for each update how many others must go before it in turn, to give up a value that it takes.
CREATE FUNCTION @schema@.upsert__levels(request @schema@.upsert__request, steps @schema@.upsert__step[], news anyarray)
RETURNS int[] LANGUAGE plpgsql AS $$
DECLARE
  size constant int := cardinality(steps);
  levels int[] := array_fill(0, ARRAY[size]);
  awaited int[] := levels;
  -- The edges of one giver are next to each other.
  first_edges int[] := levels;
  givers int[];
  takers int[];
  ready int[] := '{}';
  giver int;
  taker int;
  edge int;
BEGIN
  request.scope := '{}';
  SELECT coalesce(array_agg(by_place.giver), '{}'), array_agg(by_place.taker) INTO givers, takers
  FROM (SELECT n AS giver, h.ord AS taker
        FROM (SELECT unnest(steps) AS step, generate_series(1, size) AS n) AS s
          FULL JOIN @schema@.upsert__holders(news, request, request.indexes) AS h
            ON ((h.place).relation, (h.place).tid) = ((step).relation, (step).tid)
        WHERE coalesce(n <> h.ord, false)
          AND EXISTS (SELECT FROM unnest(request.indexes) WITH ORDINALITY AS i
                      WHERE h.hits[ordinality] AND i.reach && (step).written)
        ORDER BY n) AS by_place;

  FOR e IN REVERSE cardinality(givers)..1 LOOP
    first_edges[givers[e]] := e;
    awaited[takers[e]] := awaited[takers[e]] + 1;
  END LOOP;
  ready := array_positions(awaited, 0);
  FOR done IN 1..size LOOP
    giver := ready[done];
    IF giver IS NULL THEN
      PERFORM @schema@.upsert__refuse('a sync in which rows swap unique values');
    END IF;
    edge := first_edges[giver];
    WHILE givers[edge] = giver LOOP
      taker := takers[edge];
      levels[taker] := greatest(levels[taker], levels[giver] + 1);
      awaited[taker] := awaited[taker] - 1;
      IF awaited[taker] = 0 THEN
        ready := array_append(ready, taker);
      END IF;
      edge := edge + 1;
    END LOOP;
  END LOOP;
  RETURN levels;
END $$;

-- Returns the positions of the steps that write, in order, and for each its level. Deletes come first
-- and inserts last, which frees values early. Among themselves they go in the order of their keys, so
-- that the order of the input leaves no trace.
CREATE FUNCTION @schema@.upsert__schedule(request @schema@.upsert__request, is_quiet boolean,
                                          steps @schema@.upsert__step[], news anyarray, turns bigint[],
                                          OUT positions int[], OUT levels int[])
LANGUAGE plpgsql AS $$
DECLARE
  moving constant int[] := ARRAY(
    SELECT n FROM (SELECT unnest(steps) AS step, generate_subscripts(steps, 1) AS n) AS s
    WHERE (step).action = 'updated' AND (step).written && request.unique_reach);
  found_levels int[];
BEGIN
  levels := array_fill(0, ARRAY[coalesce(cardinality(steps), 0)]);
  IF cardinality(moving) > 1 THEN
    found_levels := @schema@.upsert__levels(request, @schema@.upsert__picked(steps, moving),
                                            @schema@.upsert__picked(news, moving));
    FOR n IN 1..cardinality(moving) LOOP
      levels[moving[n]] := found_levels[n];
    END LOOP;
  END IF;
  -- Steps that write the same columns can share a statement. Bringing those inserts together changes
  -- which row gets which id, so it is done only where there are many.
  SELECT coalesce(array_agg(n), '{}'), array_agg(level) INTO positions, levels
  FROM (SELECT n, level
        FROM (SELECT unnest(steps) AS step, unnest(turns) AS turn, unnest(levels) AS level,
                     generate_subscripts(steps, 1) AS n) AS s
        WHERE (step).kind IS NOT NULL
        ORDER BY array_position('{deleted,updated,inserted}', (step).action), level,
                 CASE WHEN is_quiet AND ((step).kind = 'update' OR cardinality(steps) > 1000
                                         AND NOT request.options ? 'keyless') THEN (step).written END,
                 turn) AS s;
END $$;

