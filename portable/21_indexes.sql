-- Describes the table's unique indexes.

CREATE FUNCTION @schema@.upsert__operator_sql(class oid, strategy int) RETURNS text STABLE
RETURN (SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
        FROM pg_opclass AS c
          JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                          = (opcfamily, opcintype, opcintype, strategy)
          JOIN pg_operator AS o ON o.oid = amopopr
        WHERE c.oid = class);

-- Splits a deparsed predicate at its ANDs. The server puts each operand in parentheses.
CREATE FUNCTION @schema@.upsert__conjuncts(predicate text) RETURNS SETOF text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
  token text;
  depth int := 0;
  operands text[] := '{""}';
BEGIN
  FOR token IN
    SELECT (regexp_matches(predicate, E'''[^'']*''|"[^"]*"| AND |\\w+|.', 'g'))[1]
  LOOP
    depth := depth - (token = ')')::int;
    IF token = ' AND ' AND depth = 1 THEN
      operands := operands || ''::text;
    ELSIF depth > 0 THEN
      operands[cardinality(operands)] := operands[cardinality(operands)] || token;
    END IF;
    depth := depth + (token = '(')::int;
  END LOOP;
  IF cardinality(operands) = 1 THEN
    RETURN NEXT predicate;
  ELSE
    RETURN QUERY SELECT @schema@.upsert__conjuncts(operand) FROM unnest(operands) AS operand;
  END IF;
END $$;

-- Returns those of the columns that a deparsed expression names.
CREATE FUNCTION @schema@.upsert__named_in(expression text, columns text[]) RETURNS text[] IMMUTABLE
RETURN ARRAY(
  SELECT name FROM unnest(columns) AS name
  WHERE quote_ident(name) IN (
    SELECT token[1]
    FROM regexp_matches(expression, E'((?:''[^'']*'')+|(?:::|\\.)?(?:(?:"[^"]*")+|\\w+)\\(?)', 'g')
      AS token));

CREATE FUNCTION @schema@.upsert__with_indexes(request @schema@.upsert__request)
RETURNS @schema@.upsert__request LANGUAGE plpgsql STABLE AS $$
DECLARE
  index record;
  key @schema@.upsert__key;
  col @schema@.upsert__column;
  has_generated boolean := false;
  numbers int2[];
  reads text[];
BEGIN
  request.indexes := '{}';
  request.primary_key := '{}';
  request.unique_reach := '{}';
  FOR index IN
    SELECT * FROM pg_index WHERE indrelid = request.relation AND indisunique AND indislive
    ORDER BY indexrelid
  LOOP
    numbers := index.indkey[0:index.indnkeyatts - 1];
    key := ROW(index.indexrelid, '{}', NULL, NULL, NULL, '{}', false, index.indisprimary,
               index.indimmediate, index.indimmediate);
    FOREACH col IN ARRAY request.columns LOOP
      IF col.number = ANY (numbers)
         OR strpos(index.indexprs::text, ':varattno ' || col.number || ' ') > 0 THEN
        key.columns := key.columns || col.name;
        has_generated := has_generated OR col.is_generated;
      END IF;
    END LOOP;
    key.sources := CASE WHEN has_generated THEN @schema@.upsert__sources(request, key.columns)
                        ELSE key.columns END;
    key.reach := key.columns || key.sources;
    IF index.indpred IS NOT NULL THEN
      reads := @schema@.upsert__reads(request, index.indpred::text);
      key.reach := key.reach || reads || @schema@.upsert__sources(request, reads);
      key.conditions := ARRAY(
        SELECT ROW(sql, named, @schema@.upsert__sources(request, named))::@schema@.upsert__condition
        FROM @schema@.upsert__conjuncts(
               @schema@.upsert__deparse(request.path, index.indpred, request.relation)) AS sql,
             @schema@.upsert__named_in(sql, reads) AS named);
    END IF;
    IF current_setting('server_version_num')::int >= 150000 THEN
      key.nulls_match := index.indnullsnotdistinct;
    END IF;

    request.unique_reach := request.unique_reach || key.reach;
    IF index.indisprimary THEN
      request.primary_key := key.columns;
    END IF;
    IF concat(index.indexprs, index.indpred) LIKE '%:varattno 0 %' THEN
      request.unique_reach := request.names;
    ELSIF index.indisvalid AND NOT index.indisexclusion THEN
      request.indexes := request.indexes || key;
    END IF;
  END LOOP;
  RETURN request;
END $$;

-- Adds what it takes to search an index, which most of a table's indexes do not need.
CREATE FUNCTION @schema@.upsert__with_parts(request @schema@.upsert__request, key @schema@.upsert__key)
RETURNS @schema@.upsert__key LANGUAGE plpgsql STABLE AS $$
DECLARE
  entry record;
  col @schema@.upsert__column;
  part @schema@.upsert__key_part;
BEGIN
  key.parts := '{}';
  FOR entry IN
    SELECT n, indkey[n] AS number, indcollation[n] AS collation_id, c.oid AS class, opcintype,
           opcdefault AND opcnamespace = 'pg_catalog'::regnamespace AS is_usual
    FROM pg_index, generate_series(0, indnkeyatts - 1) AS n,
      LATERAL (SELECT oid, opcintype, opcdefault, opcnamespace FROM pg_opclass WHERE oid = indclass[n] OFFSET 0) AS c
    WHERE indexrelid = key.index
  LOOP
    part.is_column := entry.number > 0;
    IF part.is_column THEN
      FOREACH col IN ARRAY request.columns LOOP
        EXIT WHEN col.number = entry.number;
      END LOOP;
      part.sql := quote_ident(col.name);
      part.reads := ARRAY[col.name];
    ELSE
      part.sql := @schema@.upsert__deparse_part(request.path, key.index, entry.n + 1);
      part.reads := @schema@.upsert__named_in(part.sql, key.columns);
    END IF;

    IF part.is_column AND col.type = entry.opcintype AND entry.collation_id IN (0, 100) AND col.collate_sql = '' THEN
      part.cast_sql := '';
    ELSE
      -- An operator class for any array, say, takes the type that the index stores.
      SELECT '::' || @schema@.upsert__type_sql(CASE typtype WHEN 'p' THEN @schema@.upsert__base(atttypid) ELSE t.oid END)
               || @schema@.upsert__collate_sql(entry.collation_id)
      INTO part.cast_sql FROM pg_type AS t, pg_attribute
      WHERE t.oid = entry.opcintype AND attrelid = key.index AND attnum = entry.n + 1;
    END IF;
    IF entry.is_usual THEN
      part.equals_sql := 'OPERATOR(pg_catalog.=)';
      part.less_sql := '';
    ELSE
      part.equals_sql := @schema@.upsert__operator_sql(entry.class, 3);
      part.less_sql := ' USING ' || @schema@.upsert__operator_sql(entry.class, 1);
    END IF;
    key.parts := key.parts || part;
  END LOOP;
  RETURN key;
END $$;

CREATE FUNCTION @schema@.upsert__index_name(index oid) RETURNS text STABLE
RETURN (SELECT relname FROM pg_class WHERE oid = index);

-- Returns the one among these indexes that an error names, by itself or by its part on a partition.
CREATE FUNCTION @schema@.upsert__violated(keys @schema@.upsert__key[], error jsonb)
RETURNS @schema@.upsert__key STABLE
RETURN (SELECT key FROM unnest(keys) AS key,
          (SELECT c.oid FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
           WHERE relname = error->>'constraint' AND nspname = error->>'schema') AS violated
        WHERE key.index = violated.oid OR key.index IN (SELECT pg_partition_ancestors(violated.oid))
        LIMIT 1);

