"""A sink with a mapping and a filter, against the INSERT ... SELECT that it stands for."""

from functools import partial

from .. import sinks
from ..measure import Sample, expect, race, timed
from ..report import Report
from ..rig import Rig
from ..sinks import Site
from ..workloads import EVENT

DAY = "(created AT TIME ZONE 'UTC')::date"
FILTER = "kind <> 'refund'"
ONE_BATCH = "sink, in one batch"
DEFAULT_BATCHES = "sink, in batches of 100,000"


def _measure(rig: Rig, report: Report, site: Site) -> None:
    data, db = rig.data(EVENT), site.db
    source = db.foreign_table(
        rig.name("events"), EVENT.columns, "bench", topic=rig.topic(data.json, "none"), end_offset="latest"
    )
    db.run(f"CREATE TABLE mapped ({EVENT.columns}, day date) {site.storage}")
    query = f"SELECT *, {DAY} AS day FROM {{}} WHERE {FILTER}"
    totals = "SELECT count(*), sum(id), sum(amount), sum(day - date '2026-01-01') FROM ({}) loaded"
    wanted = rig.db.run(totals.format(query.format(data.table)))

    def load(statement: str, repeats: bool) -> Sample:
        def run() -> None:
            while db.run(statement) != [(0,)] and repeats:
                pass

        db.run("TRUNCATE mapped")
        sample = timed(run, data.rows, *site.servers)
        expect("the mapped rows", db.run(totals.format("TABLE mapped")), wanted)
        return sample

    def sink(batch_size: int) -> Sample:
        settings = {"mapping.day": DAY, "filter": FILTER, "batch.size": batch_size}
        with sinks.sink(rig, db, source, "mapped", settings) as name:
            return load(f"SELECT kafka.run_connector({name})", repeats=True)

    results = race(
        {
            "INSERT ... SELECT": partial(load, f"INSERT INTO mapped {query.format(source)}", repeats=False),
            DEFAULT_BATCHES: partial(sink, 100_000),
            ONE_BATCH: partial(sink, data.rows),
        },
        rig.rounds,
    )
    report.race(f"A mapping and a filter: {site.title}", results)
    for contender, batches in ((ONE_BATCH, "one batch"), (DEFAULT_BATCHES, "default batches")):
        report.at_most(
            f"mapping and filter, {batches}: time against INSERT ... SELECT, {site.title}",
            results[contender].relative_to(results["INSERT ... SELECT"]),
            1.15,
        )


def run(rig: Rig, report: Report) -> None:
    _measure(rig, report, sinks.postgres(rig))
    with report.if_available("mapping and filter on Greenplum"), sinks.greenplum(rig) as site:
        _measure(rig, report, site)
