"""What sources promise: order for each key, keys, outboxes and exactly once. Run by an ordinary role."""

import contextlib
import hashlib
import json
import re
from types import SimpleNamespace

import psycopg
import pytest
from confluent_kafka import TopicPartition

from sandboxlib.system import wait_until
from support import unique
from support.connectors import Connector, heap_only, own_database
from support.loads import in_background
from support.publishers import by_key, committed_messages, replay
from support.workspace import Workspace

ONCE = {"exactly_once_support": "required"}
TIMED = "timestamp+incrementing"
COLUMNS = "id bigserial, k int, n int, changed timestamptz DEFAULT now(), __tombstone bool"


def spread(*modes):
    """Each mode once: on Greenplum, with append-optimized tables of each kind in turn."""
    kinds = [("row", "ao_row"), ("column", "ao_column")] * 2
    cases = [pytest.param("", mode, id=f"heap-{mode}", marks=pytest.mark.postgres) for mode in modes]
    cases += [
        pytest.param(kind, mode, id=f"{name}-{mode}", marks=pytest.mark.greenplum)
        for (kind, name), mode in zip(kinds, modes, strict=False)
    ]
    return pytest.mark.parametrize(("create_table", "mode"), cases, indirect=["create_table"])


@pytest.fixture
def workspace(worker_workspace):
    """In a database of the module's, where no other test's transaction holds a timestamp back."""
    return worker_workspace


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


@pytest.fixture
def source(db, kafka, table, create_table):
    """source.create(mode, **settings) sends table "t", and .sent() lists the n of each message."""
    topic = kafka.topic(1)
    state = SimpleNamespace(topic=topic, target=table("n int, __tombstone bool", topic))
    create_table("t", COLUMNS)

    def create(mode, name=None, target=state.target, table="t", **settings):
        columns = {"incrementing_column_name": "id", "timestamp_column_name": "changed"}
        return Connector(db, "source", target, table, name, mode=mode, **columns | settings)

    state.create = create
    state.sent = lambda: [json.loads(message.value())["n"] for message in committed_messages(kafka, topic)]
    state.add = lambda *numbers: db.run("INSERT INTO t (n) VALUES " + ", ".join(f"({n})" for n in numbers))
    return state


def add_in_order(db, *numbers):
    """Greenplum's segments would draw the ids of one statement in any order."""
    for n in numbers:
        db.run("INSERT INTO t (n) VALUES (%s)", n)


def fail_after_kafkas_commit(db, connector, batches=1):
    """Has the server fail at a step of its COMMIT that comes after all of ours."""
    db.run("BEGIN")
    sent = sum(connector.run() for _ in range(batches))
    if db.value("SELECT kafka._is_greenplum()"):
        db.run(
            "SET LOCAL SESSION AUTHORIZATION DEFAULT; SET LOCAL debug_abort_after_distributed_prepared = on"
        )
        assert "as directed" in db.error("COMMIT")
    else:
        db.run("""CREATE TEMP TABLE parent (id int PRIMARY KEY) ON COMMIT DELETE ROWS;
            CREATE TEMP TABLE child (id int REFERENCES parent)""")
        assert "ON COMMIT" in db.error("COMMIT")
    return sent


def name_in_kafka(db, kafka, connector):
    """An exactly-once source's transactional id and group."""
    oid = db.value("SELECT oid FROM pg_database WHERE datname = current_database()")
    ending = f"-{oid}-{hashlib.md5(connector.name.encode()).hexdigest()}"
    groups = [group.group_id for group in kafka.admin.list_consumer_groups().result(60).valid]
    (name,) = (group for group in groups if re.fullmatch(rf"kafka_fdw-source-\d+{ending}", group))
    return name


def refusal(source, mode, **settings):
    with pytest.raises(psycopg.Error) as caught:
        source.create(mode, **settings)
    return str(caught.value)


@spread("incrementing", TIMED, "bulk", "outbox")
def test_each_key_keeps_its_order(db, kafka, table, source, mode):
    topic = kafka.topic(3)
    db.run("INSERT INTO t (id, k, n) SELECT g, g % 20, g FROM generate_series(900, 1, -1) g")
    connector = source.create(
        mode, target=table("n int, __tombstone bool", topic), key_fields="k", batch_size=400
    )
    assert (connector.run() if mode == "bulk" else connector.drain()) == 900
    expected = {b'{"k":%d}' % k: [n for n in range(1, 901) if n % 20 == k] for k in range(20)}
    assert by_key(kafka.consume(topic), "n") == expected


