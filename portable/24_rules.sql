-- Gives each column its rule or other role, and checks that it fits.

CREATE FUNCTION @schema@.upsert__has_order(col @schema@.upsert__column) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
  IF col.category NOT IN ('B', 'D', 'E', 'N', 'S', 'T') THEN
    EXECUTE format('SELECT NULL::%s ORDER BY 1', @schema@.upsert__type_sql(col.base));
  END IF;
  RETURN true;
EXCEPTION WHEN undefined_function THEN
  RETURN false;
END $$;

-- Says whether a value can be assigned to the type without an explicit cast.
CREATE FUNCTION @schema@.upsert__is_assignable(source oid, target oid) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN source = target OR coalesce(
    (SELECT castcontext <> 'e' FROM pg_cast WHERE castsource = source AND casttarget = target),
    (SELECT t.typcategory = 'S' OR s.typcategory = 'A' AND t.typcategory = 'A'
              AND @schema@.upsert__is_assignable(@schema@.upsert__base(s.typelem),
                                                 @schema@.upsert__base(t.typelem))
     FROM pg_type AS s, pg_type AS t WHERE s.oid = source AND t.oid = target));
END $$;

CREATE FUNCTION @schema@.upsert__check_fit(request @schema@.upsert__request,
                                           col @schema@.upsert__column) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  type constant regtype := col.base;
  needed text;
BEGIN
  IF request.is_sync AND col.rule IN ('add', 'append', 'revision', 'function') THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('upsert_sync cannot use rule "%s" for column "%s"', col.rule, col.name),
      DETAIL = 'A sync that runs twice must do nothing the second time.',
      HINT = 'Use upsert, or send the value that the column is to have.';
  ELSIF col.rule IN ('add', 'append', 'function') AND request.version <> '{}'
        AND NOT request.options @> '{"ties": "stale"}' THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('rule "%s" for column "%s" would apply a redelivered input twice',
                       col.rule, col.name),
      HINT = 'With "version", also pass "ties": "stale".';
  END IF;
  needed := CASE
    WHEN col.rule IN ('merge', 'merge_shallow') AND type <> 'jsonb'::regtype THEN 'jsonb'
    WHEN col.rule = 'add'
         AND type <> ALL ('{int2,int4,int8,float4,float8,numeric,money,interval}'::regtype[])
      THEN 'a number, an interval or money'
    WHEN col.rule = 'revision' AND type <> ALL ('{int2,int4,int8}'::regtype[]) THEN 'an integer'
    WHEN col.rule IN ('append', 'union') AND type <> 'jsonb'::regtype AND type::text NOT LIKE '%[]'
      THEN 'an array or on jsonb'
    WHEN col.rule IN ('greatest', 'least', 'union') AND NOT @schema@.upsert__has_order(col)
      THEN 'a type whose values have an order' END;
  IF needed IS NOT NULL THEN
    RAISE datatype_mismatch USING
      MESSAGE = format('rule "%s" does not fit column "%s" of table "%s"',
                       col.rule, col.name, request.name),
      DETAIL = format('The column is of type %s.', col.type::regtype),
      HINT = format('Use the rule on %s, or choose another one for this column.', needed);
  END IF;
END $$;

CREATE FUNCTION @schema@.upsert__rule_name(name text, choice jsonb) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
  rules constant text[] := '{replace,insert_only,set_once,merge,merge_shallow,touch,add,greatest,
                             least,append,union,fill,revision,ignore}';
