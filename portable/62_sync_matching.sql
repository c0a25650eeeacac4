-- Gives each input of a sync its row. The outcome does not depend on the order of the inputs.

CREATE TYPE @schema@.upsert__matching AS (
  -- These are by input.
  places @schema@.upsert__place[],  -- the one row that it matches
  errors jsonb[],
  is_superseded boolean[],
  turns bigint[],                   -- its place in the order of the keys
  displaced jsonb[],                -- the rows that its weaker keys match, with the number of each key
  found @schema@.upsert__place[],   -- every row that a key matches
  kept @schema@.upsert__place[]);   -- those of them that are not missing from the feed

CREATE FUNCTION @schema@.upsert__duplicate_error(request @schema@.upsert__request, key int, fields jsonb,
                                                 ords int[], total bigint) RETURNS jsonb STABLE
RETURN @schema@.upsert__error(
  '23U03', format('several inputs have the same key of table "%s"', request.name),
  format('Inputs %s and %s have key %s.', array_to_string(ords[:least(total - 1, 8)], ', '),
         CASE WHEN total > 9 THEN (total - 8)::text || ' more' ELSE ords[total]::text END,
         @schema@.upsert__key_label(request.keys[key], request.scope || fields)),
  'Correct the input, or pass "duplicates": "last".', request.schema, request.name);

-- "ords" are the inputs' positions in the feed, and "faults" their errors, if any has one.
CREATE FUNCTION @schema@.upsert__match(blank anyarray, request @schema@.upsert__request,
                                       inputs @schema@.upsert__inputs, ords int[], faults jsonb[])
RETURNS @schema@.upsert__matching LANGUAGE plpgsql STABLE AS $$
DECLARE
  size constant int := cardinality(inputs.fields);
  keeps_last constant boolean := request.options @> '{"duplicates": "last"}';
  displaces constant boolean := request.options @> '{"conflicts": "first_key"}';
  fields constant jsonb[] := inputs.fields;
  -- An edge says that a key of an input matches a row. They are in the order of the keys.
  edge_inputs int[];
  edge_keys int[];
  edge_rows int[];
  rows @schema@.upsert__place[];
  ids text[];
  twins jsonb;
  twin record;
  own int[] := array_fill(NULL::int, ARRAY[size]);
  places @schema@.upsert__place[] := array_fill(NULL::@schema@.upsert__place, ARRAY[size]);
  errors jsonb[] := coalesce(faults, array_fill(NULL::jsonb, ARRAY[size]));
  is_superseded boolean[] := array_fill(false, ARRAY[size]);
  has_matched boolean[] := is_superseded;
  others jsonb[] := array_fill(NULL::jsonb, ARRAY[size]);
  displaced jsonb[] := others;
  claiming_keys int[];
  is_protected boolean[];
  is_displaced boolean[];
  result @schema@.upsert__matching;
  lacks_key boolean;
  i int;
  r int;
