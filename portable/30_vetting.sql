-- Refuses the values that PostgreSQL would misread, and scopes that it would round.

CREATE FUNCTION @schema@.upsert__shape(base oid) RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN CASE
    WHEN base = ANY ('{text,varchar,bool,uuid,numeric,float4,float8}'::regtype[]) THEN 'other'
    WHEN base = ANY ('{int2,int4,int8}'::regtype[]) THEN 'integer'
    WHEN base = ANY ('{date,timestamp,timestamptz}'::regtype[]) THEN 'date'
    WHEN base = ANY ('{json,jsonb}'::regtype[]) THEN 'json'
    WHEN base = ANY ('{time,timetz}'::regtype[]) THEN 'time'
    WHEN base = 'money'::regtype THEN 'money'
    WHEN base = ANY ('{interval,tsvector,tsquery}'::regtype[]) THEN 'scalar'
    WHEN base = 'bytea'::regtype THEN 'string'
    ELSE @schema@.upsert__rare_shape(base) END;
END $$;

-- A "string" type takes only a JSON string, and a "scalar" type no list or object.
CREATE FUNCTION @schema@.upsert__rare_shape(base oid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT CASE
            WHEN typtype = 'c' THEN 'composite'
            WHEN typsubscript = 'array_subscript_handler'::regproc THEN 'array'
            WHEN typname = 'hstore' THEN 'string'
            WHEN EXISTS (SELECT FROM pg_range WHERE base IN (rngtypid, rngmultitypid)
                           AND @schema@.upsert__base(rngsubtype)
                               = ANY ('{date,timestamp,timestamptz}'::regtype[])) THEN 'dates'
            ELSE 'other' END
          FROM pg_type WHERE oid = base);
END $$;

-- Lists the elements of an array or the fields of a composite, from JSON or from a literal.
CREATE FUNCTION @schema@.upsert__parts(value jsonb, base oid)
RETURNS TABLE (name text, part jsonb, type oid, typmod int) LANGUAGE plpgsql STABLE AS $$
DECLARE
  container record;
