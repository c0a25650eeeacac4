-- Checks the options as the caller wrote them, before they meet a table.

-- Lists each option with its form: a JSON type, a list of choices, or a word that is checked below.
CREATE FUNCTION @schema@.upsert__option_forms(is_sync boolean) RETURNS jsonb IMMUTABLE
RETURN '{"columns": "rules", "version": "names", "ties": ["apply", "stale"], "only_if": "object",
         "unless": "members", "insert": "boolean", "soft_delete": "name", "rename": "object",
         "formats": "object", "unknown_fields": ["error", "ignore"], "skip_nulls": "boolean",
         "max_rejects": "limit", "order_by": "names", "returning": "names",
         "results": ["all", "changes"], "scope": "members", "lookup": "object",
         "children": "object"}'::jsonb
  || CASE WHEN is_sync THEN
       '{"within": "some names", "delete": "boolean", "max_deletes": "share", "park": "object",
         "duplicates": ["error", "last"], "dry_run": "boolean", "conflicts": ["error", "first_key"],
         "keyless": ["error", "insert"]}'::jsonb
     ELSE '{"delete_when": "mark", "lock_unchanged": "boolean"}' END;

-- Returns what the value should be, or NULL if it is that.
CREATE FUNCTION @schema@.upsert__expected_form(form jsonb, value jsonb) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  type constant text := jsonb_typeof(value);
  kind constant text := form #>> '{}';
BEGIN
  IF jsonb_typeof(form) = 'array' THEN
    RETURN CASE WHEN type <> 'string' OR NOT form @> value THEN 'one of ' || kind END;
  END IF;
  CASE kind
  WHEN 'boolean' THEN
    RETURN CASE WHEN type <> 'boolean' THEN 'true or false' END;
  WHEN 'object' THEN
    RETURN CASE WHEN type <> 'object' THEN 'an object such as {"name": "value"}' END;
  WHEN 'string' THEN
    RETURN CASE WHEN type <> 'string' THEN 'a name' END;
  WHEN 'fields' THEN
    RETURN CASE WHEN type <> 'object' OR value @? 'strict $.* ? (@.type() != "string")'
                THEN 'an object such as {"the column": "the field"}' END;
  WHEN 'members' THEN
    RETURN CASE WHEN type <> 'object' OR value = '{}' THEN 'an object that names a column' END;
  WHEN 'rules' THEN
    RETURN CASE WHEN type <> 'object' THEN 'an object such as {"hits": "add"}' END;
  WHEN 'mark' THEN
    RETURN CASE WHEN type NOT IN ('object', 'string') OR value IN ('{}', '""') OR type = 'string' AND value #>> '{}' LIKE '{%'
                THEN 'the name of a field, or an object such as {"op": "d"}' END;
  WHEN 'name', 'names', 'some names' THEN
    value := @schema@.upsert__listed(value);
    RETURN CASE WHEN value @? 'strict $[*] ? (@.type() != "string")'
                  OR kind <> 'names' AND value = '[]'
                  OR kind = 'name' AND jsonb_array_length(value) > 1
                THEN 'a column name' || CASE WHEN kind <> 'name' THEN ' or a list of them' ELSE '' END
           END;
  ELSE
    IF kind = 'share' AND type = 'string' AND value #>> '{}' ~ E'^(\\d+\\.?\\d*|\\.\\d+)%$' THEN
      RETURN CASE WHEN rtrim(value #>> '{}', '%')::numeric > 100 THEN 'at most "100%"' END;
    END IF;
    RETURN CASE WHEN NOT value @? 'strict $ ? (@.type() == "number") ? (@ >= -1 && @ == @.floor())'
                THEN 'a number of rows without quotes, or -1 for no limit' END;
  END CASE;
END $$;

CREATE FUNCTION @schema@.upsert__check_options(options jsonb, forms jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  name text;
  value jsonb;
  expected text;
BEGIN
  IF jsonb_typeof(options) <> 'object' THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('options must be a JSON object, not a JSON %s', jsonb_typeof(options)),
      HINT = 'Write, for example, ''{"columns": {"hits": "add"}}'', and encode it only once.';
  END IF;
  FOR name, value IN SELECT * FROM jsonb_each(options) LOOP
    IF NOT forms ? name THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('unknown option "%s"', left(name, 128)),
        HINT = @schema@.upsert__choices_hint(name, @schema@.upsert__members(forms));
    END IF;
    expected := @schema@.upsert__expected_form(forms->name, value);
    IF expected IS NOT NULL THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('option "%s" must be %s', name, expected),
        HINT = 'For the default, leave the option out.';
    END IF;
  END LOOP;
END $$;

-- Turns a checked number of rows into one that can be compared with.
CREATE FUNCTION @schema@.upsert__limit(rows jsonb) RETURNS bigint IMMUTABLE
RETURN CASE WHEN rows::numeric BETWEEN 0 AND 1e18 THEN rows::numeric ELSE 1e18 END;

CREATE FUNCTION @schema@.upsert__require_argument(is_null boolean, name text, hint text DEFAULT NULL)
RETURNS text
RETURN CASE WHEN is_null THEN @schema@.upsert__fail('22004', name || ' must not be null', NULL, hint)
       END;

-- Begins a request with what the arguments alone say.
CREATE FUNCTION @schema@.upsert__begin(is_sync boolean, keys text[], options jsonb, path text)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  request @schema@.upsert__request;
BEGIN
  IF array_ndims(keys) > 1 THEN
    RAISE invalid_parameter_value USING MESSAGE = 'keys must be a one-dimensional array',
      HINT = 'Write a composite key as one quoted entry: ''{"a,b"}''.';
  ELSIF keys IS NULL OR array_position(keys, NULL) IS NOT NULL OR options IS NULL THEN
    PERFORM @schema@.upsert__require_argument(options IS NULL, 'options', 'For none, pass ''{}''.'),
            @schema@.upsert__require_argument(true, 'keys, and each of them,');
  ELSIF options <> '{}' THEN
    PERFORM @schema@.upsert__check_options(options, @schema@.upsert__option_forms(is_sync));
  END IF;
  request.is_sync := is_sync;
  request.path := path;
  request.options := options;
  request.version := '{}';
  request.within := '{}';
  request.scope := coalesce(options->'scope', '{}');
  request.inserts := NOT options @> '{"insert": false}';
  request.locks_unchanged := NOT is_sync AND NOT options @> '{"lock_unchanged": false}';
  request.is_dry_run := options @> '{"dry_run": true}';
  request.max_rejects := @schema@.upsert__limit(coalesce(options->'max_rejects', '0'));
  request.maps_fields := options ?| '{rename,skip_nulls,delete_when,lookup,children}';
  request.has_one_layout := false;
  request.completes_rows := request.is_dry_run;
  request.drops_unknown := false;
  request.is_child := false;
  request.is_probe := false;
  RETURN request;
END $$;

