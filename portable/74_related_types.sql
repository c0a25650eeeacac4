-- The fields of lookups and of lists travel as JSON. Refuses the typed ones that this would change.

CREATE FUNCTION @schema@.upsert__survives_json(source oid, target oid) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
  s record;
  t record;
BEGIN
  source := @schema@.upsert__base(source);
  target := @schema@.upsert__base(target);
  SELECT typelem, typcategory, @schema@.upsert__shape(oid) AS shape INTO s FROM pg_type WHERE oid = source;
  SELECT typelem, typcategory, @schema@.upsert__shape(oid) AS shape INTO t FROM pg_type WHERE oid = target;
  IF s.shape = 'array' AND t.shape = 'array' THEN
    RETURN @schema@.upsert__survives_json(s.typelem, t.typelem);
  END IF;
  RETURN CASE
    WHEN source = ANY ('{float4,float8}'::regtype[])
      THEN current_setting('extra_float_digits')::int > 0 AND (source = target OR t.shape = 'integer')
    WHEN s.shape = 'json' THEN t.typcategory <> 'S'
    WHEN t.shape = 'json' OR EXISTS (SELECT FROM pg_cast WHERE castsource = source AND casttarget = 'json'::regtype) THEN false
    WHEN source = target OR source = ANY ('{unknown,int2,int4,int8,numeric}'::regtype[]) THEN true
    WHEN s.typcategory = 'S' THEN source <> 'bpchar'::regtype
    WHEN t.typcategory = 'S' THEN s.typcategory IN ('B', 'E') OR source = 'uuid'::regtype
    ELSE s.shape = 'date' AND t.shape = 'date' END;
END $$;

CREATE FUNCTION @schema@.upsert__require_json_safe(request @schema@.upsert__request, name text, source oid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  col constant @schema@.upsert__column := @schema@.upsert__named(request, name);
BEGIN
  IF col.name IS NOT NULL AND NOT coalesce(request.options->'formats' ? name, false)
     AND NOT @schema@.upsert__survives_json(source, col.base) THEN
    PERFORM @schema@.upsert__refuse(
      format('a typed value of type %s for column "%s" of related table "%s"', source::regtype, name, request.name),
      'Cast it to the column''s type, or send JSON.');
  END IF;
END $$;

-- Checks one layout of inputs, and the lists in it. "rows_sql" reads those inputs from the box as s.f1,
-- s.f2 and so on. Only a list of anonymous records needs it, as no catalog has their types.
CREATE FUNCTION @schema@.upsert__check_related_types(request @schema@.upsert__request, fields text[], types oid[],
                                                     box record, rows_sql text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  aliases text[];
  link jsonb;
  element record;
  layout record;
  list_sql text;
BEGIN
  FOR n IN 1..cardinality(fields) LOOP
    aliases := ARRAY[fields[n], @schema@.upsert__renamed(request, fields[n])];
    IF request.is_child THEN
      PERFORM @schema@.upsert__require_json_safe(
        request, CASE WHEN request.field_map IS NULL THEN fields[n] ELSE request.field_map->>fields[n] END, types[n]);
    END IF;
    PERFORM @schema@.upsert__require_json_safe(@schema@.upsert__inner_request(l), b.name, types[n])
    FROM jsonb_array_elements(request.relations->'lookup') AS l, jsonb_each_text(l->'by') AS b (name, field)
    WHERE b.field = ANY (aliases) AND NOT l->'shared' ? b.field;

    FOR link IN SELECT l FROM jsonb_array_elements(request.relations->'children') AS l WHERE l->>'field' = ANY (aliases) LOOP
      SELECT e.oid, e.typrelid INTO element FROM pg_type AS a JOIN pg_type AS e ON e.oid = @schema@.upsert__base(a.typelem)
      WHERE a.oid = @schema@.upsert__base(types[n]);
      IF element.typrelid <> 0 THEN
        layout := @schema@.upsert__fields_of(element.typrelid);
        PERFORM @schema@.upsert__check_related_types(@schema@.upsert__inner_request(link), layout.names, layout.types, box, NULL);
      ELSIF element.oid = 'record'::regtype THEN
        list_sql := format('ARRAY(SELECT unnest(s.f%s) FROM %s)', n, rows_sql);
        FOR layout IN SELECT * FROM @schema@.upsert__layouts(box, list_sql) LOOP
          PERFORM @schema@.upsert__check_related_types(
            @schema@.upsert__inner_request(link), layout.names, layout.types, box,
            @schema@.upsert__layout_rows_sql(list_sql, layout.test_sql, layout.columns_sql));
        END LOOP;
      END IF;
    END LOOP;
  END LOOP;
END $$;

CREATE FUNCTION @schema@.upsert__layout_rows_sql(list_sql text, test_sql text, columns_sql text) RETURNS text STABLE
RETURN format('(SELECT r FROM (SELECT unnest(%s) AS r) AS l WHERE CASE WHEN r IS DISTINCT FROM NULL THEN %s END OFFSET 0) AS l,'
              ' unnest(ARRAY[r]) AS s (%s)', list_sql, test_sql, columns_sql);
