-- Executes :call. Reports a key conflict, tries again after a lost race, and stops at other errors.
\set ON_ERROR_STOP off
EXECUTE :call;
\set ON_ERROR_STOP on

SELECT :'SQLSTATE' = '23U01' AS conflict, :'SQLSTATE' = '40001' AS lost_race, :ERROR AS failed \gset
\if :conflict
    \echo ARTICLE_KEY_CONFLICT
\elif :lost_race
    \ir execute.sql
\elif :failed
    DO $$ BEGIN RAISE 'stopped by the error above'; END $$;
\endif
