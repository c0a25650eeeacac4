CREATE TABLE contacts (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    crm_id     text UNIQUE,
    email      text CHECK (email LIKE '%_@_%'),
    phone      text,
    name       text NOT NULL,
    born       date,
    notes      text,  -- ours: the file does not have it
    deleted_at timestamptz
);
CREATE UNIQUE INDEX ON contacts (lower(email)) WHERE deleted_at IS NULL;
CREATE UNIQUE INDEX ON contacts (phone) WHERE deleted_at IS NULL;

INSERT INTO contacts (crm_id, email, phone, name, born, notes, deleted_at) VALUES
    ('C1', 'ann@example.test', '555-01', 'Ann', '1990-03-04', NULL,            NULL),
    (NULL, 'bob@example.test', NULL,     'Bob', NULL,         'Met at a fair', NULL),
    ('C3', 'cat@example.test', '555-03', 'Cat', '1985-11-12', NULL,            NULL),
    ('C4', 'dan@example.test', '555-04', 'Dan', NULL,         NULL,            NULL),
    ('C5', 'eve@example.test', NULL,     'Eve', NULL,         'Owes us lunch', '2026-01-01'),
    ('C6', 'fay@example.test', '555-06', 'Fay', NULL,         NULL,            NULL),
    ('C7', 'gil@example.test', NULL,     'Gil', '1979-02-28', NULL,            NULL),
    ('C8', 'hal@example.test', NULL,     'Hal', NULL,         NULL,            NULL);
