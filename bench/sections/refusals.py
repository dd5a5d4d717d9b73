"""What it costs a batch that the table refuses some of its rows, and what their replay costs."""

from collections.abc import Mapping
from functools import partial

from .. import sinks
from ..measure import Contender, Sample, expect, race
from ..report import Report
from ..rig import Data, Rig
from ..session import literal
from ..sinks import UPSERT, Site
from ..workloads import EVENT

ROUNDS = 3
TOLERANT = {"errors.tolerance": "all"}
COLUMNS = (
    "id bigint, user_id int NOT NULL, kind varchar(20), created timestamptz,"
    " amount numeric(12,2) CHECK (amount >= 0), score float8, active bool, note text"
)
# The value by which a row meets each cause.
CAUSES = {
    "NOT NULL": ("user_id", "NULL"),
    "a CHECK": ("amount", "-1"),
    "a type's length": ("kind", "repeat('x', 21)"),
    "a missing partition": ("created", "'2000-01-01Z'"),
}


def _spoilt(rig: Rig, data: Data, column: str, value: str, every: int) -> str:
    """A topic in which one row in so many has the value."""
    values = ", ".join(
        f"CASE WHEN id % {every} = 0 THEN {value} ELSE {name} END AS {name}" if name == column else name
        for name, _, _ in EVENT.fields
    )
    return rig.topic(rig.json_file(f"SELECT {values} FROM {data.table}"), "none")


def _create(site: Site, name: str, is_partitioned: bool, key: str = "") -> str:
    if not is_partitioned:
        site.db.run(f"CREATE TABLE {name} ({COLUMNS}{key}) {site.storage}")
    elif site.storage:
        site.db.run(
            f"CREATE TABLE {name} ({COLUMNS}) {site.storage} PARTITION BY RANGE (created)"
            " (START (timestamptz '2026-01-01Z') END (timestamptz '2026-04-01Z') EVERY (interval '1 month'))"
        )
    else:
        site.db.run(
            f"CREATE TABLE {name} ({COLUMNS}) PARTITION BY RANGE (created);"
            f"CREATE TABLE {name}_all PARTITION OF {name} FOR VALUES FROM ('2026-01-01Z') TO (MAXVALUE)"
        )
    return name


def _forget_letters(site: Site) -> None:
    site.db.run("TRUNCATE kafka._dead_letters")


def _batch(
    rig: Rig, site: Site, topic: str, target: str, rows: int, refused: int, more: Mapping[str, str]
) -> Sample:
    source = site.db.foreign_table(rig.name("events"), EVENT.columns, topic=topic)
    site.db.run(f"TRUNCATE {target}")
    with sinks.sink(rig, site.db, source, target, {**TOLERANT, **more, "batch.size": rows}) as name:
        sample = sinks.one_batch(site, "run_connector", name, rows)
    letters = site.db.value(f"SELECT count(*) FROM kafka.dead_letters WHERE connector = {name}")
    expect(target, (site.db.value(f"SELECT count(*) FROM {target}"), letters), (rows - refused, refused))
    _forget_letters(site)
    return sample


def _constraints(rig: Rig, report: Report, site: Site, mode: str) -> None:
    data = rig.data(EVENT, 0.1)
    settings = UPSERT if mode == "upserts" else {}
    key = ", PRIMARY KEY (id)" if settings and not site.storage else ""
    plain, partitioned = _create(site, rig.name("plain"), False, key), _create(site, rig.name("parts"), True)
    clean = rig.topic(data.json, "none")
    worst = dict.fromkeys((100, 1), 0.0)
    table = []
    for cause, (column, value) in CAUSES.items():
        target = partitioned if column == "created" else plain
        topics = {0: clean} | {
            data.rows // every: _spoilt(rig, data, column, value, every) for every in worst
        }
        contenders = {
            str(refused): partial(_batch, rig, site, topic, target, data.rows, refused, settings)
            for refused, topic in topics.items()
        }
        none, *others = race(contenders, min(rig.rounds, ROUNDS)).values()
        table.append((cause, *(f"{sample.wall:.2f}" for sample in (none, *others))))
        worst = {
            every: max(worst[every], sample.wall / none.wall)
            for every, sample in zip(worst, others, strict=True)
        }

    title = f"{site.title}: one batch of {data.rows:,} {mode}"
    report.table(title, ("refused by", "none, s", "1%, s", "all, s"), table)
    for every, share, limit in ((100, "1%", 5), (1, "all", 15)):
        measure = (
            f"{site.title}: {mode} with {share} refused, by the slowest cause: time against a clean batch"
        )
        report.at_most(measure, worst[every], limit, headline=not settings)


