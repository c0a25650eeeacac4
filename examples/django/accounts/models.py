from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper


class Plan(models.TextChoices):
    FREE = "free"
    PRO = "pro"


class PlanField(models.TextField):
    def db_type(self, connection: BaseDatabaseWrapper) -> str:
        return "plan"


class User(models.Model):
    sso_id = models.TextField(unique=True, null=True)
    email = models.TextField(unique=True, null=True)
    name = models.TextField(null=True)
    avatar = models.BinaryField(null=True)
    credits = models.BigIntegerField(default=0)
    balance = models.DecimalField(max_digits=30, decimal_places=10, null=True)
    seen_at = models.DateTimeField(null=True)
    born = models.DateField(null=True)
    plan = PlanField(choices=Plan.choices, default=Plan.FREE)
    tags = ArrayField(models.TextField(), default=list)
    prefs = models.JSONField(null=True)

    class Meta:
        db_table = "users"
