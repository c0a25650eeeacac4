"""What the Python tests share. They run under scripts/with-server."""

from .case import DatabaseTest
from .database import Database
from .paths import TOP
from .server import Server

__all__ = ["Database", "DatabaseTest", "Server", "TOP"]
