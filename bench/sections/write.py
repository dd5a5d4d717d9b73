"""INSERT into a topic, against a producer that is handed the finished bytes."""

from functools import partial

from ..measure import Contender, expect, race
from ..report import Report
from ..rig import Rig
from ..workloads import EVENT


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    contenders: dict[str, Contender] = {}
    topics = []
    for compression, label in (("none", "plain"), ("lz4", "lz4")):
        ours, theirs = rig.empty_topic(), rig.empty_topic()
        table = rig.table(EVENT, ours, compression=compression)
        insert = partial(rig.db.time, f"INSERT INTO {table} SELECT * FROM {data.table}", data.rows)
        insert()
        rig.verify(table, data)
        contenders[f"bare producer, {label}"] = partial(rig.bare.produce, theirs, data.json, compression)
        contenders[f"kafka_fdw, {label}"] = insert
        topics += [(ours, rig.rounds + 1), (theirs, rig.rounds)]

    results = race(contenders, rig.rounds)
    for topic, times in topics:
        stored = rig.db.value(
            f"SELECT sum(high_watermark) FROM kafka.consumer_lag('bench', 'none', '{topic}')"
        )
        expect(topic, stored, times * data.rows)
        rig.admin.delete_topics([topic])[topic].result()
    report.race("INSERT of events into a topic; every value was read back equal", results, chart=True)
    for label in ("plain", "lz4"):
        ratio = results[f"kafka_fdw, {label}"].relative_to(results[f"bare producer, {label}"])
        report.at_most(f"INSERT, {label}: time against the bare producer", ratio, 1.25)
