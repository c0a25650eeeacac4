-- Refuses the links with which a row could be taken for missing, or for another parent's.

CREATE FUNCTION @schema@.upsert__equality_of(relation oid, name text, OUT family oid, OUT base oid, OUT loose_collation oid)
STABLE
BEGIN ATOMIC
  SELECT (SELECT opcfamily FROM pg_opclass JOIN pg_am AS am ON am.oid = opcmethod
          WHERE opcdefault AND amname = 'btree'
            AND opcintype = CASE WHEN type = 'varchar'::regtype THEN 'text'::regtype ELSE type END),
         type, (SELECT oid FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)
  FROM pg_attribute, @schema@.upsert__base(atttypid) AS type WHERE attrelid = relation AND attname = name;
END;

CREATE FUNCTION @schema@.upsert__require_same_equality(parents oid, referenced text, children oid, name text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  parent constant record := @schema@.upsert__equality_of(parents, referenced);
  child constant record := @schema@.upsert__equality_of(children, name);
BEGIN
  IF parent.loose_collation IS DISTINCT FROM child.loose_collation OR parent.family IS DISTINCT FROM child.family
     AND NOT (parent.base = 'numeric'::regtype AND child.base = ANY ('{int2,int4,int8}'::regtype[])) THEN
    RAISE feature_not_supported USING
      MESSAGE = format('column "%s" of table %s does not compare as the column that it refers to', name, children::regclass),
      DETAIL = 'The children of one parent could be taken for another''s.',
      HINT = format('Give it the type and collation of column "%s" of table %s.', referenced, parents::regclass);
  END IF;
END $$;

-- Each of two lists would take the rows of the other for missing, unless it says which rows are its own.
CREATE FUNCTION @schema@.upsert__refuse_rival_lists(lists jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM @schema@.upsert__fail('22023', format('lists "%s" would delete each other''s rows', string_agg(link->>'field', '" and "')),
                                NULL, 'Send one list, or let "only_if" say which rows belong to each.')
  FROM jsonb_array_elements(lists) AS link GROUP BY link->'request'->'relation', link->'label'
  HAVING count(*) > 1 AND bool_or(NOT link->'request'->'options' @> '{"delete": false}'
                                  AND NOT link->'request'->'options' ?| '{only_if,unless}');
END $$;

-- A sync plans all writes to its table in advance, and its inner calls must not spoil that.
CREATE FUNCTION @schema@.upsert__refuse_writes_behind_plan(request @schema@.upsert__request, relations jsonb, is_top boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  own constant text := @schema@.upsert__root(request.relation);
  list jsonb;
BEGIN
  IF EXISTS (SELECT FROM jsonb_array_elements(relations->'lookup') AS link
             WHERE link->>'root' = own AND (is_top OR link->'inserts' = 'true')) THEN
    RAISE feature_not_supported USING MESSAGE = format('a sync cannot look up rows of its own table "%s"', request.name),
      HINT = 'Make two calls: sync the rows without that field, and then upsert them with the lookup.';
  END IF;
  FOR list IN SELECT jsonb_array_elements(relations->'children') LOOP
    -- The scope must leave the children out, which a tenant's id that parent and child share does not.
    IF list->>'root' = own AND NOT request.options @> '{"delete": false}' AND NOT EXISTS (
      SELECT FROM unnest(@schema@.upsert__names(list->'columns'), @schema@.upsert__names(list->'referenced')) AS k (name, referenced)
      WHERE name <> referenced AND request.scope ? name) THEN
      RAISE feature_not_supported USING
        MESSAGE = format('a sync of table "%s" would delete the children that it writes there', request.name),
        HINT = 'Sync only the top rows, with a null for the foreign key in "scope".';
    END IF;
    PERFORM @schema@.upsert__refuse_writes_behind_plan(request, list->'request'->'relations', false);
  END LOOP;
END $$;

-- Says whether writing one family can change the lists of another: whether the tables have foreign keys
-- among them besides the edges of their tree.
CREATE FUNCTION @schema@.upsert__can_families_meet(request @schema@.upsert__request) RETURNS boolean STABLE
RETURN EXISTS (
  SELECT FROM jsonb_path_query(request.relations, '$.children[*].needs[*]') AS needed
  WHERE needed #>> '{}' = @schema@.upsert__root(request.relation)::text
     OR jsonb_path_query_array(request.relations, '$.**.children[*].root') @> needed);

