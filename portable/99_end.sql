$article_upsert_script$;
  home constant text := pg_catalog.quote_ident(pg_catalog.current_schema());
  path constant text := pg_catalog.current_setting('search_path');
  private text;
BEGIN
  PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
  IF current_setting('server_version_num')::int < 140000 THEN
    RAISE feature_not_supported USING MESSAGE = 'article_upsert needs PostgreSQL 14 or later';
  ELSIF EXISTS (SELECT FROM pg_extension WHERE extname = 'article_upsert') THEN
    RAISE duplicate_object USING
      MESSAGE = 'extension "article_upsert" is already installed in this database',
      HINT = 'Keep the extension, which has all that this script has, or drop it first.';
  ELSIF home IS NULL OR starts_with(home, 'pg_') THEN
    RAISE invalid_schema_name USING
      MESSAGE = 'no schema has been selected to install article_upsert in',
      HINT = 'Put the schema first on the search_path.';
  ELSIF NOT has_schema_privilege(home::regnamespace, 'CREATE') THEN
    RAISE insufficient_privilege USING MESSAGE = 'permission denied for schema ' || home,
      HINT = 'Put a schema in which you may create objects first on the search_path.';
  ELSIF home ~ E'[''$%\\\\]' THEN
    -- The name goes into string literals and templates.
    RAISE invalid_schema_name USING
      MESSAGE = format('cannot install article_upsert in schema %s', home),
      HINT = E'Choose a schema whose name has none of the characters '' $ % \\.';
  END IF;

  EXECUTE replace(script, '@' || 'schema@', home);

  -- The private functions have their caller's rights, so the grants on the others are what counts.
  SELECT string_agg(oid::regprocedure::text, ', ') INTO private FROM pg_proc
  WHERE pronamespace = home::regnamespace AND starts_with(proname, 'upsert__') AND prokind = 'f';
  EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', private);
  PERFORM set_config('search_path', path, true);
END $article_upsert$;
