-- Turns inputs into objects from columns to values.

-- Returns what a path reaches, or NULL if that is missing. A step that is a scalar or a list is an
-- error, unless the outer field is a column's value too.
CREATE FUNCTION @schema@.upsert__follow(request @schema@.upsert__request, input jsonb, path text)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  steps constant text[] := string_to_array(path, '.');
  value jsonb := input->steps[1];
BEGIN
  -- A string for a column that holds documents may be the text of one.
  IF jsonb_typeof(value) NOT IN ('object', 'null') AND request.field_map->>steps[1] IS NOT NULL
     AND (jsonb_typeof(value) <> 'string' OR @schema@.upsert__shape(
       (@schema@.upsert__named(request, request.field_map->>steps[1])).base) NOT IN ('json', 'composite')) THEN
    RETURN NULL;
  END IF;
  FOR n IN 2..cardinality(steps) LOOP
    EXIT WHEN value IS NULL OR value = 'null';
    IF jsonb_typeof(value) <> 'object' THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('a path cannot reach into field "%s", which is a JSON %s',
                         array_to_string(steps[:n - 1], '.'), jsonb_typeof(value)),
        HINT = 'Send an object there, or end the path at that field. In a table or record, cast '
               'text that holds JSON to jsonb.';
    END IF;
    value := value->steps[n];
  END LOOP;
  RETURN value;
END $$;

-- Returns the value of a field that an option names, under that name or an old one, or NULL.
CREATE FUNCTION @schema@.upsert__field(request @schema@.upsert__request, input jsonb, name text)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  fields text[] := ARRAY[name];
  field text;
  value jsonb;
  result jsonb;
BEGIN
  IF request.options ? 'rename' THEN
    fields := fields || ARRAY(SELECT r.key FROM jsonb_each_text(request.options->'rename') AS r
                              WHERE r.value = name AND r.key <> name);
  END IF;
  FOREACH field IN ARRAY fields LOOP
    value := coalesce(input->field, CASE WHEN field = ANY (request.paths)
                                         THEN @schema@.upsert__follow(request, input, field) END);
    IF value IS NOT NULL AND result IS NOT NULL THEN
      RAISE duplicate_column USING MESSAGE = format('two fields stand for "%s"', name),
        HINT = 'Leave one of them out, or rename it.';
    END IF;
    result := coalesce(result, value);
  END LOOP;
  RETURN result;
END $$;

-- Feeds write 1 and "1", or true and "true", for the same.
CREATE FUNCTION @schema@.upsert__marker_text(value jsonb) RETURNS text IMMUTABLE
RETURN CASE WHEN jsonb_typeof(value) = 'number' THEN trim_scale(value::numeric)::text
            ELSE value #>> '{}' END;

CREATE FUNCTION @schema@.upsert__marks_delete(request @schema@.upsert__request, input jsonb)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  option constant jsonb := request.options->'delete_when';
  field text;
  marks jsonb;
  value jsonb;
  deletes boolean := true;
