-- Checks the result of a sync, where anything else may have written to its table.

-- Returns the error for the first row that was to stay and is not as it should be, or NULL. "rows" are
-- those rows as planned, and "fields" their inputs. The latter is NULL where it is not known which
-- columns an input meant to give. Inputs that speak for the same row have the same number in "origins".
-- "may_be_gone" is false if a row can only have had its key changed.
CREATE FUNCTION @schema@.upsert__find_flaw(request @schema@.upsert__request, behaviour @schema@.upsert__behaviour,
                                           rows anyarray, ords int[], origins int[], fields jsonb[],
                                           may_be_gone boolean)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  flaw record;
BEGIN
  WITH awaited AS (
    SELECT s.ord, s.planned, coalesce(s.origin, -n) AS origin, guarded, now.*,
           min(now.k) OVER (PARTITION BY coalesce(s.origin, -n)) AS strongest
    FROM (SELECT unnest(rows) AS planned, unnest(ords) AS ord, unnest(origins) AS origin, unnest(fields) AS field,
                 generate_subscripts(rows, 1) AS n) AS s
      FULL JOIN (
        -- A row is looked for by the keys that its input gives, and by the first of them that finds one.
        SELECT ord AS n, ranks, array_agg(place) AS places, array_agg(stored) AS found, array_agg(to_jsonb(hits)) AS hits
        FROM @schema@.upsert__find(rows, request, ROW(NULL, NULL, false), false) GROUP BY ord, ranks) AS f USING (n)
      CROSS JOIN LATERAL (
        SELECT ARRAY(SELECT k FROM generate_subscripts(request.keys, 1) AS k
                     WHERE ranks[k] IS NOT NULL AND coalesce(request.scope || field ?| (request.keys[k]).sources, true)) AS used,
               ARRAY(SELECT name FROM unnest(behaviour.cascaded_columns) AS name
                     WHERE coalesce(request.scope || field ? name, true)) AS guarded) AS u
      LEFT JOIN LATERAL (
        SELECT k, f.places[m] AS place, f.found[m] AS stored, count(*) OVER (PARTITION BY k) AS candidates
        FROM unnest(used) AS k, generate_subscripts(f.places, 1) AS m
        WHERE f.hits[m]->(k - 1) = 'true' ORDER BY k, place LIMIT 1) AS now ON true
    WHERE used <> '{}')
  SELECT ord, planned, guarded, is_lost INTO flaw
  -- One row cannot stand for two, as when a new row has taken over a key of one that was deleted.
  FROM (SELECT *, place IS NULL OR dense_rank() OVER (PARTITION BY place ORDER BY strongest, origin) > candidates AS is_lost
        FROM awaited) AS a
  WHERE CASE WHEN is_lost THEN may_be_gone
             ELSE EXISTS (SELECT FROM unnest(guarded) AS name WHERE to_jsonb(stored)->name <> to_jsonb(planned)->name) END
  ORDER BY ord LIMIT 1;
  IF NOT FOUND THEN
    RETURN NULL;
  END IF;
  RETURN jsonb_build_object('ord', flaw.ord) || @schema@.upsert__lost_row(
    request, NOT flaw.is_lost OR behaviour.cascades_delete
               OR flaw.guarded && (request.key_reach || @schema@.upsert__members(request.scope)),
    @schema@.upsert__key_label(request.keys[1], to_jsonb(flaw.planned)));
END $$;

-- Above READ COMMITTED, the plan was made from a snapshot that may be older than the sync's turn. The
-- server raises 40001 if a row that it locks has changed since. The locks are given back at once.
CREATE FUNCTION @schema@.upsert__check_unwritten_rows(blank anyarray, request @schema@.upsert__request,
                                                      steps @schema@.upsert__step[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF has_any_column_privilege(request.relation, 'UPDATE') THEN
    PERFORM @schema@.upsert__lock(blank, request, ARRAY(SELECT s FROM unnest(steps) AS s WHERE s.action = 'unchanged'),
                                  'SHARE SKIP LOCKED');
    RAISE SQLSTATE 'U0001';
  END IF;
EXCEPTION WHEN SQLSTATE 'U0001' THEN
  RETURN;
END $$;

