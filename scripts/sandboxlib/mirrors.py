"""Greenplum's mirrors, made and recovered as gpaddmirrors and gprecoverseg would."""

import os
import shutil
import signal
from collections.abc import Callable

from .installation import Installation
from .postmaster import USER, Postmaster
from .system import HOST, SandboxError, run, wait_until

MIRROR_SETTINGS: dict[str, object] = {
    # FTS, the fault detector, promotes a mirror in a second or two.
    "gp_fts_probe_interval": 10,
    "gp_fts_probe_retries": 2,
    # Sessions wait for a segment as long as by default, but look more often.
    "gp_gang_creation_retry_timer": 100,
    "gp_gang_creation_retry_count": 100,
    "dtx_phase2_retry_count": 200,
    # Less shared memory to clear, so a quicker restart.
    "max_appendonly_tables": 100,
    "shared_buffers": "32MB",
}
# A promoted mirror creates a slot of this name.
_SLOT = "internal_wal_replication_slot"
_PRIMARIES = "SELECT dbid FROM gp_segment_configuration WHERE role = 'p' AND content >= 0"


class Mirrors:
    """Both lists are by content, and are kept up with the roles that FTS gives."""

    def __init__(
        self,
        installation: Installation,
        primaries: list[Postmaster],
        mirrors: list[Postmaster],
        sql: Callable[[str], str],
    ) -> None:
        self._installation = installation
        self._primaries = primaries
        self._mirrors = mirrors
        self._sql = sql
        for primary in primaries:
            if primary.is_standby:
                self._swap(primary.content)

    def _swap(self, content: int) -> None:
        self._primaries[content], self._mirrors[content] = self._mirrors[content], self._primaries[content]

    def create(self) -> None:
        for primary, mirror in zip(self._primaries, self._mirrors, strict=True):
            with (primary.data / "pg_hba.conf").open("a") as rules:
                rules.write(f"host replication {USER} {HOST}/32 trust\n")
            self._signal(primary, signal.SIGHUP)
            data = str(mirror.data).replace("'", "''")
            self._sql(
                f"SELECT gp_add_segment_mirror({mirror.content}::int2,"
                f" '{HOST}', '{HOST}', {mirror.port}, '{data}')"
            )
            self._copy_primary(mirror)
        self.recover()

    def _copy_primary(self, mirror: Postmaster) -> None:
        primary = self._primaries[mirror.content]
        primary.wait_ready(lambda: not primary.is_standby and primary.accepts_connections())
        mirror.kill()
        shutil.rmtree(mirror.data, ignore_errors=True)
        source = [f"--host={HOST}", f"--port={primary.port}", f"--username={USER}", f"--slot={_SLOT}"]
        target = [f"--pgdata={mirror.data}", f"--target-gp-dbid={mirror.dbid}", "--write-recovery-conf"]
        program = str(self._installation.bin / "pg_basebackup")
        command = [program, *source, *target, "--checkpoint=fast", "--xlog-method=stream"]
        run(command, as_server=True, env=self._installation.environment)
        mirror.launch()

    @staticmethod
    def _signal(server: Postmaster, how: signal.Signals) -> None:
        if pid := server.pid:
            os.kill(pid, how)

    def _numbers(self, query: str) -> list[int]:
        """Empty while the cluster cannot answer."""
        try:
            return [int(line) for line in self._sql(query).split()]
        except SandboxError:
            return []

    def probe(self) -> list[int]:
        """Have FTS look at the segments now. Returns the dbids of those that it takes for primaries."""
        self._numbers("DO 'BEGIN PERFORM gp_request_fts_probe_scan(); END'")
        return self._numbers(_PRIMARIES)

    def recover(self) -> None:
        """Make a mirror of each primary that FTS has replaced, and wait until all are in sync."""
        wait_until(self._try_recovery, "the mirrors to be in sync")

    def _try_recovery(self) -> bool:
        dbids = self._numbers(_PRIMARIES)
        for content in [mirror.content for mirror in self._mirrors if mirror.dbid in dbids]:
            self._swap(content)
            # First, since sessions that have reached the old primary would wait for ever to commit.
            self._mirrors[content].kill()
            self.probe()
            self._copy_primary(self._mirrors[content])
        if not self._all_stream():
            # A mirror that has lost its primary sleeps for five seconds, unless a signal wakes it.
            for mirror in self._mirrors:
                self._signal(mirror, signal.SIGHUP)
            return False
        self.probe()
        in_sync = self._numbers(f"{_PRIMARIES} AND mode = 's'")
        return set(in_sync) == {primary.dbid for primary in self._primaries}

    def _all_stream(self) -> bool:
        streaming = self._numbers("SELECT gp_segment_id FROM gp_stat_replication WHERE state = 'streaming'")
        return len(streaming) == len(self._mirrors)
