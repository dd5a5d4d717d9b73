"""Change events from Debezium's PostgreSQL and MariaDB connectors, under Kafka Connect."""

import contextlib

import pymysql
import pytest

from sandboxlib.connect import JSON_CONVERTER, KafkaConnect
from sandboxlib.database import DATABASE
from sandboxlib.registry import SchemaRegistry
from sandboxlib.sources import MariaDBSource, PostgresSource
from sandboxlib.system import HOST, wait_until
from support import unique

pytestmark = pytest.mark.xdist_group("debezium")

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
    "bin": ("bytea", "\\x00ff", ""),
    "j": ("jsonb", '{"a": [1]}', ""),
}


def as_text(names):
    return ", ".join(f"{name}::text" for name in names)


@pytest.fixture
def capture(kafka, sandbox):
    """capture(source, schema, first, later, count, settings) gives table t's topic for each of the settings.

    The statements "first" make the one row of the snapshot, and "later" bring the topics to "count" messages.
    """

    def capture(source, schema, first, later, count, settings):
        connect = KafkaConnect(sandbox.scratch("connect"))
        with contextlib.ExitStack() as stack:
            stack.callback(source.stop)
            stack.callback(connect.kill)
            connect.launch(kafka.bootstrap)
            source.sql(first)
            topics = []
            for own in settings:
                name = unique("cdc")
                topics.append(kafka.topic(1, name=f"{name}.{schema}.t"))
                connect.add(name, source.debezium(name) | own)
            wait_until(lambda: all(kafka.ends(topic) == [1] for topic in topics), "the snapshots")
            source.sql(later)
            wait_until(lambda: all(kafka.ends(topic) == [count] for topic in topics), "the changes")
        return topics

    return capture


