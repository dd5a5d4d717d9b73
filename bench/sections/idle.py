"""An incremental load that finds nothing new, on a warm connection."""

from functools import partial

from ..measure import Contender, race
from ..report import Report
from ..rig import MANY_PARTITIONS, PARTITIONS, Rig
from ..workloads import EVENT


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT)
    rig.db.run(f"CREATE TABLE increments ({EVENT.columns})")
    contenders: dict[str, Contender] = {}
    limits = {}
    for topic, partitions, limit in (
        (rig.topic(data.json, "lz4"), PARTITIONS, 30),
        (rig.topic(data.json, "lz4", MANY_PARTITIONS), MANY_PARTITIONS, 300),
    ):
        for storage in ("kafka", "table"):
            group = rig.name(topic)
            table = rig.table(
                EVENT, topic, offset_storage=storage, consumer_group=group, start_offset="latest"
            )
            name = f"{partitions:,} partitions, offset_storage '{storage}'"
            contenders[name] = partial(rig.db.time, f"INSERT INTO increments SELECT * FROM {table}", 0)
            limits[name] = limit

    race(contenders, 2)
    results = race(contenders, rig.rounds)
    trip = rig.bare.round_trip(rig.topic(data.json, "lz4"))
    report.table(
        f"A load with nothing new; one round trip to the broker takes {trip * 1000:.2f} ms",
        ("table", "wall, ms", "CPU, ms", "round trips"),
        [
            (n, f"{s.wall * 1000:.1f}", f"{s.cpu * 1000:.1f}", f"{s.wall / trip:.0f}")
            for n, s in results.items()
        ],
    )
    for name, sample in results.items():
        report.at_most(f"load of nothing new: {name}", sample.wall * 1000, limits[name], "ms")
