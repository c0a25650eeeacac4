CREATE EXTENSION IF NOT EXISTS article_upsert;

CREATE TABLE contacts (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    crm_id     text UNIQUE,
    email      text,
    phone      text UNIQUE,
    name       text NOT NULL,
    attrs      jsonb NOT NULL DEFAULT '{}',
    src_ts     timestamptz,
    deleted_at timestamptz
);
CREATE UNIQUE INDEX ON contacts (lower(email)) WHERE deleted_at IS NULL;

INSERT INTO contacts (crm_id, email, phone, name, attrs, src_ts, deleted_at) VALUES
    ('C1', 'ann@example.test',  '555-01', 'Ann',  '{"prefs": {"tz": "UTC"}}', '2026-12-01', NULL),
    (NULL, 'bob@example.test',  NULL,     'Bob',  '{}', NULL,         NULL),
    ('C3', 'cat@example.test',  '555-03', 'Cat',  '{}', '2026-12-01', NULL),
    ('C4', 'dan@example.test',  '555-04', 'Dan',  '{}', '2026-12-01', NULL),
    ('C5', 'gone@example.test', NULL,     'Gone', '{}', '2026-12-01', '2026-01-01'),
    ('C6', 'eve@example.test',  NULL,     'Eve',  '{}', '2026-12-01', NULL);
