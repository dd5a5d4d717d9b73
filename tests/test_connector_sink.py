"""Sinks, run by an ordinary role with kafka.run_connector."""

import json
import random

import pytest

from support import unique
from support.client import Message
from support.connectors import UNCHANGED, UPSERT, Connector, event, own_database
from support.workspace import Workspace


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


def test_loads_each_message_once_in_batches(db, kafka, table, sink):
    topic = kafka.topic(3, [{"id": n, "other": "x"} for n in range(25)])
    source = table("id int, other int", topic, end_offset=None, start_offset="latest", error_action="skip")
    connector = sink(source, "id int, loaded bool DEFAULT true", batch_size=10)

    db.run("BEGIN")
    assert connector.run() == 10
    db.run("ROLLBACK")
    db.run("SET kafka_fdw.peek = on")
    assert [connector.run() for _ in range(4)] == [10, 10, 5, 0]
    assert db.rows("SELECT * FROM t ORDER BY id") == [(n, True) for n in range(25)]
    assert kafka.committed(f"connect-{connector.name}", topic) == {0: 9, 1: 8, 2: 8}
    assert connector.status("ARRAY[lag, messages, rows, batches]") == [0, 25, 25, 3]
    history = "SELECT messages FROM kafka.connector_runs WHERE connector = %s ORDER BY batch"
    assert db.column(history, connector.name) == [10, 10, 5]
    assert db.value("SELECT count(*) FROM pg_class WHERE relnamespace = pg_my_temp_schema()") == 0


def test_counts_messages_and_keeps_system_columns(db, kafka, table, sink):
    topic = kafka.topic(1, [Message([{"id": 1}, {"id": 2}], "k"), None, "[]"])
    columns = "id int, __key text, __offset bigint"
    assert sink(table(columns, topic), columns).run() == 3
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "k", 0), (2, "k", 0)]


def test_csv_keeps_its_places(db, kafka, table, sink):
    source = table("skipped int, id int", kafka.topic(1, ["x,7"]), format="csv")
    assert sink(source, "id int").run() == 1
    assert db.column("SELECT id FROM t") == [7]


def test_pause_stop_and_offsets(db, kafka, table, sink):
    topic = kafka.topic(1, [{"id": n} for n in range(3)])
    connector = sink(table("id int", topic), "id int")

    def offsets(offset):
        place = {"kafka_topic": topic, "kafka_partition": 0}
        return {"offsets": [{"partition": place, "offset": {"kafka_offset": offset}}]}

    assert (connector.status(), connector.call("connector_offsets")) == ("UNASSIGNED", {"offsets": []})
    connector.call("pause_connector")
    assert (connector.run(), connector.status()) == (0, "PAUSED")
    assert "must be stopped" in connector.error("set_connector_offsets", None)
    for wanted, messages in ((json.dumps(offsets(1)), 2), (json.dumps(offsets(2)), 1), (None, 3)):
        connector.call("stop_connector")
        connector.call("set_connector_offsets", wanted)
        assert (connector.run(), connector.status()) == (0, "STOPPED")
        connector.call("resume_connector")
        assert connector.run() == messages
        assert connector.call("connector_offsets") == offsets(3)
    connector.call("stop_connector")
    assert "outside the range" in connector.error("set_connector_offsets", json.dumps(offsets(9)))
    assert "whole number" in connector.error("set_connector_offsets", json.dumps(offsets("1); --")))


def test_auto_create_and_evolve(db, kafka, table, sink, segments):
    if segments:
        db.run("SET gp_default_storage_options = 'appendonly=true, orientation=column'")
    topic = kafka.topic(1, [{"id": 1, "price": 1.5}])
    source = table("id int, price numeric(5,2)", topic)
    connector = sink(source, None, auto_create=True, auto_evolve=True, **UPSERT)
    connector.run()
    db.run(f"ALTER FOREIGN TABLE {source} ADD note text")
    kafka.produce(topic, [{"id": 2, "note": "new"}])
    connector.run()
    assert db.rows("SELECT id, price::text, note FROM t ORDER BY id") == [(1, "1.50", None), (2, None, "new")]
    assert db.error("INSERT INTO t VALUES (1)").sqlstate == "23505"


