"""Usage: migrate.py django|alembic|psycopg. Installs as that library's migration would."""

import sys


def with_django():
    import django_models  # noqa: F401
    from django.db import connection, migrations

    from article_upsert.django import install

    class Migration(migrations.Migration):
        operations = [install()]

    with connection.schema_editor() as editor:
        Migration("0001", "tests").apply(migrations.state.ProjectState(), editor)


def with_alembic():
    import sqlalchemy
    from alembic.migration import MigrationContext
    from alembic.operations import Operations

    from article_upsert.sqlalchemy import install

    for driver in ("psycopg", "psycopg2"):
        with sqlalchemy.create_engine(f"postgresql+{driver}://").begin() as connection:
            install(Operations(MigrationContext.configure(connection)).get_bind())


def with_psycopg():
    import psycopg

    from article_upsert.psycopg import install

    with psycopg.connect() as connection:
        install(connection)


globals()[f"with_{sys.argv[1]}"]()
