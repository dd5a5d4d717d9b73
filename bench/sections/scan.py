"""Scans of the event, against a consumer that does nothing and against other wrappers."""

from functools import partial

from ..measure import Contender, expect, race, timed
from ..peers import adjust
from ..report import Report
from ..rig import Data, Rig, connect
from ..workloads import EVENT


def _in_parallel(rig: Rig, data: Data) -> Contender:
    """An aggregate, since rows that pass through a Gather cost more than reading them does."""
    table = rig.table(EVENT, rig.topic(data.json, "none"))
    db = connect(rig.database)
    db.run(f"ANALYZE {table}; SET max_parallel_workers_per_gather = 1")
    query = f"SELECT {', '.join(f'count({name})' for name, _, _ in EVENT.fields)} FROM {table}"
    expect(query, "Parallel Foreign Scan" in str(db.run(f"EXPLAIN {query}")), True)
    wanted = [(data.rows,) * len(EVENT.fields)]
    return partial(timed, lambda: expect(query, db.run(query), wanted), data.rows, db.postmaster)


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    contenders: dict[str, Contender] = {}
    for compression, label in (("none", "plain"), ("lz4", "lz4")):
        topic = rig.topic(data.json, compression)
        contenders[f"bare consumer, {label}"] = partial(rig.bare.consume, topic, data.rows, data.json)
        contenders[f"kafka_fdw, {label}"] = rig.scan(rig.table(EVENT, topic), data)

    contenders["kafka_fdw, plain, 2 processes"] = _in_parallel(rig, data)

    rig.db.run(
        "CREATE EXTENSION IF NOT EXISTS file_fdw SCHEMA bench;"
        "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw"
    )
    file = rig.db.foreign_table("event_file", EVENT.columns, "files", filename=data.csv, format="csv")
    contenders["file_fdw, CSV"] = rig.scan(file, data)
    with report.if_available(f"scan: speed against {adjust.NAME}"):
        contenders[adjust.NAME] = adjust.scan(rig, rig.topic(data.json, "none"), data)

    results = race(contenders, rig.rounds)
    report.race("Scan of JSON events, all eight columns", results)
    for label in ("plain", "lz4"):
        ours, bare = results[f"kafka_fdw, {label}"], results[f"bare consumer, {label}"]
        for clock, ratio, limit in (
            ("time", ours.wall / bare.wall, 1.5),
            ("CPU time", ours.cpu / bare.cpu, 2.2),
        ):
            report.at_most(
                f"scan, {label}: {clock} against the bare consumer", ratio, limit, headline=label == "plain"
            )
    ours = results["kafka_fdw, plain"]
    report.at_most("scan: time against file_fdw", ours.relative_to(results["file_fdw, CSV"]), 1)
    if adjust.NAME in results:
        report.at_least(
            f"scan: speed against {adjust.NAME}", results[adjust.NAME].relative_to(ours), 4, headline=True
        )
