"""Further private servers, for tests that crash, replicate, upgrade or shard one."""

import shutil
import socket
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import psycopg

from .database import Database, connect, run
from .paths import SCRIPTS

AS_SERVER_USER = SCRIPTS / "as-server-user"


class Server:
    """A running server. As a context manager it stops and deletes itself.

    settings: lines for postgresql.conf. With `listen_addresses` it also takes TCP, on `port`.
    bindir: its programs; by default those of scripts/with-server, which have the extension.
    standby_of: makes it a streaming standby of that server.
    """

    def __init__(self, settings: Mapping[str, object] = {}, bindir: Path | None = None,
                 standby_of: "Server | None" = None) -> None:
        self.bindir = bindir or Path(shutil.which("postgres")).parent
        self.directory = Path(run(AS_SERVER_USER, "mktemp", "-d",
                                  "/tmp/article_upsert.XXXXXX").strip())
        self.data = self.directory / "data"
        self.log = self.directory / "log"
        self.port = free_port()
        self.env = {"PGHOST": str(self.directory), "PGPORT": str(self.port),
                    "PGUSER": "postgres", "PGDATABASE": "postgres"}
        try:
            self._create(standby_of)
            self.configure({"listen_addresses": "", "unix_socket_directories": self.directory,
                            "port": self.port, "fsync": "off", "timezone": "UTC", **settings})
            self.start()
        except BaseException:
            self.destroy()
            raise

    def _create(self, primary: "Server | None") -> None:
        if primary:
            self.run("pg_basebackup", "--pgdata", self.data, "--dbname", primary.conninfo(),
                     "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
        else:
            self.run("initdb", "--pgdata", self.data, "--no-sync", "--auth=trust",
                     "--username=postgres", "--encoding=UTF8", "--locale=C", "--data-checksums")

    def configure(self, settings: Mapping[str, object]) -> None:
        """Takes effect at the next start."""
        with open(self.data / "postgresql.conf", "a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

    def run(self, program: str, *arguments: object) -> str:
        """Runs one of this server's programs as its owner, in its directory."""
        return run(AS_SERVER_USER, "env", "-C", self.directory, self.bindir / program, *arguments)

    def pg_ctl(self, *arguments: object) -> None:
        self.run("pg_ctl", "--pgdata", self.data, "--log", self.log, *arguments)

    def start(self) -> None:
        try:
            self.pg_ctl("start")
        except RuntimeError as error:
            error.add_note(self.log.read_text())
            raise

    def stop(self, mode: str = "fast") -> None:
        self.pg_ctl("stop", "--mode", mode)

    def conninfo(self, dbname: str = "postgres") -> str:
        return f"host={self.directory} port={self.port} user=postgres dbname={dbname}"

    def connect(self, **options: Any) -> psycopg.Connection:
        """Opens an autocommit connection, to `postgres` unless `dbname` says otherwise."""
        return connect(self.env, **options)

    def database(self, extension: bool = True) -> Database:
        return Database(self.env, extension)

    def destroy(self) -> None:
        if (self.data / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self.directory)

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *exception: object) -> None:
        self.destroy()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