@pytest.mark.parametrize("batch_size", [40, 1000])
def test_a_batch_acts_as_its_events_one_by_one(db, kafka, table, sink, batch_size):
    rng = random.Random(batch_size)
    model, messages = {}, []
    for n in range(200):
        key = rng.randrange(12)
        if key in model and rng.random() < 0.25:
            del model[key]
            messages += [Message(event("d", id=key), str(key)), Message(None, str(key))]
            continue
        sent = [rng.choice([f"v{n}", None, *[UNCHANGED] * 3 * (key in model)]) for _ in "ab"]
        messages.append(
            Message(event("u" if key in model else "c", id=key, a=sent[0], b=sent[1], n=n), str(key))
        )
        model[key] = (*(model[key][i] if sent[i] == UNCHANGED else sent[i] for i in (0, 1)), n)

    source = table("id int, a text, b text, n int", kafka.topic(3, messages), envelope="debezium")
    connector = sink(
        source, "id bigint PRIMARY KEY, a text, b varchar(9), n int", batch_size=batch_size, **UPSERT
    )
    assert connector.drain() == len(messages)
    assert db.rows("SELECT * FROM t ORDER BY id") == [(key, *model[key]) for key in sorted(model)]


@pytest.mark.parametrize("batch_size", [1, 100])
def test_a_change_of_key_keeps_toast_values(db, kafka, table, sink, batch_size):
    messages = [
        event("c", id=1, a="big"),
        Message(event("d", id=1), headers=[("__debezium.newkey", b'{"id":2}')]),
        event("c", id=2, a=UNCHANGED),
        event("u", id=3, a=UNCHANGED),
    ]
    source = table("id int, a text", kafka.topic(1, messages), envelope="debezium")
    connector = sink(
        source, "id int PRIMARY KEY, a text", errors_tolerance="all", batch_size=batch_size, **UPSERT
    )
    connector.drain()
    assert db.rows("SELECT * FROM t") == [(2, "big")]
    ((offset, error),) = connector.dead_letters('"offset", error')
    assert offset == 3
    assert "REPLICA IDENTITY FULL" in error


def test_tombstones_delete_by_key(db, kafka, table, sink):
    keys = ["1", '{"id": 2}', '{"schema": {}, "payload": {"ID": 3}}', '"4"', "x", None]
    rows = [{"id": n, "a": "old"} for n in range(1, 6)]
    messages = [
        rows,
        *(Message(None, key) for key in keys),
        [{"id": 4, "a": "first"}, {"id": 4, "a": "last"}],
    ]
    source = table("id int, a text", kafka.topic(1, messages))
    connector = sink(source, "id int PRIMARY KEY, a text", errors_tolerance="all", **UPSERT)
    assert connector.run() == 8
    assert db.rows("SELECT * FROM t ORDER BY id") == [(4, "last"), (5, "old")]
    assert connector.dead_letters() == [(5,), (6,)]


def test_without_deletes_their_events_are_no_rows(db, kafka, table, sink):
    source = table("id int", kafka.topic(1, [event("c", id=1), event("d", id=1), None]), envelope="debezium")
    assert sink(source, "id int").run() == 3
    assert db.column("SELECT id FROM t") == [1]


