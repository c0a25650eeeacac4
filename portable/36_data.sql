-- Reads the argument "data" into an array with one JSON value for each input.

CREATE FUNCTION @schema@.upsert__max_inputs() RETURNS int IMMUTABLE RETURN 1000000;

-- Reads just enough rows to show that there are too many.
CREATE FUNCTION @schema@.upsert__limit_sql() RETURNS text STABLE
RETURN format(' LIMIT %s', @schema@.upsert__max_inputs() + 1);

CREATE FUNCTION @schema@.upsert__check_size(size bigint, what text) RETURNS text
RETURN CASE WHEN size > @schema@.upsert__max_inputs() THEN @schema@.upsert__refuse(
  format('a call with more than %s %s', @schema@.upsert__max_inputs(), what),
  'Split it into several calls; a sync by option "scope".') END;

CREATE FUNCTION @schema@.upsert__split_jsonb(data jsonb, OUT inputs jsonb[], OUT is_batch boolean)
LANGUAGE plpgsql AS $$
BEGIN
  is_batch := jsonb_typeof(data) = 'array';
  IF jsonb_typeof(data) = 'object' THEN
    inputs := ARRAY[data];
  ELSIF is_batch THEN
    PERFORM @schema@.upsert__check_size(jsonb_array_length(data), 'inputs');
    inputs := ARRAY(SELECT jsonb_array_elements(data));
  ELSE
    RAISE invalid_parameter_value USING
      MESSAGE = format('data must be a JSON object or array, not a JSON %s', jsonb_typeof(data)),
      HINT = 'Send an object for one row, or an array of objects, and encode it only once.';
  END IF;
END $$;

CREATE FUNCTION @schema@.upsert__as_jsonb(spelt text) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN spelt::jsonb;
EXCEPTION WHEN data_exception THEN
  RETURN NULL;
END $$;

-- An input that jsonb cannot hold is NULL here, and its original is its text.
CREATE FUNCTION @schema@.upsert__split_text(data text, is_validated boolean, OUT inputs jsonb[],
                                            OUT is_batch boolean, OUT originals jsonb[])
LANGUAGE plpgsql AS $$
DECLARE
  start constant text := left(ltrim(data, E' \t\r\n'), 3);
  whole constant jsonb := @schema@.upsert__as_jsonb(data);
  parts record;
BEGIN
  IF start = '{"{' THEN
    RAISE invalid_text_representation USING
      MESSAGE = 'data is a PostgreSQL array of JSON texts, not JSON',
      HINT = 'From JavaScript, bind JSON.stringify(rows) and not the array itself.';
  ELSIF NOT is_validated AND left(start, 1) NOT IN ('{', '[') AND left(start, 2) NOT IN ('"{', '"[') THEN
    RAISE invalid_text_representation USING MESSAGE = 'data is not a JSON object or array',
      HINT = 'To read the rows of a table or view, cast its name: ''staging''::regclass.';
  ELSIF whole IS NOT NULL OR left(start, 1) NOT IN ('{', '[') THEN
    parts := @schema@.upsert__split_jsonb(coalesce(whole, data::jsonb));
    inputs := parts.inputs;
    is_batch := parts.is_batch;
  ELSE
    is_batch := starts_with(start, '[');
    SELECT array_agg(input), array_agg(coalesce(input, to_jsonb(element))) INTO inputs, originals
    FROM unnest(CASE WHEN is_batch THEN ARRAY(SELECT json_array_elements(data::json)::text)
                     ELSE ARRAY[data] END) AS element,
      @schema@.upsert__as_jsonb(element) AS input;
  END IF;
END $$;

-- PL/pgSQL takes no array of anonymous records, so the data comes as the only field of "box".
-- "originals" is NULL unless an input had to be changed on the way.
CREATE FUNCTION @schema@.upsert__read_data(INOUT request @schema@.upsert__request, box record,
                                           declared regtype, OUT inputs jsonb[], OUT is_batch boolean,
                                           OUT originals jsonb[])
LANGUAGE plpgsql AS $$
DECLARE
  type constant regtype := @schema@.upsert__base(declared);
  data_sql text;
  spelt text;
  element regtype;
  result record;
BEGIN
  IF request.options ? 'order_by' AND request.options->'order_by' <> '[]' AND type <> 'regclass'::regtype THEN
    RAISE invalid_parameter_value USING MESSAGE = 'option "order_by" needs a table or view as data',
      HINT = 'The rows of an array are taken in the array''s order.';
  END IF;
  -- A statement here is planned for one type of the field, and so must never meet another.
  IF declared = 'jsonb'::regtype THEN
    result := @schema@.upsert__split_jsonb(box.f1);
    inputs := result.inputs;
    is_batch := result.is_batch;
    RETURN;
  ELSIF declared = 'text'::regtype THEN
    spelt := box.f1;
  ELSE
    data_sql := format('(SELECT d::%s FROM pg_catalog.unnest(ARRAY[$1]) AS b (d %s))',
                       @schema@.upsert__type_sql(type), @schema@.upsert__type_sql(declared));
    IF type = ANY ('{json,jsonb,text,varchar,regclass}'::regtype[]) THEN
      EXECUTE format('SELECT %s::text', data_sql) INTO spelt USING box;
    END IF;
  END IF;

  IF type = 'regclass'::regtype THEN
    result := @schema@.upsert__read_relation(request, box, spelt::regclass);
    is_batch := true;
  ELSIF spelt IS NOT NULL THEN
    result := @schema@.upsert__split_text(spelt, type = ANY ('{json,jsonb}'::regtype[]));
    is_batch := result.is_batch;
  ELSE
    SELECT typelem <> 0, @schema@.upsert__base(coalesce(nullif(typelem, 0), oid))
    INTO is_batch, element FROM pg_type WHERE oid = type;
    IF element <> 'record'::regtype AND @schema@.upsert__shape(element) <> 'composite' THEN
      RAISE datatype_mismatch USING MESSAGE = format('data cannot be of type %s', declared),
        HINT = 'Pass JSON (as json, jsonb, text or varchar), a record, an array of records, or a '
               'table or view as regclass.';
    END IF;
    result := @schema@.upsert__read_records(
      request, box, CASE WHEN is_batch THEN data_sql ELSE 'ARRAY[' || data_sql || ']' END);
  END IF;
  inputs := coalesce(result.inputs, '{}');
  originals := result.originals;
  IF spelt IS NULL OR type = 'regclass'::regtype THEN
    request := result.request;
  END IF;
  IF is_batch THEN
    PERFORM @schema@.upsert__check_size(cardinality(inputs), 'inputs');
  END IF;
END $$;

