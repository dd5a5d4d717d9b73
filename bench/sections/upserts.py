"""A sink's upserts: a backlog against the server's own ON CONFLICT, and a few into a large table."""

from functools import partial

from confluent_kafka import Producer

from .. import sinks
from ..measure import Contender, Sample, expect, race
from ..report import Report
from ..rig import Rig
from ..sinks import UPSERT, Site
from ..workloads import EVENT

FEW = 10


def _backlog(rig: Rig, report: Report, title: str, repeats: int) -> None:
    """ON CONFLICT cannot take a key twice, so it is given each key's last row alone."""
    site, data = sinks.postgres(rig), rig.data(EVENT, 0.5 / repeats)
    topic = rig.empty_topic()
    lines = data.json.read_text().splitlines(keepends=True)
    file = rig.folder / "repeated.json"
    file.write_text("".join(line * repeats for line in lines))
    rig.bare.produce(topic, file, "none")
    source, target = rig.table(EVENT, topic), rig.name("merged")
    rig.db.run(f"CREATE TABLE {target} ({EVENT.columns}, PRIMARY KEY (id))")
    new_row = ", ".join(f"excluded.{name}" for name, _, _ in EVENT.fields)

    def local() -> Sample:
        rig.db.reset(target, data.rows // 2)
        return rig.db.time(
            f"INSERT INTO {target} SELECT * FROM {data.table}"
            f" ON CONFLICT (id) DO UPDATE SET ({EVENT.names}) = ({new_row})",
            data.rows,
        )

    def sink() -> Sample:
        rig.db.reset(target, data.rows // 2)
        sample = sinks.drain(rig, site, source, target, repeats * data.rows, UPSERT)
        rig.verify(target, data)
        return sample

    results = race({"kafka_fdw, a sink": sink, "ON CONFLICT from a local table": local}, rig.rounds)
    report.race(f"PostgreSQL: upserts, half of them of known keys, {title}", results)
    if repeats == 1:
        ours, theirs = results.values()
        report.at_most(
            "upserts: time against the server's ON CONFLICT", ours.relative_to(theirs), 1.4, headline=True
        )


def _few(rig: Rig, report: Report, site: Site, title: str, storage: str) -> None:
    topic = rig.empty_topic()
    source = site.db.foreign_table(rig.name("few"), "id bigint, n int", topic=topic)
    producer = Producer({"bootstrap.servers": rig.brokers})
    sizes = {rig.name("indexed"): rows for rows in (rig.rows // 2, rig.rows * 5)}
    for table, rows in sizes.items():
        site.db.run(
            f"CREATE TABLE {table} {storage} AS SELECT i::bigint AS id, 0 AS n, md5(i::text) AS note"
            f" FROM generate_series(1, {rows}) i DISTRIBUTED BY (id);"
            f"CREATE INDEX ON {table} (id); ANALYZE {table}"
        )

    def send(turn: int) -> None:
        for key in range(FEW):
            producer.produce(topic, f'{{"id": {1 + key * rig.rows // 20}, "n": {turn}}}', str(key))
        producer.flush(30)

    small, large = sizes
    with (
        sinks.sink(rig, site.db, source, small, UPSERT) as first,
        sinks.sink(rig, site.db, source, large, UPSERT) as second,
    ):
        turns = iter(range(1, 1000))

        def both_have_work() -> Sample:
            send(next(turns))
            return sinks.one_batch(site, "run_connector", first, FEW)

        contenders: dict[str, Contender] = {
            f"into {sizes[small]:,} rows": both_have_work,
            f"into {sizes[large]:,} rows": partial(sinks.one_batch, site, "run_connector", second, FEW),
        }
        results = race(contenders, 2 * rig.rounds + 1)
    for table, rows in sizes.items():
        wanted = [(rows, FEW * (2 * rig.rounds + 1))]
        expect(table, site.db.run(f"SELECT count(*), sum(n) FROM {table}"), wanted)
        site.db.run(f"DROP TABLE {table}")
    report.race(f"Greenplum: {FEW} upserts into an indexed {title} table", results)
    few, many = results.values()
    report.at_most(
        f"Greenplum, {title}: time of {FEW} upserts into ten times the rows",
        many.wall / few.wall,
        2,
        headline=not storage,
    )


def run(rig: Rig, report: Report) -> None:
    with sinks.worker(rig, rig.database):
        _backlog(rig, report, "each key once", 1)
        _backlog(rig, report, "each key twice in Kafka", 2)
    with report.if_available("upserts on Greenplum"), sinks.greenplum(rig) as site:
        _few(rig, report, site, "heap", "")
        _few(rig, report, site, "ao_column", "WITH (appendonly = true, orientation = column)")
