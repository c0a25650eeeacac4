-- Option "lookup": gives inputs their foreign keys from natural keys.

-- Returns the natural key that an input gives, as an object of the other table's columns. It is JSON
-- null if the column is to be NULL, and NULL if the input says nothing about it.
CREATE FUNCTION @schema@.upsert__question(request @schema@.upsert__request, link jsonb, fields jsonb, input jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  name text;
  field text;
  shared text;
  value jsonb;
  question jsonb := '{}';
  lacking text;
  gives_own boolean := false;
  gives_shared boolean := false;
  has_own boolean := false;
  has_null boolean := false;
BEGIN
  FOR name, field IN SELECT * FROM jsonb_each_text(link->'by') LOOP
    shared := link->'shared'->>field;
    value := coalesce(fields->shared, @schema@.upsert__field(request, input, field));
    value := CASE WHEN value <> 'null' OR fields ? shared OR NOT request.options @> '{"skip_nulls": true}' THEN value END;
    has_own := has_own OR shared IS NULL;
    gives_own := gives_own OR shared IS NULL AND value IS NOT NULL;
    gives_shared := gives_shared OR value IS NOT NULL;
    value := coalesce(value, request.scope->shared);
    lacking := CASE WHEN value IS NULL THEN field ELSE lacking END;
    has_null := has_null OR value = 'null';
    question := question || jsonb_build_object(name, value);
  END LOOP;
  IF NOT (CASE WHEN has_own THEN gives_own ELSE gives_shared END) THEN
    RETURN NULL;
  ELSIF lacking IS NOT NULL THEN
    RAISE null_value_not_allowed USING HINT = 'Give all fields of "by", or none.',
      MESSAGE = format('input lacks field "%s", which the lookup of column "%s" needs', lacking, link->>'column');
  ELSIF fields ? (link->>'column') AND NOT request.scope ? (link->>'column') THEN
    RAISE duplicate_column USING HINT = 'Leave one of them out.',
      MESSAGE = format('input gives both column "%s" and the fields of its lookup', link->>'column');
  END IF;
  RETURN CASE WHEN has_null THEN 'null' ELSE question END;
END $$;

-- Returns an object from the text of each question to the referenced values of its row, or null.
CREATE FUNCTION @schema@.upsert__answers(blank anyarray, request @schema@.upsert__request, questions jsonb[], referenced jsonb)
RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  -- Calls that insert in the order of the key wait for each other, and do not deadlock. Of the
  -- spellings that it takes for equal, the first makes the row.
  IF request.inserts AND cardinality(questions) > 1 AND cardinality(request.keys) = 1 THEN
    questions := @schema@.upsert__picked(questions, ARRAY(
      SELECT ord FROM @schema@.upsert__find(blank, request, @schema@.upsert__sampled(questions), false) ORDER BY ranks, ord));
  END IF;
  RETURN (SELECT jsonb_object_agg(question::text, answer) FROM (
    SELECT unnest(questions) AS question, unnest(ARRAY(
      SELECT (SELECT jsonb_agg(stored->name) FROM jsonb_array_elements_text(referenced) AS name WHERE stored IS NOT NULL)
      FROM @schema@.upsert__in_order(blank, request, @schema@.upsert__behaviour_in_batch(request, cardinality(questions)),
                                     questions, NULL), @schema@.upsert__exact_json(new) AS stored)) AS answer) AS a);
END $$;

-- Says whether an input's field has the value that the found row has, however it is written.
CREATE FUNCTION @schema@.upsert__is_same_value(blank anyarray, request @schema@.upsert__request, name text, given jsonb,
                                               stored jsonb) RETURNS boolean
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  col constant @schema@.upsert__column := @schema@.upsert__named(request, name);
  is_same boolean;
BEGIN
  EXECUTE @schema@.upsert__on_path(request.path, format('SELECT %s FROM (SELECT $1 AS e) AS i', @schema@.upsert__order_sql(
    col, @schema@.upsert__field_sql(col, request.options->'formats'->>name, false), 'eq',
    @schema@.upsert__convert_sql(col, '$2', @schema@.upsert__text_sql('$2')))))
  INTO is_same USING jsonb_build_object(name, given), stored, blank;
  RETURN is_same;
END $$;

-- Returns the value for the link's column. Without the test of the foreign key's other columns, it could
-- stand for a row of another tenant.
CREATE FUNCTION @schema@.upsert__looked_up(blank anyarray, request @schema@.upsert__request, link jsonb, fields jsonb,
                                           question jsonb, answer jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
  is_found boolean := answer <> 'null';
  name text;
  given jsonb;
  result jsonb;
BEGIN
  IF question = 'null' OR NOT is_found AND link->>'column' = ANY (request.tentative) THEN
    RETURN 'null';
  END IF;
  FOR n IN 0..jsonb_array_length(link->'columns') - 1 LOOP
    is_found := is_found AND answer->n <> 'null';
    name := link->'columns'->>n;
    IF is_found AND link->'may_not_fit' = 'true' THEN
      is_found := @schema@.upsert__fits(@schema@.upsert__named(request, name), answer->n);
    END IF;
    EXIT WHEN NOT is_found;
    given := coalesce(fields->name, request.scope->name);
    IF name = link->>'column' THEN
      result := answer->n;
      IF request.options->'formats' ? name THEN
        result := @schema@.upsert__encoded(result, request.options->'formats'->>name, (@schema@.upsert__named(request, name)).base);
      END IF;
    ELSIF given <> answer->n THEN
      is_found := @schema@.upsert__is_same_value(blank, request, name, given, answer->n);
    ELSIF given IS NULL AND link->'is_unique_alone' = 'false' THEN
      RAISE null_value_not_allowed USING DETAIL = 'Only both together refer to one row.',
        MESSAGE = format('input has no value for column "%s", which the lookup of column "%s" needs', name, link->>'column');
    END IF;
  END LOOP;
  IF NOT is_found THEN
    PERFORM @schema@.upsert__fail(
      '23503', format('lookup of column "%s" finds no row in table "%s"', link->>'column', link->'request'->>'name'),
      format('The input has (%s)=(%s)%s.', string_agg(value, ', '), string_agg(question->>key, ', '),
             CASE WHEN answer <> 'null' THEN ', but cannot refer to the row with that key' END),
      CASE WHEN answer = 'null' AND link->'inserts' = 'false' THEN 'To make such a row, pass "missing": "insert".' END,
      request.schema, request.name)
    FROM jsonb_each_text(link->'by');
  END IF;
  RETURN result;
END $$;

-- Returns the columns among "wanted" that are looked up, and those that their lookups read.
CREATE FUNCTION @schema@.upsert__needed_lookups(request @schema@.upsert__request, wanted text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  links constant jsonb := request.relations->'lookup';
BEGIN
  -- A column that would be dropped is not looked up, since that could insert a row or fail.
  wanted := ARRAY(SELECT name FROM unnest(request.columns) WHERE name = ANY (wanted) AND rule <> 'ignore');
  FOR n IN REVERSE jsonb_array_length(links) - 1..0 LOOP
    IF links->n->>'column' = ANY (wanted) THEN
      wanted := wanted || @schema@.upsert__names(links->n->'needs');
    END IF;
  END LOOP;
  RETURN wanted;
END $$;

-- A field that is a column of the target too is looked up as that column reads it. Returns the inputs
-- with that value, in the form that the other table's column takes.
CREATE FUNCTION @schema@.upsert__as_read(blank anyarray, request @schema@.upsert__request, col @schema@.upsert__column,
                                         referenced @schema@.upsert__column, fields jsonb[]) RETURNS jsonb[]
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  EXECUTE @schema@.upsert__on_path(request.path, format(
    'SELECT ARRAY(SELECT CASE WHEN pg_catalog.jsonb_exists(e, %L) THEN pg_catalog.jsonb_concat(e, pg_catalog.jsonb_build_object('
    '%1$L, @schema@.upsert__exact_json((%s)%s))) ELSE e END FROM pg_catalog.unnest($1) AS u (e))',
    col.name, @schema@.upsert__field_sql(col, request.options->'formats'->>col.name, col.name = ANY (request.key_sources)),
    CASE WHEN referenced.category = 'S' THEN '::pg_catalog.text' END))
  INTO fields USING fields, blank;
  RETURN fields;
END $$;

-- Adds the looked-up columns to the fields of each input, with one inner call for each link.
CREATE FUNCTION @schema@.upsert__look_up(blank anyarray, request @schema@.upsert__request, fields jsonb[], inputs jsonb[],
                                         wanted text[]) RETURNS jsonb[] LANGUAGE plpgsql AS $$
DECLARE
  needed constant text[] := @schema@.upsert__needed_lookups(request, wanted);
  needed_by_delete constant text[] :=
    CASE WHEN request.inserts AND request.soft_delete IS NOT NULL AND request.version <> '{}' THEN needed
         ELSE @schema@.upsert__needed_lookups(
           request, request.key_reach || request.primary_key || @schema@.upsert__members(request.scope)) END;
  links constant jsonb := request.relations->'lookup';
  link jsonb;
  inner_request @schema@.upsert__request;
  questions jsonb[];
  answers jsonb;
  shared record;
  asked jsonb[];
BEGIN
  -- The loops below pass the request many times, and copy it each time.
  request.relations := NULL;
  FOR link IN SELECT jsonb_array_elements(links) LOOP
    inner_request := @schema@.upsert__inner_request(link);
    inner_request.inserts := link->'inserts' = 'true' AND NOT request.is_dry_run;
    asked := fields;
    FOR shared IN
      SELECT @schema@.upsert__named(request, link->'shared'->>value) AS col, @schema@.upsert__named(inner_request, key) AS referenced
      FROM jsonb_each_text(link->'by') WHERE link->'shared' ? value
    LOOP
      CONTINUE WHEN ((shared.col).base, (shared.col).typmod) = ((shared.referenced).base, (shared.referenced).typmod)
        AND (shared.col).carried_sql IS NULL AND request.options->'formats'->(shared.col).name IS NULL;
      asked := @schema@.upsert__as_read(blank, request, shared.col, shared.referenced, asked);
    END LOOP;
    link := jsonb_set(link, '{request}', jsonb_build_object('name', inner_request.name));
    questions := '{}';
    FOR n IN 1..cardinality(fields) LOOP
      questions[n] := CASE WHEN link->>'column' = ANY (CASE WHEN fields[n] ? '' THEN needed_by_delete ELSE needed END)
                           THEN @schema@.upsert__question(request, link, asked[n], inputs[n]) END;
    END LOOP;
    EXECUTE format('SELECT @schema@.upsert__answers(%s, $1, $2, $3)', @schema@.upsert__blank_sql(inner_request.relation))
    INTO answers USING inner_request, ARRAY(
      SELECT question::jsonb FROM unnest(questions::text[]) WITH ORDINALITY AS q (question, place)
      WHERE question <> 'null' GROUP BY question ORDER BY min(place)),
      link->'referenced';
    FOR n IN 1..cardinality(fields) LOOP
      CONTINUE WHEN questions[n] IS NULL;
      fields[n] := jsonb_set(fields[n], ARRAY[link->>'column'], @schema@.upsert__looked_up(
        blank, request, link, fields[n], questions[n], answers->(questions[n]::text)));
    END LOOP;
  END LOOP;
  RETURN fields;
END $$;

-- Says whether looking up for many inputs at once gives what looking up in turn does.
CREATE FUNCTION @schema@.upsert__may_look_ahead(request @schema@.upsert__request) RETURNS boolean STABLE
RETURN (SELECT NOT coalesce(bool_or(is_tangled), false) FROM (
          SELECT root = @schema@.upsert__root(request.relation)
                 OR NOT (@schema@.upsert__behaviour_of(@schema@.upsert__inner_request(link))).is_quiet
                    AND (link->'inserts' = 'true' OR link->'request'->'has_row_security' = 'true')
                 OR link->'inserts' = 'true' AND count(*) OVER (PARTITION BY root) > 1 AS is_tangled
          FROM jsonb_array_elements(request.relations->'lookup') AS link, CAST(link->>'root' AS oid) AS root) AS l);

