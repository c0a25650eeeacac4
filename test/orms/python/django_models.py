"""Configures Django, and holds its models."""

import os
import sys
import uuid

import django
import psycopg
from django.conf import settings
from django.db import models

# Django takes psycopg 2 only if it cannot import psycopg 3.
if os.environ.get("DJANGO_DRIVER") == "psycopg2":
    sys.modules["psycopg"] = None
    from django.db.backends.postgresql import base
    assert not base.is_psycopg3
    sys.modules["psycopg"] = psycopg


class Router:
    def db_for_read(self, model, **hints):
        return "replica"


primary = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
settings.configure(
    DATABASES={"default": primary, "replica": {
        **primary, "OPTIONS": {"options": "-c default_transaction_read_only=on"}}},
    DATABASE_ROUTERS=[Router()], TIME_ZONE="Asia/Tokyo", USE_TZ=True,
    DEFAULT_AUTO_FIELD="django.db.models.BigAutoField")
django.setup()

from django.contrib.postgres.fields import ArrayField, DateRangeField, HStoreField  # noqa: E402


def table(name, **options):
    return type("Meta", (), {"app_label": "tests", "db_table": f'"app"."{name}"', **options})


class Plan(models.TextChoices):
    FREE = "free"
    PRO = "professional"


class Reversed(models.TextField):
    """Stands for a field that encrypts."""

    def get_prep_value(self, value):
        return value and value[::-1]

    def from_db_value(self, value, expression, connection):
        return value and value[::-1]


class InSql(models.TextField):
    def get_placeholder(self, value, compiler, connection):
        return "upper(%s)"


class User(models.Model):
    sso = models.TextField(unique=True, null=True)
    email = models.EmailField(unique=True, null=True)
    name = models.TextField(null=True)
    nick = Reversed(db_column="Nick Name", unique=True, null=True)
    action = models.TextField(null=True)
    avatar = models.BinaryField(null=True)
    credits = models.BigIntegerField(db_default=0)
    balance = models.DecimalField(max_digits=30, decimal_places=10, null=True)
    ratio = models.FloatField(null=True)
    seen = models.DateTimeField(null=True)
    wall = models.DateTimeField(null=True)
    born = models.DateField(null=True)
    plan = models.TextField(choices=Plan, null=True)
    tags = ArrayField(models.TextField(null=True), null=True)
    prefs = models.JSONField(null=True)
    days = ArrayField(models.DateField(), null=True)
    blobs = ArrayField(models.BinaryField(), null=True)
    pause = models.DurationField(null=True)
    token = models.UUIDField(null=True)
    stay = DateRangeField(null=True)
    Meta = table("users")


class Admin(User):
    Meta = table("admins")


class UserProxy(User):
    class Meta:
        app_label, proxy = "tests", True


class Note(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    slug = models.SlugField(unique=True, null=True)
    title = models.TextField(default="Untitled")
    color = models.TextField(null=True, default="red")
    updated = models.DateTimeField(auto_now=True)
    Meta = table("notes")


class Customer(models.Model):
    email = Reversed(db_column="Mail", unique=True)
    Meta = table("customers")


class Order(models.Model):
    number = models.TextField(unique=True)
    customer = models.ForeignKey(Customer, models.PROTECT, null=True, db_column="Customer")
    Meta = table("orders")


class Line(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    order = models.ForeignKey(Order, models.CASCADE, db_column="Order", related_name="lines")
    sku = models.TextField()
    qty = models.IntegerField(db_column="Qty", null=True)
    due = models.DateField(null=True)
    Meta = table("lines")


class Tag(models.Model):
    name = models.TextField(db_column="Label", unique=True)
    Meta = table("tags")


class OrderTag(models.Model):
    pk = models.CompositePrimaryKey("order_id", "tag_id")
    order = models.ForeignKey(Order, models.CASCADE, db_column="Order")
    tag = models.ForeignKey(Tag, models.CASCADE, db_column="Tag")
    place = models.IntegerField(null=True)
    Meta = table("order_tags")


class Product(models.Model):
    """Django makes this table itself."""

    code = models.CharField(max_length=20, blank=True)
    barcode = models.CharField(max_length=20, unique=True, null=True)
    label = models.CharField(max_length=20)
    price = models.IntegerField(db_default=10)
    double = models.GeneratedField(expression=models.F("price") * 2, db_persist=True,
                                   output_field=models.IntegerField())
    created = models.DateField(auto_now_add=True)
    gone = models.BooleanField(default=False)
    address = models.GenericIPAddressField(null=True)
    extras = HStoreField(null=True)
    manual = models.FileField(null=True)
    shout = InSql(null=True)
    Meta = table("products", constraints=[
        models.UniqueConstraint(models.functions.Lower("code"), name="products_code")])
