-- Finds the function of a rule of the user's own.

CREATE FUNCTION @schema@.upsert__schemas_on(path text) RETURNS name[]
SET search_path = pg_catalog, pg_temp
RETURN CASE WHEN set_config('search_path', path, true) IS NOT NULL THEN current_schemas(true) END;

-- Ranks how well a function's type suits a column. It is NULL if it does not.
CREATE FUNCTION @schema@.upsert__type_fit(type oid, col @schema@.upsert__column) RETURNS int STABLE
RETURN CASE
  WHEN type = col.type THEN 1
  WHEN type = col.base THEN 2
  WHEN type = ANY (CASE col.category WHEN 'A' THEN '{anyarray,anycompatiblearray}'
                                     WHEN 'E' THEN '{anyenum,anynonarray}'
                                     WHEN 'R' THEN '{anyrange,anymultirange,anycompatiblerange}'
                                     ELSE '{anynonarray,anycompatiblenonarray}' END::regtype[]
                   || '{anyelement,anycompatible}'::regtype[])
       OR EXISTS (SELECT FROM pg_cast WHERE castsource = col.base AND casttarget = type
                                        AND castmethod = 'b' AND castcontext = 'i') THEN 3 END;

CREATE FUNCTION @schema@.upsert__function_sql(request @schema@.upsert__request,
                                              col @schema@.upsert__column, name text)
RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  parts text[];
  schemas text[];
  best record;
BEGIN
  IF name !~ E'^\\s*(("[^"]*")+|[^\\s."][^\\s.]*)\\s*(\\.\\s*(("[^"]*")+|[^\\s."][^\\s.]*)\\s*)*$' THEN
    RAISE invalid_name USING MESSAGE = 'invalid name syntax';
  END IF;
  parts := ARRAY(SELECT coalesce(replace(substring(part[1], '^"(.*)"$'), '""', '"'), lower(part[1]))
                 FROM regexp_matches(name, E'((?:"[^"]*")+|[^\\s."][^\\s.]*)', 'g') AS part);
  IF cardinality(parts) = 1 THEN
    schemas := ARRAY(SELECT schema FROM unnest(@schema@.upsert__schemas_on(request.path)) AS schema
                     WHERE NOT starts_with(schema, 'pg_temp_'));
  ELSE
    -- The server raises its own errors for the schema, and for too many parts.
    PERFORM to_regproc(name);
    schemas := parts[cardinality(parts) - 1:cardinality(parts) - 1];
    IF schemas = '{pg_temp}' THEN
      schemas := ARRAY[pg_my_temp_schema()::regnamespace::text];
    END IF;
    PERFORM quote_ident(schemas[1])::regnamespace;
  END IF;

  SELECT f.*, count(*) OVER (PARTITION BY fit) AS rivals INTO best
  FROM (SELECT DISTINCT ON (proargtypes) p.oid, proname, nspname, provolatile, proargtypes,
               CASE WHEN prokind = 'f' AND NOT proretset
                         AND (@schema@.upsert__base(prorettype) = col.base
                              OR prorettype = ANY (proargtypes)
                                 AND (SELECT typtype = 'p' FROM pg_type WHERE oid = prorettype)
                              OR EXISTS (SELECT FROM pg_cast
                                         WHERE castsource = prorettype AND casttarget = col.base
                                           AND castmethod = 'b' AND castcontext = 'i'))
                         AND first + second IS NOT NULL
                    THEN greatest(first, second) END AS fit
        FROM pg_proc AS p JOIN pg_namespace AS n ON n.oid = pronamespace,
          @schema@.upsert__type_fit(proargtypes[0], col) AS first,
          @schema@.upsert__type_fit(proargtypes[1], col) AS second
        WHERE proname = parts[cardinality(parts)]::name AND pronargs = 2 AND nspname = ANY (schemas)
        ORDER BY proargtypes, array_position(schemas, nspname::text COLLATE "default")) AS f
  ORDER BY fit LIMIT 1;

  IF NOT FOUND THEN
    RAISE undefined_function USING
      MESSAGE = format('function "%s" with two arguments does not exist', name),
      HINT = 'Give its name alone, without parentheses, and its schema if that is not on the path.';
  ELSIF best.fit IS NULL OR best.rivals > 1 THEN
    RAISE USING ERRCODE = CASE WHEN best.fit IS NULL THEN '42804' ELSE '42725' END,
      MESSAGE = format('not exactly one function "%s" fits column "%s" of table "%s"',
                       name, col.name, request.name),
      HINT = format('Name a plain function of (%s, %1$s) that returns %1$s.', col.type::regtype);
  ELSIF NOT has_function_privilege(best.oid, 'EXECUTE') THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied for function ' || best.proname;
  ELSIF best.provolatile <> 'i' THEN
    RAISE invalid_object_definition USING
      MESSAGE = format('function "%s" cannot be a rule because it is not IMMUTABLE', best.proname),
      HINT = 'If its result depends only on its arguments, mark it IMMUTABLE.';
  END IF;
  RETURN replace(format('%I.%I', best.nspname, best.proname), '%', '%%') || (
    SELECT '(' || string_agg(format('(%%%s$s)::%s', n, replace(
             CASE WHEN typtype = 'p' THEN col.base_sql ELSE @schema@.upsert__type_sql(type) END
             || col.collate_sql, '%', '%%')), ', ' ORDER BY n) || ')'
    FROM unnest(best.proargtypes) WITH ORDINALITY AS a (type, n) JOIN pg_type AS t ON t.oid = type);
END $$;

