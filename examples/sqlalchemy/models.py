import enum

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import declarative_base

engine = sa.create_engine("postgresql+psycopg2://", future=True)


class Plan(enum.Enum):
    free = 1
    pro = 2


class User(declarative_base()):
    __tablename__ = "users"

    id = sa.Column(sa.BigInteger, primary_key=True)
    sso_id = sa.Column(sa.Text, unique=True)
    email = sa.Column(sa.Text, unique=True)
    name = sa.Column(sa.Text)
    avatar = sa.Column(sa.LargeBinary)
    credits = sa.Column(sa.BigInteger, nullable=False, server_default="0")
    balance = sa.Column(sa.Numeric(30, 10))
    seen_at = sa.Column(sa.DateTime(timezone=True))
    born = sa.Column(sa.Date)
    plan = sa.Column(sa.Enum(Plan), nullable=False, server_default="free")
    tags = sa.Column(ARRAY(sa.Text), nullable=False, server_default="{}")
    prefs = sa.Column(JSONB(none_as_null=True))
