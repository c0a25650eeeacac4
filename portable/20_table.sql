-- Describes the target table and its columns.

CREATE FUNCTION @schema@.upsert__base_type(INOUT type oid, INOUT typmod int)
LANGUAGE plpgsql STABLE AS $$
DECLARE
  domain record;
BEGIN
  LOOP
    SELECT typbasetype, typtypmod INTO domain FROM pg_type WHERE oid = type AND typtype = 'd';
    EXIT WHEN NOT FOUND;
    type := domain.typbasetype;
    typmod := domain.typtypmod;
  END LOOP;
END $$;

CREATE FUNCTION @schema@.upsert__base(type oid) RETURNS oid STABLE
RETURN CASE WHEN type < 10000 THEN type ELSE (@schema@.upsert__base_type(type, -1)).type END;

CREATE FUNCTION @schema@.upsert__columns(relation oid) RETURNS @schema@.upsert__column[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    SELECT ROW(attnum, attname, atttypid, t.oid,
               CASE WHEN t.oid = atttypid THEN atttypmod
                    ELSE (@schema@.upsert__base_type(atttypid, -1)).typmod END,
               typcategory,
               CASE WHEN t.oid = atttypid AND atttypmod < 0
                    THEN format('%s.%I', typnamespace::regnamespace, typname)
                    ELSE format_type(atttypid, atttypmod) END,
               format('%s.%I', typnamespace::regnamespace, typname),
               CASE attcollation WHEN 100 THEN '' ELSE @schema@.upsert__collate_sql(attcollation) END,
               attgenerated <> '', attidentity = 'a',
               'replace', false, NULL, NULL, NULL)::@schema@.upsert__column
    FROM pg_attribute, LATERAL (SELECT oid, typname, typnamespace, typcategory FROM pg_type
                                WHERE oid = @schema@.upsert__base(atttypid) OFFSET 0) AS t
    WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
    ORDER BY attnum);
END $$;

-- Returns the position of a column that an option or the input names.
CREATE FUNCTION @schema@.upsert__require(request @schema@.upsert__request, name text, named_in text)
RETURNS int LANGUAGE plpgsql AS $$
BEGIN
  IF name <> ALL (request.names) THEN
    RAISE undefined_column USING
      MESSAGE = format('column "%s" of table "%s" does not exist', left(name, 128), request.name),
      DETAIL = format('It is named in %s.', named_in),
      HINT = @schema@.upsert__choices_hint(name, request.names);
  END IF;
  RETURN array_position(request.names, name);
END $$;

CREATE FUNCTION @schema@.upsert__named(request @schema@.upsert__request, name text)
RETURNS @schema@.upsert__column IMMUTABLE
RETURN request.columns[array_position(request.names, name)];