@pytest.mark.parametrize("mode", [{}, UPSERT], ids=["insert", "upsert"])
def test_dead_letters_and_replay(db, kafka, table, sink, mode):
    poison = Message(b"\xff{", b"\x00k", headers=[("h", b"\xfe")], timestamp=5000)
    refused = [{"id": 3, "n": 1}, {"id": 4, "n": -1}]
    topic = kafka.topic(1, [{"id": 1, "n": 1}, poison, {"id": 2, "n": 2.5}, refused, {"id": 5, "n": 1}])
    source = table("id int, n int, __key text", topic)
    connector = sink(source, "id int PRIMARY KEY, n numeric CONSTRAINT plus CHECK (n > 0)", **mode)
    error = connector.error("run_connector")
    assert (f'topic "{topic}"' in error, "kafka._stage" in error) == (True, False)

    connector.alter(errors_tolerance="all")
    assert connector.run() == 5
    assert db.column("SELECT id FROM t ORDER BY id") == [1, 5]
    letters = connector.dead_letters('"offset", key, value, headers, error')
    assert [letter[:4] for letter in letters] == [
        (1, b"\x00k", b"\xff{", [{"key": "h", "base64": "/g=="}]),
        (2, None, b'{"id": 2, "n": 2.5}', []),
        (3, None, json.dumps(refused).encode(), []),
    ]
    assert 'column "n"' in letters[1][4]
    assert '"plus"' in letters[2][4]

    kafka.delete_records(topic, 0, 5)
    db.run(f"ALTER TABLE t DROP CONSTRAINT plus; ALTER FOREIGN TABLE {source} ALTER n TYPE numeric")
    assert connector.call("replay_dead_letters") == 2
    assert db.column("SELECT id FROM t ORDER BY id") == [1, 2, 3, 4, 5]
    assert connector.dead_letters('"offset", key, value, headers') == [letters[0][:4]]
    assert db.run("DELETE FROM kafka.dead_letters WHERE connector = %s", connector.name).rowcount == 1


@pytest.mark.parametrize(("bad", "sqlstate"), [(None, "23502"), (70000, "22003")])
def test_a_refused_row_is_named(kafka, table, sink, bad, sqlstate):
    topic = kafka.topic(2, [{"id": 1, "n": n} for n in (1, 2, 3, bad, 5)])
    error = sink(table("id int, n int", topic), "id int, n smallint NOT NULL").error("run_connector")
    assert error.sqlstate == sqlstate
    assert f'topic "{topic}" partition 1 offset 1' in error
    assert 'column "n"' in error


def test_replay_applies_both_letters_of_one_offset(db, kafka, table, sink):
    """As after a topic was recreated."""
    topic = kafka.topic(1, [{"toasted": random.Random(0).randbytes(50_000).hex(), "id": -1}])
    connector = sink(table("id int", topic), "id int CONSTRAINT plus CHECK (id > 0)", errors_tolerance="all")
    connector.run()
    kafka.delete_topic(topic)
    kafka.topic(1, [{"id": -2}], name=topic)
    connector.call("stop_connector")
    connector.call("set_connector_offsets", None)
    connector.call("resume_connector")
    connector.run()
    assert connector.dead_letters() == [(0,), (0,)]

    db.run("ALTER TABLE t DROP CONSTRAINT plus")
    assert connector.call("replay_dead_letters") == 2
    assert (db.column("SELECT id FROM t ORDER BY id"), connector.dead_letters()) == ([-2, -1], [])


def test_a_delete_takes_only_the_letters_that_it_names(db, kafka, table, sink):
    connector = sink(table("id int", kafka.topic(2, ["a", "b", "c"])), "id int", errors_tolerance="all")
    connector.run()
    delete = "DELETE FROM kafka.dead_letters WHERE connector = %s AND value = 'b' RETURNING \"partition\""
    assert db.column(delete, connector.name) == [1]
    assert connector.dead_letters("value") == [(b"a",), (b"c",)]


