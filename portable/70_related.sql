CREATE FUNCTION @schema@.upsert__related_fields(request @schema@.upsert__request) RETURNS text[] RETURN '{}'::text[];
CREATE FUNCTION @schema@.upsert__with_relations(request @schema@.upsert__request) RETURNS @schema@.upsert__request
LANGUAGE plpgsql AS $$
BEGIN
  PERFORM @schema@.upsert__refuse('a related table');
END $$;

