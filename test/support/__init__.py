"""What the Python tests share. They run under scripts/with-server."""

from .case import DatabaseTest
from .database import IS_PORTABLE, PSQL, Database, run
from .paths import EXAMPLES, SCRIPTS, TOP
from .server import AS_SERVER_USER, Server, free_port
from .waiting import wait_until

__all__ = ["AS_SERVER_USER", "Database", "DatabaseTest", "EXAMPLES", "IS_PORTABLE", "PSQL",
           "SCRIPTS", "Server", "TOP", "free_port", "run", "wait_until"]
