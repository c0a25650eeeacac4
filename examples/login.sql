-- A login in one call: find the user by either key, count the visit, and keep the latest time.
\set ON_ERROR_STOP on

CREATE TABLE users (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sso_id    text UNIQUE,
    email     text UNIQUE,
    logins    integer NOT NULL,
    last_seen timestamp NOT NULL
);

PREPARE log_in (text, text, timestamp) AS
SELECT action, (new).*, changed
FROM upsert(NULL::users,
            jsonb_build_object('sso_id', $1, 'email', $2, 'logins', 1, 'last_seen', $3),
            '{sso_id,email}',
            '{"columns": {"logins": "add", "last_seen": "greatest"}, "skip_nulls": true}');

\echo 'Ann logs in with her email for the first time.'
EXECUTE log_in(NULL, 'ann@example.com', '2026-03-01 09:00');

\echo 'She comes back through single sign-on: the email finds her, and the row gains the id.'
EXECUTE log_in('sso-7', 'ann@example.com', '2026-03-03 09:00');

\echo 'A login with her new address is reported late: it counts, but last_seen does not go back.'
EXECUTE log_in('sso-7', 'ann.b@example.com', '2026-03-02 09:00');
