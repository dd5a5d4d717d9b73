"""Sinks, and the clocks by which they are timed."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from sandboxlib.database import Database
from sandboxlib.system import SandboxError
from sandboxlib.worker import Worker

from .measure import Sample, expect, timed
from .rig import Rig
from .session import Session, literal

SHORT_PAUSE = 0.01
UPSERT = {"insert.mode": "upsert", "pk.fields": "id"}
AO_COLUMN = "WITH (appendonly = true, orientation = column) DISTRIBUTED BY (id)"


@dataclass(frozen=True)
class Site:
    """A database that is measured."""

    title: str
    database: Database
    db: Session
    # How its users store a large table.
    storage: str

    @property
    def servers(self) -> Sequence[int | None]:
        return [server.pid for server in self.database.servers]


def postgres(rig: Rig) -> Site:
    return Site("PostgreSQL", rig.database, rig.db, "")


@contextlib.contextmanager
def greenplum(rig: Rig) -> Iterator[Site]:
    with rig.greenplum() as (cluster, db):
        db.run("SET gp_autostats_mode = none")
        yield Site("Greenplum", cluster, db, AO_COLUMN)


@contextlib.contextmanager
def worker(rig: Rig, database: Database) -> Iterator[Worker]:
    started = Worker(rig.folder / rig.name("worker"))
    started.start(database, "--trust-logins")
    try:
        yield started
    finally:
        started.kill()


@contextlib.contextmanager
def sink(
    rig: Rig, db: Session, source: str, target: str, settings: Mapping[str, object] | None = None
) -> Iterator[str]:
    """Gives the connector's name, as a literal."""
    name = literal(rig.unique_name())
    config = {"connector.class": "sink", "foreign.table": source, "table.name": target, **(settings or {})}
    db.run(f"SELECT kafka.create_connector({name}, {literal(json.dumps(config))})")
    try:
        yield name
    finally:
        db.run(f"SELECT kafka.drop_connector({name})")


def await_count(count: Callable[[], int], wanted: int, pause: float | None = None) -> None:
    """A scan takes time from the contender, so by default it looks seldom until the end is near."""
    started = time.monotonic()
    while (found := count()) < wanted:
        spent = time.monotonic() - started
        if spent > 300:
            raise SandboxError(f"only {found} of {wanted} rows have come")
        time.sleep(pause or min(max(spent * (wanted - found) / max(found, wanted / 2) / 3, SHORT_PAUSE), 1))


def drain(
    rig: Rig, site: Site, source: str, target: str, rows: int, settings: Mapping[str, object]
) -> Sample:
    """Under a worker, from the start of the first batch to the end of the last, by the history."""
    with sink(rig, site.db, source, target, settings) as name:
        history = f"FROM kafka.connector_runs WHERE connector = {name}"
        loaded = f"SELECT coalesce(sum(messages), 0)::bigint {history}"
        cpu = timed(lambda: await_count(lambda: site.db.value(loaded), rows, 1), rows, *site.servers).cpu
        wall = site.db.value(
            f"SELECT extract(epoch FROM max(started_at + duration) - min(started_at)) {history}"
        )
    return Sample(float(wall), cpu, rows)


def one_batch(site: Site, function: str, name: str, rows: int) -> Sample:
    """Times kafka.run_connector or kafka.replay_dead_letters, with its commit."""
    call = f"SELECT kafka.{function}({name})"
    return timed(lambda: expect(call, site.db.value(call), rows), rows, *site.servers)
