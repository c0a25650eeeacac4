-- upsert_article_either_key and merge_config_key, whose keys come from the table's indexes.

-- Says whether a later call will get the same default, and so find the row again by it. That holds for
-- current_setting('app.tenant'), but not for nextval() or current_date.
CREATE FUNCTION @schema@.upsert__has_steady_default(request @schema@.upsert__request, name text) RETURNS boolean STABLE
RETURN (SELECT tree IS NOT NULL AND NOT is_volatile AND tree::text !~ 'type (1082|1083|1114|1184|1266) '
        FROM @schema@.upsert__default(request, @schema@.upsert__named(request, name)));

-- Returns the key without the parts that read any of these columns. It may match several rows.
CREATE FUNCTION @schema@.upsert__key_without(request @schema@.upsert__request, key @schema@.upsert__key, left_out text[])
RETURNS @schema@.upsert__key LANGUAGE plpgsql STABLE AS $$
BEGIN
  -- The index stops racing inserts only if both get the same values in those columns. A NOT NULL column
  -- without a default must be getting the tenant from a trigger.
  IF EXISTS (SELECT FROM pg_attribute WHERE attrelid = request.relation AND attname = ANY (left_out)
                                        AND (atthasdef OR attidentity <> '' OR NOT (attnotnull OR key.nulls_match))) THEN
    PERFORM @schema@.upsert__refuse('the table lock', 'Create a unique index on just the columns of the key.');
  END IF;
  key := @schema@.upsert__with_parts(request, key);
  key.parts := ARRAY(SELECT part FROM unnest(key.parts) AS part
                     WHERE NOT @schema@.upsert__sources(request, part.reads) && left_out);
  key.sources := @schema@.upsert__except(key.sources, left_out);
  key.parts := key.parts || ARRAY(
    SELECT ROW(quote_ident(name), ARRAY[name], true, '::' || base_sql || collate_sql,
               'OPERATOR(pg_catalog.=)', '')::@schema@.upsert__key_part
    FROM unnest(request.columns) WHERE name = ANY (key.sources)
      AND NOT EXISTS (SELECT FROM unnest(key.parts) WHERE name = ANY (@schema@.upsert__sources(request, reads))));
  key.finds_one_row := false;
  RETURN key;
END $$;

-- Returns the indexes on just these columns, or else those that have more, which the call does not give.
CREATE FUNCTION @schema@.upsert__implied_keys(request @schema@.upsert__request, columns text[], supplied text[])
RETURNS @schema@.upsert__key[] LANGUAGE plpgsql AS $$
DECLARE
  keys @schema@.upsert__key[] := @schema@.upsert__indexes_on(request, columns);
  key @schema@.upsert__key;
  narrowed @schema@.upsert__key[];
  left_out text[];
BEGIN
  IF keys IS NOT NULL THEN
    RETURN keys;
  END IF;
  FOREACH key IN ARRAY request.indexes LOOP
    CONTINUE WHEN NOT key.sources @> columns OR @schema@.upsert__except(key.sources, columns) && supplied;
    left_out := ARRAY(SELECT name FROM unnest(@schema@.upsert__except(key.sources, columns)) AS name
                      WHERE NOT @schema@.upsert__has_steady_default(request, name));
    IF left_out = '{}' THEN
      keys := keys || key;
    ELSE
      key.columns := left_out;
      narrowed := narrowed || key;
    END IF;
  END LOOP;
  keys := coalesce(keys, (SELECT array_agg(@schema@.upsert__key_without(request, k, k.columns)) FROM unnest(narrowed) AS k));
  IF keys IS NULL OR EXISTS (SELECT FROM unnest(keys) WHERE NOT is_immediate) THEN
    PERFORM @schema@.upsert__refuse('the table lock', 'Create a unique index on the columns of the key.');
  END IF;
  RETURN keys;
END $$;

-- "keys" lists the columns of each key, and "needed" all that the table must have.
CREATE FUNCTION @schema@.upsert__fixed(blank anyarray, path text, input jsonb, keys jsonb, needed text[], options jsonb,
                                       OUT action text, OUT new anyelement)
LANGUAGE plpgsql AS $$
DECLARE
  request @schema@.upsert__request := @schema@.upsert__with_table(blank, @schema@.upsert__begin(false, '{}', options, path));
  implied @schema@.upsert__key[];
  result record;