def test_all_common_types_with_schemas_on_and_off(db, sandbox, server, table, capture):
    columns = "id int, " + ", ".join(f"{name} {kind}" for name, (kind, _, _) in COLUMNS.items())
    values = ", ".join(f"'{value}'" for _, value, _ in COLUMNS.values())
    topics = capture(
        PostgresSource(sandbox.scratch("source")),
        "public",
        f"CREATE TABLE t ({columns}, PRIMARY KEY (id)); INSERT INTO t VALUES (1, {values})",
        f"""INSERT INTO t VALUES (2); UPDATE t SET ({", ".join(COLUMNS)}) = ({values}) WHERE id = 2;
            DELETE FROM t WHERE id = 1""",
        5,
        [{"value.converter": JSON_CONVERTER, "value.converter.schemas.enable": on} for on in (False, True)],
    )

    db.run(f"CREATE TABLE original ({columns}); INSERT INTO original VALUES (1, {values})")
    spelt = {
        name: f"{name} {kind}" + (f" OPTIONS ({options})" if options else "")
        for name, (kind, _, options) in COLUMNS.items()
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


# A type, and a value at its edge
POSTGRES_EDGES = [
    ("bit(12)", "000100000010"),
    ("bit(1)", "1"),
    ("date", "infinity"),
    ("date", "-infinity"),
    ("date", "0001-01-01"),
    ("timestamp", "infinity"),
    ("timestamp", "-infinity"),
    ("timestamp(3)", "infinity"),
    ("timestamp(3)", "-infinity"),
    ("timestamptz", "-infinity"),
    ("timestamptz", "2024-03-05 01:30:00.000001+03"),
    ("timetz", "10:15:30.5+00"),
    ("interval", "1 year -2 mons 3 days -04:05:06.78"),
    ("float8", "NaN"),
    ("real", "-Infinity"),
    ("numeric(7, 2)", "-0.01"),
    ("money", "12.34"),
    ("point", "(1.5,-2)"),
    ("inet", "10.0.0.1/8"),
    ("int4range", "[1,5)"),
    ("jsonb[]", '{"[1]",NULL}'),
    ("date[]", "{2024-03-05,NULL}"),
    ("uuid[]", "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"),
]


def test_postgresqls_edges_in_each_mode(db, kafka, sandbox, workspace, capture):
    registry = SchemaRegistry(sandbox.scratch("registry"))
    names = [f"c{number}" for number in range(len(POSTGRES_EDGES))]
    columns = ", ".join(f"c{number} {kind}" for number, (kind, _) in enumerate(POSTGRES_EDGES))
    values = ", ".join(f"'{value}'" for _, value in POSTGRES_EDGES)
    modes = [{"time.precision.mode": mode} for mode in ("adaptive", "isostring", "nanoseconds")]
    modes += [{"decimal.handling.mode": "string"}, registry.avro_converters()]
    with contextlib.ExitStack() as stack:
        stack.callback(registry.kill)
        registry.start()
        topics = capture(
            PostgresSource(sandbox.scratch("source")),
            "public",
            f"CREATE TABLE t (id date PRIMARY KEY, {columns}); INSERT INTO t VALUES ('2024-03-05', {values})",
            f"INSERT INTO t VALUES ('2024-03-06', {values})",
            2,
            [mode | {"interval.handling.mode": "string"} for mode in modes],
        )
        server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
        db.run(f"CREATE TABLE original ({columns}); INSERT INTO original VALUES ({values})")
        (row,) = db.rows(f"SELECT {as_text(names)} FROM original")
        for topic in topics:
            format = "avro" if topic == topics[-1] else "json"
            keyed = f"id date OPTIONS (origin 'key'), {columns}"
            t = workspace.table(keyed, topic, server=server, format=format, envelope="debezium")
            rows = db.rows(f"SELECT id::text, {as_text(names)} FROM {t}")
            assert rows == [("2024-03-05", *row), ("2024-03-06", *row)]


class MariaDB(MariaDBSource):
    def sql(self, statements):
        with pymysql.connect(
            host=HOST, port=self.port, user="root", database=DATABASE, autocommit=True
        ) as session:
            for statement in statements.split(";"):
                session.cursor().execute(statement)


# MariaDB's type and value; then ours, and how it prints
MARIADB_EDGES = [
    ("bit(12)", "b'000100000010'", "bit(12)", "000100000010"),
    ("bit(64)", "18446744073709551615", "numeric", "18446744073709551615"),
    ("time(6)", "'-838:59:58.5'", "interval", "-838:59:58.5"),
    ("time", "'100:00:00'", "interval", "100:00:00"),
    ("year", "2024", "smallint", "2024"),
    ("tinyint(1)", "1", "boolean", "true"),
    ("int unsigned", "4294967295", "bigint", "4294967295"),
    ("enum('a', 'b')", "'b'", "text", "b"),
    ("set('a', 'b')", "'a,b'", "text", "a,b"),
    ("datetime(6)", "'9999-12-31 23:59:59.999999'", "timestamp", "9999-12-31 23:59:59.999999"),
    ("timestamp(3) NULL", "'2024-03-05 01:30:00.5'", "timestamp", "2024-03-05 01:30:00.5"),
    ("decimal(30, 10)", "-0.0000000001", "numeric", "-0.0000000001"),
    ("blob", "x'00ff'", "bytea", "\\x00ff"),
    ("point", "point(1, 2)", "point", "(1,2)"),
]


def test_mariadbs_edges(db, sandbox, table, capture):
    kinds, values, our_kinds, expected = zip(*MARIADB_EDGES, strict=True)
    names = [f"c{number}" for number in range(len(kinds))]
    columns, ours = (", ".join(map(" ".join, zip(names, each, strict=True))) for each in (kinds, our_kinds))
    (topic,) = capture(
        MariaDB(sandbox.scratch("source")),
        "sandbox",
        f"CREATE TABLE t (id int PRIMARY KEY, {columns}); INSERT INTO t VALUES (1, {', '.join(values)})",
        f"INSERT INTO t VALUES (2, {', '.join(values)})",
        2,
        [{}],
    )
    db.run("SET datestyle = 'ISO'; SET intervalstyle = 'postgres'")
    assert (
        db.rows(f"SELECT {as_text(names)} FROM {table(ours, topic, envelope='debezium')}") == [expected] * 2
    )