BEGIN
  SELECT typrelid, typelem INTO container FROM pg_type WHERE oid = base;
  IF container.typrelid = 0 THEN
    RETURN QUERY
      SELECT NULL, element, CASE WHEN jsonb_typeof(value->0) = 'array' THEN base
                                 ELSE container.typelem END, NULL::int
      FROM jsonb_array_elements(CASE WHEN jsonb_typeof(value) = 'array' THEN value
                                     ELSE to_jsonb(ARRAY(SELECT unnest((value #>> '{}')::text[]))) END)
        AS e (element);
  ELSE
    RETURN QUERY
      SELECT attname::text COLLATE "default",
             CASE WHEN jsonb_typeof(value) = 'object' THEN value->attname ELSE to_jsonb(fields[n]) END,
             atttypid, atttypmod
      FROM (SELECT *, row_number() OVER (ORDER BY attnum) AS n FROM pg_attribute
            WHERE attrelid = container.typrelid AND attnum > 0 AND NOT attisdropped) AS a,
        coalesce(ARRAY(SELECT nullif(btrim(field[1], '"'), '') FROM regexp_matches(
          value #>> '{}', E'[(,]((?:"(?:[^"\\\\]|\\\\.)*"|[^,)"])*)', 'g') AS field)) AS fields;
  END IF;
END $$;

-- Returns the value to convert, which may be the same. "in_literal" is for a part of the literal of
-- an array or a composite, in which only dates are looked at.
CREATE FUNCTION @schema@.upsert__vetted(value jsonb, type oid, name text, in_literal boolean DEFAULT false)
RETURNS jsonb LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  base constant oid := @schema@.upsert__base(type);
  shape constant text := @schema@.upsert__shape(base);
  form constant text := jsonb_typeof(value);
  spelt constant text := value #>> '{}';
BEGIN
  IF spelt IS NULL THEN
    RETURN value;
  ELSIF shape IN ('array', 'composite') AND form = 'string' THEN
    IF spelt ~ E'\\d{5}' THEN
      PERFORM @schema@.upsert__vetted(p.part, p.type, upsert__vetted.name, true)
      FROM @schema@.upsert__parts(value, base) AS p;
    END IF;
  ELSIF shape = 'array' AND form = 'array' THEN
    RETURN (SELECT coalesce(jsonb_agg(@schema@.upsert__vetted(p.part, p.type, upsert__vetted.name)), '[]')
            FROM @schema@.upsert__parts(value, base) AS p);
  ELSIF shape = 'composite' AND form = 'object' THEN
    RETURN (SELECT coalesce(jsonb_object_agg(
                     p.name, @schema@.upsert__vetted(p.part, p.type, upsert__vetted.name)), '{}')
            FROM @schema@.upsert__parts(value, base) AS p WHERE p.part IS NOT NULL);
  ELSIF shape = 'integer' AND NOT in_literal AND spelt ~ E'^\\s*[-+]?\\d+\\.\\d*\\s*$' THEN
    IF spelt !~ E'\\.0*\\s*$' OR form = 'string' AND spelt ~ E'^\\s*[-+]?\\d{1,3}\\.\\d{3}\\s*$' THEN
      RAISE invalid_text_representation USING
        MESSAGE = format('column "%s" cannot take a fraction, or a point that may separate '
                         'thousands, as an integer', name),
        HINT = 'Send a whole number without a point.';
    END IF;
    RETURN to_jsonb(split_part(spelt, '.', 1));
  ELSIF shape = 'money' AND form = 'number' THEN
    -- Where lc_monetary has a decimal comma, the text 12.5 is read as 125.
    RETURN to_jsonb(value::numeric::money::text);
  ELSIF shape = 'string' AND form <> 'string' OR shape = 'scalar' AND form IN ('array', 'object')
        OR shape = 'date' AND form = 'object' THEN
    RAISE invalid_text_representation USING
      MESSAGE = format('column "%s" cannot take a JSON %s as %s', name, form, base::regtype),
      HINT = E'Send a string in the text form of that type, such as "\\\\x0102" for bytes.';
  ELSIF shape IN ('date', 'dates', 'time')
        AND (CASE WHEN form = 'number' THEN shape = 'time' OR spelt !~ E'^-?\\d{8}$'
                  ELSE spelt ~ E'(^|[^.\\d])\\d{9}|^\\s*[-+]?(\\d{7}|\\d{5,}\\.\\d*)\\s*$'
                    OR shape = 'dates' AND form = 'array'
                       AND value @? 'strict $[*] ? (@ < 10000000 || @ != @.floor())' END) THEN
    RAISE datetime_field_overflow USING
      MESSAGE = format('column "%s" cannot take a number as a date or time', name),
      HINT = 'Send a string such as "2026-01-31T12:00:00Z". For Unix time, give the option '
             || format('"formats": {"%s": "unix_seconds"}, or "unix_millis". Elsewhere, use to_timestamp.', name);
  END IF;
  RETURN value;
END $$;

-- A string column takes the text of any value. As a key, that of an object would find no row.
CREATE FUNCTION @schema@.upsert__refuse_as_key(name text) RETURNS text
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RETURN @schema@.upsert__fail(
    '22P02', format('column "%s" cannot take a list or an object as the text of a key', name), NULL,
    'Send the one value inside it that identifies the row.');
END $$;

-- Refuses a value of "scope" that the type would round or cut, as it would select other rows.
CREATE FUNCTION @schema@.upsert__require_exact(value jsonb, type oid, typmod int, name text)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  base constant regtype := @schema@.upsert__base(type);
  modifier constant int :=
    CASE WHEN base = type THEN typmod ELSE (@schema@.upsert__base_type(type, -1)).typmod END;
  shape constant text := @schema@.upsert__shape(base);
  form constant text := jsonb_typeof(value);
  spelt text := value #>> '{}';
  is_exact boolean := true;
BEGIN
  IF spelt IS NULL OR shape = 'json' THEN
    RETURN;
  ELSIF (shape, form) IN (('array', 'array'), ('array', 'string'), ('composite', 'object'),
                          ('composite', 'string')) THEN
    PERFORM @schema@.upsert__require_exact(p.part, p.type, coalesce(p.typmod, modifier),
                                           upsert__require_exact.name)
    FROM @schema@.upsert__parts(value, base) AS p;
    is_exact := form <> 'object'
      OR value - ARRAY(SELECT p.name FROM @schema@.upsert__parts(value, base) AS p) = '{}';
  ELSIF form IN ('array', 'object') THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('option "scope" cannot take a JSON %s for column "%s"', form, name),
      HINT = 'Give the one value that the column must have. For several, make a call for each, or '
             'use "within" in a sync.';
  ELSE
    spelt := @schema@.upsert__vetted(value, base, name) #>> '{}';
    is_exact := CASE base
      WHEN 'name'::regtype THEN spelt::name::text = spelt
      WHEN '"char"'::regtype THEN spelt::"char"::text = spelt
      WHEN 'float4'::regtype THEN spelt::float4::text::numeric = spelt::numeric
      WHEN 'float8'::regtype THEN spelt::float8::text::numeric = spelt::numeric
      WHEN 'money'::regtype THEN value #>> '{}' !~ E'^\\s*[-+]?\\d+\\.?\\d*\\s*$'
                                 OR spelt::money::numeric = (value #>> '{}')::numeric
      WHEN 'date'::regtype THEN spelt::date = spelt::timestamp
      ELSE shape NOT IN ('date', 'time') OR spelt !~ E'\\.\\d{6}0*[1-9][^.]*$' END;
    IF is_exact AND modifier >= 0 THEN
      EXECUTE format('SELECT record_eq(ROW(v::%s), ROW($1::%1$s))
                      FROM jsonb_to_record(jsonb_build_object(''v'', $1)) AS r (v %s)',
                     @schema@.upsert__type_sql(base), format_type(base, modifier))
      INTO is_exact USING spelt;
    END IF;
  END IF;
  IF NOT is_exact THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('column "%s" cannot hold the value in option "scope" exactly', name),
      DETAIL = format('Type %s would round or cut it, and so select other rows.',
                      format_type(base, modifier)),
      HINT = 'Give the value as the column stores it.';
  END IF;
END $$;