-- Returns the table and its partitions. pg_partition_tree would lock them all.
CREATE FUNCTION @schema@.upsert__tree(relation oid) RETURNS oid[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
  RETURN ARRAY(
    WITH RECURSIVE tree (member) AS (
      SELECT relation UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member)
    SELECT member FROM tree);
END $$;

-- Returns the columns that a stored expression reads.
CREATE FUNCTION @schema@.upsert__reads(request @schema@.upsert__request, expression text)
RETURNS text[] STABLE
RETURN ARRAY(SELECT name FROM unnest(request.columns)
             WHERE strpos(expression, ':varattno ' || number || ' ') > 0);

-- Lists the functions that a stored expression calls, also through their default arguments.
CREATE FUNCTION @schema@.upsert__functions_in(expression text) RETURNS TABLE (id oid, volatility "char") STABLE
BEGIN ATOMIC
  WITH RECURSIVE called (id, volatility, tree) AS (
    SELECT NULL::oid, NULL::"char", expression COLLATE "C"
    UNION
    SELECT p.* FROM called, regexp_matches(tree, E'funcid (\\d+)', 'g') AS found,
      LATERAL (SELECT oid, provolatile, proargdefaults::text FROM pg_proc WHERE oid = found[1]::oid OFFSET 0) AS p)
  SELECT id, volatility FROM called WHERE id IS NOT NULL;
END;

-- Describes a column's default, or what it is generated from. A volatile default has no SQL here,
-- as only an insert may evaluate it.
CREATE FUNCTION @schema@.upsert__default(request @schema@.upsert__request,
                                         col @schema@.upsert__column, OUT sql text,
                                         OUT is_volatile boolean, OUT tree pg_node_tree)
LANGUAGE plpgsql STABLE AS $$
BEGIN
  SELECT coalesce(adbin, typdefaultbin), attidentity <> '' INTO tree, is_volatile
  FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid
    LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
  WHERE attrelid = request.relation AND attnum = col.number;
  is_volatile := is_volatile OR tree IS NOT NULL AND EXISTS (
    SELECT FROM @schema@.upsert__functions_in(tree::text) WHERE volatility = 'v');
  sql := CASE WHEN tree IS NULL OR is_volatile THEN 'NULL::' || col.base_sql
              ELSE format('(%s)::%s::%s',
                          @schema@.upsert__deparse(request.path, tree, request.relation),
                          col.type_sql, col.base_sql) END;
END $$;

CREATE FUNCTION @schema@.upsert__sources(request @schema@.upsert__request, reads text[])
RETURNS text[] LANGUAGE plpgsql STABLE AS $$
DECLARE
  sources text[] := '{}';
  col @schema@.upsert__column;
BEGIN
  FOREACH col IN ARRAY request.columns LOOP
    CONTINUE WHEN col.name <> ALL (reads);
    IF col.is_generated THEN
      sources := sources
        || @schema@.upsert__reads(request, (@schema@.upsert__default(request, col)).tree::text);
    ELSE
      sources := sources || col.name;
    END IF;
  END LOOP;
  RETURN sources;
END $$;

CREATE FUNCTION @schema@.upsert__refuse_unsupported(request @schema@.upsert__request) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  reason text;
  is_listed boolean;
BEGIN
  SELECT CASE WHEN relkind = 'f' THEN 'has foreign partitions'
              WHEN relkind = 'r' AND amhandler <> 'heap_tableam_handler'::regproc
                THEN 'is not stored as a heap'
              WHEN c.oid <> request.relation AND NOT relispartition THEN 'has inheritance children'
              WHEN EXISTS (SELECT FROM pg_rewrite WHERE ev_class = request.relation)
                THEN 'has rules' END
  INTO reason
  FROM unnest(@schema@.upsert__tree(request.relation)) AS member
    JOIN pg_class AS c ON c.oid = member LEFT JOIN pg_am AS am ON am.oid = relam
  ORDER BY 1 LIMIT 1;
  -- Anybody who may create a schema could have made a table of this name.
  IF (SELECT rolsuper AND relkind = 'r' AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
             AND 2 = (SELECT count(*) FROM pg_attribute WHERE attrelid = c.oid AND atttypid = 'name'::regtype
                                                          AND attname IN ('schema_name', 'table_name'))
      FROM pg_class AS c JOIN pg_roles AS r ON r.oid = relowner
      WHERE relname = 'hypertable' AND relnamespace = to_regnamespace('_timescaledb_catalog')) THEN
    EXECUTE 'SELECT true FROM _timescaledb_catalog.hypertable
             WHERE schema_name = $1 AND table_name = $2'
    INTO is_listed USING request.schema, request.name;
    reason := CASE WHEN is_listed THEN 'is a hypertable' ELSE reason END;
  END IF;
  IF reason IS NOT NULL THEN
    RAISE feature_not_supported USING
      MESSAGE = format('cannot upsert into table "%s" because it %s', request.name, reason);
  END IF;
  IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
    EXECUTE 'SELECT true FROM pg_dist_partition WHERE logicalrelid = $1'
    INTO is_listed USING request.relation;
    IF is_listed THEN
      PERFORM @schema@.upsert__refuse('a table of Citus');
    END IF;
  END IF;
END $$;

-- Locks the table, so that the description stays true, and checks the privileges of any call.
CREATE FUNCTION @schema@.upsert__open(request @schema@.upsert__request, row_type regtype)
RETURNS @schema@.upsert__request LANGUAGE plpgsql AS $$
DECLARE
  class record;
  is_locked boolean := false;
  col @schema@.upsert__column;
  names text[] := '{}';
BEGIN
  LOOP
    SELECT c.oid, relname, relkind, relpersistence, relhastriggers, relrowsecurity,
           (parse_ident(relnamespace::regnamespace::text))[1] AS schema,
           relhasrules OR relhassubclass OR relam <> 2 AS is_unusual
    INTO class FROM pg_class AS c WHERE c.oid = (SELECT typrelid FROM pg_type WHERE oid = row_type);
    IF NOT FOUND OR class.relkind NOT IN ('r', 'p') THEN
      RAISE wrong_object_type USING
        MESSAGE = format('target is of type %s, which is %s', row_type,
                         CASE WHEN class.relkind IN ('v', 'm') THEN 'a view'
                              ELSE 'not the row type of a table' END),
        HINT = 'Pass a value of the row type of a plain or partitioned table, such as NULL::users.';
    END IF;
    EXIT WHEN is_locked;
    -- The first read is only for the name. The weaker lock needs just the right to read.
    EXECUTE format('LOCK ONLY %s IN %s MODE', class.oid::regclass,
                   CASE WHEN NOT request.is_dry_run
                             AND has_table_privilege(class.oid, 'UPDATE, DELETE')
                             AND has_table_privilege(class.oid, 'SELECT')
                        THEN 'ROW EXCLUSIVE' ELSE 'ACCESS SHARE' END);
    is_locked := true;
  END LOOP;

  IF NOT has_table_privilege(class.oid, 'SELECT')
     OR request.locks_unchanged AND NOT has_any_column_privilege(class.oid, 'UPDATE') THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied for table ' || class.relname;
  ELSIF current_setting('transaction_read_only')::boolean AND NOT request.is_dry_run
        AND class.relpersistence <> 't' THEN
    RAISE read_only_sql_transaction USING MESSAGE = 'cannot upsert in a read-only transaction';
  END IF;

  request.relation := class.oid;
  request.schema := class.schema;
  request.name := class.relname;
  request.table_sql := format('%I.%I', class.schema, class.relname);
  request.is_partitioned := class.relkind = 'p';
  request.from_sql := CASE WHEN request.is_partitioned THEN '' ELSE 'ONLY ' END || request.table_sql;
  request.may_have_triggers := class.relhastriggers OR request.is_partitioned;
  request.has_row_security := class.relrowsecurity AND row_security_active(class.oid);
  request.columns := @schema@.upsert__columns(class.oid);
  FOREACH col IN ARRAY request.columns LOOP
    names := names || col.name;
  END LOOP;
  request.names := names;
  IF class.is_unusual OR to_regnamespace('_timescaledb_catalog') IS NOT NULL
     OR to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
    PERFORM @schema@.upsert__refuse_unsupported(request);
  END IF;
  RETURN request;
END $$;

