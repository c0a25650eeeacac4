-- Says what else may run when the table is written.

-- Returns the tables that are this one, hold its rows, or are its partitions.
CREATE FUNCTION @schema@.upsert__family(relation oid) RETURNS oid[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN @schema@.upsert__tree(relation) || ARRAY(SELECT pg_partition_ancestors(relation)::oid);
END $$;

-- Returns the foreign keys whose actions a write to the table can set off, at any distance.
CREATE FUNCTION @schema@.upsert__cascades(relation oid) RETURNS oid[] STABLE
RETURN ARRAY(
  WITH RECURSIVE reached (key, member) AS (
    SELECT NULL::oid, unnest(@schema@.upsert__family(relation))
    UNION
    SELECT oid, unnest(@schema@.upsert__family(conrelid)) FROM reached JOIN pg_constraint ON confrelid = member
    WHERE confdeltype NOT IN ('a', 'r') OR confupdtype NOT IN ('a', 'r'))
  SELECT DISTINCT key FROM reached WHERE key IS NOT NULL);

CREATE TYPE @schema@.upsert__behaviour AS (
  -- No code of the user's can see or write rows while the table is written, and no constraint
  -- makes the order of the rows matter, other than its unique indexes. Only then do rows go in sets.
  is_quiet boolean,
  is_referenced boolean,
  refers_to_itself boolean,
  -- What the actions of foreign keys can do to the table itself, by way of other tables.
  cascades_delete boolean,
  cascaded_columns text[]);

CREATE FUNCTION @schema@.upsert__behaviour_of(request @schema@.upsert__request)
RETURNS @schema@.upsert__behaviour LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan AS $$
DECLARE
  family constant oid[] := @schema@.upsert__family(request.relation);
  written oid[] := family;
  cascades oid[] := '{}';
  result @schema@.upsert__behaviour := ROW(true, false, false, false, '{}');
BEGIN
  IF request.may_have_triggers THEN
    SELECT count(*) > 0, coalesce(bool_or(conrelid = ANY (family)), false)
    INTO result.is_referenced, result.refers_to_itself FROM pg_constraint WHERE confrelid = ANY (family);
  END IF;
  IF result.is_referenced THEN
    cascades := @schema@.upsert__cascades(request.relation);
    written := written || ARRAY(SELECT unnest(@schema@.upsert__family(conrelid)) FROM pg_constraint
                                WHERE oid = ANY (cascades));
    SELECT coalesce(bool_or(confdeltype = 'c'), false),
           coalesce(array_agg(attname) FILTER (WHERE confdeltype IN ('n', 'd') OR confupdtype IN ('c', 'n', 'd')), '{}')
    INTO result.cascades_delete, result.cascaded_columns
    FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE oid = ANY (cascades) AND conrelid = ANY (family);
  END IF;

  result.is_quiet := NOT request.options ? 'children' AND NOT result.refers_to_itself AND NOT result.cascades_delete AND result.cascaded_columns = '{}'
    AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = ANY (written) AND NOT tgisinternal AND tgenabled <> 'D')
    AND NOT EXISTS (SELECT FROM pg_rewrite WHERE ev_class = ANY (written))
    AND NOT EXISTS (
      SELECT FROM pg_index WHERE indrelid = ANY (family) AND (indisexclusion OR NOT indimmediate
        OR indisunique AND indrelid <> request.relation AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = indexrelid)))
    AND NOT EXISTS (
      SELECT FROM (
        SELECT adbin::text FROM pg_attrdef WHERE adrelid = ANY (written)
        UNION ALL SELECT conbin::text FROM pg_constraint WHERE conrelid = ANY (written) AND contype = 'c'
        UNION ALL SELECT concat(polqual, polwithcheck) FROM pg_policy
        WHERE polrelid = request.relation AND request.has_row_security
        -- Any type of the user's may hold any domain.
        UNION ALL SELECT concat(conbin, typdefaultbin) FROM pg_type AS t LEFT JOIN pg_constraint ON contypid = t.oid
        WHERE typtype = 'd' AND EXISTS (SELECT FROM unnest(request.columns) WHERE type >= 16384)) AS e (tree)
      WHERE tree LIKE '%{SUBLINK%' OR EXISTS (
        SELECT FROM @schema@.upsert__functions_in(tree)
          JOIN pg_proc AS p ON p.oid = id JOIN pg_language AS l ON l.oid = prolang
        WHERE provolatile <> 'i' AND (lanname NOT IN ('c', 'internal') AND p.oid >= 16384 OR proname LIKE E'%\\_to\\_xml%')));
  RETURN result;
END $$;