BEGIN
  WITH matches AS MATERIALIZED (
    SELECT f.*, fault IS NOT NULL AS is_faulty, fault->'unreadable' AS unreadable,
           CASE WHEN place IS NOT NULL THEN dense_rank() OVER (ORDER BY place) END AS number,
           row_number() OVER (PARTITION BY ord) = 1 AS is_first
    FROM @schema@.upsert__find(blank, request, inputs, faults IS NULL) AS f, coalesce(faults[f.ord]) AS fault),
  searches AS MATERIALIZED (
    SELECT ord, key, ranks[key] AS rank, hits[key] AS is_hit, number, is_first, is_faulty,
           ranks[cardinality(request.keys) + 1] AS version
    FROM (SELECT *, generate_series(1, cardinality(request.keys)) AS key FROM matches) AS m
    WHERE ranks[key] IS NOT NULL AND (unreadable IS NULL OR NOT unreadable @> to_jsonb(key)))
  SELECT e.*, p.*,
    (SELECT jsonb_agg(g ORDER BY key) FROM (
       SELECT key, array_agg(ord ORDER BY ord) AS members,
              -- If the very last has a fault, no other input may be written in its place.
              CASE WHEN max(ord) FILTER (WHERE is_faulty) = max(ord) THEN max(ord)
                   ELSE (array_agg(ord ORDER BY is_faulty, version DESC, ord DESC))[1] END AS latest
       FROM searches WHERE is_first GROUP BY key, rank HAVING count(*) > 1) AS g),
    ARRAY(SELECT row_number() OVER (ORDER BY min(ARRAY[key, rank]), ord)
          FROM (SELECT ord, key, rank FROM searches
                UNION ALL SELECT generate_series(1, size), 100, 0) AS s GROUP BY ord ORDER BY ord),
    EXISTS (SELECT FROM matches WHERE NOT is_faulty AND NOT @schema@.upsert__has_key(request, ranks, is_keyless))
  INTO edge_inputs, edge_keys, edge_rows, rows, ids, twins, result.turns, lacks_key
  FROM (SELECT array_agg(ord), array_agg(key), array_agg(number)
        FROM (SELECT * FROM searches WHERE is_hit ORDER BY key, ord) AS s) AS e,
       (SELECT array_agg(place), array_agg(id)
        FROM (SELECT DISTINCT ON (number) place, id FROM matches WHERE number IS NOT NULL ORDER BY number) AS s) AS p;
  IF lacks_key THEN
    PERFORM @schema@.upsert__unfindable(request.schema, request.name);
  END IF;

  FOR twin IN
    SELECT *, ARRAY(SELECT ords[m] FROM unnest(members[:9]) AS m) AS shown
    FROM jsonb_to_recordset(twins) AS t (key int, members int[], latest int)
  LOOP
    FOREACH i IN ARRAY twin.members LOOP
      IF keeps_last THEN
        is_superseded[i] := is_superseded[i] OR i <> twin.latest;
      ELSIF errors[i] IS NULL THEN
        errors[i] := @schema@.upsert__duplicate_error(request, twin.key, fields[i], twin.shown, cardinality(twin.members));
      END IF;
    END LOOP;
  END LOOP;

  -- An input that will be rejected claims its row too. Otherwise the input that takes over its old
  -- code, say, would find that row by the code. Inputs that claim by the same key are duplicates.
  claiming_keys := array_fill(NULL::int, ARRAY[coalesce(cardinality(rows), 0)]);
  is_protected := array_fill(false, ARRAY[cardinality(claiming_keys)]);
  is_displaced := is_protected;
  FOR edge IN 1..coalesce(cardinality(edge_keys), 0) LOOP
    i := edge_inputs[edge];
    r := edge_rows[edge];
    IF own[i] IS NULL AND NOT is_superseded[i] AND coalesce(claiming_keys[r] = edge_keys[edge], true) THEN
      own[i] := r;
      places[i] := rows[r];
      claiming_keys[r] := edge_keys[edge];
    END IF;
    IF errors[i] IS NOT NULL OR is_superseded[i] AND NOT has_matched[i] THEN
      is_protected[r] := true;
    END IF;
    has_matched[i] := true;
  END LOOP;

  -- A row that nobody has claimed stays all the same if a key matches it, unless it is displaced.
  FOR edge IN 1..coalesce(cardinality(edge_keys), 0) LOOP
    i := edge_inputs[edge];
    r := edge_rows[edge];
    CONTINUE WHEN claiming_keys[r] IS NOT NULL OR is_superseded[i] AND errors[i] IS NULL;
    IF displaces AND errors[i] IS NULL THEN
      is_displaced[r] := true;
      displaced[i] := coalesce(displaced[i], '[]')
        || jsonb_build_object('key', edge_keys[edge], 'id', ids[r], 'place', rows[r]::text);
    ELSIF own[i] IS NULL THEN
      own[i] := r;
      places[i] := rows[r];
    ELSIF own[i] <> r THEN
      others[i] := '[]';
      places[i] := NULL;
    END IF;
  END LOOP;
  FOR edge IN 1..coalesce(cardinality(edge_keys), 0) LOOP
    i := edge_inputs[edge];
    CONTINUE WHEN others[i] IS NULL;
    r := edge_rows[edge];
    CONTINUE WHEN claiming_keys[r] IS NOT NULL AND own[i] <> r;
    others[i] := others[i] || jsonb_build_object('id', ids[r], 'hits', array_fill(false, ARRAY[edge_keys[edge] - 1]) || true);
  END LOOP;
  FOR n IN 1..size LOOP
    CONTINUE WHEN others[n] IS NULL;
    -- That it matches rows is all that counts of an input with an earlier error.
    errors[n] := coalesce(errors[n] || '{"unreadable": []}', @schema@.upsert__key_conflict(request, fields[n], others[n]));
  END LOOP;

  result.places := places;
  result.errors := errors;
  result.is_superseded := is_superseded;
  result.displaced := displaced;
  result.found := rows;
  result.kept := ARRAY(
    SELECT place FROM (SELECT unnest(rows) AS place, unnest(is_protected) AS protected,
                              unnest(is_displaced) AS gives_way, unnest(claiming_keys) AS key) AS s
    WHERE key IS NOT NULL OR protected OR NOT gives_way);
  RETURN result;
END $$;

