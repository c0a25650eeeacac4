"""A Citus coordinator and two workers on loopback."""

import contextlib
from collections.abc import Iterator, Mapping

from support import Database, Server
from support.database import connect

SETTINGS = {"shared_preload_libraries": "citus", "listen_addresses": "127.0.0.1",
            "citus.node_conninfo": "sslmode=disable", "citus.shard_count": 8,
            "citus.distributed_deadlock_detection_factor": 1}


def require_citus() -> None:
    with Database(extension=False) as database:
        if not database.connect().execute(
                "SELECT FROM pg_available_extensions WHERE name = 'citus'").rowcount:
            raise SystemExit("This PostgreSQL installation has no Citus. "
                             "Set PG_CONFIG to the pg_config of one that has.")


@contextlib.contextmanager
def cluster(settings: Mapping[str, object] = {}) -> Iterator[Database]:
    """Gives a database on the coordinator that has both extensions."""
    require_citus()
    with contextlib.ExitStack() as stack:
        coordinator, *workers = [stack.enter_context(Server({**SETTINGS, **settings}))
                                 for _ in range(3)]
        database = coordinator.database(extension=False)
        admin = stack.enter_context(connect(database.env))
        admin.execute("CREATE EXTENSION citus")
        admin.execute("SELECT citus_set_coordinator_host('127.0.0.1', %s)", [coordinator.port])
        for worker in workers:
            with worker.connect() as connection:
                connection.execute(f"CREATE DATABASE {database.name}")
            with worker.connect(dbname=database.name) as connection:
                connection.execute("CREATE EXTENSION citus")
            admin.execute("SELECT citus_add_node('127.0.0.1', %s)", [worker.port])
        admin.execute("CREATE EXTENSION article_upsert")
        yield database