@heap_only
def test_key_fields(workspace, db, kafka, table, source, registry):
    admin = workspace.connect()
    admin.run(f"ALTER SERVER {table.keywords['server']} OPTIONS (schema_registry_url %s)", registry.url)
    db.run("INSERT INTO t (k, n) VALUES (258, 7)")
    for fields, key_format, key in [("n, k", None, b'{"n":7,"k":258}'), ("k", "int", b"\0\0\1\2")]:
        target = table("n int, __key text", topic := kafka.topic(1), key_format=key_format)
        source.create("incrementing", target=target, key_fields=fields).run()
        assert [(m.key(), m.value()) for m in kafka.consume(topic)] == [(key, b'{"n":7}')]

    avro = table("n int", topic := kafka.topic(1), format="avro")
    source.create("bulk", target=avro, key_fields="k").run()
    keys = table("n int, k int OPTIONS (origin 'key')", topic, format="avro")
    assert (db.rows(f"TABLE {keys}"), kafka.consume(topic)[0].key()[0]) == ([(7, 258)], 0)

    keyed = table("n int, k int OPTIONS (origin 'key')", topic)
    for text, settings in [
        ("no ordinary column", {"key_fields": "missing"}),
        ("no ordinary column", {"key_fields": "__tombstone"}),
        ("twice", {"key_fields": "k,k"}),
        ("one column", {"key_fields": "k,n", "target": target}),
        ("an integer column", {"key_fields": "changed", "target": target}),
        ("makes the key", {"key_fields": "k", "target": keyed}),
    ]:
        assert text in refusal(source, "incrementing", **settings)


@heap_only
def test_a_kafka_table_with_a_trigger_is_still_inserted_into(db, source, segments):
    db.run(f"""CREATE FUNCTION add_one() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN NEW.n := NEW.n + 1; RETURN NEW; END';
        CREATE TRIGGER add_one BEFORE INSERT ON {source.target} FOR EACH ROW EXECUTE PROCEDURE add_one()""")
    connector = source.create("incrementing")
    source.add(1)
    assert (connector.run(), source.sent()) == (1, [2])
    assert ("no set order" in (connector.status("warning") or "")) == bool(segments)
    assert "trigger" in refusal(source, "outbox") and "trigger" in refusal(source, "incrementing", **ONCE)


def test_an_outbox_sends_a_late_commit_and_deletes_what_it_sent(db, source):
    connector = source.create("outbox", batch_size=3)
    db.run("INSERT INTO t (id, n) VALUES (1, 1), (3, 3), (4, 4), (9, 9)")
    assert (connector.run(), db.column("SELECT n FROM t"), connector.status("lag")) == (3, [9], 1)
    db.run("INSERT INTO t (id, n) VALUES (2, 2)")
    assert (connector.drain(), db.rows("TABLE t"), source.sent()) == (2, [], [1, 3, 4, 2, 9])
    assert connector.call("connector_offsets") == {"offsets": []}


@heap_only
@pytest.mark.parametrize("late_id", [2, 3])
def test_a_row_that_commits_in_the_middle_of_an_outboxs_batch(workspace, db, kafka, source, late_id):
    """The writer's lock stops the batch between sending and deleting."""
    connector = source.create("outbox")
    db.run("INSERT INTO t (id, n) VALUES (1, 1), (3, 3)")
    late = workspace.connect()
    late.run("BEGIN; LOCK t IN SHARE MODE")
    late.run("INSERT INTO t (id, n) VALUES (%s, 2)", late_id)
    batch = in_background(connector.run)
    wait_until(lambda: kafka.ends(source.topic) == [2], "the batch's messages")
    late.run("COMMIT")
    outcome = batch.exception() or batch.result()
    if late_id == 2:
        assert (outcome, db.column("SELECT n FROM t")) == (2, [2])
    else:
        assert (outcome.sqlstate, db.value("SELECT count(*) FROM t")) == ("40001", 3)
    connector.drain()
    assert 2 in source.sent()


@heap_only
def test_an_outbox_that_cannot_be_emptied(db, source):
    db.run("REVOKE DELETE ON t FROM " + db.value("SELECT current_user"))
    assert "permission denied" in refusal(source, "outbox")
    db.run("GRANT DELETE ON t TO PUBLIC; CREATE RULE keep AS ON DELETE TO t DO INSTEAD NOTHING")
    source.add(1)
    assert "could delete 0" in source.create("outbox").error("run_connector")
    db.run("CREATE VIEW distinct_rows AS SELECT DISTINCT * FROM t")
    assert "cannot delete from view" in refusal(source, "outbox", table="distinct_rows")
    config = {"connector.class": "source", "foreign.table": "f", "table.name": "t", "mode": "outbox"}
    assert [*db.value("SELECT kafka.validate_connector(%s)", json.dumps(config))] == [
        "incrementing.column.name"
    ]


