import enum
import uuid
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy import orm
from sqlalchemy.dialects import postgresql as pg
from sqlalchemy.ext.mutable import MutableDict
from sqlalchemy.orm import Mapped, mapped_column


class Base(orm.DeclarativeBase):
    metadata = sa.MetaData(schema="app")


class Plan(enum.Enum):
    free = 1
    professional = 2


class Reversed(sa.TypeDecorator):
    """Stands for a type that encrypts."""

    impl, cache_ok = sa.Text, True

    def process_bind_param(self, value, dialect):
        return value and value[::-1]

    process_result_value = process_bind_param


class InSql(sa.TypeDecorator):
    impl, cache_ok = sa.Text, True

    def bind_expression(self, value):
        return sa.func.upper(value)


class User(Base):
    __tablename__ = "users"
    id = mapped_column(sa.BigInteger, primary_key=True)
    sso = mapped_column(sa.Text, unique=True)
    email = mapped_column(sa.Text, unique=True)
    name = mapped_column(sa.Text)
    nick = mapped_column("Nick Name", Reversed, unique=True)
    action = mapped_column(sa.Text)
    avatar = mapped_column(sa.LargeBinary)
    credits = mapped_column(sa.BigInteger, nullable=False, server_default="0")
    balance = mapped_column(sa.Numeric(30, 10))
    ratio = mapped_column(sa.Double)
    seen = mapped_column(sa.DateTime(timezone=True))
    wall = mapped_column(sa.DateTime)
    born = mapped_column(sa.Date)
    plan = mapped_column(sa.Enum(Plan, name="plan", schema="app"))
    tags = mapped_column(pg.ARRAY(sa.Text))
    prefs = mapped_column(pg.JSONB)
    days = mapped_column(pg.ARRAY(sa.Date))
    blobs = mapped_column(pg.ARRAY(sa.LargeBinary))
    pause = mapped_column(sa.Interval)
    token = mapped_column(sa.Uuid)
    stay = mapped_column(pg.DATERANGE)
    loud_name = orm.column_property(sa.func.upper(name))


class Note(orm.MappedAsDataclass, Base):
    __tablename__ = "notes"
    slug: Mapped[str | None] = mapped_column(unique=True)
    id: Mapped[uuid.UUID] = mapped_column(primary_key=True, default_factory=uuid.uuid4)
    title: Mapped[str] = mapped_column(default="Untitled")
    color: Mapped[str | None] = mapped_column(default="red")
    updated: Mapped[datetime] = mapped_column(sa.DateTime(timezone=True), init=False,
                                              insert_default=sa.func.now(), onupdate=sa.func.now())


class Customer(Base):
    __tablename__ = "customers"
    id = mapped_column(sa.Integer, primary_key=True)
    email = mapped_column("Mail", Reversed, unique=True)


class Order(Base):
    __tablename__ = "orders"
    id = mapped_column(sa.Integer, primary_key=True)
    number = mapped_column(sa.Text, unique=True)
    customer_id = mapped_column("Customer", sa.ForeignKey(Customer.id))
    customer = orm.relationship(Customer)
    lines = orm.relationship("Line", order_by="Line.sku")


class Line(Base):
    __tablename__ = "lines"
    id = mapped_column(sa.Uuid, primary_key=True, default=uuid.uuid4)
    order_id = mapped_column("Order", sa.ForeignKey(Order.id))
    sku = mapped_column(sa.Text)
    qty = mapped_column("Qty", sa.Integer)
    due = mapped_column(sa.Date)


class Tag(Base):
    __tablename__ = "tags"
    id = mapped_column(sa.Integer, primary_key=True)
    name = mapped_column("Label", sa.Text, unique=True)


class OrderTag(Base):
    __tablename__ = "order_tags"
    order_id = mapped_column("Order", sa.ForeignKey(Order.id), primary_key=True)
    tag_id = mapped_column("Tag", sa.ForeignKey(Tag.id), primary_key=True)
    place = mapped_column(sa.Integer)


# SQLAlchemy makes the tables of the rest itself.
class Person(Base):
    __tablename__ = "people"
    id = mapped_column(sa.Integer, primary_key=True)
    name = mapped_column(sa.Text, unique=True)
    kind = mapped_column(sa.Text, nullable=False)
    __mapper_args__ = {"polymorphic_on": kind, "polymorphic_identity": "person"}


class Manager(Person):
    budget = mapped_column(sa.Integer)
    __mapper_args__ = {"polymorphic_identity": "manager"}


class Engineer(Person):
    __tablename__ = "engineers"
    id = mapped_column(sa.ForeignKey(Person.id), primary_key=True)
    __mapper_args__ = {"polymorphic_identity": "engineer"}


class Page(Base):
    __tablename__ = "pages"
    path = mapped_column(sa.Text, primary_key=True)
    body = mapped_column(MutableDict.as_mutable(pg.JSONB))
    shout = mapped_column(InSql)
    version = mapped_column(sa.Integer, nullable=False)
    __mapper_args__ = {"version_id_col": version}


class Link(Base):
    __tablename__ = "links"
    url = mapped_column(sa.Text, primary_key=True)
    text = mapped_column(sa.Text, default=lambda context: context.get_current_parameters()["url"])
    code = mapped_column(sa.Uuid, default=sa.func.gen_random_uuid())
