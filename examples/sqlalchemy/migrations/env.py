from alembic import context

from models import engine

with engine.begin() as connection:
    context.configure(connection)
    context.run_migrations()
