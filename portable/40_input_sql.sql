-- Writes the part of a statement that converts and checks the inputs in $1. It makes the relation
-- "i", with "ord", "deletes", and for the column with number 3 its value "c3".
-- Where "inputs" has no sample, $1 holds whole rows of the table instead.

CREATE FUNCTION @schema@.upsert__given_sql(request @schema@.upsert__request,
                                           inputs @schema@.upsert__inputs, col @schema@.upsert__column)
RETURNS text IMMUTABLE
RETURN CASE WHEN inputs.sample IS NULL OR request.scope ? col.name THEN 'true'
            WHEN NOT inputs.sample ? col.name THEN 'false'
            WHEN inputs.is_uniform THEN 'true' ELSE 'pg_catalog.jsonb_exists(i.e, ' || quote_literal(col.name) || ')' END;

CREATE FUNCTION @schema@.upsert__value_sql(request @schema@.upsert__request,
                                           inputs @schema@.upsert__inputs, col @schema@.upsert__column)
RETURNS text IMMUTABLE
RETURN CASE WHEN inputs.sample IS NULL THEN '(i.whole).' || quote_ident(col.name)
            WHEN inputs.sample ? col.name OR request.scope ? col.name THEN 'i.c' || col.number::text
            ELSE 'NULL::' || col.base_sql END;

CREATE FUNCTION @schema@.upsert__deletes_sql(inputs @schema@.upsert__inputs) RETURNS text IMMUTABLE
RETURN CASE WHEN NOT coalesce(inputs.sample ? '', false) THEN 'false'
            WHEN inputs.is_uniform THEN 'true' ELSE 'i.deletes' END;

-- Compares with the default equality of the column's type, in a form that an index can serve.
CREATE FUNCTION @schema@.upsert__equals_sql(col @schema@.upsert__column, a text, b text) RETURNS text
STABLE
RETURN format('((%s)::%s%s %s %s)', a, col.base_sql, col.collate_sql, coalesce(
  CASE WHEN col.base >= 10000 THEN (
    SELECT @schema@.upsert__operator_sql(c.oid, 3) FROM pg_opclass AS c JOIN pg_am AS am ON am.oid = opcmethod
    WHERE opcintype = col.base AND opcdefault AND amname = 'btree') END,
  'OPERATOR(pg_catalog.=)'), b);

-- Says whether the row "t", or else the input, has the values of option "scope".
CREATE FUNCTION @schema@.upsert__in_scope_sql(request @schema@.upsert__request, of_input boolean)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  col @schema@.upsert__column;
  value text;
  tests text[] := '{}';
BEGIN
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN NOT request.scope ? col.name;
    value := CASE WHEN of_input THEN 'i.c' || col.number ELSE format('t.%I', col.name) END;
    tests := tests || CASE WHEN col.name = ANY (request.tentative) AND request.is_child THEN of_input::text
                           WHEN request.scope->col.name = 'null' THEN @schema@.upsert__is_null_sql(value)
                           ELSE @schema@.upsert__equals_sql(col, value,
                                                            @schema@.upsert__scope_value_sql(col)) END;
  END LOOP;
  RETURN @schema@.upsert__all_sql(tests);
END $$;

-- Returns the arms of a CASE that refuse an input which is wrong whatever the table holds.
CREATE FUNCTION @schema@.upsert__input_checks_sql(request @schema@.upsert__request,
                                                  inputs @schema@.upsert__inputs)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  col @schema@.upsert__column;
  given text;
  value text;
  selecting text := '';
  generated text := '';
  versions text := '';
  rules text := '';
