-- Locks and writes the rows that steps name.

-- Returns the condition that the row "t" is the version that a step "s" has seen. If another
-- transaction updates the row while we wait for it, older minor releases do not test the ctid again.
CREATE FUNCTION @schema@.upsert__is_seen_sql(step text) RETURNS text STABLE
RETURN format('t.ctid OPERATOR(pg_catalog.=) (%s).tid AND t.xmin OPERATOR(pg_catalog.=) (%1$s).xmin'
              ' AND t.tableoid OPERATOR(pg_catalog.=) (%1$s).relation', step);

-- A transaction whose foreign key shares the row may go on to update it. If we waited for it to
-- strengthen our lock, each would wait for the other.
CREATE FUNCTION @schema@.upsert__needs_strong_lock(request @schema@.upsert__request, step @schema@.upsert__step)
RETURNS boolean IMMUTABLE
RETURN coalesce(step.kind = 'delete' OR step.written && request.unique_reach, false);

-- Returns how many of the rows it has locked. The others have changed, or are busy. "mode" is what
-- follows FOR.
CREATE FUNCTION @schema@.upsert__lock(blank anyarray, request @schema@.upsert__request,
                                      steps @schema@.upsert__step[], mode text) RETURNS bigint
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  locked bigint;
BEGIN
  EXECUTE @schema@.upsert__on_path(request.path, CASE WHEN cardinality(steps) = 1
    THEN format('SELECT FROM %s AS t WHERE %s FOR %s', request.from_sql, @schema@.upsert__is_seen_sql('$1[1]'), mode)
    ELSE format('SELECT FROM pg_catalog.unnest($1) AS s, LATERAL (SELECT FROM %s AS t WHERE %s FOR %s) AS t',
                request.from_sql, @schema@.upsert__is_seen_sql('s.*'), mode) END)
  USING steps;
  GET DIAGNOSTICS locked = ROW_COUNT;
  RETURN locked;
END $$;

CREATE FUNCTION @schema@.upsert__write_sql(request @schema@.upsert__request, step @schema@.upsert__step,
                                           is_single boolean, on_conflict text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  source constant text := CASE WHEN is_single THEN '(SELECT $1[1] AS step, $2[1] AS before, $3[1] AS after) AS s'
    ELSE '(SELECT pg_catalog.unnest($1) AS step, pg_catalog.unnest($2) AS before, pg_catalog.unnest($3) AS after) AS s' END;
  col @schema@.upsert__column;
  names text;
  list text;
  changed text := '';
  inserted text;
BEGIN
  IF step.kind = 'delete' THEN
    RETURN format('DELETE FROM %s AS t USING %s WHERE %s'
                  ' RETURNING (s.step).ord, (s.step).action, NULL::%s, s.before, NULL::pg_catalog.text[]',
                  request.from_sql, source, @schema@.upsert__is_seen_sql('s.step'), request.table_sql);
  END IF;
  FOREACH col IN ARRAY request.columns LOOP
    IF col.name = ANY (step.written) THEN
      names := concat_ws(', ', names, quote_ident(col.name));
      list := concat_ws(', ', list, '(s.after).' || quote_ident(col.name));
    END IF;
    IF step.kind = 'update' AND (col.name = ANY (step.written) OR col.is_generated OR request.may_have_triggers) THEN
      changed := changed || format('CASE WHEN %s THEN %L END, ', @schema@.upsert__differs_sql(
        col, 't.' || quote_ident(col.name), '(s.before).' || quote_ident(col.name)), col.name);
    END IF;
  END LOOP;
  IF step.kind = 'update' THEN
    RETURN format('UPDATE %s AS t SET (%s) = ROW(%s) FROM %s WHERE %s'
                  ' RETURNING (s.step).ord, (s.step).action, t.*::%s, s.before, %s',
                  request.from_sql, names, list, source, @schema@.upsert__is_seen_sql('s.step'), request.table_sql,
                  CASE WHEN step.action = 'deleted' THEN 'NULL::pg_catalog.text[]'
                       ELSE format('pg_catalog.array_remove(ARRAY[%sNULL], NULL)', changed) END);
  END IF;

  -- A policy may allow a row to be inserted and not to be read.
  inserted := CASE WHEN request.has_row_security AND request.options->'returning' = '[]' AND NOT request.options ? 'children'
                   THEN 'NULL' ELSE 't.*' END || '::' || request.table_sql;
  RETURN format(CASE WHEN is_single
    THEN 'INSERT INTO %1$s AS t %2$s SELECT %3$s FROM %4$s %5$s'
         ' RETURNING ($1[1]).ord, ($1[1]).action, %6$s, NULL::%1$s, NULL::pg_catalog.text[]'
    -- RETURNING cannot name the source of an insert, but gives the rows in the same order.
    ELSE 'WITH w AS (INSERT INTO %1$s AS t %2$s SELECT %3$s FROM %4$s %5$s RETURNING %6$s AS r)'
         ' SELECT (s).ord, (s).action, r, NULL::%1$s, NULL::pg_catalog.text[]'
         ' FROM (SELECT pg_catalog.unnest($1) AS s, pg_catalog.unnest(ARRAY(SELECT r FROM w)) AS r) AS s'
         ' LIMIT (SELECT pg_catalog.count(*) FROM w)' END,
    request.table_sql, '(' || names || ')', list, source, on_conflict, inserted);
END $$;

-- Carries out steps that all have the same action, kind and columns. Returns the result of each whose
-- row was written. A trigger or a policy can leave a row out, and so does a change since the step.
CREATE FUNCTION @schema@.upsert__write(request @schema@.upsert__request, steps @schema@.upsert__step[],
                                       olds anyarray, news anyarray, on_conflict text DEFAULT '')
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[])
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN QUERY EXECUTE @schema@.upsert__on_path(
    request.path, @schema@.upsert__write_sql(request, steps[1], cardinality(steps) = 1, on_conflict))
  USING steps, olds, news;