BEGIN
  PERFORM @schema@.upsert__require(request, name, 'the function') FROM unnest(needed) AS name;
  IF 'id' = ANY (needed) AND (@schema@.upsert__named(request, 'id')).base <> ALL ('{int2,int4,int8}'::regtype[]) THEN
    RAISE datatype_mismatch USING MESSAGE = 'column "id" of table "articles" must be of an integer type',
      HINT = 'upsert takes an id of any type.';
  END IF;
  FOR n IN 0..jsonb_array_length(keys) - 1 LOOP
    implied := implied || @schema@.upsert__implied_keys(request, @schema@.upsert__names(keys->n), @schema@.upsert__members(input));
  END LOOP;
  request := @schema@.upsert__with_options(blank, @schema@.upsert__with_keys(request, implied, true));
  -- The arguments are of type text, which a json column parses.
  FOR n IN 1..cardinality(request.columns) LOOP
    IF (request.columns[n]).base = ANY ('{json,jsonb}'::regtype[]) AND jsonb_typeof(input->request.names[n]) = 'string' THEN
      request.columns[n].carried_sql := '%s::' || (request.columns[n]).base_sql;
    END IF;
  END LOOP;

  IF NOT request.has_row_security AND EXISTS (SELECT FROM unnest(request.keys) WHERE NOT finds_one_row) THEN
    result := @schema@.upsert__explain(blank, request, @schema@.upsert__sampled(ARRAY[input]), @schema@.upsert__error(
      '42P10', format('cannot tell whose row of table "%s" is meant', request.name),
      'Its unique index reads a column that neither a default nor row-level security settles.',
      'Call upsert, and give the whole key.'));
    PERFORM @schema@.upsert__throw(result.error);
  END IF;
  result := @schema@.upsert__one(blank, request, input, NULL, false);
  action := result.action;
  new := result.new;
END $$;

-- Returns the call of upsert__fixed for a table, whose $1 to $5 are the other arguments.
CREATE FUNCTION @schema@.upsert__fixed_sql(relation regclass, name text, arguments jsonb) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM @schema@.upsert__require_argument(true, key) FROM jsonb_each(arguments) WHERE value = 'null';
  IF relation IS NULL THEN
    RAISE undefined_table USING MESSAGE = format('relation "%s" does not exist', name),
      HINT = 'The function needs that table on the search_path. For other tables, use upsert.';
  ELSIF (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = relation) THEN
    RAISE wrong_object_type USING MESSAGE = format('"%s" is not a table', name);
  END IF;
  RETURN format('@schema@.upsert__fixed(ARRAY[NULL::%s], $1, $2, $3, $4, $5)',
                (SELECT @schema@.upsert__type_sql(reltype) FROM pg_class WHERE oid = relation));
END $$;

CREATE FUNCTION @schema@.upsert__article(text, text, text, regclass, text, OUT id bigint, OUT external_key text,
                                         OUT slug text, OUT title text, OUT action text)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
  input constant jsonb := jsonb_build_object('external_key', $1, 'slug', $2, 'title', $3);
BEGIN
  EXECUTE 'SELECT (new).id, (new).external_key::text, (new).slug::text, (new).title::text, action FROM '
    || @schema@.upsert__fixed_sql($4, 'articles', input)
  INTO id, external_key, slug, title, action
  USING $5, input, '["external_key", "slug"]'::jsonb, '{external_key,slug,title,id}'::text[], '{}'::jsonb;
END $$;

CREATE FUNCTION @schema@.upsert__config(text, text, text, jsonb, regclass, text, OUT document jsonb)
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
  call constant text := @schema@.upsert__fixed_sql(
    $5, 'school_configs', jsonb_build_object('scope', $1, 'kind', $2, 'key', $3, 'value', $4::text));
BEGIN
  EXECUTE 'SELECT (new).value FROM ' || call INTO document
  USING $6, jsonb_build_object('scope', $1, 'kind', $2, 'value', jsonb_build_object($3, $4)),
    '[["scope", "kind"]]'::jsonb, '{scope,kind,value}'::text[], '{"columns": {"value": "merge_shallow"}}'::jsonb;
END $$;