@spread("incrementing", "outbox")
def test_a_partitioned_table(db, kafka, source, segments, mode, request):
    if segments:
        storage = request.node.callspec.params["create_table"]
        storage = f"WITH (appendonly = true, orientation = {storage})" if storage else ""
        db.run(f"""CREATE TABLE parts (id bigint, n int) {storage} DISTRIBUTED BY (n)
            PARTITION BY RANGE (id) (START (0) END (300) EVERY (100))""")
    else:
        db.run("CREATE TABLE parts (id bigint, n int) PARTITION BY RANGE (id)")
        for n in range(0, 300, 100):
            db.run(f"CREATE TABLE parts_{n} PARTITION OF parts FOR VALUES FROM ({n}) TO ({n + 100})")
    db.run("INSERT INTO parts SELECT g, g FROM generate_series(0, 299, 7) g")
    assert source.create(mode, table="parts", batch_size=15, **ONCE).drain() == 43
    assert source.sent() == [*range(0, 300, 7)]
    assert db.value("SELECT count(*) FROM parts") == (0 if mode == "outbox" else 43)


@spread("incrementing", TIMED, "outbox")
def test_a_failure_between_kafkas_commit_and_the_databases(db, source, mode):
    connector = source.create(mode, batch_size=2, **ONCE)
    db.run("INSERT INTO t (id, n) SELECT g * g, g FROM generate_series(1, 9) g")
    assert fail_after_kafkas_commit(db, connector) == 2
    assert (source.sent(), connector.status("messages")) == ([1, 2], 0)

    # Again before it has recovered, with two batches, and after a restart.
    connector.call("restart_connector")
    assert fail_after_kafkas_commit(db, connector, batches=2) == 4
    assert (source.sent(), connector.status("messages")) == ([1, 2, 3, 4, 5, 6], 0)
    assert (connector.run(), fail_after_kafkas_commit(db, connector), connector.run()) == (2, 1, 0)
    assert (source.sent(), connector.status("messages"), connector.status("lag")) == ([*range(1, 10)], 9, 0)
    assert db.value("SELECT count(*) FROM t") == (0 if mode == "outbox" else 9)


@heap_only
def test_without_exactly_once_that_failure_repeats_rows(db, source):
    connector = source.create("incrementing")
    source.add(1)
    assert (fail_after_kafkas_commit(db, connector), connector.run(), source.sent()) == (1, 1, [1, 1])
    assert "bulk" in refusal(source, "bulk", **ONCE)
    db.run("CREATE UNLOGGED TABLE fleeting (LIKE t)")
    assert "is unlogged" in refusal(source, "incrementing", table="fleeting", **ONCE)


@heap_only
def test_an_outbox_with_more_gaps_than_kafka_can_note(db, source):
    connector = source.create("outbox", **ONCE)
    db.run("INSERT INTO t (id, n) SELECT g * 1000000000000, g FROM generate_series(-250, 249) g")
    sent = fail_after_kafkas_commit(db, connector, batches=2)
    assert 0 < sent < 500 and connector.run() == 0
    assert (connector.drain(), source.sent()) == (500 - sent, [*range(-250, 250)])


@heap_only
def test_a_rollback_takes_an_exactly_once_batch_back(db, source):
    connector = source.create("incrementing", **ONCE)
    source.add(1)
    db.run("BEGIN")
    source.add(2)
    assert connector.run() == 2
    db.run("ROLLBACK; BEGIN; SAVEPOINT s")
    assert connector.run() == 1
    db.run("ROLLBACK TO s")
    assert "savepoint" in db.error("COMMIT")
    assert (connector.run(), source.sent()) == (1, [1])


@heap_only
def test_a_dead_producer_is_fenced(workspace, db, kafka, source):
    """It has the source's transactional id, and a transaction that is still open."""
    connector = source.create("incrementing", **ONCE)
    source.add(1)
    connector.run()
    name = name_in_kafka(db, kafka, connector)
    zombie = kafka.producer({"transactional.id": name, "log_level": 0})
    zombie.init_transactions(60)
    zombie.begin_transaction()
    kafka.produce(source.topic, [{"n": 2}], producer=zombie)
    source.add(2)
    assert connector.run() == 1
    with pytest.raises(Exception, match=r"(?i)fenced"):
        zombie.commit_transaction(60)

    # Kafka forgets an idle group's offsets after a week.
    kafka.admin.delete_consumer_groups([name])[name].result(60)
    source.add(3)
    assert (connector.run(), source.sent()) == (1, [1, 2, 3])


