-- Runs a call from its arguments to its results.

-- Returns an expression for the columns of a row that option "returning" asks for. The NULL for the
-- others is taken from a NULL row, as a cast would check it against the column's domain.
CREATE FUNCTION @schema@.upsert__returned_sql(request @schema@.upsert__request, row_sql text) RETURNS text STABLE
RETURN (SELECT format('CASE WHEN %s AND %s IS DISTINCT FROM NULL THEN ROW(%s)::%s END', (wanted <> '{}')::text, row_sql,
                      string_agg(format('(%s).%I', CASE WHEN wanted && ARRAY[name, '*'] THEN row_sql
                                                        ELSE 'NULL::' || request.table_sql END, name), ', '),
                      request.table_sql)
        FROM @schema@.upsert__names(request.options->'returning') AS wanted, unnest(request.names) AS name
        GROUP BY wanted);

CREATE FUNCTION @schema@.upsert__run(blank anyarray, request @schema@.upsert__request, inputs jsonb[],
                                     originals jsonb[], is_batch boolean)
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql AS $$
DECLARE
  shows_all constant boolean :=
    coalesce(request.options->>'results' = 'all', NOT request.is_sync);
  result record;
BEGIN
  IF request.is_sync THEN
    RETURN QUERY SELECT * FROM @schema@.upsert__sync(blank, request, inputs, originals) AS r
    WHERE shows_all OR r.action <> 'unchanged';
  ELSIF is_batch OR request.max_rejects > 0 THEN
    RETURN QUERY SELECT * FROM @schema@.upsert__batch(blank, request, inputs, originals) AS r
    WHERE shows_all OR r.action <> 'unchanged';
  ELSE
    -- With related tables even one input takes many rows, and must keep out of a batch's way.
    IF request.relations IS NOT NULL THEN
      PERFORM pg_advisory_xact_lock_shared(@schema@.upsert__turn_of_batches(request));
    END IF;
    result := @schema@.upsert__one(blank, request, inputs[1], originals[1], false);
    IF shows_all OR result.action <> 'unchanged' THEN
      ord := 1;
      action := result.action;
      new := result.new;
      old := result.old;
      changed := result.changed;
      RETURN NEXT;
    END IF;
  END IF;
END $$;

-- The planner's estimates for arrays of inputs would have it compile statements that run once.
CREATE FUNCTION @schema@.upsert__call(blank anyarray, is_sync boolean, box record, type regtype,
                                      lacks_data boolean, keys text[], options jsonb, path text)
RETURNS TABLE (ord bigint, action text, new anyelement, old anyelement, changed text[], error jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
  request @schema@.upsert__request := @schema@.upsert__begin(is_sync, keys, options, path);
  data record;
BEGIN
  IF lacks_data THEN
    PERFORM @schema@.upsert__require_argument(true, 'data',
      'An aggregate over no rows gives null. Use coalesce(jsonb_agg(...), ''[]''), or ARRAY(SELECT ...).');
  END IF;
  data := @schema@.upsert__read_data(@schema@.upsert__resolve(blank, request, keys), box, type);
  request := data.request;
  IF options ? 'returning' THEN
    RETURN QUERY EXECUTE format(
      'SELECT ord, action, %s, %s, changed, error FROM @schema@.upsert__run($1, $2, $3, $4, $5) AS r',
      @schema@.upsert__returned_sql(request, 'r.new'), @schema@.upsert__returned_sql(request, 'r.old'))
    USING blank, request, data.inputs, data.originals, data.is_batch;
  ELSE
    RETURN QUERY SELECT * FROM @schema@.upsert__run(blank, request, data.inputs, data.originals, data.is_batch);
  END IF;
END $$;

