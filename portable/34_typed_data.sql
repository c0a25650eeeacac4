-- Typed values travel as JSON too, and as their text where JSON would change them.

-- Says how a value of this type gets into the column. If JSON would change it, "text_sql" turns the
-- value %1$s into text, and "carried_sql" restores it. Without the latter, it is read as a JSON string.
CREATE FUNCTION @schema@.upsert__carrier(type oid, col @schema@.upsert__column, is_in_key boolean,
                                         OUT text_sql text, OUT carried_sql text)
LANGUAGE plpgsql AS $$
DECLARE
  source constant regtype := @schema@.upsert__base(type);
  strings constant regtype[] := '{text,varchar,unknown}';
  numbers constant regtype[] := '{int2,int4,int8,numeric}';
  shape constant text := @schema@.upsert__shape(col.base);
  source_shape constant text :=
    CASE WHEN source = 'record'::regtype THEN 'composite' ELSE @schema@.upsert__shape(source) END;
  name constant text := replace(col.name, '%', '%%');
  element oid;
  source_element oid;
BEGIN
  IF source = col.base AND (source = ANY ('{bool,uuid}'::regtype[]) OR shape = 'date')
     OR source = ANY (strings) AND shape <> 'json'
     OR source = ANY (numbers) AND (col.base = ANY (numbers) OR col.category = 'S' OR shape IN ('date', 'time'))
     OR source_shape = 'json' AND shape <> 'json' AND col.category <> 'S'
     OR source_shape IN ('array', 'composite') AND col.category = 'S' AND is_in_key THEN
    RETURN;
  END IF;

  SELECT coalesce(nullif(@schema@.upsert__base(t.typelem), 0), t.oid),
         coalesce(nullif(@schema@.upsert__base(s.typelem), 0), s.oid)
  INTO element, source_element FROM pg_type AS t, pg_type AS s WHERE t.oid = col.base AND s.oid = source;
  IF source = ANY ('{float4,float8}'::regtype[]) AND shape = 'integer' THEN
    text_sql := @schema@.upsert__exact_text_sql('%1$s');
    carried_sql := format('%s::pg_catalog.float8::%s', @schema@.upsert__text_sql(format(
      '@schema@.upsert__vetted(pg_catalog.to_jsonb(%%s::pg_catalog.numeric), %s, %L)', col.base, name)), col.base_sql);
    RETURN;
  END IF;
  -- As JSON, a number is checked for a fraction, and is not taken for a date.
  IF (shape = 'array') = (source_shape = 'array') AND element <> source_element
     AND source_element = ANY (numbers || '{float4,float8}'::regtype[])
     AND @schema@.upsert__shape(element) IN ('integer', 'date', 'time')
     AND NOT ARRAY[element, source_element] <@ '{int2,int4,int8}'::regtype[]::oid[] THEN
    RETURN;
  ELSIF source_shape IN ('array', 'composite') AND col.category <> 'S' AND NOT current_setting('array_nulls')::boolean THEN
    PERFORM @schema@.upsert__refuse(format('a typed value for column "%s" while array_nulls is off', col.name),
                                    'Reset that setting, or send JSON.');
  ELSIF source <> col.base AND @schema@.upsert__shape(element) = 'composite'
        AND (source_element = 'record'::regtype OR @schema@.upsert__shape(source_element) = 'composite') THEN
    PERFORM @schema@.upsert__refuse(format('a typed value of another row type for column "%s"', col.name),
                                    'Cast it to the column''s type, or send JSON.');
  END IF;

  text_sql := @schema@.upsert__exact_text_sql('%1$s');
  IF source_shape = 'json' AND col.category = 'S' AND is_in_key THEN
    -- A list or an object stays JSON, and is refused as that.
    text_sql := 'CASE WHEN NOT pg_catalog.textregexeq(%1$s::pg_catalog.text, ''^[[:space:]]*[{[]'') THEN %1$s::pg_catalog.text END';
  ELSIF col.category = 'S' AND source_element <> 'record'::regtype THEN
    text_sql := '%1$s::pg_catalog.text';
  ELSIF source = col.base OR shape = 'json' AND (source_shape = 'json' OR NOT @schema@.upsert__is_assignable(source, col.base)) THEN
    carried_sql := '%s::' || replace(col.base_sql, '%', '%%');
  ELSIF source_element <> 'record'::regtype AND @schema@.upsert__is_assignable(source, col.base) THEN
    -- A cast to an array of a domain would cut an element that is too long. Reading its text refuses it.
    carried_sql := '%s' || replace(format('::%s%s::%s', @schema@.upsert__type_sql(source),
      CASE WHEN shape = 'array' AND element = ANY ('{varchar,bpchar,bit,varbit}'::regtype[])
           THEN format('::%s[]::pg_catalog.text', @schema@.upsert__type_sql(element)) END, col.base_sql), '%', '%%');
  ELSIF element = 'bytea'::regtype
        AND (SELECT typcategory <> 'S' FROM pg_type WHERE oid = CASE shape WHEN 'array' THEN source_element ELSE source END) THEN
    -- bytea accepts almost any text, and would store the characters of a number.
    carried_sql := format('CASE WHEN %%s IS NOT NULL THEN @schema@.upsert__fail(''22P02'', %L) END::%s',
                          format('column "%s" cannot take a value of this type as bytea', name), col.base_sql);
  END IF;
END $$;

