-- Lists what plpgsql_check finds in the functions of the plain-SQL edition.
CREATE EXTENSION IF NOT EXISTS plpgsql_check;
CREATE TABLE IF NOT EXISTS sample (id int PRIMARY KEY);

SELECT proname, lineno, message
FROM pg_proc AS p JOIN pg_language AS l ON l.oid = prolang,
  plpgsql_check_function_tb(p.oid, anyelememttype => 'sample', fatal_errors => false, extra_warnings => false)
WHERE lanname = 'plpgsql' AND starts_with(proname, 'upsert_')
  -- It cannot follow rows as OUT parameters, RETURN QUERY EXECUTE, or the record in an argument.
  AND message !~ 'composite OUT variable|maybe unmodified|wrong record type supplied in RETURN NEXT'
  AND (proname, sqlstate) <> ('upsert__read_data', '55000')
  -- It takes a literal such as '{}' for text.
  AND coalesce(detail, '') NOT LIKE 'cast "text" value to %'
  -- Only the type of this parameter counts, and those tables belong to other extensions.
  AND message !~ 'unused parameter "blank"|_timescaledb_catalog|pg_dist_partition'
ORDER BY 1, 2;