@heap_only
def test_set_offsets_and_a_new_connector_ignore_what_kafka_has(db, source):
    connector = source.create("incrementing", **ONCE)
    add_in_order(db, 1, 2)
    fail_after_kafkas_commit(db, connector)
    connector.call("stop_connector")
    offset = {"partition": {"table": "t"}, "offset": {"incrementing": 1}}
    connector.call("set_connector_offsets", json.dumps([offset]))
    connector.call("resume_connector")
    assert connector.run() == 1
    connector.call("drop_connector")
    assert source.create("incrementing", connector.name, **ONCE).run() == 2
    assert source.sent() == [1, 2, 2, 1, 2]


@heap_only
def test_a_database_that_has_gone_back_is_refused(workspace, db, source):
    connector = source.create("incrementing", **ONCE)
    for n in (1, 2, 3):
        source.add(n)
        connector.run()
    workspace.connect().run(
        """UPDATE kafka._tasks SET messages = 1, source_offset = '{"incrementing": 1}'
        WHERE connector = %s""",
        connector.name,
    )
    error = connector.error("run_connector")
    assert error.sqlstate == "55000" and 'the last at "3"' in error and "set_connector_offsets" in error
    assert source.sent() == [1, 2, 3]


@heap_only
@pytest.mark.parametrize("mode", ["incrementing", "outbox"])
def test_a_note_of_another_timeline_or_a_damaged_one_is_refused(db, kafka, source, mode):
    connector = source.create(mode, **ONCE)
    source.add(1)
    fail_after_kafkas_commit(db, connector)
    group = name_in_kafka(db, kafka, connector)
    wait_until(lambda: kafka.commits(group, source.topic), "the source's note")
    version, connector_id, timeline, before, place = kafka.commit_metadata(group, source.topic, 0).split()

    with contextlib.closing(kafka.consumer({"group.id": group})) as consumer:
        for text, rest in [
            ("failed over", (f"{timeline}0", before, place)),
            ("has been changed", (timeline, before, f"{place}+9")),
            ("has been changed", (timeline, before, "');--")),
        ]:
            metadata = " ".join((version, connector_id, *rest))
            consumer.commit(offsets=[TopicPartition(source.topic, 0, 1, metadata)], asynchronous=False)
            assert text in connector.error("run_connector")

    connector.call("stop_connector")
    connector.call("set_connector_offsets", None)
    connector.call("resume_connector")
    assert (connector.run(), source.sent()) == (1, [1, 1])


@heap_only
def test_a_copy_of_the_database_is_another_source(kafka, source):
    """Its connector has the same name and id, and its table other rows."""
    name = unique("connector")

    def run(workspace, n):
        target = workspace.table("n int", source.topic, workspace.server(kafka.bootstrap))
        workspace.db.run(f"CREATE TABLE t AS SELECT 1 AS id, {n} AS n")
        settings = {"mode": "incrementing", "incrementing_column_name": "id", **ONCE}
        workspace.db.run("BEGIN")
        assert Connector(workspace.db, "source", target, "t", name, **settings).run() == 1

    with contextlib.ExitStack() as stack:
        copies = [stack.enter_context(Workspace(dbname=stack.enter_context(own_database()))) for _ in "ab"]
        for n, copy in enumerate(copies):
            run(copy, n)
        for copy in copies:
            copy.db.run("COMMIT")
    assert source.sent() == [0, 1]


@heap_only
@pytest.mark.parametrize("mode", ["incrementing", TIMED])
def test_the_status_says_which_transaction_holds_rows_back(workspace, db, source, mode):
    connector = source.create(mode)
    late = workspace.connect()
    # Greenplum would analyze the table, and so lock out the other writer.
    late.run("SELECT set_config(name, 'none', false) FROM pg_settings WHERE name = 'gp_autostats_mode'")
    late.run("BEGIN; INSERT INTO t (n) VALUES (1)")
    since = late.value("SELECT to_char(now() AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS')")
    source.add(2)
    assert connector.run() == 0
    assert f"process {late.pid}, open since {since} UTC" in connector.status("warning")
    late.run("COMMIT")
    assert (connector.drain(), connector.status("warning")) == (2, None)