def _halving(rig: Rig, report: Report, site: Site) -> None:
    """Greenplum 6 takes both on a heap alone. One row in a hundred is refused."""
    share = 0.002 if site.storage else 0.01
    distribution = "DISTRIBUTED BY (id)" if site.storage else ""
    site.db.run(
        f"CREATE TABLE guarded ({EVENT.columns}) {distribution};"
        f"CREATE TABLE keyed ({EVENT.columns}, PRIMARY KEY (id)) {distribution};"
        "CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS"
        f" {literal('BEGIN IF new.amount < 0 THEN RAISE data_exception; END IF; RETURN new; END')};"
        "CREATE TRIGGER guard BEFORE INSERT ON guarded FOR EACH ROW EXECUTE PROCEDURE guard()"
    )
    for cause, target, spoil in (
        ("a trigger", "guarded", CAUSES["a CHECK"]),
        ("a unique index", "keyed", ("id", "id - 1")),
    ):
        contenders = {
            f"{data.rows:,} rows": partial(
                _batch, rig, site, _spoilt(rig, data, *spoil, 100), target, data.rows, data.rows // 100, {}
            )
            for data in (rig.data(EVENT, share), rig.data(EVENT, 10 * share))
        }
        results = race(contenders, min(rig.rounds, ROUNDS))
        report.race(f"{site.title}: one batch with 1% refused by {cause}", results)
        small, large = results.values()
        measure = f"{site.title}: 1% refused by {cause}: time of ten times the batch"
        report.at_most(measure, large.wall / small.wall, 15, headline=not site.storage)


def _replay(rig: Rig, report: Report, site: Site, mode: str) -> None:
    data = rig.data(EVENT, 0.1)
    source = site.db.foreign_table(rig.name("events"), EVENT.columns, topic=rig.topic(data.json, "none"))
    settings = TOLERANT | (UPSERT if mode == "upserts" else {})
    target = _create(
        site,
        rig.name("replayed"),
        False,
        ", PRIMARY KEY (id)" if mode == "upserts" and not site.storage else "",
    )
    replays: list[Sample] = []

    def load(is_refused: bool) -> Sample:
        site.db.run(f"TRUNCATE {target}")
        if is_refused:
            site.db.run(f"ALTER TABLE {target} ADD CONSTRAINT closed CHECK (id < 0)")
        with sinks.sink(rig, site.db, source, target, settings) as name:
            sample = sinks.one_batch(site, "run_connector", name, data.rows)
            if is_refused:
                site.db.run(f"ALTER TABLE {target} DROP CONSTRAINT closed")
                replays.append(sinks.one_batch(site, "replay_dead_letters", name, data.rows))
        expect(target, site.db.checksum(target), data.checksum)
        _forget_letters(site)
        return sample

    contenders: dict[str, Contender] = {
        "a clean load": partial(load, False),
        "the load that made the letters": partial(load, True),
        "their replay": replays.pop,
    }
    results = race(contenders, min(rig.rounds, ROUNDS))
    report.race(f"{site.title}: dead letters of {mode}", results)
    clean, _, replay = results.values()
    measure = f"{site.title}: replay of {data.rows:,} {mode}: time against a clean first load"
    report.at_most(measure, replay.wall / clean.wall, 5, headline=mode == "inserts")


def _measure(rig: Rig, report: Report, site: Site) -> None:
    for mode in ("inserts", "upserts"):
        _constraints(rig, report, site, mode)
        _replay(rig, report, site, mode)
    _halving(rig, report, site)


def run(rig: Rig, report: Report) -> None:
    _measure(rig, report, sinks.postgres(rig))
    with report.if_available("refused rows on Greenplum"), sinks.greenplum(rig) as site:
        _measure(rig, report, site)