@pytest.mark.parametrize("mode", [{}, UPSERT], ids=["insert", "upsert"])
def test_a_field_that_is_not_loaded_cannot_be_bad(db, kafka, table, sink, mode):
    source = table("id int, note text, n int", kafka.topic(1, [{"id": 1, "note": "a\0b", "n": "x"}, "bad"]))
    connector = sink(source, "id int", errors_tolerance="all", **mode)
    assert (connector.run(), db.column("SELECT id FROM t"), connector.dead_letters()) == (2, [1], [(1,)])


@pytest.mark.parametrize(
    ("initial", "loaded"),
    [(None, [0, 1, 2, 3]), ("LATEST", [3]), ("group", [1, 2, 3]), ("1970-01-01 03:00:02.5+03", [2, 3])],
)
def test_initial_offsets(db, kafka, server, table, sink, initial, loaded):
    topic = kafka.topic(1, [Message({"id": n}, timestamp=1000 * (n + 1)) for n in range(3)])
    name = unique("connector")
    db.run("SELECT kafka.set_offset(%s, %s, %s, 0, 1)", server, f"connect-{name}", topic)
    connector = sink(table("id int", topic), "id int", name=name, offsets_initial=initial)
    connector.run()
    kafka.produce(topic, [{"id": 3}])
    connector.run()
    assert db.column("SELECT id FROM t ORDER BY id") == loaded


def test_a_sink_that_resumes_says_so(db, kafka, table, sink):
    connector = sink(table("id int", kafka.topic(1, [{"id": 0}])), "id int")
    assert db.notices == []
    connector.run()
    connector.call("drop_connector")
    connector.call("create_connector", json.dumps(connector.config))
    assert ["resumes from its stored position" in notice for notice in db.notices] == [True]
    assert connector.run() == 0


def test_a_task_moves_only_its_own_partitions(db, kafka, table, sink):
    topic = kafka.topic(4, [{"id": n} for n in range(8)])
    connector = sink(table("id int", topic), "id int", tasks_max=2)
    revision = db.value("SELECT revision FROM kafka._own_tasks WHERE connector = %s LIMIT 1", connector.name)
    for task, ids in ((1, [1, 3, 5, 7]), (0, list(range(8)))):
        assert (
            db.value("SELECT messages FROM kafka._run_task(%s, %s, %s)", connector.name, task, revision) == 4
        )
        assert db.column("SELECT id FROM t ORDER BY id") == ids
    history = "SELECT task FROM kafka.connector_runs WHERE connector = %s ORDER BY batch"
    assert (db.column(history, connector.name), connector.run()) == ([1, 0], 0)


def test_what_cannot_work_is_refused_at_once(workspace, db, table, sink):
    connector = sink(table("id int, n date", "unused"), "id int")
    db.run("CREATE TABLE mistyped (id int, n int); CREATE TABLE demanding (id int, other int NOT NULL)")
    db.run("CREATE VIEW grouped AS SELECT DISTINCT id FROM t; CREATE TABLE odd (__offset text)")
    workspace.connect().run("CREATE TABLE theirs (id int); GRANT INSERT ON theirs TO PUBLIC")
    for change, words in (
        ({"table.name": "mistyped"}, 'column "n" is of type integer'),
        ({"table.name": "demanding"}, 'column "other" is NOT NULL'),
        ({"table.name": "grouped"}, "view"),
        ({"table.name": "theirs", "insert.mode": "upsert", "pk.fields": "id"}, "permission denied"),
        ({"table.name": "theirs", "auto.evolve": True}, "must own"),
        ({"table.name": "information_schema.new", "auto.create": True}, "needs CREATE on schema"),
        ({"foreign.table": table("__offset text", "unused"), "table.name": "odd"}, "must be of type"),
    ):
        config = json.dumps(connector.config | change)
        assert words in db.error("SELECT kafka.create_connector(%s, %s)", unique("connector"), config)
        assert words in str(db.value("SELECT kafka.validate_connector(%s)", config))


