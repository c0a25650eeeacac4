"""python3 main.py    (connects through the PG* variables; needs an empty database)"""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy.orm import Session

from models import Plan, User, engine
from upsert import KeyConflict, Result, upsert

KEYS = ["sso_id", "email"]


def show(results: list[Result]) -> None:
    for action, user, error in results:
        print(action, user.email if user else error["code"])


config = Config()
config.set_main_option("script_location", str(Path(__file__).parent / "migrations"))
command.upgrade(config, "head")

with Session(engine) as session:
    ann = User(email="ann@example.com", name="Ann", avatar=b"\x00\xff\\", credits=9007199254740993,
               balance=Decimal("12345678901234567890.0123456789"),
               seen_at=datetime.fromisoformat("2026-03-01 09:00:00.123456+09:00"),
               born=date(1990, 1, 1), plan=Plan.pro, tags=["a,b", 'say "hi"', "NULL"],
               prefs={"theme": "dark", "sizes": [1, 2]})
    show(upsert(session, [ann], KEYS))

    # Ann gains an id and loses her name. Her other attributes are not set, and so they stay.
    batch = [User(email="ann@example.com", sso_id="sso-1", name=None),
             User(email="bob@example.com", sso_id="sso-2", name="Bob")]
    show(upsert(session, batch, KEYS))

    gift = User(email="ann@example.com", credits=2)
    show(upsert(session, [gift], KEYS, columns={"credits": "add"}))
    [(_, saved, _)] = upsert(session, [gift], KEYS, columns={"credits": "add"})
    stored = session.execute(User.__table__.select().order_by("id")).mappings().first()
    assert {name: getattr(saved, name) for name in stored} == dict(stored)
    session.commit()

    mixed_up = User(email="ann@example.com", sso_id="sso-2")
    show(upsert(session, [mixed_up], KEYS, max_rejects=1))
    try:
        upsert(session, [mixed_up], KEYS)
    except KeyConflict as conflict:
        session.rollback()
        print("KeyConflict:", conflict)
