"""INSERT into a topic, against a producer that is handed the finished bytes; and kafka.publish."""

from functools import partial

from ..measure import Contender, Sample, expect, race, timed
from ..report import Report
from ..rig import Rig
from ..session import Session, literal
from ..workloads import EVENT


def run(rig: Rig, report: Report) -> None:
    _insert(rig, report)
    _publish(rig, report, "PostgreSQL", rig.db, [rig.db.postmaster])
    with report.if_available("kafka.publish on Greenplum"), rig.greenplum() as (cluster, db):
        _publish(rig, report, "Greenplum", db, [server.pid for server in cluster.servers])


def _publish(rig: Rig, report: Report, database: str, db: Session, servers: list[int | None]) -> None:
    rows, topic = rig.rows, rig.empty_topic()
    db.run(f"CREATE TABLE in_order AS {EVENT.query(rows)}; ANALYZE in_order")
    db.foreign_table("published", f"{EVENT.columns}, __key text", topic=topic, end_offset="latest")
    query = f"SELECT {EVENT.names}, user_id::text AS __key FROM in_order"

    def publish(text: str) -> Sample:
        call = f"SELECT kafka.publish('published', {literal(text)})"
        return timed(lambda: expect(call, db.value(call), rows), rows, *servers)

    publish(f"{query} ORDER BY id")
    expect("published", db.checksum("published", EVENT.names), db.checksum("in_order"))
    steps = "SELECT id - lag(id) OVER (PARTITION BY __key ORDER BY __offset) AS step FROM ordered"
    db.foreign_table("ordered", "id bigint, __key text, __offset bigint", topic=topic, end_offset="latest")
    expect("the keys' order", db.value(f"SELECT count(*) FROM ({steps}) s WHERE step < 0"), 0)

    contenders: dict[str, Contender] = {
        "INSERT": partial(timed, partial(db.run, f"INSERT INTO published {query}"), rows, *servers),
        "kafka.publish": partial(publish, query),
        "kafka.publish, with ORDER BY": partial(publish, f"{query} ORDER BY id"),
    }
    results = race(contenders, rig.rounds)
    stored = db.value(f"SELECT sum(high_watermark) FROM kafka.consumer_lag('bench', 'none', '{topic}')")
    expect(topic, stored, (1 + len(contenders) * rig.rounds) * rows)
    rig.admin.delete_topics([topic])[topic].result()
    db.run("DROP TABLE in_order")

    report.race(f"{database}: keyed events into a topic, from a table that was filled in order", results)
    for name in [*contenders][1:]:
        ratio = results[name].relative_to(results["INSERT"])
        report.at_most(f"{database}: {name} against INSERT", ratio, 1.5)


def _insert(rig: Rig, report: Report) -> None:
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
    report.race("INSERT of events into a topic; every value was read back equal", results)
    for label in ("plain", "lz4"):
        ratio = results[f"kafka_fdw, {label}"].relative_to(results[f"bare producer, {label}"])
        report.at_most(
            f"INSERT, {label}: time against the bare producer", ratio, 1.5, headline=label == "lz4"
        )
