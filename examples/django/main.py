"""python3 main.py    (connects through the PG* variables; needs an empty database)"""

import os
from datetime import date, datetime
from decimal import Decimal

import django
from django.core.management import call_command

from upsert import KeyConflict, Result, upsert

KEYS = ["sso_id", "email"]


def show(results: list[Result]) -> None:
    for action, user, error in results:
        print(action, user.email if user else error["code"])


def main() -> None:
    from accounts.models import Plan, User  # only after django.setup()

    ann = User(email="ann@example.com", name="Ann", avatar=b"\x00\xff\\", credits=9007199254740993,
               balance=Decimal("12345678901234567890.0123456789"),
               seen_at=datetime.fromisoformat("2026-03-01 09:00:00.123456+09:00"),
               born=date(1990, 1, 1), plan=Plan.PRO, tags=["a,b", 'say "hi"', "NULL"],
               prefs={"theme": "dark", "sizes": [1, 2]})
    show(upsert([ann], KEYS, ["name"]))

    # Ann gains an id and loses her name. Her other fields are not listed, and so they stay.
    batch = [User(email="ann@example.com", sso_id="sso-1", name=None),
             User(email="bob@example.com", sso_id="sso-2", name="Bob")]
    show(upsert(batch, KEYS, ["sso_id", "name"]))

    gift = User(email="ann@example.com", credits=2)
    show(upsert([gift], KEYS, [], columns={"credits": "add"}))
    [(_, saved, _)] = upsert([gift], KEYS, [], columns={"credits": "add"})
    stored = User.objects.values().get(email="ann@example.com")
    assert {field: getattr(saved, field) for field in stored} == stored

    mixed_up = User(email="ann@example.com", sso_id="sso-2")
    show(upsert([mixed_up], KEYS, ["sso_id"], max_rejects=1))
    try:
        upsert([mixed_up], KEYS, ["sso_id"])
    except KeyConflict as conflict:
        print("KeyConflict:", conflict)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "settings"
    django.setup()
    call_command("migrate", verbosity=0)
    main()
