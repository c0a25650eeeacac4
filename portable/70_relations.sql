-- Resolves the options "lookup" and "children". Each entry becomes a "link": a foreign key, and the
-- request of an inner call on the other table.

CREATE FUNCTION @schema@.upsert__check_entry(option text, name text, entry jsonb, forms jsonb, required text)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  IF jsonb_typeof(entry) <> 'object' OR coalesce(entry->required, '{}') = '{}' THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('option "%s" needs an object with the member "%s" for "%s"', option, required, name),
      HINT = 'Write, for example, ' || CASE option WHEN 'lookup' THEN '{"customer_id": {"by": {"email": "customer"}}}.'
                                       ELSE '{"lines": {"table": "order_lines", "keys": "order_id,sku"}}.' END;
  END IF;
  PERFORM @schema@.upsert__check_options(entry, forms);
END $$;

CREATE FUNCTION @schema@.upsert__check_relations(options jsonb, depth int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  name text;
  entry jsonb;
BEGIN
  FOR name, entry IN SELECT * FROM jsonb_each(options->'lookup') LOOP
    PERFORM @schema@.upsert__check_entry('lookup', name, entry, '{"by": "fields", "missing": ["error", "insert"]}', 'by');
  END LOOP;
  FOR name, entry IN SELECT * FROM jsonb_each(options->'children') LOOP
    IF depth > 8 OR cardinality(@schema@.upsert__members(options->'children')) > 32 THEN
      RAISE program_limit_exceeded USING MESSAGE = 'children cannot be nested more than 8 deep, or be in more than 32 lists';
    END IF;
    PERFORM @schema@.upsert__check_entry('children', name, entry,
      @schema@.upsert__option_forms(true) - '{scope,within,max_rejects,dry_run,order_by,results,returning}'::text[]
        || '{"table": "string", "keys": "names", "via": "string", "as": "string", "position": "string"}', 'table');
    PERFORM @schema@.upsert__check_relations(entry, depth + 1);
  END LOOP;
END $$;

CREATE FUNCTION @schema@.upsert__column_names(relation oid, numbers int2[]) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(SELECT (SELECT attname::text FROM pg_attribute WHERE attrelid = relation AND attnum = number)
               FROM unnest(numbers) AS number);
END $$;

-- A foreign key to a partitioned table has a copy for each partition, which is "for_partition".
CREATE FUNCTION @schema@.upsert__foreign_keys(relation oid)
RETURNS TABLE (referenced_table oid, columns text[], referenced text[], for_partition boolean, label text) STABLE
BEGIN ATOMIC
  SELECT DISTINCT confrelid, names, @schema@.upsert__column_names(confrelid, confkey),
         EXISTS (SELECT FROM pg_constraint AS p WHERE p.oid = c.conparentid AND p.conrelid = c.conrelid),
         format('(%s) to %s', array_to_string(names, ', '), confrelid::regclass)
  FROM pg_constraint AS c, @schema@.upsert__column_names(conrelid, conkey) AS names
  WHERE conrelid = relation AND contype = 'f';
END;

CREATE FUNCTION @schema@.upsert__types_differ(a oid, columns text[], b oid, referenced text[]) RETURNS boolean STABLE
RETURN EXISTS (SELECT FROM unnest(columns, referenced) AS k (own, other), pg_attribute AS c, pg_attribute AS p
               WHERE (c.attrelid, c.attname, p.attrelid, p.attname) = (a, own, b, other)
                 AND (c.atttypid, c.atttypmod) <> (p.atttypid, p.atttypmod));

CREATE FUNCTION @schema@.upsert__root(relation oid) RETURNS oid
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN coalesce(pg_partition_root(relation), relation);
END $$;

-- Returns the text of an argument "blank" for a table.
CREATE FUNCTION @schema@.upsert__blank_sql(relation oid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT format('ARRAY[NULL::%s]', @schema@.upsert__type_sql(reltype)) FROM pg_class WHERE oid = relation);
END $$;

-- A lookup is an upsert of the natural key that updates nothing.
CREATE FUNCTION @schema@.upsert__lookup_request(blank anyarray, request @schema@.upsert__request, columns text[])
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  keys @schema@.upsert__key[];
BEGIN
  request := @schema@.upsert__with_table(blank, request);
  PERFORM @schema@.upsert__require(request, name, 'by') FROM unnest(columns) AS name;
  keys := @schema@.upsert__indexes_on(request, columns);
  IF keys IS NULL THEN
    PERFORM @schema@.upsert__refuse_key(request, columns, NULL);
  ELSIF EXISTS (SELECT FROM unnest(request.columns) WHERE is_generated AND name = ANY (upsert__lookup_request.columns)) THEN
    RAISE feature_not_supported USING MESSAGE = 'cannot look a row up by a generated column',
      HINT = 'Create a unique index on its expression, and name the columns that it reads.';
  END IF;
  RETURN to_jsonb(@schema@.upsert__with_options(blank, @schema@.upsert__with_keys(request, keys, false)));
END $$;

CREATE FUNCTION @schema@.upsert__lookup_link(blank anyarray, request @schema@.upsert__request, name text, entry jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  inserts constant boolean := entry @> '{"missing": "insert"}';
  inner_request @schema@.upsert__request := @schema@.upsert__begin(
    false, '{}', '{"columns": {"*": "insert_only"}, "lock_unchanged": false}', request.path);
  key record;
  resolved jsonb;
BEGIN
  PERFORM @schema@.upsert__require(request, name, 'lookup');
  -- A tenant's id is a part of many foreign keys, but it stands for the tenant.
  SELECT *, count(*) OVER (PARTITION BY cardinality(columns) = 1) AS rivals INTO key
  FROM @schema@.upsert__foreign_keys(request.relation) WHERE NOT for_partition AND name = ANY (columns)
  ORDER BY cardinality(columns) LIMIT 1;
  IF key.rivals IS DISTINCT FROM 1 THEN
    RAISE invalid_foreign_key USING
      MESSAGE = format('column "%s" of table "%s" has not exactly one foreign key to look up', name, request.name),
      HINT = (SELECT format('Foreign keys: %s.', coalesce(string_agg(label, ', '), 'none'))
              FROM @schema@.upsert__foreign_keys(request.relation) WHERE NOT for_partition);
  ELSIF request.is_child AND request.scope ? name THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('cannot look up column "%s", which children get from their parent', name);
  END IF;

  inner_request.is_dry_run := request.is_dry_run OR NOT inserts;
  EXECUTE format('SELECT @schema@.upsert__lookup_request(%s, $1, $2)', @schema@.upsert__blank_sql(key.referenced_table))
  INTO resolved USING inner_request, @schema@.upsert__members(entry->'by'), blank;
  RETURN to_jsonb(key) || jsonb_build_object(
    'column', name, 'root', @schema@.upsert__root(key.referenced_table), 'inserts', inserts, 'by', entry->'by', 'request', resolved,
    'may_not_fit', @schema@.upsert__types_differ(request.relation, key.columns, key.referenced_table, key.referenced),
    -- These fields are columns of the target too. The others are the lookup's own.
    'shared', (SELECT coalesce(jsonb_object_agg(field, target), '{}')
               FROM jsonb_each_text(entry->'by') AS b (referenced, field), @schema@.upsert__renamed(request, field) AS target
               WHERE target = ANY (request.names) AND target <> name),
    'is_unique_alone', EXISTS (SELECT FROM jsonb_array_elements(resolved->'indexes') AS i WHERE i->'conditions' = '[]'
                    AND i->'columns' = jsonb_build_array(key.referenced[array_position(key.columns, name)])));
END $$;

CREATE FUNCTION @schema@.upsert__find_table(path text, name text) RETURNS regclass
SET search_path = pg_catalog, pg_temp
RETURN CASE WHEN set_config('search_path', path, true) IS NOT NULL THEN to_regclass(name) END;

-- Children are a sync whose scope is the values of their foreign key.
CREATE FUNCTION @schema@.upsert__list_request(blank anyarray, request @schema@.upsert__request, keys text[], place text)
RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  request := @schema@.upsert__with_selection(@schema@.upsert__resolve(blank, request, keys));
  IF place IS NOT NULL THEN
    -- An element gets its position as the member "".
    PERFORM @schema@.upsert__require(request, place, 'position');
    request := @schema@.upsert__with_field_map(request);
    request.field_map := request.field_map || jsonb_build_object('', place);
    request.maps_fields := true;
  END IF;
  RETURN to_jsonb(request);
END $$;

CREATE FUNCTION @schema@.upsert__list_link(blank anyarray, request @schema@.upsert__request, field text, entry jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  child constant regclass := @schema@.upsert__find_table(request.path, entry->>'table');
  inner_request @schema@.upsert__request := @schema@.upsert__begin(
    true, '{}', '{"max_deletes": -1, "returning": []}' || (entry - '{table,keys,via,as,position}'::text[]), request.path);
  key record;
  resolved jsonb;
BEGIN
  SELECT *, count(*) OVER () AS rivals INTO key FROM @schema@.upsert__foreign_keys(child)
  WHERE referenced_table = request.relation AND coalesce(entry->>'via' = ANY (columns), true);
  IF (SELECT relkind NOT IN ('r', 'p') FROM pg_class WHERE oid = child) THEN
    RAISE wrong_object_type USING MESSAGE = format('%s is not a table', child);
  ELSIF key.rivals IS DISTINCT FROM 1 THEN
    RAISE USING ERRCODE = CASE WHEN child IS NULL THEN '42P01' ELSE '42830' END,
      MESSAGE = CASE WHEN child IS NULL THEN format('relation "%s" does not exist', entry->>'table')
                     ELSE format('table %s has not exactly one foreign key to table "%s"', child, request.name) END,
      HINT = (SELECT format('Foreign keys to it: %s. Of several in one table, let "via" name a column.',
                            coalesce(string_agg(format('%s (%s)', conrelid::regclass, array_to_string(
                              @schema@.upsert__column_names(conrelid, conkey), ', ')), ', '), 'none'))
              FROM pg_constraint WHERE confrelid = request.relation AND conparentid = 0);
  END IF;

  inner_request.is_child := true;
  inner_request.is_dry_run := request.is_dry_run;
  inner_request.scope := (SELECT jsonb_object_agg(name, NULL::int) FROM unnest(key.columns) AS name);
  EXECUTE format('SELECT @schema@.upsert__list_request(%s, $1, $2, $3)', @schema@.upsert__blank_sql(child))
  INTO resolved USING inner_request, @schema@.upsert__names(entry->'keys'), entry->>'position', blank;
  PERFORM @schema@.upsert__require_same_equality(request.relation, key.referenced[n], child, key.columns[n])
  FROM generate_subscripts(key.columns, 1) AS n;
  RETURN to_jsonb(key) || jsonb_build_object(
    'field', field, 'as', entry->'as', 'position', entry->'position',
    'may_not_fit', @schema@.upsert__types_differ(child, key.columns, request.relation, key.referenced),
    'request', resolved, 'root', @schema@.upsert__root(child),
    -- These are the tables that the list, or one below it, refers to in other ways.
    'needs', to_jsonb(ARRAY(SELECT @schema@.upsert__root(referenced_table) FROM @schema@.upsert__foreign_keys(child)
                            WHERE label <> key.label))
             || jsonb_path_query_array(resolved, '$.relations.children[*].needs[*]'));
END $$;

-- Orders links so that each comes after those whose "provided" member is among its "needed" ones. Where
-- they need each other, the first comes first, or the result is NULL if "is_strict".
CREATE FUNCTION @schema@.upsert__by_need(links jsonb, provided text, needed jsonpath, is_strict boolean) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  ordered jsonb := '[]';
  ready int;
BEGIN
  WHILE links <> '[]' LOOP
    SELECT min(n) - 1 INTO ready FROM jsonb_array_elements(links) WITH ORDINALITY AS a (link, n)
    WHERE NOT EXISTS (SELECT FROM jsonb_array_elements(links) WITH ORDINALITY AS b (other, m)
                      WHERE m <> n AND jsonb_path_query_array(link, needed) @> (other->provided));
    IF ready IS NULL AND is_strict THEN
      RETURN NULL;
    END IF;
    ordered := ordered || jsonb_build_array(links->coalesce(ready, 0));
    links := links - coalesce(ready, 0);
  END LOOP;
  RETURN ordered;
END $$;

CREATE FUNCTION @schema@.upsert__with_relations(blank anyarray, request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  lookups jsonb;
  lists jsonb;
BEGIN
  PERFORM @schema@.upsert__check_relations(request.options, 1);
  IF request.options->'children' <> '{}' AND NOT request.is_sync AND NOT request.locks_unchanged THEN
    RAISE invalid_parameter_value USING MESSAGE = 'option "children" cannot be used with "lock_unchanged": false',
      DETAIL = 'The parent''s lock is what keeps two saves from mixing their lists.';
  END IF;
  -- A lookup needs the columns that it reads, and the others of its foreign key.
  SELECT jsonb_agg(link || jsonb_build_object('needs', jsonb_path_query_array(link, '$.shared.*') || (link->'columns')))
  INTO lookups FROM jsonb_each(request.options->'lookup'), @schema@.upsert__lookup_link(blank, request, key, value) AS link;
  SELECT jsonb_agg(@schema@.upsert__list_link(blank, request, key, value)) INTO lists
  FROM jsonb_each(request.options->'children');

  request.relations := '{}';
  IF lookups IS NOT NULL THEN
    request.relations := jsonb_build_object('lookup', @schema@.upsert__by_need(lookups, 'column', '$.needs[*]', true));
    IF request.relations->'lookup' = 'null' THEN
      RAISE invalid_parameter_value USING MESSAGE = 'the lookups of some columns need each other''s values';
    ELSIF request.is_dry_run THEN
      request.tentative := @schema@.upsert__names(jsonb_path_query_array(lookups, '$[*] ? (@.inserts == true).column'));
    END IF;
  END IF;
  IF lists IS NOT NULL THEN
    PERFORM @schema@.upsert__refuse_rival_lists(lists);
    request.relations := request.relations
      || jsonb_build_object('children', @schema@.upsert__by_need(lists, 'root', '$.needs[*]', false));
  END IF;
  IF request.is_sync THEN
    PERFORM @schema@.upsert__refuse_writes_behind_plan(request, request.relations, true);
  END IF;
  RETURN request;
END $$;

-- Returns the fields that lookups and lists read, and that are not written.
CREATE FUNCTION @schema@.upsert__related_fields(request @schema@.upsert__request) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN @schema@.upsert__members(request.options->'children') || ARRAY(
    SELECT field FROM jsonb_array_elements(request.relations->'lookup') AS link, jsonb_each_text(link->'by') AS b (name, field)
    WHERE NOT link->'shared' ? field);
END $$;

CREATE FUNCTION @schema@.upsert__inner_request(link jsonb) RETURNS @schema@.upsert__request STABLE
RETURN jsonb_populate_record(NULL::@schema@.upsert__request, link->'request');

