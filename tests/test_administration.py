"""What an administrator does: checking hosts, changing versions, dumping and dropping."""

import contextlib
import socket

import pytest

from sandboxlib.system import free_port, run
from support.connectors import Connector, own_database
from support.loads import COLUMNS, ids, numbered
from support.session import Session
from support.workspace import Workspace


def problems(db, server):
    return db.column("SELECT problem FROM kafka.check(%s)", server)


@pytest.fixture
def alone():
    """A Workspace in a database of its own."""
    with own_database() as name, Workspace(dbname=name) as workspace:
        yield workspace


def test_check_has_a_row_for_each_process(db, server, segments):
    versions = db.rows("SELECT kafka.version(), kafka.librdkafka_version()")[0]
    expected = [(segment, socket.gethostname(), *versions, None) for segment in range(-1, segments)]
    assert db.rows("SELECT * FROM kafka.check(%s)", server) == expected


def test_check_stays_whole_when_stored_or_joined(db, server, segments):
    call, everyone = f"kafka.check('{server}')", [*range(-1, segments)]
    db.run(f"CREATE TABLE checks AS SELECT * FROM {call}; INSERT INTO checks SELECT * FROM {call}")
    assert db.column("SELECT segment FROM checks ORDER BY 1") == sorted(everyone * 2)
    assert (
        db.column(f"SELECT DISTINCT segment FROM checks JOIN {call} c USING (segment) ORDER BY 1") == everyone
    )

    db.run("CREATE TABLE servers AS SELECT %s::text AS name", server)
    each = "SELECT segment FROM servers, kafka.check(name)"
    if segments:
        assert db.error(each).sqlstate == "0A000"
    else:
        assert db.column(each) == everyone


def test_check_reports_trouble_as_rows(db, workspace, kafka, registry, segments):
    nowhere = f"127.0.0.1:{free_port()}"
    cases = {
        "could not reach a broker": workspace.server(nowhere, connect_timeout_ms=300),
        "ssl_ca_location": workspace.server(
            kafka.bootstrap, security_protocol="SSL", ssl_ca_location="/no.pem"
        ),
        "user mapping not found": workspace.server(kafka.bootstrap, mapping=None),
        "schema_registry_url": workspace.server(
            kafka.bootstrap, schema_registry_url=f"http://{nowhere}", connect_timeout_ms=2000
        ),
    }
    for cause, server in cases.items():
        assert [cause in problem for problem in problems(db, server)] == [True] * (segments + 1), cause
        assert not db.warnings
    assert not any(problems(db, workspace.server(kafka.bootstrap, schema_registry_url=registry.url)))


def test_check_tries_every_advertised_broker(db, workspace, private_kafka):
    dead = f"127.0.0.1:{free_port()}"
    properties = {
        "advertised.listeners": f"PLAINTEXT://{dead},INNER://127.0.0.1:0",  # 0 is the port that it listens on
        "inter.broker.listener.name": "INNER",
    }
    cluster = private_kafka(properties=properties, listeners={"INNER": "PLAINTEXT"})
    for problem in problems(db, workspace.server(cluster.bootstrap, connect_timeout_ms=3000)):
        assert "could not reach" in problem and dead in problem and "advertised addresses" in problem


@pytest.mark.greenplum
def test_check_names_the_segment_that_lacks_a_file(db, workspace, kafka, sandbox):
    """A relative path leads into each server's own data directory."""
    name = f"{workspace.schema}.pem"
    for postmaster in sandbox.database.servers:
        if postmaster.content != 1:
            (postmaster.data / name).touch()
    server = workspace.server(kafka.bootstrap, security_protocol="SSL", ssl_ca_location=name)
    assert db.column("SELECT segment FROM kafka.check(%s) WHERE problem ~ 'could not read file'", server) == [
        1
    ]