BEGIN
  IF jsonb_typeof(choice) = 'string' AND choice #>> '{}' = ANY (rules) THEN
    RETURN choice #>> '{}';
  ELSIF jsonb_typeof(choice->'function') = 'string' AND choice - 'function' = '{}' THEN
    RETURN 'function';
  END IF;
  RAISE invalid_parameter_value USING
    MESSAGE = format('unknown rule %s for column "%s"', left(choice::text, 128), left(name, 128)),
    HINT = @schema@.upsert__choices_hint(choice #>> '{}', rules);
END $$;

-- Refuses a column that is among those of another role.
CREATE FUNCTION @schema@.upsert__forbid(name text, role text, others text[], other_role text)
RETURNS text
RETURN CASE WHEN name = ANY (others) THEN @schema@.upsert__fail(
  '22023', format('column "%s" cannot be in both %s and %s', name, other_role, role), NULL,
  'Take it out of one of them.') END;

CREATE FUNCTION @schema@.upsert__with_rules(request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  choices constant jsonb := coalesce(request.options->'columns', '{}');
  -- These rules cannot be on a column that the index of a key reads.
  computing constant text[] := '{add,greatest,least,append,union,revision,function}';
  selecting constant text[] := @schema@.upsert__members(request.scope) || request.within;
  kept constant text[] := ARRAY(SELECT c.name FROM unnest(request.columns) AS c WHERE c.is_kept);
  claimed text[] := '{}';
  name text;
  rule text;
  rest text;
  col @schema@.upsert__column;
BEGIN
  FOR name IN SELECT jsonb_object_keys(choices) LOOP
    rule := @schema@.upsert__rule_name(name, choices->name);
    IF name = '*' THEN
      rest := rule;
    ELSIF rule = 'ignore' AND name <> ALL (request.names) THEN
      request.maps_fields := true;
    ELSE
      request.columns[@schema@.upsert__require(request, name, 'columns')].rule := rule;
      CONTINUE WHEN rule = 'replace';
      claimed := claimed || name;
      IF rule NOT IN ('insert_only', 'set_once') THEN
        PERFORM @schema@.upsert__forbid(name, rule, selecting, 'scope or within'),
                @schema@.upsert__forbid(name, rule, CASE WHEN rule = 'touch' THEN request.key_sources
                                                         WHEN rule = ANY (computing)
                                                         THEN request.key_reach END, 'keys'),
                @schema@.upsert__forbid(name, rule, CASE WHEN rule = 'touch' OR rule = ANY (computing)
                                                         THEN kept END, 'the primary key');
      END IF;
    END IF;
  END LOOP;

  IF request.options ? 'version' THEN
    request.version := @schema@.upsert__names(request.options->'version');
  END IF;
  IF request.options @> '{"ties": "stale"}' AND request.version = '{}' THEN
    RAISE invalid_parameter_value USING MESSAGE = 'option "ties" needs option "version"',
      HINT = 'Name the columns that tell which input is newer.';
  END IF;
  FOREACH name IN ARRAY request.version LOOP
    col := request.columns[@schema@.upsert__require(request, name, 'version')];
    PERFORM @schema@.upsert__forbid(name, 'version', claimed, col.rule);
    IF NOT @schema@.upsert__has_order(col) THEN
      RAISE undefined_function USING MESSAGE = format('column "%s" cannot be a version', name),
        DETAIL = format('Values of type %s have no order.', col.base::regtype);
    END IF;
    PERFORM @schema@.upsert__forbid(name, 'version', kept, 'the primary key');
  END LOOP;
  claimed := claimed || request.version;

  IF request.options ? 'soft_delete' THEN
    name := @schema@.upsert__listed(request.options->'soft_delete')->>0;
    col := request.columns[@schema@.upsert__require(request, name, 'soft_delete')];
    PERFORM @schema@.upsert__forbid(name, 'soft_delete', claimed, 'columns or version'),
            @schema@.upsert__forbid(name, 'soft_delete', request.key_sources, 'keys'),
            @schema@.upsert__forbid(name, 'soft_delete', selecting, 'scope or within'),
            @schema@.upsert__forbid(name, 'soft_delete', kept, 'the primary key');
    IF col.is_generated OR col.base <> ALL ('{bool,timestamp,timestamptz}'::regtype[]) THEN
      RAISE datatype_mismatch USING MESSAGE = format('column "%s" cannot mark deleted rows', name),
        HINT = 'soft_delete takes a boolean or timestamp column that is not generated.';
    END IF;
    request.soft_delete := name;
    claimed := claimed || name;
  END IF;

  FOR n IN 1..cardinality(request.columns) LOOP
    col := request.columns[n];
    -- The columns that identify a row get the rule of "*" only if they could still do so.
    IF rest IS NOT NULL AND (NOT choices ? col.name OR col.name = '*')
       AND col.name <> ALL (claimed || selecting)
       AND (CASE WHEN rest = 'ignore' THEN col.name <> ALL (request.key_reach)
                 WHEN rest = ANY (computing) OR rest IN ('touch', 'merge', 'merge_shallow')
                 THEN NOT col.is_generated AND col.name <> ALL (request.key_reach || request.primary_key)
                 ELSE NOT col.is_generated END) THEN
      col.rule := rest;
    END IF;
    CONTINUE WHEN col.rule = 'replace';
    PERFORM @schema@.upsert__check_fit(request, col);
    IF col.rule = 'function' THEN
      col.function_sql := @schema@.upsert__function_sql(
        request, col, coalesce(choices->col.name, choices->'*')->>'function');
    END IF;
    col.is_kept := col.is_kept OR col.rule = 'insert_only';
    request.maps_fields := request.maps_fields OR col.rule = 'ignore';
    request.columns[n] := col;
  END LOOP;
  RETURN request;
END $$;

