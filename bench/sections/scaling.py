"""What ten times the size costs: in a message, in columns and in partitions."""

from collections.abc import Callable
from functools import partial

from ..measure import Contender, race
from ..report import Report
from ..rig import Rig

MEGABYTE = 1 << 20

# A cost that grew with the square would be a hundred times as high.
MOST_GROWTH = 15


def _filled(rig: Rig, topic: str, columns: str, query: str, rows: int) -> Contender:
    """Writes the query's rows, and returns a scan of them."""
    limit = {"rdkafka.message.max.bytes": 64 * MEGABYTE}
    table = rig.db.foreign_table(
        rig.name("sized"), columns, "bench", topic=topic, end_offset="latest", compression="none", **limit
    )
    rig.db.time(f"INSERT INTO {table} {query}", rows)
    return partial(rig.db.time_scan, table, rows)


def _megabytes(rig: Rig, size: int) -> Contender:
    topic = rig.empty_topic(1, {"max.message.bytes": str(64 * MEGABYTE)})
    query = f"SELECT repeat('0123456789abcdef', {size * MEGABYTE // 16}) FROM generate_series(1, 4)"
    return _filled(rig, topic, "body text", query, 4)


def _columns(rig: Rig, count: int) -> Contender:
    columns = ", ".join(f"c{n:04} int" for n in range(count))
    query = f"SELECT {', '.join(['i'] * count)} FROM generate_series(1, 5000) i"
    return _filled(rig, rig.empty_topic(), columns, query, 5000)


def _partitions(rig: Rig, count: int) -> Contender:
    topic = rig.empty_topic(count, {"segment.index.bytes": "4096"})
    query = f"SELECT i, i % {count} FROM generate_series(1, {20 * count}) i"
    return _filled(rig, topic, "id int, __partition int", query, 20 * count)


def run(rig: Rig, report: Report) -> None:
    kinds: list[tuple[str, int, Callable[[Rig, int], Contender]]] = [
        ("MB in each of 4 messages", 5, _megabytes),
        ("columns in 5,000 rows", 160, _columns),
        ("partitions of 20 messages", 500, _partitions),
    ]
    rows = []
    for unit, size, prepare in kinds:
        small, large = race({str(n): prepare(rig, n) for n in (size, 10 * size)}, rig.rounds).values()
        rows.append((f"{size:,} {unit}", f"{small.wall * 1000:.0f}", f"{large.wall * 1000:.0f}"))
        report.at_most(
            f"scan of {10 * size:,} {unit}: time against a tenth", large.wall / small.wall, MOST_GROWTH
        )
    report.table("Scans at ten times the size", ("size", "wall, ms", "at ten times, ms"), rows)
