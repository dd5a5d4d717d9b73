"""Scans of other shapes of message."""

from functools import partial

from ..measure import Contender, expect, race
from ..report import Report
from ..rig import Rig
from ..workloads import CYRILLIC, EVENT, NESTED, WIDE

# From the start, the middle and the end of a message.
THREE_COLUMNS = "id, created_7, user_id_14"


def run(rig: Rig, report: Report) -> None:
    for workload, form in ((WIDE, "json"), (NESTED, "json"), (CYRILLIC, "json"), (EVENT, "csv")):
        data = rig.data(workload, 0.5) if form == "csv" else rig.data(workload)
        file = data.csv if form == "csv" else data.json
        contenders: dict[str, Contender] = {}
        for compression, label in (("none", "plain"), ("lz4", "lz4")):
            topic = rig.topic(file, compression)
            table = rig.table(workload, topic, format=form)
            contenders[f"bare consumer, {label}"] = partial(rig.bare.consume, topic, data.rows, file)
            contenders[f"kafka_fdw, {label}"] = rig.scan(table, data)
            if workload is WIDE:
                wanted = rig.db.checksum(data.table, THREE_COLUMNS)
                expect(table, rig.db.checksum(table, THREE_COLUMNS), wanted)
                narrow = partial(rig.db.time_scan, table, data.rows, THREE_COLUMNS)
                contenders[f"kafka_fdw, {label}, 3 columns"] = narrow

        results = race(contenders, rig.rounds)
        size = file.stat().st_size // data.rows - 1
        report.race(f"Scan of {form.upper()}: {workload.title}, {size:,} bytes a message", results)
