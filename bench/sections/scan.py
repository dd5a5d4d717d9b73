"""Scans of the event, against a consumer that does nothing and against other wrappers."""

from functools import partial

from ..measure import Contender, race
from ..peers import adjust
from ..report import Report
from ..rig import Rig
from ..workloads import EVENT


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    contenders: dict[str, Contender] = {}
    for compression, label in (("none", "plain"), ("lz4", "lz4")):
        topic = rig.topic(data.json, compression)
        contenders[f"bare consumer, {label}"] = partial(rig.bare.consume, topic, data.rows, data.json)
        contenders[f"kafka_fdw, {label}"] = rig.scan(rig.table(EVENT, topic), data)

    rig.db.run(
        "CREATE EXTENSION IF NOT EXISTS file_fdw SCHEMA bench;"
        "CREATE SERVER files FOREIGN DATA WRAPPER file_fdw"
    )
    file = rig.db.foreign_table("event_file", EVENT.columns, "files", filename=data.csv, format="csv")
    contenders["file_fdw, CSV"] = rig.scan(file, data)
    with report.if_available(f"scan: speed against {adjust.NAME}"):
        part = rig.data(EVENT, 0.5)
        contenders[adjust.NAME] = adjust.scan(rig, rig.topic(part.json, "none"), part)

    results = race(contenders, rig.rounds)
    report.race("Scan of JSON events, all eight columns", results, chart=True)
    for label in ("plain", "lz4"):
        ratio = results[f"kafka_fdw, {label}"].relative_to(results[f"bare consumer, {label}"])
        report.at_most(f"scan, {label}: time against the bare consumer", ratio, 1.25)
    ours = results["kafka_fdw, plain"]
    report.at_most("scan: time against file_fdw", ours.relative_to(results["file_fdw, CSV"]), 1)
    if adjust.NAME in results:
        report.at_least(f"scan: speed against {adjust.NAME}", results[adjust.NAME].relative_to(ours), 4)
