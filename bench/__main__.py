"""Measures kafka_fdw against its targets and its peers. A missed target is reported; a wrong result fails."""

import argparse
import contextlib
import importlib
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import psycopg

from sandboxlib.java import KAFKA_POM
from sandboxlib.kafka import KafkaCluster
from sandboxlib.sandbox import Sandbox
from sandboxlib.system import REPO, SandboxError, say

from . import chart
from .peers.jdbc_sink import jar_version
from .report import Report
from .rig import Rig

SECTIONS = (
    "scan",
    "shapes",
    "formats",
    "load",
    "upserts",
    "refusals",
    "peers",
    "write",
    "memory",
    "idle",
    "connectors",
    "mappings",
    "fairness",
    "mirror",
    "greenplum",
    "scaling",
)
CHART = "performance.svg"
RESULTS = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "bench",
        description=__doc__,
        epilog="ADJUST_KAFKA_FDW: the connection string of a scratch database with adjust/kafka_fdw.",
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of: {', '.join(SECTIONS)}")
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the main workload (%(default)s)")
    parser.add_argument("--rounds", type=int, default=5, help="to take the median of (%(default)s)")
    parser.add_argument(
        "--docs", action="store_true", help="put the results into docs/performance.md and bench/README.md"
    )
    parser.add_argument(
        "--here", action="store_true", help="use the sandbox that is up, and leave the tables for profiling"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()}; choose from {', '.join(SECTIONS)}")
    if arguments.rows < 10_000 or arguments.rounds < 1:
        parser.error("it takes at least 10000 rows and one round")
    return arguments


@contextlib.contextmanager
def _sandbox(here: bool) -> Iterator[Sandbox]:
    with contextlib.nullcontext(Sandbox()) if here else Sandbox.temporary() as sandbox:
        if not here:
            KafkaCluster.create(sandbox.folder / "kafka", fast=True)
        sandbox.up("postgres")
        yield sandbox


def _describe(rig: Rig) -> list[str]:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return [
        f"{os.cpu_count()} cores ({processor[1] if processor else 'model unknown'}), shared with the broker",
        f"PostgreSQL {rig.db.value('SHOW server_version').split()[0]}, librdkafka {rig.bare.version()},"
        f" Kafka {jar_version(KAFKA_POM, 'kafka-clients')}",
        f"Medians of {rig.rounds}",
    ]


def _save(report: Report, into_docs: bool) -> None:
    folder = REPO / ("docs" if into_docs else "build/bench")
    pages = {
        folder / "performance.md": report.headlines(CHART),
        REPO / "bench/README.md" if into_docs else folder / "details.md": report.details(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for page, text in pages.items():
        page.write_text(text.join(RESULTS.split(page.read_text())) if into_docs else text)
    (folder / CHART).write_text(chart.draw(report.charted))
    print(f"\n{report.targets(True, False)}\nThe results are in {' and '.join(map(str, pages))}")


def main() -> None:
    arguments = _parse_arguments()
    report = Report()
    failed = []
    with _sandbox(arguments.here) as sandbox:
        rig = Rig(sandbox, arguments.rows, arguments.rounds)
        report.setting += _describe(rig)
        for name in arguments.sections or SECTIONS:
            started = time.monotonic()
            try:
                with report.if_available(f"section {name}"):
                    importlib.import_module(f"bench.sections.{name}").run(rig, report)
            except (SandboxError, psycopg.Error) as error:
                say(str(error))
                report.not_measured(f"the rest of section {name}", f"FAILED: {error}")
                failed.append(name)
            say(f"Section {name} took {time.monotonic() - started:.0f} s")
        _save(report, arguments.docs)
    if failed:
        raise SandboxError(f"these sections failed: {', '.join(failed)}")


try:
    main()
except SandboxError as error:
    sys.exit(f"bench: {error}")