BEGIN
  IF request.scope <> '{}' THEN
    selecting := format(' WHEN %s IS NOT TRUE THEN %s', @schema@.upsert__in_scope_sql(request, true),
      @schema@.upsert__fail_sql(request, '22023', 'input is outside the scope of the call',
                                'Leave the fields of "scope" out, and the input gets its values.'));
  END IF;
  -- A row that a sync misses is deleted as by an input that gives nothing.
  IF request.is_sync AND inputs.sample ? '' THEN
    RETURN '';
  END IF;
  FOREACH col IN ARRAY request.columns LOOP
    given := @schema@.upsert__given_sql(request, inputs, col);
    value := @schema@.upsert__value_sql(request, inputs, col);
    IF col.name = ANY (request.within) THEN
      selecting := selecting || format(' WHEN %s THEN %s', @schema@.upsert__is_null_sql(value),
        @schema@.upsert__fail_sql(request, '22004', 'input has no value for column "%2$s" of option "within"',
                                  'To sync the rows that have a null there, put it in "scope".', col.name));
    END IF;
    IF col.name = ANY (request.version) THEN
      versions := versions || format(' WHEN %s THEN %s', @schema@.upsert__is_null_sql(value),
        @schema@.upsert__fail_sql(request, '22004', 'input has no value for version column "%2$s"',
                                  NULL, col.name));
    END IF;
    CONTINUE WHEN given = 'false';
    IF col.is_generated THEN
      generated := generated || format(' WHEN %s THEN %s', given,
        @schema@.upsert__fail_sql(request, '428C9', 'cannot give a value for generated column "%2$s"',
                                  'Leave it out of the input.', col.name));
    ELSIF col.rule IN ('merge', 'merge_shallow') THEN
      rules := rules || format(' WHEN %s AND pg_catalog.jsonb_contains(%s, ''{}'') IS NOT TRUE THEN %s',
        given, value,
        @schema@.upsert__fail_sql(request, '22023', 'patch for column "%2$s" must be a JSON object',
          'Encode it only once. To keep the stored document, leave the field out or use skip_nulls.',
          col.name));
    ELSIF col.rule IN ('append', 'union') THEN
      rules := rules || format(' WHEN %s THEN %s', @schema@.upsert__is_no_list_sql(col, value),
        @schema@.upsert__fail_sql(request, '22023', 'value for column "%2$s" must be a list',
          'Send the elements to add in one flat array, also if there is only one.', col.name));
    END IF;
  END LOOP;
  RETURN selecting || generated || versions || rules;
END $$;

CREATE FUNCTION @schema@.upsert__inputs_sql(request @schema@.upsert__request,
                                            inputs @schema@.upsert__inputs, checks boolean)
RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  col @schema@.upsert__column;
  given text;
  value text;
  list text := 'ord::pg_catalog.int4 AS ord';
  arms text := '';
  query text;
BEGIN
  IF inputs.sample IS NULL THEN
    RETURN 'WITH i AS (SELECT pg_catalog.generate_series(1, pg_catalog.cardinality($1)) AS ord,
                              pg_catalog.unnest($1) AS whole) ';
  ELSIF inputs.sample ? '' THEN
    list := list || ', pg_catalog.jsonb_exists(e, '''') AS deletes';
  END IF;
  list := list || CASE WHEN inputs.is_uniform THEN '' ELSE ', e' END;
  FOREACH col IN ARRAY request.columns LOOP
    IF inputs.sample ? col.name THEN
      given := CASE WHEN inputs.is_uniform THEN 'true'
                    ELSE format('pg_catalog.jsonb_exists(e, %L)', col.name) END;
      value := @schema@.upsert__field_sql(col, request.options->'formats'->>col.name,
                                          col.name = ANY (request.key_sources));
      -- The input of the other rules is not the value to be stored, so no domain checks it.
      IF col.type <> col.base AND col.rule IN ('replace', 'insert_only', 'set_once', 'touch') THEN
        value := format('(%s)::%s::%s', value, col.type_sql, col.base_sql);
      END IF;
      IF given <> 'true' THEN
        value := format('CASE WHEN %s THEN %s ELSE %s END', given, value,
                        CASE WHEN request.scope ? col.name THEN @schema@.upsert__scope_value_sql(col)
                             ELSE 'NULL' END);
      END IF;
    ELSIF request.scope ? col.name THEN
      value := @schema@.upsert__scope_value_sql(col);
    ELSE
      CONTINUE;
    END IF;
    list := format('%s, (%s)%s AS c%s', list, value, col.collate_sql, col.number);
    arms := CASE WHEN col.is_generated THEN 'needed' ELSE arms END;
  END LOOP;

  query := format('SELECT %s FROM pg_catalog.unnest($1) WITH ORDINALITY AS u (e, ord)', list);
  arms := CASE WHEN checks AND (arms <> '' OR request.options <> '{}')
               THEN @schema@.upsert__input_checks_sql(request, inputs) ELSE '' END;
  IF arms <> '' THEN
    query := format('SELECT * FROM (%s OFFSET 0) AS i WHERE CASE %s END IS NULL', query, arms);
  END IF;
  -- Every field is converted, whether or not the rest of the statement comes to need it.
  RETURN format('WITH i AS MATERIALIZED (%s) ', query);
END $$;

