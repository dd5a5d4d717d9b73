"""The peak memory of a backend that reads more slowly than the broker sends, so that its queue is full."""

import re
import time
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from .. import sinks
from ..measure import expect
from ..report import Report
from ..rig import MANY_PARTITIONS, PARTITIONS, Rig, connect
from ..session import Session
from ..workloads import EVENT


def _megabytes(session: Session, field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{session.pid}/status").read_text())[0]) / 1024


def _peak_over_idle(rig: Rig, action: Callable[[Session], object]) -> float:
    session = connect(rig.database)
    with session.connection:
        idle = _megabytes(session, "VmRSS")
        action(session)
        return _megabytes(session, "VmHWM") - idle


def _compressible(rig: Rig, report: Report) -> None:
    """900 MB in batches of 1 MB, each of which zstd shrinks to a few hundred bytes."""
    count, size = 90_000, 10_000
    tenth = rig.folder / "compressible"
    tenth.write_bytes((b"x" * size + b"\n") * (count // 10))

    def topic(partitions: int, first_codec: str = "zstd") -> str:
        name = rig.empty_topic(partitions)
        for codec in (first_codec, *["zstd"] * 9):
            rig.bare.produce(name, tenth, codec)
        return name

    def peak(topic: str, rows: int = count, times: int = 1) -> float:
        options = {"topic": topic, "format": "raw", "end_offset": "latest", "batch_timeout_ms": 120_000}
        cap = {"max_messages": rows} if rows < count else {}
        table = rig.db.foreign_table(rig.name("raw"), "__value bytea", "bench", **options, **cap)

        def scan(session: Session) -> None:
            for _ in range(times):
                found = session.run(f"SELECT count(*), sum(length(__value)) FROM {table}")
                expect(table, found, [(rows, rows * size)])

        return _peak_over_idle(rig, scan)

    one = topic(1)
    peaks = {
        "1 partition": peak(one),
        f"{PARTITIONS} partitions": peak(topic(PARTITIONS)),
        # A session's later reads begin with the fetch size that its earlier ones arrived at.
        "20 scans of 10 messages": peak(one, 10, 20),
        "the first tenth uncompressed": peak(topic(1, "none")),
    }
    for label, found in peaks.items():
        report.at_most(f"memory over idle: scan, 900 MB of one letter in zstd, {label}", found, 128, "MB")


def _avro_long(number: int) -> bytes:
    """For numbers that are not negative."""
    groups = [2 * number >> shift & 127 for shift in range(0, (2 * number | 1).bit_length(), 7)]
    return bytes([*(group | 128 for group in groups[:-1]), groups[-1]])


def _oversized_container(rig: Rig, report: Report) -> None:
    """An Avro file of under 1 MB, whose one block inflates to 900 MB."""
    size, sync = 900 * 2**20, bytes(16)
    schema = f'{{"type": "fixed", "name": "F", "size": {size}}}'.encode()
    block = zlib.compress(bytes(size), wbits=-15)
    *metadata, data = (
        _avro_long(len(part)) + part for part in (b"avro.codec", b"deflate", b"avro.schema", schema, block)
    )
    file = b"".join((b"Obj\1", _avro_long(2), *metadata, b"\0", sync, _avro_long(1), data, sync))
    topic = rig.empty_topic(1)
    raw = rig.db.foreign_table(rig.name("raw"), "__value bytea", topic=topic, format="raw")
    rig.db.run(f"INSERT INTO {raw} VALUES ('\\x{file.hex()}')")
    options = {"topic": topic, "format": "avro", "end_offset": "latest", "error_action": "keep"}
    table = rig.db.foreign_table(rig.name("avro"), "value bytea, __error text", "bench", **options)
    label = "an Avro container that inflates to 900 MB"

    def scan(session: Session) -> None:
        started = time.monotonic()
        expect(table, session.run(f"SELECT __error ~ 'inflates to more than' FROM {table}"), [(True,)])
        report.at_most(f"time to refuse {label}", time.monotonic() - started, 1, "s")

    report.at_most(f"memory over idle: refusing {label}", _peak_over_idle(rig, scan), 128, "MB")


def _sink(rig: Rig, report: Report, label: str, key: str, settings: Mapping[str, str]) -> None:
    """It samples private memory, since the kernel's own peak counts the table's shared buffers."""
    data, target = rig.data(EVENT), rig.name("sunk")
    source = rig.table(EVENT, rig.topic(data.json, "lz4"))
    rig.db.run(f"CREATE TABLE {target} ({EVENT.columns}{key})")
    with sinks.sink(rig, rig.db, source, target, settings) as name, ThreadPoolExecutor(1) as pool:
        session = connect(rig.database)
        idle = peak = _megabytes(session, "RssAnon")
        with session.connection:
            done = pool.submit(
                lambda: [*iter(partial(session.value, f"SELECT kafka.run_connector({name})"), 0)]
            )
            while wait([done], 0.002).not_done:
                peak = max(peak, _megabytes(session, "RssAnon"))
            expect(label, sum(done.result()), data.rows)
    rig.verify(target, data)
    rig.db.run(f"DROP TABLE {target}")
    report.at_most(f"memory over idle: a sink's {label}, lz4", peak - idle, 128, "MB")


def run(rig: Rig, report: Report) -> None:
    data, more = rig.data(EVENT, 0.5), rig.data(EVENT)
    tenfold = rig.empty_topic()
    for _ in range(10):
        rig.bare.produce(tenfold, data.json, "lz4")
    scans = {
        "plain": (rig.topic(data.json, "none"), data, 1),
        "lz4": (rig.topic(data.json, "lz4"), data, 1),
        "lz4, ten times the messages": (tenfold, data, 10),
        "lz4, 1,000 partitions": (rig.topic(more.json, "lz4", MANY_PARTITIONS), more, 1),
    }

    def scan(table: str, wanted: tuple[int, ...], session: Session) -> None:
        expect(table, session.checksum(table, "id, created"), wanted)

    for label, (topic, source, times) in scans.items():
        wanted = tuple(times * total for total in rig.db.checksum(source.table, "id, created"))
        peak = _peak_over_idle(rig, partial(scan, rig.table(EVENT, topic), wanted))
        report.at_most(f"memory over idle: scan, {label}", peak, 128, "MB")
    _sink(rig, report, "inserts", "", {})
    _sink(rig, report, "upserts", ", PRIMARY KEY (id)", sinks.UPSERT)
    _compressible(rig, report)
    _oversized_container(rig, report)

    def insert(times: int, session: Session) -> None:
        topic = rig.empty_topic()
        rows = f"SELECT source.* FROM {more.table} source, generate_series(1, {times})"
        session.time(f"INSERT INTO {rig.table(EVENT, topic)} {rows}", times * more.rows)
        stored = session.value(
            f"SELECT sum(high_watermark) FROM kafka.consumer_lag('bench', 'none', '{topic}')"
        )
        expect(topic, stored, times * more.rows)
        rig.admin.delete_topics([topic])[topic].result()

    for times in (1, 5):
        peak = _peak_over_idle(rig, partial(insert, times))
        report.at_most(f"memory over idle: INSERT of {times * more.rows:,} rows", peak, 128, "MB")
