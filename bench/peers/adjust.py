"""adjust/kafka_fdw. It has our extension's name, so it lives in another installation on this host."""

import os
from functools import partial

import psycopg

from ..measure import Contender, Unavailable, expect
from ..rig import PARTITIONS, Data, Rig
from ..session import Session

NAME = "adjust/kafka_fdw"


def scan(rig: Rig, topic: str, data: Data) -> Contender:
    conninfo = os.environ.get("ADJUST_KAFKA_FDW")
    if not conninfo:
        raise Unavailable("ADJUST_KAFKA_FDW names no database that has it")
    try:
        session = Session(conninfo)
    except psycopg.OperationalError as error:
        raise Unavailable(str(error)) from error
    session.start_afresh(rig.brokers)
    session.foreign_table(
        "events",
        f"part int OPTIONS (partition 'true'), offs bigint OPTIONS (offset 'true'), {data.workload.columns}",
        topic=topic,
        format="json",
        batch_size=10000,
        # It takes a silence this long for the end of a partition. librdkafka falls silent for a second
        # once it holds 100,000 messages, so a larger partition would need a far slower setting.
        buffer_delay=100 if data.rows < PARTITIONS * 100_000 else 1100,
    )
    expect(NAME, session.checksum("events", data.workload.names), data.checksum)
    return partial(session.time_scan, "events", data.rows, data.workload.names)