-- Notes how a column's values travel, which must be the same for all inputs.
CREATE FUNCTION @schema@.upsert__with_carrier(col @schema@.upsert__column, source oid, carried_sql text)
RETURNS @schema@.upsert__column LANGUAGE plpgsql AS $$
BEGIN
  IF col.typed_as IS NOT NULL AND col.carried_sql IS DISTINCT FROM carried_sql THEN
    PERFORM @schema@.upsert__refuse(format('a typed value of varying type for column "%s"', col.name),
                                    'Cast the records to one named type, and give the column one field or path.');
  END IF;
  col.typed_as := CASE WHEN col.typed_as <> source THEN 0 ELSE source END;
  col.carried_sql := carried_sql;
  RETURN col;
END $$;

-- Checks the fields of typed data, and notes in the request how their values travel. Returns an
-- expression for the texts, which reads the fields as s.f1, s.f2 and so on. A wrong field in any
-- layout but the first is left for its input's turn.
CREATE FUNCTION @schema@.upsert__with_layout(INOUT request @schema@.upsert__request, fields text[],
                                             types oid[], is_first boolean, OUT texts_sql text)
LANGUAGE plpgsql AS $$
DECLARE
  name text;
  given text[] := '{}';
  position int;
  col @schema@.upsert__column;
  carrier record;
  pairs text[];
  reaching text[];
BEGIN
  IF request.field_map IS NULL THEN
    request := @schema@.upsert__with_field_map(request);
  END IF;
  IF is_first AND fields[1] = 'f1' AND @schema@.upsert__renamed(request, 'f1') <> ALL (request.names) THEN
    RAISE undefined_column USING MESSAGE = 'the fields of the record have no names',
      DETAIL = 'Fields go to columns by name, and ROW(...) calls them f1, f2 and so on.',
      HINT = 'Pass a row of a subquery: (SELECT q FROM (SELECT 1 AS id, ''x'' AS name) q).';
  END IF;
  -- These paths can reach a value in this layout. It travels as JSON.
  reaching := ARRAY(
    SELECT path FROM unnest(request.paths) AS path,
      @schema@.upsert__base(types[array_position(fields, split_part(path, '.', 1))]) AS type
    WHERE path <> ALL (fields) AND (type = 'record'::regtype OR @schema@.upsert__shape(type) IN ('json', 'composite')));
  FOREACH name IN ARRAY reaching LOOP
    CONTINUE WHEN request.field_map->>name IS NULL;
    position := array_position(request.names, request.field_map->>name);
    request.columns[position] := @schema@.upsert__with_carrier(request.columns[position], 0, NULL);
  END LOOP;
  FOR n IN 1..cardinality(fields) LOOP
    name := request.field_map->>fields[n];
    IF is_first AND NOT request.field_map ? fields[n] AND NOT request.drops_unknown THEN
      PERFORM @schema@.upsert__require(request, fields[n], 'data');
    ELSIF is_first AND name = ANY (given) OR fields[n] = ANY (fields[:n - 1]) AND (
            name IS NOT NULL OR fields[n] = ANY (@schema@.upsert__markers(request) || @schema@.upsert__related_fields(request)))
    THEN
      RAISE duplicate_column USING
        MESSAGE = format('two fields give a value for "%s"', coalesce(name, fields[n])),
        HINT = 'Leave one of them out, or rename it.';
    END IF;
    IF request.options->'children' ? @schema@.upsert__renamed(request, fields[n])
       AND (SELECT typtype IN ('c', 'p') FROM pg_type WHERE typarray = @schema@.upsert__base(types[n])) THEN
      request.typed_lists := request.typed_lists || @schema@.upsert__renamed(request, fields[n]);
    END IF;
    IF ARRAY[fields[n], @schema@.upsert__renamed(request, fields[n])] && @schema@.upsert__markers(request)
       AND @schema@.upsert__base(types[n]) <> ALL ('{json,jsonb,numeric,text,varchar,bool,int2,int4,int8}'::regtype[])
       AND NOT EXISTS (SELECT FROM unnest(reaching) AS path WHERE split_part(path, '.', 1) = fields[n]) THEN
      pairs := pairs || quote_literal(fields[n]) || format('s.f%s::pg_catalog.text', n);
    END IF;
    CONTINUE WHEN name IS NULL;
    given := given || name;
    CONTINUE WHEN request.options->'formats' ? name OR EXISTS (
      SELECT FROM unnest(reaching) AS path WHERE request.field_map->>path = name AND split_part(path, '.', 1) = fields[n]);
    position := array_position(request.names, name);
    col := request.columns[position];
    carrier := @schema@.upsert__carrier(types[n], col, name = ANY (request.key_sources));
    request.columns[position] := @schema@.upsert__with_carrier(col, @schema@.upsert__base(types[n]), carrier.carried_sql);
    IF carrier.text_sql IS NOT NULL THEN
      pairs := pairs || quote_literal(fields[n]) || format(carrier.text_sql, 's.f' || n);
    END IF;
  END LOOP;
  IF is_first AND request.drops_unknown THEN
    FOR name IN
      SELECT key FROM jsonb_each(request.options->'rename')
      WHERE request.field_map->>key <> ALL (given) AND split_part(key, '.', 1) <> ALL (fields)
    LOOP
      RAISE WARNING 'option "rename" names field "%", which the data lacks', name;
    END LOOP;
  END IF;
  texts_sql := 'pg_catalog.jsonb_strip_nulls(pg_catalog.jsonb_object(ARRAY[' || array_to_string(pairs, ', ') || ']))';
END $$;

