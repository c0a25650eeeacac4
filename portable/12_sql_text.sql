-- Small helpers for writing statements. A function in SQL that the planner cannot inline is planned
-- anew in each transaction, so those that most calls need are in PL/pgSQL.

-- Returns the statement, after switching to the caller's search_path. A function that uses this has
-- a SET clause for search_path, which switches back when it returns. It also takes an argument of a
-- pseudo-type, so that a gateway such as PostgREST cannot offer it to the public.
CREATE FUNCTION @schema@.upsert__on_path(path text, statement text) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
  -- In SQL this would be inlined, and the statement would then be written after the switch.
  RETURN CASE WHEN set_config('search_path', path, true) IS NOT NULL THEN statement END;
END $$;

-- The server qualifies just those names that the path would not find.
CREATE FUNCTION @schema@.upsert__deparse(path text, expression pg_node_tree, relation oid)
RETURNS text SET search_path = pg_catalog, pg_temp
RETURN CASE WHEN set_config('search_path', path, true) IS NOT NULL
            THEN pg_get_expr(expression, relation) END;

CREATE FUNCTION @schema@.upsert__deparse_part(path text, index oid, part int)
RETURNS text SET search_path = pg_catalog, pg_temp
RETURN CASE WHEN set_config('search_path', path, true) IS NOT NULL
            THEN pg_get_indexdef(index, part, false) END;

CREATE FUNCTION @schema@.upsert__choose_sql(condition text, yes text, no text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN CASE condition WHEN 'true' THEN yes WHEN 'false' THEN no
         ELSE 'CASE WHEN ' || condition || ' THEN ' || yes || ' ELSE ' || no || ' END' END;
END $$;

CREATE FUNCTION @schema@.upsert__all_sql(conditions text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN CASE WHEN 'false' = ANY (conditions) THEN 'false' ELSE coalesce(
    '(' || nullif(array_to_string(array_remove(conditions, 'true'), ' AND '), '') || ')', 'true') END;
END $$;

CREATE FUNCTION @schema@.upsert__any_sql(conditions text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN CASE WHEN 'true' = ANY (conditions) THEN 'true' ELSE coalesce(
    '(' || nullif(array_to_string(array_remove(conditions, 'false'), ' OR '), '') || ')', 'false') END;
END $$;

CREATE FUNCTION @schema@.upsert__not_sql(condition text) RETURNS text IMMUTABLE
RETURN CASE condition WHEN 'true' THEN 'false' WHEN 'false' THEN 'true'
       ELSE '(NOT ' || condition || ')' END;

-- IS NULL would also hold for a composite of NULLs.
CREATE FUNCTION @schema@.upsert__is_null_sql(value text) RETURNS text IMMUTABLE
RETURN '(' || value || ' IS NOT DISTINCT FROM NULL)';

-- These settings make the text of any value read back as the same value.
CREATE FUNCTION @schema@.upsert__exact_text(value anyelement) RETURNS text LANGUAGE sql STABLE
SET extra_float_digits = 3 SET DateStyle = ISO
AS 'SELECT CASE WHEN value IS DISTINCT FROM NULL THEN pg_catalog.concat(value) END';

CREATE FUNCTION @schema@.upsert__exact_json(value anyelement) RETURNS jsonb LANGUAGE plpgsql STABLE
SET extra_float_digits = 3 AS $$
BEGIN
  RETURN pg_catalog.to_jsonb(value);
END $$;

CREATE FUNCTION @schema@.upsert__exact_text_sql(value text) RETURNS text STABLE
RETURN format(CASE WHEN current_setting('extra_float_digits')::int > 0
                        AND starts_with(current_setting('DateStyle'), 'ISO')
                   THEN 'CASE WHEN %s IS DISTINCT FROM NULL THEN pg_catalog.concat(%1$s) END'
                   ELSE '@schema@.upsert__exact_text(%s)' END, value);

-- Compares two values of a column as they would be stored. Equal arrays and composites can differ in
-- their bytes: an array keeps its null bitmap after it has lost its last NULL, for one.
CREATE FUNCTION @schema@.upsert__differs_sql(col @schema@.upsert__column, a text, b text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF col.type <> col.base THEN
    a := format('(%s)::%s', a, col.base_sql);
    b := format('(%s)::%s', b, col.base_sql);
  END IF;
  IF col.category IN ('A', 'C') THEN
    RETURN format('(pg_catalog.record_image_ne(ROW(%s), ROW(%s)) AND pg_catalog.record_image_ne(ROW(%s), ROW(%s)))',
                  a, b, @schema@.upsert__exact_text_sql(a), @schema@.upsert__exact_text_sql(b));
  END IF;
  RETURN format('pg_catalog.record_image_ne(ROW(%s), ROW(%s))', a, b);
END $$;

-- Tests the default order of a column's type, with an operator such as "gt".
CREATE FUNCTION @schema@.upsert__order_sql(col @schema@.upsert__column, a text, test text, b text)
RETURNS text STABLE
RETURN format('pg_catalog.record_%s(ROW((%s)::%s%s), ROW((%s)::%3$s%4$s))',
              test, a, col.base_sql, col.collate_sql, b);

CREATE FUNCTION @schema@.upsert__collate_sql(id oid) RETURNS text STABLE
RETURN CASE id WHEN 0 THEN '' ELSE ' COLLATE ' || (pg_identify_object('pg_collation'::regclass, id, 0)).identity END;

CREATE FUNCTION @schema@.upsert__type_sql(type oid) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN (SELECT format('%s.%I', typnamespace::regnamespace, typname) FROM pg_type WHERE oid = type);
END $$;

-- A list of one needs no brackets.
CREATE FUNCTION @schema@.upsert__listed(value jsonb) RETURNS jsonb IMMUTABLE
RETURN CASE jsonb_typeof(value) WHEN 'array' THEN value ELSE jsonb_set('[0]', '{0}', value) END;

CREATE FUNCTION @schema@.upsert__names(value jsonb) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN ARRAY(SELECT jsonb_array_elements_text(@schema@.upsert__listed(value)));
END $$;

CREATE FUNCTION @schema@.upsert__members(object jsonb) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN ARRAY(SELECT jsonb_object_keys(object));
END $$;

-- Returns the elements of the first array that the second has, or lacks.
CREATE FUNCTION @schema@.upsert__among(names text[], others text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN ARRAY(SELECT name FROM unnest(names) AS name WHERE name = ANY (others));
END $$;

CREATE FUNCTION @schema@.upsert__except(names text[], others text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
  RETURN ARRAY(SELECT name FROM unnest(names) AS name WHERE name <> ALL (others));
END $$;

-- Returns the elements at these positions. In SQL, each subscript would walk the array from its start.
CREATE FUNCTION @schema@.upsert__picked(elements anyarray, positions int[]) RETURNS anyarray
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  picked elements%TYPE := '{}';
BEGIN
  FOR n IN 1..cardinality(positions) LOOP
    picked[n] := elements[positions[n]];
  END LOOP;
  RETURN picked;
END $$;

