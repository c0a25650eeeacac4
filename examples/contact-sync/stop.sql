-- Fails, and so writes nothing, if :problem is not empty.
SELECT :'problem' <> '' AS has_problem \gset
\if :has_problem
    \set VERBOSITY terse
    SELECT format('DO %L', format('BEGIN RAISE USING MESSAGE = %L; END', :'file' || ' ' || :'problem')) \gexec
\endif