def test_names_full_of_quotes_stay_text(db, kafka, table, sink):
    odd = unique("a'b\"c\\ %s %1$I $$; --é")
    quoted = '"' + odd.replace('"', '""') + '"'
    topic = kafka.topic(1, [{odd: 1, "n": 1}, {odd: 1, "n": 2}, "bad"])
    source = table(f"{quoted} int, n int", topic, name=f'"f{quoted[1:]}')
    settings = UPSERT | {"pk_fields": odd, "auto_create": True, "errors_tolerance": "all"}
    connector = sink(source, None, table=quoted, name=odd, **settings)
    assert connector.run() == 3
    assert connector.call("replay_dead_letters") == 0
    assert db.rows(f"SELECT * FROM {quoted}") == [(1, 2)]
    assert connector.dead_letters("connector") == [(odd,)]


def test_bad_configurations(db, kafka, table, sink):
    connector = sink(table("id int", "unused"), "id int")
    db.run("CREATE TABLE unrelated (x int)")
    for change, words in (
        ({"connector.class": "pump"}, "one of sink, source"),
        ({"batchsize": 1}, "valid keys are"),
        ({"batch.size": "0"}, "whole number"),
        ({"tasks.max": 257}, "1 to 256"),
        ({"offsets.initial": "soon"}, "earliest, latest, group"),
        ({"insert.mode": "UPSERT"}, '"pk.fields" is required'),
        ({"insert.mode": "upsert", "pk.fields": "nope"}, 'column "nope"'),
        ({"delete.enabled": True}, "needs insert.mode upsert"),
        ({"table.name": "t (x int); DROP TABLE t", "auto.create": True}, "as SQL spells it"),
        ({"table.name": "missing"}, "does not exist"),
        ({"insert.mode": "upsert", "pk.fields": "id, id"}, "twice"),
        ({"table.name": connector.config["foreign.table"]}, "the same table"),
        ({"table.name": "pg_temp.new", "auto.create": True}, "temporary"),
        ({"table.name": "unrelated"}, "no column in common"),
        ({"foreign.table": "t"}, "no kafka_fdw table"),
        ({"foreign.table": None}, "is required"),
        ({"name": "other"}, 'names connector "other"'),
        ({"pk.fields": "x" * 70000}, "64 kB"),
    ):
        error = connector.error("alter_connector", json.dumps(connector.config | change))
        assert (error.sqlstate, words in error) == ("22023", True), error
    assert connector.error("create_connector", json.dumps(connector.config)).sqlstate == "42710"
    assert db.error("SELECT kafka.run_connector('none such')").sqlstate == "42704"
    assert "1 to 200 bytes" in db.error("SELECT kafka.create_connector('', %s)", json.dumps(connector.config))


def test_keys_are_compared_as_the_table_rounds_them(db, kafka, table, sink):
    topic = kafka.topic(1, [{"id": 1.24, "n": n} for n in range(3)])
    connector = sink(table("id numeric, n int", topic), "id numeric(5,1), n int", batch_size=2, **UPSERT)
    assert connector.drain() == 3
    assert db.rows("SELECT id::text, n FROM t") == [("1.2", 2)]


def test_a_key_is_not_cut_to_fit_its_domain(db, kafka, table, sink):
    db.run("CREATE DOMAIN short AS varchar(3); CREATE DOMAIN code AS short NOT NULL")
    rows = [{"id": "abc", "n": 1}, {"id": "abcdef", "n": 2}, {"id": "x", "n": 3}, Message(None, "x")]
    source = table("id text, n int", kafka.topic(1, rows))
    connector = sink(source, "id code, n int", errors_tolerance="all", **UPSERT)
    assert connector.run() == 4
    assert (db.rows("SELECT id::text, n FROM t"), connector.dead_letters()) == ([("abc", 1)], [(1,)])