BEGIN
  IF jsonb_typeof(option) = 'string' THEN
    value := @schema@.upsert__field(request, input, option #>> '{}');
    RETURN coalesce(@schema@.upsert__marker_text(value) !~* E'^\\s*(|f|fa|fal|fals|false|no?|off?|0)\\s*$',
                    false);
  END IF;
  FOR field, marks IN SELECT * FROM jsonb_each(option) LOOP
    value := @schema@.upsert__field(request, input, field);
    deletes := deletes AND value IS NOT NULL AND jsonb_typeof(value) NOT IN ('array', 'object')
      AND EXISTS (SELECT FROM jsonb_array_elements(@schema@.upsert__listed(marks)) AS m (mark)
                  WHERE @schema@.upsert__marker_text(mark)
                        IS NOT DISTINCT FROM @schema@.upsert__marker_text(value));
  END LOOP;
  RETURN deletes;
END $$;

-- A change stream often fills the other fields of a delete with nulls that no column would take.
-- They are needed only for the marked row that is inserted if none matches.
CREATE FUNCTION @schema@.upsert__delete_reads(request @schema@.upsert__request,
                                              col @schema@.upsert__column, is_null boolean)
RETURNS boolean IMMUTABLE
RETURN NOT col.is_generated AND col.name IS DISTINCT FROM request.soft_delete
  AND (col.name = ANY (request.key_reach || request.version) OR request.scope ? col.name
       OR col.rule IN ('touch', 'revision')
       OR request.inserts AND request.soft_delete IS NOT NULL AND request.version <> '{}'
          AND (NOT is_null OR col.type = col.base AND col.rule NOT IN ('merge', 'merge_shallow')));

-- "original" is the input without the text that typed values travel as. If "wanted" is given, only
-- those columns are read, and unknown fields pass.
CREATE FUNCTION @schema@.upsert__read_input(request @schema@.upsert__request, input jsonb,
                                            original jsonb, wanted text[] DEFAULT NULL)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  map constant jsonb := request.field_map;
  skips_nulls constant boolean := request.options @> '{"skip_nulls": true}';
  deletes boolean := false;
  fields jsonb := '{}';
  field text;
  value jsonb;
  name text;
BEGIN
  -- An element that jsonb cannot hold has come as a string, and fails here in its turn.
  input := coalesce(input, (original #>> '{}')::jsonb);
  original := coalesce(original, input);
  IF jsonb_typeof(input) <> 'object' THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('a row must be a JSON object, not a JSON %s', jsonb_typeof(input)),
      HINT = 'Send one object, or one flat array of objects, and encode it only once.';
  ELSIF request.options ? 'delete_when' THEN
    -- A typed mark is compared by its text.
    deletes := @schema@.upsert__marks_delete(request, CASE WHEN input = original THEN original ELSE original || (
      SELECT coalesce(jsonb_object_agg(e.key, e.value), '{}') FROM jsonb_each(input) AS e WHERE map->e.key = 'null') END);
  END IF;

  FOR field, value IN
    SELECT * FROM jsonb_each(input)
    UNION ALL SELECT path, NULL FROM unnest(request.paths) AS path WHERE NOT input ? path
  LOOP
    name := CASE WHEN map IS NOT NULL THEN map->>field WHEN field = ANY (request.names) THEN field END;
    IF name IS NULL AND NOT coalesce(map ? field, false) AND NOT request.drops_unknown
       AND wanted IS NULL THEN
      PERFORM @schema@.upsert__require(request, field, 'data');
    END IF;
    CONTINUE WHEN name IS NULL OR name <> ALL (wanted);
    CONTINUE WHEN deletes
      AND NOT @schema@.upsert__delete_reads(request, @schema@.upsert__named(request, name), false);
    IF value IS NULL THEN
      value := @schema@.upsert__follow(request, original, field);
    ELSIF request.paths <> '{}' AND jsonb_typeof(original->field) IN ('object', 'null') THEN
      -- The field yields to a path through it that leads to the same column.
      CONTINUE WHEN EXISTS (SELECT FROM unnest(request.paths) AS path
                            WHERE split_part(path, '.', 1) = field AND map->>path = name);
    END IF;
    CONTINUE WHEN value IS NULL OR value = 'null' AND (skips_nulls OR deletes
      AND NOT @schema@.upsert__delete_reads(request, @schema@.upsert__named(request, name), true));
    IF fields ? name THEN
      RAISE duplicate_column USING MESSAGE = format('two fields give a value for column "%s"', name),
        HINT = 'Leave one of them out, or rename it.';
    END IF;
    fields := jsonb_set(fields, ARRAY[name], value);
  END LOOP;
  RETURN CASE WHEN deletes THEN fields || '{"": true}' ELSE fields END;
END $$;

CREATE FUNCTION @schema@.upsert__sampled(fields jsonb[]) RETURNS @schema@.upsert__inputs
LANGUAGE plpgsql AS $$
DECLARE
  sample jsonb := coalesce(fields[1], '{}');
  members text[];
  is_uniform boolean := true;
BEGIN
  IF cardinality(fields) > 1 THEN
    members := @schema@.upsert__members(sample);
    SELECT sample || coalesce(jsonb_object_agg(member, 0) FILTER (WHERE member IS NOT NULL), '{}'),
           count(*) = 0
    INTO sample, is_uniform
    FROM (SELECT * FROM (SELECT unnest(fields) AS input) AS i
          WHERE NOT input ?& members OR input - members <> '{}' OFFSET 0) AS odd
      LEFT JOIN jsonb_object_keys(input - members) AS member ON true;
  END IF;
  RETURN ROW(fields, sample, is_uniform);
END $$;

-- Writing a statement takes many calls, each of which would copy the fields.
CREATE FUNCTION @schema@.upsert__outline(inputs @schema@.upsert__inputs) RETURNS @schema@.upsert__inputs IMMUTABLE
RETURN ROW(NULL, inputs.sample, inputs.is_uniform)::@schema@.upsert__inputs;

CREATE FUNCTION @schema@.upsert__read_inputs(blank anyarray, request @schema@.upsert__request, inputs jsonb[],
                                             originals jsonb[])
RETURNS @schema@.upsert__inputs LANGUAGE plpgsql AS $$
DECLARE
  result @schema@.upsert__inputs;
BEGIN
  -- Most inputs are that object already. The statements pass over fields that are no columns.
  IF NOT request.maps_fields AND jsonb_typeof(inputs[1]) = 'object' THEN
    IF request.has_one_layout THEN
      RETURN ROW(inputs, inputs[1], true);
    ELSIF cardinality(inputs) = 1 THEN
      result := ROW(inputs, inputs[1], true);
    ELSIF array_position(inputs, NULL) IS NULL THEN
      -- An element that is no object is an error here, as it would be below.
      result := @schema@.upsert__sampled(inputs);
    END IF;
    IF result.sample - request.names = '{}' OR request.drops_unknown AND NOT result.sample ? '' THEN
      RETURN result;
    END IF;
  END IF;
  result := @schema@.upsert__sampled(ARRAY(
    SELECT @schema@.upsert__read_input(request, input, original)
    FROM unnest(inputs, originals) AS i (input, original)));
  IF request.relations ? 'lookup' THEN
    result := @schema@.upsert__sampled(
      @schema@.upsert__look_up(blank, request, result.fields, coalesce(originals, inputs), request.names));
  END IF;
  RETURN result;
END $$;

