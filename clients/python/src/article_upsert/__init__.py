"""Upsert on several unique keys, and sync tables, in PostgreSQL.

Import `upsert` and `sync_table` from the module for your library: `article_upsert.psycopg`,
`article_upsert.django` or `article_upsert.sqlalchemy`.
"""

from importlib import resources

from .errors import DuplicateInput, KeyConflict, SetOnceViolation, TooManyDeletes, UpsertError
from .options import Children, Keys, Lookup, SyncOptions, UpsertOptions
from .results import Action, Reject, Result

__all__ = ["Action", "Children", "DuplicateInput", "KeyConflict", "Keys", "Lookup", "Reject",
           "Result", "SetOnceViolation", "SyncOptions", "TooManyDeletes", "UpsertError",
           "UpsertOptions", "install_sql"]


def install_sql() -> str:
    """One statement that installs or updates whichever edition the server allows."""
    return resources.files(__name__).joinpath("install.sql").read_text("utf-8")
