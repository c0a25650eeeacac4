#!/bin/bash
# Two connections save different keys of one settings document at once. Run it after schema.sql.
set -euo pipefail

sql() {
    psql --no-psqlrc --quiet --tuples-only --no-align --field-separator=" " -v ON_ERROR_STOP=on "$@"
}

# Waits up to a minute for a query to return true.
await() {
    for _ in {1..600}; do
        [[ $(sql -c "$1") == t ]] && return
        sleep 0.1
    done
    return 1
}
here="SELECT count(*) > 0 FROM pg_stat_activity WHERE datname = current_database()"

{
    echo "BEGIN; SELECT 'A saves:',
          merge_config_key('school', 'display_settings', 'assignmentDeadlineFormat', '\"date\"');"
    # A holds its transaction open until B has run into it.
    await "$here AND application_name = 'B' AND wait_event_type = 'Lock'"
    echo "SELECT 'B is waiting; A commits.'; COMMIT;"
} | PGAPPNAME=A sql &

await "$here AND application_name = 'A' AND state = 'idle in transaction' AND query ~ 'saves'"
PGAPPNAME=B sql -c "SELECT 'B saves:',
    merge_config_key('school', 'display_settings', 'signageDesign', '\"dark\"')"
wait $!

sql -c "SELECT 'Stored: ', value FROM school_configs"
