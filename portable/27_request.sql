-- Resolves a call's options against its table.

-- This edition parks no row, but a sync in which none needs that takes the option as the extension does.
CREATE FUNCTION @schema@.upsert__check_parking(request @schema@.upsert__request, col @schema@.upsert__column) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
  IF col.is_generated OR request.scope ? col.name OR EXISTS (
    SELECT FROM pg_constraint WHERE confrelid = ANY (@schema@.upsert__family(request.relation))
      AND col.name = ANY (@schema@.upsert__sources(request, @schema@.upsert__column_names(confrelid, confkey)))) THEN
    RAISE invalid_parameter_value USING MESSAGE = format('cannot park a value in column "%s"', col.name),
      DETAIL = 'It is generated, or in "scope", or a foreign key refers to it.';
  END IF;
END $$;

-- Checks the values in "scope", "only_if", "unless" and "park", so that a bad one fails the call.
CREATE FUNCTION @schema@.upsert__check_constants(blank anyarray, request @schema@.upsert__request)
RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  option text;
  name text;
  value jsonb;
  col @schema@.upsert__column;
  conversions text[] := '{}';
BEGIN
  FOR option, name, value IN
    SELECT o, e.key, e.value
    FROM unnest('{only_if,unless,scope,park}'::text[]) AS o, jsonb_each(request.options->o) AS e
  LOOP
    col := request.columns[@schema@.upsert__require(request, name, option)];
    IF option = 'scope' THEN
      PERFORM @schema@.upsert__require_exact(value, col.type, col.typmod, name);
      conversions := conversions || format('%s::%s', @schema@.upsert__scope_value_sql(col), col.type_sql);
    ELSIF option = 'park' THEN
      PERFORM @schema@.upsert__check_parking(request, col);
      conversions := conversions || format('(%s)::%s', @schema@.upsert__convert_sql(
        col, @schema@.upsert__option_sql(option, name), @schema@.upsert__text_sql(@schema@.upsert__option_sql(option, name))),
        col.type_sql);
    ELSIF @schema@.upsert__listed(value) @? 'strict $[*] ? (@.type() == "object")'
          AND @schema@.upsert__shape(col.base) NOT IN ('json', 'composite') THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('option "%s" cannot compare column "%s" with a JSON object', option, name),
        HINT = 'It tests only for equality. Give the value that the column must have.';
    ELSE
      conversions := conversions || format('(SELECT pg_catalog.count(v) FROM (%s) AS o)',
                                           @schema@.upsert__listed_values_sql(col, option));
    END IF;
  END LOOP;
  EXECUTE @schema@.upsert__on_path(request.path, 'SELECT ' || array_to_string(conversions, ', '))
  USING blank, request.options;
END $$;

CREATE FUNCTION @schema@.upsert__with_selection(request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  name text;
  col @schema@.upsert__column;
BEGIN
  request.within := @schema@.upsert__names(request.options->'within');
  FOREACH name IN ARRAY @schema@.upsert__members(request.scope) || request.within LOOP
    col := request.columns[@schema@.upsert__require(request, name, 'scope or within')];
    IF col.is_generated THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('options "scope" and "within" cannot name generated column "%s"', name),
        HINT = 'Name the columns that it is computed from.';
    ELSIF NOT @schema@.upsert__has_order(col) THEN
      RAISE undefined_function USING
        MESSAGE = format('column "%s" of table "%s" cannot select rows', name, request.name),
        DETAIL = 'Its type has no default B-tree operator class.';
    END IF;
  END LOOP;
  RETURN request;
END $$;

CREATE FUNCTION @schema@.upsert__with_options(blank anyarray, request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  options constant jsonb := request.options;
BEGIN
  IF options ?| '{scope,within}' THEN
    request := @schema@.upsert__with_selection(request);
  END IF;
  IF options ?| '{columns,version,ties,soft_delete}' THEN
    request := @schema@.upsert__with_rules(request);
  END IF;
  IF options ? 'returning' THEN
    PERFORM @schema@.upsert__require(request, name, 'returning')
    FROM unnest(@schema@.upsert__names(options->'returning')) AS name WHERE name <> '*';
  END IF;
  IF options ?| '{scope,only_if,unless,park}' THEN
    PERFORM @schema@.upsert__check_constants(blank, request);
  END IF;
  IF options ? 'formats' THEN
    PERFORM @schema@.upsert__check_formats(request);
  END IF;
  IF options ?| '{lookup,children}' THEN
    request := @schema@.upsert__with_relations(blank, request);
  END IF;
  request.drops_unknown := options @> '{"unknown_fields": "ignore"}'
    OR options @> '{"columns": {"*": "ignore"}}';
  IF request.maps_fields OR options ? 'order_by' THEN
    request := @schema@.upsert__with_field_map(request);
  END IF;
  RETURN request;
END $$;

-- Describes the table whose row type "blank" is an array of.
CREATE FUNCTION @schema@.upsert__with_table(blank anyarray, request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
BEGIN
  IF lower(current_setting('article_upsert.locking', true)) NOT IN ('', 'row') THEN
    PERFORM @schema@.upsert__refuse('the table lock', 'Reset article_upsert.locking.');
  END IF;
  RETURN @schema@.upsert__with_indexes(@schema@.upsert__open(request, pg_typeof(blank[1])));
END $$;

-- Planning the queries of the catalogs anew would cost more than running them.
CREATE FUNCTION @schema@.upsert__resolve(blank anyarray, request @schema@.upsert__request, keys text[])
RETURNS @schema@.upsert__request LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
  request := @schema@.upsert__with_named_keys(@schema@.upsert__with_table(blank, request), keys);
  IF request.options <> '{}' THEN
    request := @schema@.upsert__with_options(blank, request);
  END IF;
  RETURN request;
END $$;

