-- The tables and rows that the examples start from.
CREATE EXTENSION IF NOT EXISTS article_upsert;

CREATE TABLE articles (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    external_key text NOT NULL UNIQUE,
    slug         text NOT NULL UNIQUE,
    title        text NOT NULL
);
INSERT INTO articles (external_key, slug, title) VALUES
    ('feed-101', 'blue-notes',  'Blue notes'),
    ('feed-202', 'green-notes', 'Green notes');

CREATE TABLE school_configs (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope text  NOT NULL,
    kind  text  NOT NULL,
    value jsonb NOT NULL DEFAULT '{}',
    UNIQUE (scope, kind)
);
INSERT INTO school_configs (scope, kind, value) VALUES
    ('school', 'display_settings', '{"editorDayCutover": "04:00"}');
