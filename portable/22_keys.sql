-- Finds the indexes that the argument "keys" stands for.

CREATE FUNCTION @schema@.upsert__usable_keys_hint(request @schema@.upsert__request) RETURNS text
STABLE
RETURN (SELECT coalesce('Usable keys: ' || string_agg(
          format('"%s" (index %s)', array_to_string(columns, ','), @schema@.upsert__index_name(index)),
          ', ') || '.', 'The table has no usable unique index.')
        FROM unnest(request.indexes) WHERE is_immediate);

-- Explains why these columns, or this index, cannot be a key. With neither, it is about "*".
CREATE FUNCTION @schema@.upsert__refuse_key(request @schema@.upsert__request, columns text[],
                                            index oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  wider constant text[] := (
    SELECT key.columns FROM unnest(request.indexes) AS key
    WHERE key.columns @> upsert__refuse_key.columns
      AND NOT key.columns <@ upsert__refuse_key.columns LIMIT 1);
  temporal constant text := (
    SELECT @schema@.upsert__index_name(indexrelid) FROM pg_index
    WHERE indrelid = request.relation AND indisunique AND indisexclusion
      AND coalesce(indexrelid = index, true)
      AND coalesce(columns, '{}') <@ ARRAY(SELECT name FROM unnest(request.columns)
                                           WHERE number = ANY (indkey))
    LIMIT 1);
  name text;
BEGIN
  FOREACH name IN ARRAY coalesce(columns, '{}') LOOP
    IF NOT @schema@.upsert__has_order(@schema@.upsert__named(request, name)) THEN
      RAISE undefined_function USING
        MESSAGE = format('column "%s" of table "%s" cannot be a key', name, request.name),
        DETAIL = 'Its type has no default B-tree operator class.';
    END IF;
  END LOOP;
  IF cardinality(columns) > 32 THEN
    RAISE too_many_columns USING MESSAGE = 'cannot use more than 32 columns in a key';
  ELSIF wider IS NOT NULL THEN
    RAISE invalid_column_reference USING
      MESSAGE = format('key (%s) is only a part of a unique index', array_to_string(columns, ', ')),
      HINT = format('Write a composite key as one quoted entry: ''{"%s"}''.',
                    array_to_string(wider, ','));
  ELSIF temporal IS NOT NULL THEN
    RAISE feature_not_supported USING
      MESSAGE = format('constraint "%s" cannot be a key because it is WITHOUT OVERLAPS', temporal),
      HINT = 'To match equal periods, create a unique index on its columns and name those.';
  END IF;
  RAISE invalid_column_reference USING
    MESSAGE = format('key (%s) of table "%s" has no immediate unique index',
                     coalesce(array_to_string(columns, ', '), @schema@.upsert__index_name(index), '*'),
                     request.name),
    HINT = @schema@.upsert__usable_keys_hint(request);
END $$;

-- Returns the immediate unique indexes on exactly these columns.
CREATE FUNCTION @schema@.upsert__indexes_on(request @schema@.upsert__request, columns text[])
RETURNS @schema@.upsert__key[] LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  key @schema@.upsert__key;
  keys @schema@.upsert__key[];
BEGIN
  FOREACH key IN ARRAY request.indexes LOOP
    IF key.columns @> columns AND key.columns <@ columns AND key.is_immediate THEN
      keys := keys || key;
    END IF;
  END LOOP;
  RETURN keys;
END $$;

-- A partition can compute a generated column in its own way, and no input says where it goes.
CREATE FUNCTION @schema@.upsert__check_generated_key(request @schema@.upsert__request,
                                                     key @schema@.upsert__key) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF EXISTS (
    SELECT FROM unnest(@schema@.upsert__tree(request.relation)) AS member
      JOIN pg_attribute ON attrelid = member JOIN pg_attrdef ON (adrelid, adnum) = (member, attnum)
    WHERE attgenerated <> '' AND attname = ANY (key.reach)
    GROUP BY attname
    HAVING count(DISTINCT pg_get_expr(adbin, adrelid)) > 1 OR bool_or(adbin::text ~ 'varattno -'))
  THEN
    RAISE feature_not_supported USING MESSAGE = format(
      'cannot search table "%s" by a generated column that depends on the partition', request.name);
  END IF;
END $$;

CREATE FUNCTION @schema@.upsert__with_keys(request @schema@.upsert__request,
                                           keys @schema@.upsert__key[], updates_primary_key boolean)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  key @schema@.upsert__key;
  known oid[] := '{}';
  parts int := 0;
  name text;
BEGIN
  request.keys := '{}';
  request.key_sources := '{}';
  request.key_reach := '{}';
  FOREACH key IN ARRAY keys LOOP
    CONTINUE WHEN key.index = ANY (known) AND key.finds_one_row;
    IF NOT key.is_immediate THEN
      PERFORM @schema@.upsert__refuse_key(request, NULL, key.index);
    ELSIF request.is_partitioned THEN
      PERFORM @schema@.upsert__check_generated_key(request, key);
    END IF;
    IF key.parts IS NULL THEN
      key := @schema@.upsert__with_parts(request, key);
    END IF;
    known := known || key.index;
    parts := parts + cardinality(key.parts);
    request.keys := request.keys || key;
    request.key_sources := request.key_sources || key.sources;
    request.key_reach := request.key_reach || key.reach;
  END LOOP;
  IF cardinality(known) > 64 OR parts > 1024 THEN
    RAISE program_limit_exceeded USING
      MESSAGE = 'cannot match on more than 64 keys or 1024 key columns';
  END IF;
  IF NOT updates_primary_key THEN
    FOREACH name IN ARRAY request.primary_key LOOP
      request.columns[array_position(request.names, name)].is_kept := true;
    END LOOP;
  END IF;
  RETURN request;
END $$;

CREATE FUNCTION @schema@.upsert__with_named_keys(request @schema@.upsert__request, entries text[])
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  entry text;
  keys @schema@.upsert__key[];
  named @schema@.upsert__key[];
  columns text[];
  unindexed text[];
  index_id oid;
  updates_primary_key boolean := false;
BEGIN
  IF cardinality(entries) = 0 THEN
    RAISE invalid_parameter_value USING
      MESSAGE = 'keys must not be empty', HINT = @schema@.upsert__usable_keys_hint(request);
  END IF;
  FOREACH entry IN ARRAY entries LOOP
    IF entry = '*' THEN
      IF cardinality(request.indexes) = 0 THEN
        PERFORM @schema@.upsert__refuse_key(request, NULL, NULL);
      END IF;
      keys := keys || request.indexes;
      CONTINUE;
    END IF;

    columns := ARRAY[entry];
    IF entry <> ALL (request.names) THEN
      SELECT indexrelid INTO index_id FROM pg_index
      WHERE indrelid = request.relation AND @schema@.upsert__index_name(indexrelid) = entry;
      IF FOUND THEN
        named := ARRAY(SELECT key FROM unnest(request.indexes) AS key WHERE key.index = index_id);
        IF cardinality(named) = 0 THEN
          PERFORM @schema@.upsert__refuse_key(request, NULL, index_id);
        END IF;
        columns := NULL;
      ELSE
        columns := ARRAY(
          SELECT DISTINCT request.names[@schema@.upsert__require(request, btrim(name), 'keys')]
          FROM regexp_split_to_table(entry, ',') AS name);
      END IF;
    END IF;
    IF columns IS NOT NULL THEN
      named := @schema@.upsert__indexes_on(request, columns);
      unindexed := coalesce(unindexed, CASE WHEN named IS NULL THEN columns END);
    END IF;
    keys := keys || named;
    FOR n IN 1..coalesce(cardinality(named), 0) LOOP
      updates_primary_key := updates_primary_key OR (named[n]).is_primary;
    END LOOP;
  END LOOP;
  IF unindexed IS NOT NULL THEN
    PERFORM @schema@.upsert__refuse_key(request, unindexed, NULL);
  END IF;
  RETURN @schema@.upsert__with_keys(request, keys, updates_primary_key);
END $$;

