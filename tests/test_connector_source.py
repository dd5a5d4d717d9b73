"""Sources, run by an ordinary role with kafka.run_connector."""

import json
from types import SimpleNamespace

import pytest

from sandboxlib.system import wait_until
from support.connectors import Connector

MODES = ["incrementing", "timestamp+incrementing"]


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


@pytest.fixture
def source(db, kafka, table, create_table):
    """source(mode, **settings) sends table "t", and .sent() lists the n of each message."""
    topic = kafka.topic(1)
    target = table("id bigint, n int", topic)
    create_table("t", "id bigserial, n int, changed timestamptz DEFAULT now()")
    state = SimpleNamespace(sent=lambda: sorted(json.loads(m.value())["n"] for m in kafka.consume(topic)))

    def create(mode, **settings):
        columns = {"incrementing_column_name": "id", "timestamp_column_name": "changed"}
        state.connector = Connector(db, "source", target, "t", mode=mode, **columns | settings)
        return state.connector

    state.create = create
    yield state
    state.connector.call("drop_connector")


def catch_up(connector):
    """Any older transaction in the database, another test's too, holds back a timestamp."""
    wait_until(lambda: connector.run() is not None and connector.status("lag") == 0, "the last rows", 100)


@pytest.mark.parametrize("mode", MODES)
def test_sends_new_rows_in_batches(db, source, mode):
    connector = source.create(mode, batch_size=2)
    assert connector.run() == 0
    db.run("INSERT INTO t (n) SELECT generate_series(1, 5)")
    catch_up(connector)
    assert (source.sent(), connector.status("batches"), connector.run()) == ([1, 2, 3, 4, 5], 3, 0)

    offsets = connector.call("connector_offsets")
    assert offsets["offsets"][0]["offset"]["incrementing"] == 5
    offsets["offsets"][0]["offset"]["incrementing"] = 4
    connector.call("stop_connector")
    connector.call("set_connector_offsets", json.dumps(offsets))
    connector.call("resume_connector")
    catch_up(connector)
    assert connector.status("messages") == 6


@pytest.mark.parametrize("mode", MODES)
def test_misses_no_row_that_commits_late(workspace, db, source, mode):
    connector = source.create(mode)
    late = workspace.connect()
    late.run("BEGIN")
    drawn = late.value("SELECT nextval('t_id_seq')")
    db.run("INSERT INTO t (n) VALUES (2)")
    assert (connector.run(), connector.run(), connector.status("lag")) == (0, 0, 1)
    late.run("INSERT INTO t (id, n) VALUES (%s, 1)", drawn)
    late.run("COMMIT")
    catch_up(connector)
    assert source.sent() == [1, 2]


def test_goes_on_while_some_writer_is_always_open(workspace, db, source):
    connector = source.create("incrementing")
    writers = [workspace.connect(), workspace.connect()]
    for n in range(6):
        writers[n % 2].run("BEGIN")
        writers[n % 2].run("INSERT INTO t (n) VALUES (%s)", n)
        writers[1 - n % 2].run("COMMIT")
        connector.run()
    assert source.sent() == [0, 1, 2, 3]


def test_a_changed_row_is_sent_again(db, source):
    connector = source.create("timestamp+incrementing")
    db.run("INSERT INTO t (n) VALUES (1), (2)")
    catch_up(connector)
    db.run("UPDATE t SET n = 3, changed = now() WHERE n = 1")
    catch_up(connector)
    assert source.sent() == [1, 2, 3]


def test_bulk_sends_everything_each_time(db, source):
    connector = source.create("bulk")
    db.run("INSERT INTO t (n) VALUES (1), (2)")
    assert (connector.run(), connector.run(), source.sent()) == (2, 2, [1, 1, 2, 2])
    wrong = connector.config | {"mode": "incrementing", "incrementing.column.name": "changed"}
    assert "integer column" in connector.error("alter_connector", json.dumps(wrong))


@pytest.mark.parametrize(
    ("relation", "read", "written"),
    [("TABLE child () INHERITS (t)", "t", "child"), ("VIEW v AS SELECT * FROM t", "v", "t")],
)
@pytest.mark.parametrize("create_table", [pytest.param("", id="heap")], indirect=True)
def test_misses_no_late_row_of_a_child_or_under_a_view(workspace, db, source, relation, read, written):
    db.run(f"CREATE {relation}")
    db.run("CREATE TABLE seed AS SELECT 1 AS n")
    connector = source.create("incrementing")
    connector.alter(table_name=read)
    late = workspace.connect()
    # Greenplum would analyze the table, and so lock out the other writer.
    late.run("SELECT set_config(name, 'none', false) FROM pg_settings WHERE name = 'gp_autostats_mode'")
    late.run("BEGIN")
    late.run(f"INSERT INTO {written} (n) SELECT n FROM seed")
    db.run("INSERT INTO t (n) VALUES (2)")
    connector.run()
    late.run("COMMIT")
    catch_up(connector)
    assert source.sent() == [1, 2]


@pytest.mark.parametrize("create_table", [pytest.param("", id="heap")], indirect=True)
def test_the_hour_that_repeats_when_summer_time_ends(db, source):
    """In a made-up zone, an hour ahead of UTC until a few seconds from now."""
    db.run("ALTER TABLE t ALTER changed TYPE timestamp")
    end = db.value("SELECT date_trunc('second', now() AT TIME ZONE 'UTC') + interval '1:00:04'")
    day = end.timetuple().tm_yday - 1
    db.run("SET timezone = %s", f"WIN0SUM,{(day + 180) % 365},{day}/{end:%H:%M:%S}")
    connector = source.create("timestamp+incrementing")
    db.run("INSERT INTO t (n, changed) VALUES (0, localtimestamp - interval '2 h'), (1, localtimestamp)")
    wait_until(lambda: connector.run() is not None and source.sent(), "the old row", 100)

    wait_until(lambda: db.value("SELECT extract(timezone FROM now())") == 0, "the end of summer time")
    db.run("INSERT INTO t (n) VALUES (2)")
    wait_until(lambda: connector.run() is not None and 2 in source.sent(), "the new row", 60)
    assert source.sent() == [0, 2] and connector.status("lag") == 1
