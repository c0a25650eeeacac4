-- `drizzle-kit generate` does not write the first statement: add it by hand.
CREATE EXTENSION IF NOT EXISTS article_upsert;

CREATE TYPE plan AS ENUM ('free', 'pro');

CREATE TABLE users (
    id      bigserial PRIMARY KEY,
    sso_id  text UNIQUE,
    email   text UNIQUE,
    name    text,
    avatar  bytea,
    credits bigint NOT NULL DEFAULT 0,
    balance numeric(30, 10),
    seen_at timestamptz,
    born    date,
    plan    plan NOT NULL DEFAULT 'free',
    tags    text[] NOT NULL DEFAULT '{}',
    prefs   jsonb
);
