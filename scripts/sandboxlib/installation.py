"""A private copy of a database installation, with the extension built into it."""

import json
import os
import shlex
import shutil
from pathlib import Path
from typing import Self

from .system import REPO, SandboxError, cache, digest, locked, run


def find_pg_config(kind: str) -> Path:
    """Of "postgres" or "greenplum", by the variables that scripts/common.sh exports."""
    variable = "GPHOME" if kind == "greenplum" else "PG_CONFIG"
    value = os.environ[variable]
    found = shutil.which(f"{value}/bin/pg_config" if kind == "greenplum" else value)
    if not found:
        raise SandboxError(f"there is no {kind} installation at {value}; set {variable}")
    return Path(found).absolute()


class Installation:
    """Installation.create() makes one; Installation(root) finds it again."""

    def __init__(self, root: Path) -> None:
        self.root = root
        saved = json.loads((root / "installation.json").read_text())
        self.pg_config = Path(saved["pg_config"])
        self.bin = Path(saved["bin"])
        self.environment: dict[str, str] = saved["environment"]
        self.settings: dict[str, str] = saved["settings"]

    @classmethod
    def create(cls, root: Path, pg_config: Path) -> Self:
        """A server finds its files from its real path, so programs are copied and the rest linked."""
        folders = run([pg_config, "--bindir", "--pkglibdir", "--sharedir", "--libdir"]).splitlines()
        programs, modules, shared, libraries = folders
        unwanted = shutil.ignore_patterns("kafka[-_]fdw*", "bitcode", "man", "doc", "terminfo")
        shutil.rmtree(root, ignore_errors=True)
        shutil.copytree(programs, f"{root}{programs}", symlinks=True, ignore=unwanted)
        for folder in (modules, shared):
            shutil.copytree(folder, f"{root}{folder}", ignore=unwanted, copy_function=os.symlink)
        # Packaged Greenplum finds its libraries through greenplum_path.sh alone.
        needs_path = (Path(programs).parent / "greenplum_path.sh").exists()
        # conda-forge's servers look in their first home regardless; from version 18 they can be told.
        relocated = run([f"{root}{programs}/pg_config", "--sharedir"]).strip() != shared
        paths = {"extension_control_path": f"{root}{shared}", "dynamic_library_path": f"{root}{modules}"}
        saved = {
            "settings": {} if relocated else paths,
            "pg_config": str(pg_config),
            "bin": f"{root}{programs}",
            "environment": ({"LD_LIBRARY_PATH": libraries} if needs_path else {})
            | dict(item.split("=", 1) for item in shlex.split(os.environ.get("SERVER_ENV", ""))),
        }
        (root / "installation.json").write_text(json.dumps(saved))
        return cls(root)

    def _make_variables(self, rdkafka: str) -> list[str]:
        more_flags = os.environ.get("COPT", "")
        variables = [f"PG_CONFIG={self.pg_config}", f"RDKAFKA={rdkafka}", f"COPT={more_flags}"]
        # conda-forge's servers name a compiler, and flags for it, that they do not bring along.
        if not shutil.which(run([self.pg_config, "--cc"]).split()[0]):
            variables += ["CC=gcc", f"CFLAGS=-O2 -Wall -fPIC -fwrapv -fno-strict-aliasing {more_flags}"]
        return variables

    def build_folder(self, rdkafka: str = "", source: Path = REPO) -> Path:
        makefile = (source / "Makefile").read_text()
        return cache() / f"build-{digest(source, self._make_variables(rdkafka), makefile)}"

    def install_extension(self, rdkafka: str = "", source: Path = REPO) -> None:
        """Build what has changed; new sessions load it. rdkafka is the prefix of another librdkafka."""
        variables = self._make_variables(rdkafka)
        if rdkafka:
            # Otherwise the loader would fall back to the system's library without a word.
            run(["head", "-c0", f"{rdkafka}/lib/librdkafka.so.1"], as_server=True)
        build = self.build_folder(rdkafka, source)
        with locked(build):
            make = ["make", "-s", f"-j{os.cpu_count()}", "-f", f"{source}/Makefile", *variables]
            for goal in (["all"], ["install", f"DESTDIR={self.root}"]):
                run([*make, *goal], cwd=build, show_warnings=True)