def test_a_version_mismatch_names_its_cure(alone, kafka, segments):
    db = alone.db
    server = alone.server(kafka.bootstrap)
    t = alone.table(COLUMNS, kafka.topic(3, numbered(0, 3)), server)
    own = db.value("SELECT kafka.version()")
    pretend = "UPDATE pg_extension SET extversion = %s WHERE extname = 'kafka_fdw'"
    if segments:
        db.run("SET allow_system_table_mods = on")

    for version, cure in (
        ("0.9.0", "ALTER EXTENSION kafka_fdw UPDATE"),
        ("10.0.0", "Install kafka_fdw 10.0.0"),
    ):
        db.run(pretend, version)
        for statement in f"TABLE {t}", f"INSERT INTO {t} VALUES (3)", f"SELECT kafka.topic_info('{server}')":
            error = db.error(statement)
            assert error.sqlstate == "55000" and own in error.message and cure in error.hint
        assert cure in problems(db, server)[0]
    db.run(pretend, own)
    assert ids(db, t) == [0, 1, 2]


def catalog_counts(db):
    catalogs = (
        "class proc type namespace depend foreign_data_wrapper foreign_server user_mapping rewrite trigger"
    )
    return {name: db.value(f"SELECT count(*) FROM pg_{name}") for name in catalogs.split()}


def make_sink(db, kafka, topic):
    db.run(
        f"CREATE SERVER k FOREIGN DATA WRAPPER kafka_fdw OPTIONS (brokers '{kafka.bootstrap}');"
        "CREATE USER MAPPING FOR PUBLIC SERVER k;"
        f"CREATE FOREIGN TABLE incoming (id int) SERVER k OPTIONS (topic '{topic}');"
        "CREATE TABLE target (id int)"
    )
    return Connector(db, "sink", "incoming", "target", errors_tolerance="all")


def test_drop_extension_leaves_nothing(kafka):
    with own_database(with_extension=False) as name, contextlib.closing(Session(dbname=name)) as db:
        # The first temporary table of a session leaves its schemas, whoever makes it.
        db.run("CREATE TEMPORARY TABLE first (id int); DROP TABLE first")
        before = catalog_counts(db)
        db.run("CREATE EXTENSION kafka_fdw")
        assert make_sink(db, kafka, kafka.topic(3, [*numbered(0, 6), "bad"])).drain() == 7
        db.run("DROP EXTENSION kafka_fdw CASCADE; DROP TABLE target; DISCARD TEMP")
        assert catalog_counts(db) == before
        db.run("CREATE EXTENSION kafka_fdw")
        assert db.rows("SELECT * FROM kafka.positions") == []


def test_a_dump_keeps_connectors_and_their_positions(kafka, sandbox):
    topic, outgoing = kafka.topic(3, [*numbered(0, 6), "bad"]), kafka.topic()
    cluster = sandbox.database
    with own_database() as name, contextlib.closing(Session(dbname=name)) as db:
        sink = make_sink(db, kafka, topic)
        db.run(f"CREATE FOREIGN TABLE outgoing (id int) SERVER k OPTIONS (topic '{outgoing}')")
        source = Connector(
            db, "source", "outgoing", "target", mode="incrementing", incrementing_column_name="id"
        )
        assert (sink.drain(), source.drain()) == (7, 6)
        sink.call("pause_connector")
        dump = run([cluster.installation.bin / "pg_dump", name], env=cluster.environment)

    kafka.produce(topic, numbered(6, 9))
    with own_database(with_extension=False) as name, contextlib.closing(Session(dbname=name)) as db:
        cluster.sql(dump, PGDATABASE=name)
        sink.db = source.db = db
        assert (sink.status(), sink.dead_letters("value")) == ("PAUSED", [(b"bad",)])
        sink.call("resume_connector")
        assert (sink.drain(), source.drain()) == (3, 3)
        assert ids(db, "target") == [*range(9)] and kafka.ends(outgoing) == [9]
