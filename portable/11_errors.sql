-- Raising errors, and telling what they mean.

-- Raises an error that was kept as JSON, or that upsert__fail has put together.
CREATE FUNCTION @schema@.upsert__throw(error jsonb) RETURNS text LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  code constant text := error->>'code';
  message constant text := error->>'message';
  detail constant text := error->>'detail';
  hint constant text := error->>'hint';
  schema constant text := coalesce(error->>'schema', '');
  relation constant text := coalesce(error->>'table', '');
  attribute constant text := coalesce(error->>'column', '');
  -- No other field is free to carry the path of a child's error to its parent.
  path constant text := coalesce(error->>'path', '');
  rule constant text := coalesce(error->>'constraint', '');
BEGIN
  -- RAISE takes no NULL, and would print an empty detail or hint.
  IF detail IS NULL AND hint IS NULL THEN
    RAISE USING ERRCODE = code, MESSAGE = message,
      SCHEMA = schema, TABLE = relation, COLUMN = attribute, CONSTRAINT = rule, DATATYPE = path;
  ELSIF hint IS NULL THEN
    RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail,
      SCHEMA = schema, TABLE = relation, COLUMN = attribute, CONSTRAINT = rule, DATATYPE = path;
  ELSIF detail IS NULL THEN
    RAISE USING ERRCODE = code, MESSAGE = message, HINT = hint,
      SCHEMA = schema, TABLE = relation, COLUMN = attribute, CONSTRAINT = rule, DATATYPE = path;
  END IF;
  RAISE USING ERRCODE = code, MESSAGE = message, DETAIL = detail, HINT = hint,
    SCHEMA = schema, TABLE = relation, COLUMN = attribute, CONSTRAINT = rule, DATATYPE = path;
END $$;

-- PL/pgSQL cannot add to an error's context, but that shows the text of a statement.
CREATE FUNCTION @schema@.upsert__throw_for(ord bigint, error jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE concat('/* input row ' || ord || coalesce(', at ' || regexp_replace(error->>'path', E'[^][\\w.]', '?', 'g'), '')
                 || ' */ ', 'SELECT @schema@.upsert__throw($1)') USING error;
END $$;

CREATE FUNCTION @schema@.upsert__error(code text, message text, detail text DEFAULT NULL,
                                       hint text DEFAULT NULL, schema text DEFAULT NULL,
                                       relation text DEFAULT NULL, attribute text DEFAULT NULL,
                                       rule text DEFAULT NULL) RETURNS jsonb STABLE
RETURN jsonb_build_object('code', code, 'message', message, 'detail', nullif(detail, ''),
                          'hint', nullif(hint, ''), 'schema', schema, 'table', relation,
                          'column', attribute, 'constraint', rule);

CREATE FUNCTION @schema@.upsert__fail(code text, message text, detail text DEFAULT NULL,
                                      hint text DEFAULT NULL, schema text DEFAULT NULL,
                                      relation text DEFAULT NULL, attribute text DEFAULT NULL)
RETURNS text
RETURN @schema@.upsert__throw(@schema@.upsert__error(code, message, detail, hint, schema, relation,
                                                     attribute));

-- Returns an expression of type text that raises an error about the request's table.
CREATE FUNCTION @schema@.upsert__fail_sql(request @schema@.upsert__request, code text, message text,
                                          hint text DEFAULT NULL, attribute text DEFAULT NULL)
RETURNS text STABLE
RETURN format('@schema@.upsert__throw(%L)', @schema@.upsert__error(
  code, format(message, request.name, attribute), NULL, hint, request.schema, request.name,
  attribute));

-- Every refusal of this edition goes through here.
CREATE FUNCTION @schema@.upsert__refuse(what text, hint text DEFAULT NULL) RETURNS text
RETURN @schema@.upsert__fail('0A000', what || ' needs the extension article_upsert',
                             'This database has the plain-SQL edition.', hint);

CREATE FUNCTION @schema@.upsert__is_row_fault(code text) RETURNS boolean IMMUTABLE
RETURN left(code, 2) IN ('22', '23') OR code = 'P0001';

-- Says whether an error has nothing to do with the inputs. Class U0 is our own, and never leaves a
-- call: U0001 starts a step again, and U0002 undoes one for good.
CREATE FUNCTION @schema@.upsert__is_interruption(code text) RETURNS boolean IMMUTABLE
RETURN left(code, 2) IN ('08', '40', '53', '57', '58', 'U0')
  OR code IN ('54001', '55P03', 'XX001', 'XX002');

-- Returns the column "error" of a result.
CREATE FUNCTION @schema@.upsert__shown_error(error jsonb, input jsonb) RETURNS jsonb IMMUTABLE
RETURN (error - '{hint,schema,table,column,constraint,unreadable,obstacle}'::text[])
  || CASE WHEN input IS NULL THEN '{}' ELSE jsonb_set('{}', '{input}', input) END;

CREATE FUNCTION @schema@.upsert__choices_hint(name text, choices text[]) RETURNS text STABLE
RETURN coalesce(
  (SELECT format('Perhaps you meant "%s".', choice) FROM unnest(choices) AS choice
   WHERE translate(lower(choice), '_- ', '') = translate(lower(name), '_- ', '') LIMIT 1),
  format('The choices are "%s".', array_to_string(choices, '", "')));

CREATE FUNCTION @schema@.upsert__give_up(request @schema@.upsert__request) RETURNS text
RETURN @schema@.upsert__fail(
  '40001', format('could not write to table "%s" due to concurrent writes', request.name),
  'The call lost 1000 races in a row.');

