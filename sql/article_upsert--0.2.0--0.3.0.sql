\echo Use "ALTER EXTENSION article_upsert UPDATE" to load this file. \quit