END $$;

-- The same for a table without triggers, where a row that is left out has changed. A planner that
-- believes the table to be empty would otherwise scan it for each row.
CREATE FUNCTION @schema@.upsert__write_all(request @schema@.upsert__request, steps @schema@.upsert__step[],
                                           olds anyarray, news anyarray)
RETURNS TABLE (ord int, action text, new anyelement, old anyelement, changed text[])
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
  written bigint;
BEGIN
  RETURN QUERY SELECT * FROM @schema@.upsert__write(request, steps, olds, news);
  GET DIAGNOSTICS written = ROW_COUNT;
  IF written < cardinality(steps) THEN
    RAISE SQLSTATE 'U0001';
  END IF;
END $$;

-- Says whether a BEFORE trigger can change or cancel an insert or an update.
CREATE FUNCTION @schema@.upsert__has_before_trigger(request @schema@.upsert__request) RETURNS boolean STABLE
RETURN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (@schema@.upsert__tree(request.relation))
                                        AND tgtype & 3 = 3 AND tgtype & 20 <> 0 AND tgenabled <> 'D');

-- Is called when a locked row was not written. Unless this raises an error, a trigger has cancelled
-- the write. A policy leaves the row out in the same way, and must not pass for that.
CREATE FUNCTION @schema@.upsert__check_unwritten(request @schema@.upsert__request, kind text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF request.has_row_security AND kind <> 'insert' AND (kind <> 'update' OR NOT @schema@.upsert__has_before_trigger(request)) THEN
    RAISE insufficient_privilege USING SCHEMA = request.schema, TABLE = request.name, MESSAGE = format(
      'row-level security does not allow %s the matched row of table "%s"',
      CASE kind WHEN 'delete' THEN 'deleting' ELSE 'updating' END, request.name);
  END IF;
END $$;

-- Above READ COMMITTED, the row that a write has collided with may be newer than the snapshot. This
-- raises 40001 if so, and returns if it cannot tell, or if that row has gone again.
CREATE FUNCTION @schema@.upsert__check_snapshot(request @schema@.upsert__request, step @schema@.upsert__step,
                                                news anyarray, error jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  index constant @schema@.upsert__key := @schema@.upsert__violated(
    CASE WHEN request.is_sync THEN request.indexes ELSE request.keys END, error);
BEGIN
  request.scope := '{}';
  IF NOT @schema@.upsert__has_fixed_snapshot() OR @schema@.upsert__has_before_trigger(request) THEN
    RETURN;
  ELSIF step.kind = 'insert' AND NOT EXISTS (SELECT FROM unnest(request.indexes) WHERE NOT is_immediate) THEN
    -- The server itself raises 40001 for a conflict with a row that the snapshot does not show.
    BEGIN
      PERFORM FROM @schema@.upsert__write(request, ARRAY[step], news, news, 'ON CONFLICT DO NOTHING');
      RAISE SQLSTATE 'U0001';
    EXCEPTION WHEN SQLSTATE 'U0001' OR object_not_in_prerequisite_state OR integrity_constraint_violation THEN
      RETURN;
    END;
  ELSIF index.index IS NOT NULL AND NOT request.has_row_security
        AND (step.kind = 'update' OR index.reach <@ step.written)
        AND NOT EXISTS (SELECT FROM @schema@.upsert__holders(news, request, ARRAY[index]) AS h
                        WHERE h.place IS DISTINCT FROM ROW(step.relation, step.tid)::@schema@.upsert__place) THEN
    RAISE serialization_failure USING MESSAGE = 'could not serialize access due to concurrent update';
  END IF;
END $$;

CREATE FUNCTION @schema@.upsert__has_fixed_snapshot() RETURNS boolean STABLE
RETURN current_setting('transaction_isolation') IN ('repeatable read', 'serializable');

-- A row that another transaction has moved to another partition cannot be followed there.
CREATE FUNCTION @schema@.upsert__is_lost_race(request @schema@.upsert__request, code text) RETURNS boolean STABLE
RETURN code = 'U0001' OR code = '40001' AND request.is_partitioned AND NOT @schema@.upsert__has_fixed_snapshot();