def test_no_row_of_a_dead_letter_is_loaded(db, kafka, table, sink):
    topic = kafka.topic(1, [[{"id": 1}, {"id": "x"}], {"id": 2}])
    connector = sink(table("id int", topic), "id int", errors_tolerance="all")
    assert (connector.run(), connector.call("replay_dead_letters")) == (2, 0)
    assert (db.column("SELECT id FROM t"), connector.dead_letters()) == ([2], [(0,)])


@pytest.mark.postgres
def test_a_small_upsert_does_not_scan_an_unindexed_table_for_each_message(db, kafka, table, sink):
    topic = kafka.topic(1, [{"id": -n, "n": n} for n in range(50)])
    connector = sink(table("id int, n int", topic), "id int, n int", **UPSERT)
    db.run("INSERT INTO t SELECT generate_series(1, 50000); ANALYZE t")
    scans = "SELECT pg_stat_get_xact_numscans('t'::regclass)"
    db.run("BEGIN")
    before = db.value(scans)
    assert connector.run() == 50
    assert db.value(scans) - before == 2


@pytest.mark.parametrize(
    ("kind", "good", "bad"), [("tsvector", "a", "'a"), ("hstore", "a=>b", "a=>"), ("ltree", "a.b", "a..b")]
)
def test_a_value_is_set_aside_whatever_its_sqlstate(kafka, kind, good, bad):
    with own_database() as dbname, Workspace(dbname=dbname) as workspace:
        db = workspace.db
        db.run(f"CREATE EXTENSION hstore; CREATE EXTENSION ltree; CREATE TABLE t (id int, v {kind})")
        topic = kafka.topic(1, [{"id": 1, "v": good}, {"id": 2, "v": bad}])
        source = workspace.table(f"id int, v {kind}", topic, workspace.server(kafka.bootstrap))
        connector = Connector(db, "sink", source, "t", errors_tolerance="all")
        assert (connector.run(), db.column("SELECT id FROM t"), connector.dead_letters()) == (2, [1], [(1,)])


@pytest.mark.parametrize(
    ("call", "initial", "loaded"),
    [
        ("set_offset(%s, %s, %s, 0, 1)", None, [1, 2, 3]),
        ("set_offset(%s, %s, %s, 0, 1)", "group", [2]),
        ("reset_offsets(%s, %s, %s, 'earliest')", "latest", [0, 1, 2, 3]),
    ],
)
def test_the_position_functions_set_a_new_sink(db, kafka, server, table, sink, call, initial, loaded):
    topic, name = kafka.topic(2, [{"id": n} for n in range(4)]), unique("connector")
    db.run("SELECT kafka.reset_offsets(%s, %s, %s, 'latest')", server, f"connect-{name}", topic)
    connector = sink(table("id int", topic), "id int", name=name, offsets_initial=initial)
    db.run(f"SELECT kafka.{call}", server, f"connect-{name}", topic)
    connector.run()
    assert db.column("SELECT id FROM t ORDER BY id") == loaded


def test_a_syntax_error_is_a_messages_fault_only_in_a_conversion(db, kafka, table, sink):
    db.run("""
        CREATE TYPE mood AS ENUM ('odd');
        CREATE FUNCTION words(mood) RETURNS tsvector LANGUAGE sql
            AS $$SELECT (chr(39) || $1::text)::tsvector$$;
        CREATE CAST (mood AS tsvector) WITH FUNCTION words(mood) AS ASSIGNMENT;
        CREATE FUNCTION broken() RETURNS int LANGUAGE plpgsql AS $$BEGIN EXECUTE 'selec 1'; END$$""")
    source = table("id int, v mood", kafka.topic(1, [{"id": 1}, {"id": 2, "v": "odd"}]))
    connector = sink(source, "id int, v tsvector, n int DEFAULT broken()", errors_tolerance="all")
    assert connector.error("run_connector").sqlstate == "42601"
    db.run("ALTER TABLE t ALTER n DROP DEFAULT")
    assert (connector.run(), db.column("SELECT id FROM t"), connector.dead_letters()) == (2, [1], [(1,)])
