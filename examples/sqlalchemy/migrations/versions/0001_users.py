"""Create the extension and the users."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY, JSONB

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("CREATE EXTENSION IF NOT EXISTS article_upsert")
    op.create_table(
        "users",
        sa.Column("id", sa.BigInteger, primary_key=True),
        sa.Column("sso_id", sa.Text, unique=True),
        sa.Column("email", sa.Text, unique=True),
        sa.Column("name", sa.Text),
        sa.Column("avatar", sa.LargeBinary),
        sa.Column("credits", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("balance", sa.Numeric(30, 10)),
        sa.Column("seen_at", sa.DateTime(timezone=True)),
        sa.Column("born", sa.Date),
        sa.Column("plan", sa.Enum("free", "pro", name="plan"), nullable=False,
                  server_default="free"),
        sa.Column("tags", ARRAY(sa.Text), nullable=False, server_default="{}"),
        sa.Column("prefs", JSONB))
