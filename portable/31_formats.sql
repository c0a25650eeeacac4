-- Option "formats": how a column's input is written.

CREATE FUNCTION @schema@.upsert__check_formats(request @schema@.upsert__request) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  formats constant text[] := '{unix_seconds,unix_millis,unix_micros,base64,hex,json_text}';
  name text;
  chosen text;
  base oid;
BEGIN
  FOR name, chosen IN SELECT * FROM jsonb_each_text(request.options->'formats') LOOP
    base := (request.columns[@schema@.upsert__require(request, name, 'formats')]).base;
    IF chosen IS NULL OR chosen <> ALL (formats) THEN
      RAISE invalid_parameter_value USING MESSAGE = format('unknown format for column "%s"', name),
        HINT = @schema@.upsert__choices_hint(chosen, formats);
    ELSIF NOT (CASE WHEN chosen IN ('base64', 'hex') THEN base = 'bytea'::regtype
                    WHEN chosen = 'json_text'
                      THEN @schema@.upsert__shape(base) IN ('json', 'array', 'composite')
                    ELSE @schema@.upsert__shape(base) = 'date' END) THEN
      RAISE datatype_mismatch USING
        MESSAGE = format('format "%s" does not fit column "%s" of table "%s"',
                         chosen, name, request.name),
        DETAIL = format('The column is of type %s.', base::regtype);
    END IF;
  END LOOP;
END $$;

-- Returns the value as text that the column's type reads. For "json_text" that is the JSON.
CREATE FUNCTION @schema@.upsert__decoded(value jsonb, chosen text, name text) RETURNS text
LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  spelt constant text := value #>> '{}';
  is_time constant boolean := starts_with(chosen, 'unix');
  micros numeric;
BEGIN
  IF spelt IS NULL THEN
    RETURN NULL;
  ELSIF (CASE WHEN is_time THEN spelt !~ E'^\\s*[-+]?\\d+(\\.\\d*)?\\s*$'
              ELSE jsonb_typeof(value) <> 'string' END) THEN
    RAISE USING ERRCODE = CASE WHEN is_time THEN '22007' ELSE '22P02' END,
      MESSAGE = format('column "%s" cannot take this JSON %s in format "%s"',
                       name, jsonb_typeof(value), chosen),
      HINT = format('Send %s, or take the column out of "formats".',
                    CASE WHEN is_time THEN 'a number or a string of digits' ELSE 'a string' END);
  ELSIF chosen = 'json_text' THEN
    RETURN spelt;
  ELSIF NOT is_time THEN
    RETURN E'\\x' || encode(decode(spelt, chosen), 'hex');
  END IF;

  micros := round(spelt::numeric * CASE chosen WHEN 'unix_seconds' THEN 1000000
                                               WHEN 'unix_millis' THEN 1000 ELSE 1 END);
  IF micros < -62135596800e6 OR micros >= 253402300800e6 THEN
    RAISE datetime_field_overflow USING
      MESSAGE = format('time for column "%s" in format "%s" is outside the years 1 to 9999',
                       name, chosen),
      HINT = 'Check its unit. Today has 10 digits in "unix_seconds", 13 in "unix_millis" and 16 in '
             '"unix_micros".';
  END IF;
  -- A type without a time zone drops the Z, and so keeps the time in UTC.
  RETURN to_char(timestamp 'epoch' + make_interval(days => div(micros, 86400e6)::int)
                   + mod(micros, 86400e6) * interval '1 microsecond', 'YYYY-MM-DD HH24:MI:SS.US"Z"');
END $$;

-- Writes a stored value as an input in this format would, for a lookup to put among the input's fields.
CREATE FUNCTION @schema@.upsert__encoded(value jsonb, chosen text, base oid) RETURNS jsonb STABLE
RETURN CASE
  WHEN chosen = 'json_text' THEN to_jsonb(value::text)
  WHEN chosen IN ('base64', 'hex') THEN to_jsonb(encode((value #>> '{}')::bytea, chosen))
  ELSE to_jsonb(CASE base WHEN 'timestamptz'::regtype THEN extract(epoch FROM (value #>> '{}')::timestamptz)
                          ELSE extract(epoch FROM (value #>> '{}')::timestamp) END
                * CASE chosen WHEN 'unix_seconds' THEN 1 WHEN 'unix_millis' THEN 1000 ELSE 1000000 END) END;

