-- Writes the SQL that converts JSON to a column's base type.

-- Converts as jsonb_populate_record does, which also checks the type's modifier.
CREATE FUNCTION @schema@.upsert__populate_sql(col @schema@.upsert__column, value text) RETURNS text
STABLE
RETURN format('(SELECT v FROM pg_catalog.jsonb_to_record(pg_catalog.jsonb_build_object(''v'', %s))'
              ' AS r (v %s))', value,
              CASE WHEN col.typmod < 0 THEN col.base_sql ELSE format_type(col.base, col.typmod) END);

-- Applies the type's modifier as INSERT does. An explicit cast would cut a string that is too long.
CREATE FUNCTION @schema@.upsert__fit_sql(col @schema@.upsert__column, value text) RETURNS text STABLE
RETURN CASE
  WHEN col.typmod < 0 THEN value
  WHEN col.base = ANY ('{varchar,bpchar,bit,varbit}'::regtype[])
    THEN format('%s(%s, %s, false)', col.base_sql, value, col.typmod)
  WHEN col.category = 'A' THEN @schema@.upsert__populate_sql(col, format('(%s)::pg_catalog.text', value))
  ELSE format('(%s)::%s', value, format_type(col.base, col.typmod)) END;

CREATE FUNCTION @schema@.upsert__text_sql(value text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN '(' || value || ' OPERATOR(pg_catalog.#>>) ''{}'')';
END $$;

-- "value" is an expression of type jsonb, and "spelt" one of its text. The usual forms of a value
-- are told apart in SQL, as a call of upsert__vetted costs more than converting does.
CREATE FUNCTION @schema@.upsert__convert_sql(col @schema@.upsert__column, value text, spelt text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  shape constant text :=
    CASE WHEN col.category IN ('S', 'B', 'E') THEN 'other' ELSE @schema@.upsert__shape(col.base) END;
  vetted text;
BEGIN
  IF col.base = 'text'::regtype THEN
    RETURN spelt;
  ELSIF shape = 'other' OR col.typed_as = col.base AND shape IN ('integer', 'date') THEN
    RETURN @schema@.upsert__fit_sql(col, spelt || '::' || col.base_sql);
  ELSIF shape = 'json' THEN
    RETURN format('CASE WHEN pg_catalog.jsonb_ne(%s, ''null'') THEN %1$s::%s END', value, col.base_sql);
  END IF;
  vetted := format('@schema@.upsert__vetted(%s, %s, %L)', value, col.base, col.name);
  IF shape IN ('array', 'composite') THEN
    RETURN @schema@.upsert__populate_sql(
      col, CASE WHEN col.base = ANY ('{text[],varchar[],uuid[],bool[],numeric[]}'::regtype[])
                THEN value ELSE vetted END);
  ELSIF col.base = 'interval'::regtype AND col.typmod >= 0 THEN
    -- The modifier says how to read the text: 5 is five hours in an "interval hour".
    RETURN @schema@.upsert__populate_sql(col, vetted);
  END IF;
  RETURN @schema@.upsert__fit_sql(col, format(
    CASE shape
      WHEN 'integer' THEN 'CASE WHEN pg_catalog.textlike(%s, ''%%.%%'') THEN %s ELSE %1$s END::%3$s'
      WHEN 'date' THEN 'CASE WHEN pg_catalog.textlike(%s, ''____-__-_____:__:%%'')'
                       ' OR pg_catalog.textlike(%1$s, ''____-__-__'') THEN %1$s ELSE %2$s END::%3$s'
      ELSE '%2$s::%3$s' END,
    spelt, @schema@.upsert__text_sql(vetted), col.base_sql));
END $$;

-- In every statement, $2 is the options.
CREATE FUNCTION @schema@.upsert__option_sql(option text, name text) RETURNS text STABLE
RETURN format('pg_catalog.jsonb_extract_path($2, %L, %L)', option, name);

CREATE FUNCTION @schema@.upsert__scope_value_sql(col @schema@.upsert__column) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  value constant text := @schema@.upsert__option_sql('scope', col.name);
BEGIN
  col.typed_as := NULL;
  RETURN format('(SELECT %s)', @schema@.upsert__convert_sql(col, value, @schema@.upsert__text_sql(value)));
END $$;

-- Returns a query for a column's values in "only_if" or "unless". Rounded to the column's
-- precision, a value could match what it does not equal.
CREATE FUNCTION @schema@.upsert__listed_values_sql(col @schema@.upsert__column, option text)
RETURNS text LANGUAGE plpgsql STABLE AS $$
BEGIN
  col.typmod := -1;
  col.typed_as := NULL;
  RETURN format('SELECT %s AS v FROM pg_catalog.jsonb_array_elements(@schema@.upsert__listed(%s)) AS o (e)',
                @schema@.upsert__convert_sql(col, 'o.e', @schema@.upsert__text_sql('o.e')),
                @schema@.upsert__option_sql(option, col.name));
END $$;

-- Converts a column's field in the input "e".
CREATE FUNCTION @schema@.upsert__field_sql(col @schema@.upsert__column, chosen_format text,
                                           is_in_key boolean) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
  value text := format('pg_catalog.jsonb_object_field(e, %L)', col.name);
  spelt text := format('pg_catalog.jsonb_object_field_text(e, %L)', col.name);
BEGIN
  IF col.carried_sql IS NOT NULL THEN
    RETURN @schema@.upsert__fit_sql(col, format(col.carried_sql, spelt));
  ELSIF chosen_format IS NOT NULL THEN
    spelt := format('@schema@.upsert__decoded(%s, %L, %L)', value, chosen_format, col.name);
    IF col.category NOT IN ('A', 'C') THEN
      RETURN @schema@.upsert__fit_sql(col, spelt || '::' || col.base_sql);
    END IF;
    value := spelt || '::pg_catalog.jsonb';
  ELSIF is_in_key AND col.category = 'S' AND col.typed_as IS DISTINCT FROM 'text'::regtype THEN
    spelt := format('CASE WHEN pg_catalog.jsonb_typeof(%s) OPERATOR(pg_catalog.=) ANY (''{array,object}'')'
                    ' THEN @schema@.upsert__refuse_as_key(%L) ELSE %s END', value, col.name, spelt);
  END IF;
  RETURN @schema@.upsert__convert_sql(col, value, spelt);
END $$;

