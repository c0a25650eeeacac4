-- Says which column each field of an input is for.

CREATE FUNCTION @schema@.upsert__renamed(request @schema@.upsert__request, field text) RETURNS text
IMMUTABLE
RETURN coalesce(request.options->'rename'->>field, field);

-- Returns the fields in option "delete_when".
CREATE FUNCTION @schema@.upsert__markers(request @schema@.upsert__request) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN CASE jsonb_typeof(request.options->'delete_when')
    WHEN 'object' THEN @schema@.upsert__members(request.options->'delete_when')
    WHEN 'string' THEN ARRAY[request.options->>'delete_when'] ELSE '{}' END;
END $$;

CREATE FUNCTION @schema@.upsert__check_markers(request @schema@.upsert__request) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  field text;
  marks jsonb;
  name text;
BEGIN
  FOREACH field IN ARRAY @schema@.upsert__markers(request) LOOP
    marks := @schema@.upsert__listed(request.options->'delete_when'->field);
    IF marks = '[]' OR marks @? 'strict $[*] ? (@.type() == "array" || @.type() == "object")' THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('option "delete_when" cannot compare field "%s" with that', field),
        HINT = 'Give a string, number, boolean or null, or a list of those. For a nested field, '
               'write a path: {"value.op": "d"}.';
    END IF;
    name := @schema@.upsert__renamed(request, field);
    IF name = ANY (request.key_sources || request.version) OR request.scope ? name
       OR (@schema@.upsert__named(request, name)).rule IN ('touch', 'revision') THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('column "%s" cannot be in delete_when, as the call needs its value', name),
        HINT = 'The field in delete_when is never written. Send the mark in a field of its own.';
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION @schema@.upsert__with_field_map(request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  renames constant jsonb := coalesce(request.options->'rename', '{}');
  -- Other options read these fields, which are not written.
  extras constant text[] := @schema@.upsert__markers(request) || @schema@.upsert__related_fields(request);
  ignored constant text[] := ARRAY(SELECT key FROM jsonb_each_text(request.options->'columns')
                                   WHERE value = 'ignore' AND key <> ALL (request.names) AND key <> '*');
  field text;
BEGIN
  PERFORM @schema@.upsert__check_markers(request);
  FOR field IN SELECT jsonb_object_keys(renames) LOOP
    IF jsonb_typeof(renames->field) <> 'string' THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('option "rename" needs a column name for field "%s"', field),
        HINT = 'Write {"createdAt": "created_at"}. To drop a field, give it the rule "ignore".';
    ELSIF renames->>field <> ALL (extras || ignored) THEN
      PERFORM @schema@.upsert__require(request, renames->>field, 'rename');
    END IF;
  END LOOP;

  request.paths := ARRAY(
    SELECT DISTINCT path
    FROM unnest(extras || ignored || @schema@.upsert__members(renames)) AS path WHERE path LIKE '%.%');
  request.field_map := (
    SELECT coalesce(jsonb_object_agg(known, CASE WHEN known <> ALL (extras) AND c.name <> ALL (extras)
                                                      AND c.rule <> 'ignore' THEN c.name END), '{}')
    FROM unnest(request.names || extras || ignored || @schema@.upsert__members(renames)
                || @schema@.upsert__names(request.options->'order_by')
                || ARRAY(SELECT split_part(unnest(request.paths), '.', 1))) AS known
      LEFT JOIN unnest(request.columns) AS c ON c.name = coalesce(renames->>known, known));
  RETURN request;
END $$;