@heap_only
@pytest.mark.postgres
@pytest.mark.parametrize("mode", ["incrementing", TIMED])
def test_the_status_names_a_prepared_transaction(workspace, db, source, mode):
    connector, late = source.create(mode), workspace.connect()
    other, gid = unique("other"), unique("writer")
    late.run(f"BEGIN; CREATE TABLE unrelated (); PREPARE TRANSACTION '{other}'")
    late.run(f"BEGIN; INSERT INTO t (n) VALUES (1); PREPARE TRANSACTION '{gid}'")
    try:
        source.add(2)
        assert connector.run() == 0
        assert re.search(rf"transaction '{gid}', prepared at 20\d\d-", connector.status("warning"))
    finally:
        late.run(f"ROLLBACK PREPARED '{other}'")
        late.run(f"COMMIT PREPARED '{gid}'")
    assert (connector.drain(), connector.status("warning")) == (2, None)


@pytest.mark.postgres
@pytest.mark.parametrize("mode", ["incrementing", TIMED, "outbox"])
def test_a_first_load_reads_each_row_a_few_times(db, source, mode):
    rows = 10_000
    db.run(f"""INSERT INTO t (n) SELECT generate_series(1, {rows});
        CREATE INDEX ON t ({"changed, " if mode == TIMED else ""}id); ANALYZE t""")
    connector = source.create(mode, batch_size=200)
    read = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 't'::regclass"
    db.run("BEGIN")
    before = db.value(read)
    assert (connector.run(), connector.status("lag"), connector.drain()) == (200, rows - 200, rows - 200)
    assert rows < db.value(read) - before < 6 * rows
    db.run("COMMIT")


@heap_only
def test_tombstones_from_an_outbox(db, kafka, source):
    connector = source.create("outbox", key_fields="k")
    db.run(
        "INSERT INTO t (id, k, n, __tombstone) VALUES (1, 1, 1, false), (2, 2, 2, NULL), (3, 1, NULL, true)"
    )
    assert (connector.run(), replay(kafka.consume(source.topic), "n")) == (3, {b'{"k":2}': 2})


@heap_only
@pytest.mark.postgres
def test_what_kafka_is_to_have_is_on_disk_first(db, source):
    """A sequence that a crash had set back would give the sent ids to new rows."""
    connector = source.create("incrementing", **ONCE)
    source.add(1)
    connector.run()
    is_flushed = "SELECT pg_current_wal_flush_lsn() > %s"
    for n in range(5):
        db.run("BEGIN; SET LOCAL synchronous_commit = off")
        source.add(n)
        written = db.value("SELECT pg_current_wal_insert_lsn()")
        assert (connector.run(), db.value(is_flushed, written)) == (1, True)
        written = db.value("SELECT pg_current_wal_insert_lsn()")
        assert db.run("COMMIT") and db.value(is_flushed, written)


@heap_only
def test_an_outbox_loses_no_column_in_silence(db, kafka, table, source):
    assert '"__tombstone" too' in refusal(source, "outbox", target=table("n int", source.topic))
    db.run("ALTER TABLE t ADD listed int, ADD value int")
    connector = source.create("outbox", key_fields="k")
    assert "without being sent: changed, listed, value" in db.notices[-1]
    schema = db.value("SELECT current_schema()")
    assert f'outbox of connector "{connector.name}"' in refusal(source, "outbox", table=f"{schema}.t")
    connector.alter(batch_size=5)
    db.run("INSERT INTO t (id, n, listed, value) VALUES (1, 1, 0, 0), (3, 3, 3, 3), (5, 5, 1, 1)")
    assert (connector.run(), source.sent()) == (3, [1, 3, 5])


@heap_only
def test_a_compacted_topics_refusal_is_not_retried(db, kafka, table, source):
    topic = unique("topic")
    db.run(
        """SELECT kafka.create_topic(%s, %s, 1, config := '{"cleanup.policy": "compact"}')""",
        table.keywords["server"],
        topic,
    )
    source.add(1)
    error = source.create("incrementing", target=table("n int", topic), key_fields="k").error("run_connector")
    assert (error.sqlstate, "needs a key" in error.hint) == ("22000", True)


@heap_only
def test_another_spelling_of_the_table_keeps_the_offset(db, source):
    connector = source.create("incrementing")
    source.add(1)
    connector.run()
    connector.alter(table_name=db.value("SELECT current_schema()") + '."t"')
    assert connector.run() == 0
    db.run("CREATE VIEW v AS TABLE t")
    connector.alter(table_name="v")
    assert "loses its offset" in db.notices[-1]
    assert connector.run() == 1
