"""Change events from Debezium's PostgreSQL connector, under Kafka Connect."""

import pytest

from sandboxlib.connect import JSON_CONVERTER, KafkaConnect
from sandboxlib.sources import PostgresSource
from sandboxlib.system import wait_until
from support import unique

# Greenplum has no pgoutput for the connector to read; the events' reader is the same on both.
pytestmark = pytest.mark.postgres

# Each column's type, its value, and the options that it needs when no schema comes along.
COLUMNS = {
    "b": ("boolean", "true", ""),
    "i2": ("smallint", "-32768", ""),
    "i8": ("bigint", "9223372036854775807", ""),
    "f4": ("real", "0.1", ""),
    "f8": ("double precision", "1e-300", ""),
    "n": ("numeric", "-12345678901234567890.123", ""),
    "n2": ("numeric(12, 2)", "-26588.24", "decimal 'base64'"),
    "t": ("text", 'ü "x"', ""),
    "u": ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", ""),
    "d": ("date", "1969-12-31", "epoch 'days'"),
    "tm": ("time", "23:59:59.999999", "epoch 'us'"),
    "ts": ("timestamp", "2026-01-02 03:04:05.678901", "epoch 'us'"),
    "ts3": ("timestamp(3)", "1960-01-02 03:04:05.678", "epoch 'ms'"),
    "tz": ("timestamptz", "2026-01-02 03:04:05.678901+03", ""),
    "iv": ("interval", "01:02:03.5", "epoch 'us'"),
    "ints": ("int[]", "{1,NULL,3}", ""),
    "bin": ("bytea", "\\x00ff", None),
    "j": ("jsonb", '{"a": [1]}', None),
}


def as_text(names):
    return ", ".join(f"{name}::text" for name in names)


def test_all_common_types_with_schemas_on_and_off(db, kafka, sandbox, server, table):
    connect = KafkaConnect(sandbox.scratch("connect"))
    connect.launch(kafka.bootstrap)
    source = PostgresSource(sandbox.scratch("source"))
    columns = "id int, " + ", ".join(f"{name} {kind}" for name, (kind, _, _) in COLUMNS.items())
    values = ", ".join(f"'{value}'" for _, value, _ in COLUMNS.values())
    topics = {}
    try:
        source.sql(f"CREATE TABLE t ({columns}, PRIMARY KEY (id)); INSERT INTO t VALUES (1, {values})")
        for schemas in (True, False):
            name = unique("cdc")
            topics[schemas] = kafka.topic(1, name=f"{name}.public.t")
            converter = {"value.converter": JSON_CONVERTER, "value.converter.schemas.enable": schemas}
            connect.add(name, source.debezium(name) | converter)
        wait_until(lambda: all(kafka.ends(topic) == [1] for topic in topics.values()), "the snapshots")
        source.sql(f"INSERT INTO t VALUES (2); UPDATE t SET ({', '.join(COLUMNS)}) = ({values}) WHERE id = 2")
        source.sql("DELETE FROM t WHERE id = 1")
        wait_until(lambda: all(kafka.ends(topic) == [5] for topic in topics.values()), "the changes")
    finally:
        connect.kill()
        source.stop()

    db.run(f"CREATE TABLE original ({columns}); INSERT INTO original VALUES (1, {values})")
    spelt = {
        name: f"{name} {kind}" + (f" OPTIONS ({options})" if options else "")
        for name, (kind, _, options) in COLUMNS.items()
        if options is not None
    }
    system = ", __op text, __offset bigint"
    db.run(db.value("SELECT kafka.infer_table(%s, %s)", server, topics[True]))
    for t, names in [
        (table(columns + system, topics[True], envelope="debezium"), COLUMNS),
        (f'"{topics[True]}"', COLUMNS),
        (table(f"id int, {', '.join(spelt.values())}{system}", topics[False], envelope="debezium"), spelt),
    ]:
        (full,) = db.rows(f"SELECT {as_text(names)} FROM original")
        empty = (None,) * len(names)
        expected = [("r", 1, *full), ("c", 2, *empty), ("u", 2, *full), ("d", 1, *empty)]
        assert db.rows(f"SELECT __op, id, {as_text(names)} FROM {t} ORDER BY __offset") == expected

    unspelt = table("n2 numeric(12, 2)", topics[False], envelope="debezium")
    assert "decimal option" in db.error(f"SELECT n2 FROM {unspelt}").hint
