"""Puts the plain-SQL edition into the package."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

PLACE = "-- The build puts the plain-SQL edition here.\n"


class InstallScript(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if (root / "PKG-INFO").exists():
            return  # A source distribution already has the script.
        parts = sorted(root.parent.parent.glob("portable/*.sql"))
        if not parts:
            raise FileNotFoundError("build in a whole checkout, which has portable/*.sql")
        script = "".join(part.read_text("utf-8") for part in parts)
        template = (root.parent / "install.sql").read_text("utf-8")
        (root / "src/article_upsert/install.sql").write_text(template.replace(PLACE, script),
                                                             "utf-8")
