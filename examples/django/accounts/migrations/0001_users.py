from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.operations import CreateExtension
from django.db import migrations, models

from accounts.models import PlanField


class Migration(migrations.Migration):
    initial = True
    operations = [
        CreateExtension("article_upsert"),
        migrations.RunSQL("CREATE TYPE plan AS ENUM ('free', 'pro')", "DROP TYPE plan"),
        migrations.CreateModel("User", options={"db_table": "users"}, fields=[
            ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False,
                                       verbose_name="ID")),
            ("sso_id", models.TextField(unique=True, null=True)),
            ("email", models.TextField(unique=True, null=True)),
            ("name", models.TextField(null=True)),
            ("avatar", models.BinaryField(null=True)),
            ("credits", models.BigIntegerField(default=0)),
            ("balance", models.DecimalField(max_digits=30, decimal_places=10, null=True)),
            ("seen_at", models.DateTimeField(null=True)),
            ("born", models.DateField(null=True)),
            ("plan", PlanField(choices=[("free", "Free"), ("pro", "Pro")], default="free")),
            ("tags", ArrayField(models.TextField(), default=list)),
            ("prefs", models.JSONField(null=True)),
        ]),
    ]
