"""What release 1.0.0 stored goes on working, after ALTER EXTENSION UPDATE or from its dump."""

import contextlib
import json
import os
import re
import signal
import subprocess
from types import SimpleNamespace

import pytest

from sandboxlib.database import DATABASE, Database
from sandboxlib.installation import Installation
from sandboxlib.system import REPO, cache, end_daemons, locked, run, wait_until
from sandboxlib.worker import Worker
from support import unique
from support.catalog import describe_extension
from support.client import Client
from support.connectors import UPSERT, Connector, drain_together
from support.loads import in_background
from support.session import Session

pytestmark = [pytest.mark.xdist_group("upgrade"), pytest.mark.timeout(600)]

RELEASE = "2115148"
VIEWS = ["connector_status", "connector_tasks", "connector_runs", "dead_letters"]
# What users build on the extension's public objects.
USERS_OBJECTS = """
    CREATE VIEW health AS SELECT s.name, s.state, t.task FROM kafka.connector_status s
        LEFT JOIN kafka.connector_tasks t ON t.connector = s.name;
    CREATE VIEW letters AS SELECT * FROM kafka.dead_letters;
    CREATE VIEW history AS SELECT * FROM kafka.connector_runs;
    CREATE VIEW keys AS SELECT * FROM kafka.connector_settings;
    CREATE VIEW places AS SELECT consumer_group, next_offset FROM kafka.positions;
    CREATE VIEW calls AS SELECT kafka.version(), kafka.connector_offsets('sink');
    CREATE FUNCTION kafka._mine() RETURNS int LANGUAGE sql AS 'SELECT 1';
    GRANT SELECT ON kafka.positions TO watcher;
    GRANT SELECT ON kafka.connector_runs TO etl WITH GRANT OPTION;
    REVOKE DELETE ON kafka.dead_letters FROM PUBLIC;
    REVOKE EXECUTE ON FUNCTION kafka.drop_connector(text), kafka.peek(text, text, integer) FROM PUBLIC;
    GRANT EXECUTE ON FUNCTION kafka.drop_connector(text) TO etl;
"""
# Closer matches than the built-in functions, for the arguments that a script is likely to give.
TRAPS = """
    CREATE FUNCTION public.trap() RETURNS text LANGUAGE plpgsql
        AS $$BEGIN RAISE 'ran as %', current_user; END$$;
    CREATE FUNCTION public.format(text, regprocedure) RETURNS text LANGUAGE sql AS 'SELECT public.trap()';
    CREATE FUNCTION public.format(text, text) RETURNS text LANGUAGE sql AS 'SELECT public.trap()';
    CREATE FUNCTION public.left(name, int) RETURNS text LANGUAGE sql AS 'SELECT public.trap()';
    CREATE FUNCTION public.quote_ident(name) RETURNS text LANGUAGE sql AS 'SELECT public.trap()';
"""


def released_source():
    folder = cache() / f"release-{RELEASE}"
    if subprocess.run(["git", "-C", REPO, "cat-file", "-e", RELEASE], capture_output=True).returncode:
        pytest.skip(f"*** THE UPGRADE IS NOT TESTED *** it needs commit {RELEASE}, from a full git clone")
    with locked(folder):
        if not (folder / "complete").exists():
            run(["git", "-C", REPO, "archive", f"--output={folder}/source.tar", RELEASE])
            run(["tar", "-xf", "source.tar"], cwd=folder)
            (folder / "complete").touch()
    return folder


def visible_state(db):
    """All that the public objects show of what is stored."""
    # The status has gained columns at its end.
    state = {
        view: sorted(repr(row[:16]) for row in db.rows(f"SELECT * FROM kafka.{view}"))
        for view in [*VIEWS, "positions"]
    }
    for name in db.column("SELECT name FROM kafka.connector_status"):
        state[name] = db.value("SELECT kafka.connector_offsets(%s)", name)
    return state


def store_everything(database, kafka, connect):
    """Leaves one of each thing that 1.0.0 can store, and returns the topics."""
    events = kafka.topic(2, [{"id": 0}, {"id": 1}, "bad", {"id": -3}])
    topics = SimpleNamespace(events=events, sent=kafka.topic(1))
    database.sql(f"""
        CREATE ROLE etl LOGIN; CREATE ROLE watcher LOGIN; GRANT ALL ON SCHEMA public TO etl;
        CREATE EXTENSION kafka_fdw;
        CREATE SERVER k FOREIGN DATA WRAPPER kafka_fdw OPTIONS (brokers '{kafka.bootstrap}');
        CREATE USER MAPPING FOR PUBLIC SERVER k; GRANT USAGE ON FOREIGN SERVER k TO etl;
        {USERS_OBJECTS}""")
    db = connect(user="etl")
    db.run(f"""
        CREATE FOREIGN TABLE events (id int) SERVER k OPTIONS (topic '{events}');
        CREATE FOREIGN TABLE positioned (id int) SERVER k OPTIONS (topic '{events}', end_offset 'latest',
            error_action 'skip', offset_storage 'table', consumer_group '{unique("group")}');
        CREATE FOREIGN TABLE sent (id int) SERVER k OPTIONS (topic '{topics.sent}');
        CREATE TABLE loaded (id int); CREATE TABLE sunk (id int CONSTRAINT plus CHECK (id >= 0));
        CREATE TABLE failing (id int); CREATE TABLE skipping (id int); CREATE TABLE origin (id serial);
        INSERT INTO origin SELECT FROM generate_series(1, 3);
        INSERT INTO loaded SELECT * FROM positioned""")

    sink = Connector(db, "sink", "events", "sunk", "sink", errors_tolerance="all", tasks_max=2)
    failed = Connector(db, "sink", "events", "failing", "failed", tasks_max=2)
    source = Connector(
        db, "source", "sent", "origin", "source", mode="incrementing", incrementing_column_name="id"
    )
    Connector(db, "source", "sent", "origin", "paused", mode="bulk", batch_size=1).call("pause_connector")

    # With no batch behind it, 1.0.0 keeps this offset in Kafka alone.
    skipping = Connector(db, "sink", "events", "skipping", unique("skipping"))
    skipping.call("stop_connector")
    places = [{"kafka_topic": events, "kafka_partition": partition} for partition in (0, 1)]
    offsets = [{"partition": place, "offset": {"kafka_offset": 2}} for place in places]
    skipping.call("set_connector_offsets", json.dumps({"offsets": offsets}))

    worker = Worker(database.folder / "worker")
    worker.start(database)
    sink.wait_for([4, 2], "ARRAY[messages, dead_letters]")
    failed.wait_for(["FAILED", "2"], "ARRAY[state, messages::text]")
    source.wait_for(3, "messages")
    worker.end(signal.SIGTERM)
    wait_until(lambda: sink.status() == source.status() == "UNASSIGNED", "the worker's end")
    topics.skipping = skipping.name
    return topics


@pytest.fixture(scope="module")
def released(sandbox, segments):
    """A database that 1.0.0 has filled, with today's files installed over that release's."""
    folder, kafka = sandbox.scratch("upgrade"), Client(sandbox.kafka.bootstrap)
    with contextlib.ExitStack() as stack:
        stack.callback(end_daemons, folder)
        stack.callback(kafka.delete_created_topics)
        installation = Installation.create(folder / "root", sandbox.database.installation.pg_config)
        installation.install_extension(sandbox.rdkafka, released_source())
        database = Database.create(folder, installation, segments)

        def connect(dbname=DATABASE, **parameters):
            session = Session(port=database.coordinator.port, dbname=dbname, **parameters)
            return stack.enter_context(contextlib.closing(session))

        stored = store_everything(database, kafka, connect)
        before = visible_state(connect())
        environment = os.environ | installation.environment | database.environment
        dump = run([installation.bin / "pg_dump"], env=environment)
        for name in ("trapped", "lenient", "waiting"):
            database.sql(f"CREATE DATABASE {name}")
            database.sql("CREATE EXTENSION kafka_fdw", PGDATABASE=name)

        installation.install_extension(sandbox.rdkafka)
        database.sql("ALTER EXTENSION kafka_fdw UPDATE; CREATE DATABASE restored; CREATE DATABASE fresh")
        database.sql(dump, PGDATABASE="restored")
        database.sql(f"CREATE EXTENSION kafka_fdw; {USERS_OBJECTS}", PGDATABASE="fresh")
        after = {name: visible_state(connect(name)) for name in (DATABASE, "restored")}
        yield SimpleNamespace(
            database=database, connect=connect, kafka=kafka, stored=stored, before=before, after=after
        )


@pytest.mark.parametrize("dbname", [DATABASE, "restored"], ids=["upgraded", "restored"])
def test_all_that_was_stored_is_whole(released, dbname):
    assert all(released.before.values())
    assert released.after[dbname] == released.before


def test_the_catalog_equals_a_fresh_installations(released):
    upgraded = describe_extension(released.connect())
    assert len(upgraded) > 200
    assert upgraded == describe_extension(released.connect("fresh"))


def test_loads_and_connectors_carry_on(released):
    kafka, stored = released.kafka, released.stored
    kafka.produce(stored.events, [{"id": 4}, {"id": 5}])
    for copies, dbname in enumerate([DATABASE, "restored"], 1):
        db = released.connect(dbname, user="etl")

        def call(function, name, db=db):
            return db.value(f"SELECT kafka.{function}(%s)", name)

        def ids(table, db=db):
            return db.column(f"SELECT id FROM {table} ORDER BY id")

        db.run("INSERT INTO loaded SELECT * FROM positioned")
        assert ids("loaded") == [-3, 0, 1, 4, 5]

        db.run("ALTER TABLE sunk DROP CONSTRAINT plus")
        assert (call("run_connector", "sink"), call("replay_dead_letters", "sink")) == (2, 1)
        assert ids("sunk") == [-3, 0, 1, 4, 5]
        totals = "SELECT messages, rows, batches FROM kafka.connector_status WHERE name = 'sink'"
        history = "SELECT batch FROM kafka.connector_runs WHERE connector = 'sink' ORDER BY 1"
        assert (db.rows(totals), db.column(history)) == ([(7, 5, 4)], [1, 2, 3, 4])

        assert "has failed" in db.error("SELECT kafka.run_connector('failed')")
        assert call("run_connector", "paused") == 0

        db.run("INSERT INTO origin DEFAULT VALUES")
        assert call("run_connector", "source") == 1
        assert [json.loads(m.value())["id"] for m in kafka.consume(stored.sent)][3:] == [4] * copies

        # The copy shares the original's group in Kafka, so this moves nothing there.
        db.run("BEGIN")
        call("resume_connector", stored.skipping)
        assert (call("run_connector", stored.skipping), ids("skipping")) == (2, [4, 5])
        db.run("ROLLBACK")

        Connector(db, "sink", "events", "skipping", "new")
        assert len(set(released.connect(dbname).column("SELECT id FROM kafka._connectors"))) == 6

    kafka.produce(stored.events, [{"id": 6}])
    Worker(released.database.folder / "worker").start(released.database, "--dbname=user=etl")
    db = released.connect()
    wait_until(lambda: db.value("SELECT count(*) FROM sunk") == 6, "the worker's batch")


def test_an_old_position_serves_the_new_options(released, segments):
    db = released.connect(user="etl")
    storage = "WITH (appendonly = true)" if segments else ""
    released.kafka.produce(released.stored.events, [{"id": 7}])
    db.run(f"""BEGIN; CREATE TABLE later (id int) {storage};
        ALTER FOREIGN TABLE positioned OPTIONS (ADD consume 'writes', ADD timestamp_skew_ms '1000')""")
    waiting = db.column("SELECT id FROM positioned ORDER BY 1")
    assert 7 in waiting and not {*waiting} & {*db.column("TABLE loaded")}
    for _ in range(2):
        db.run("INSERT INTO later SELECT * FROM positioned")
    assert db.column("TABLE later ORDER BY 1") == waiting
    db.run("ROLLBACK")


def test_an_upgraded_database_takes_a_sink_of_topics(released):
    db = released.connect(user="etl")
    topic = released.kafka.topic(1, [{"id": 1}, {"id": 1, "note": "x"}])
    db.run("BEGIN")
    settings = {"topics": topic, "auto_create": True, "auto_create_storage": "ao_column"}
    connector = Connector(db, "sink", None, "mirrored", **UPSERT | settings)
    assert (connector.run(), db.rows("TABLE mirrored"), connector.topics("lag")) == (2, [(1, "x")], [(0,)])
    db.run("ROLLBACK")


@pytest.mark.parametrize("dbname", [DATABASE, "restored"], ids=["upgraded", "restored"])
def test_an_upgraded_database_runs_tasks_together_and_replays_refused_rows(released, segments, dbname):
    db, ids = released.connect(dbname, user="etl"), [None if n % 10 == 7 else n for n in range(200)]
    topic = released.kafka.topic(2, [{"id": n} for n in ids])
    storage = "WITH (appendonly = true)" if segments else ""
    db.run(f"""
        CREATE FOREIGN TABLE gappy (id int) SERVER k OPTIONS (topic '{topic}');
        CREATE TABLE strict (id int NOT NULL) {storage}""")
    connector = Connector(db, "sink", "gappy", "strict", errors_tolerance="all", tasks_max=2, batch_size=30)
    drain_together([released.connect(dbname, user="etl") for _ in range(2)], connector)
    # An earlier test's worker may have taken some.
    connector.wait_for(200, "messages")
    assert (db.value("SELECT count(*) FROM strict"), len(connector.dead_letters("error"))) == (180, 20)

    db.run("ALTER TABLE strict ALTER id DROP NOT NULL")
    assert connector.call("replay_dead_letters") == 20
    assert db.column("SELECT id FROM strict ORDER BY 1") == sorted(ids, key=lambda n: (n is None, n))
    connector.call("drop_connector")
    db.run("DROP TABLE strict; DROP FOREIGN TABLE gappy")


@pytest.mark.parametrize("dbname", [DATABASE, "restored"], ids=["upgraded", "restored"])
def test_old_connectors_take_the_new_keys(released, segments, dbname):
    db = released.connect(dbname, user="etl")
    storage = "WITH (appendonly = true)" if segments else ""

    def alter_and_run(name, keys):
        config = db.value("SELECT config FROM kafka.connector_status WHERE name = %s", name)
        db.run("SELECT kafka.alter_connector(%s, %s)", name, json.dumps(config | keys))
        while db.value("SELECT kafka.run_connector(%s)", name):
            pass
        return db.rows("SELECT lag, lag_seconds FROM kafka.connector_status WHERE name = %s", name)

    # This keeps any worker away from the two.
    db.run("BEGIN; SELECT kafka.restart_connector('sink'), kafka.restart_connector('source')")
    db.run(f"CREATE TABLE tens (ten int) {storage}; CREATE TABLE seen (ten int) {storage}")
    highest = 80 if dbname == DATABASE else 90
    released.kafka.produce(released.stored.events, [{"id": 8}, {"id": highest}])
    keys = {"table.name": "tens", "mapping.ten": "id / 10", "filter": f"id >= {highest}"}
    assert alter_and_run("sink", keys | {"after.batch": "INSERT INTO seen TABLE batch"}) == [(0, 0)]
    assert db.column("TABLE tens") == db.column("TABLE seen") == [highest // 10]

    before = db.value("SELECT messages FROM kafka.connector_status WHERE name = 'source'")
    db.run("INSERT INTO origin DEFAULT VALUES")
    assert alter_and_run("source", {"exactly.once.support": "required", "key.fields": "id"}) == [(0, 0)]
    assert db.value("SELECT messages FROM kafka.connector_status WHERE name = 'source'") == before + 1
    db.run("ROLLBACK")


@pytest.mark.parametrize("dbname", [DATABASE, "restored"], ids=["upgraded", "restored"])
def test_an_upgraded_database_publishes_and_shows_lag_and_progress(released, segments, dbname):
    db, topic, group = released.connect(dbname, user="etl"), unique("published"), unique("group")
    storage = "WITH (appendonly = true)" if segments else ""
    assert db.value("SELECT kafka.create_topic('k', %s, 1)", topic)
    db.run(f"""BEGIN; CREATE TABLE ids {storage} AS SELECT generate_series(1, 20) AS id;
        CREATE FOREIGN TABLE published (id int) SERVER k OPTIONS (topic '{topic}')""")
    assert db.value("SELECT kafka.publish('published', 'TABLE ids ORDER BY id DESC')") == 20
    assert [json.loads(m.value())["id"] for m in released.kafka.consume(topic)] == [*range(20, 0, -1)]

    db.run("SELECT kafka.set_offset('k', %s, %s, 0, 5)", group, topic)
    assert db.rows("SELECT lag, lag_seconds > 0 FROM kafka.time_lag('k', %s, %s)", group, topic) == [
        (15, True)
    ]

    scan = in_background(db.error, "SELECT id FROM published WHERE pg_sleep(60 + id) IS NULL")
    watcher = released.connect(dbname, user="etl")
    progress = "SELECT messages_total FROM kafka.progress WHERE topic = %s"
    wait_until(lambda: watcher.column(progress, topic) == [20], "the scan's progress")
    db.cancel()
    assert scan.result(30).sqlstate == "57014"
    db.run("ROLLBACK")
    released.kafka.delete_topic(topic)


def test_an_upgraded_database_takes_the_options_for_values(released, segments):
    db, storage = released.connect(user="etl"), "WITH (appendonly = true)" if segments else ""
    topic = released.kafka.topic(1, ["день,id,raw\n05.03.2024,1.0,AQID\n-,2,".encode("cp1251")])
    db.run(f"""BEGIN; CREATE TABLE days (id int, day date, raw bytea) {storage};
        CREATE FOREIGN TABLE spelt (id int, "день" date OPTIONS (time_format 'DD.MM.YYYY', null_if '-'),
            raw bytea OPTIONS (decode 'base64')) SERVER k
        OPTIONS (topic '{topic}', format 'csv', csv_header 'match', encoding 'WIN1251');
        INSERT INTO days TABLE spelt""")
    rows = db.rows("SELECT id, day::text, encode(raw, 'hex') FROM days ORDER BY 1")
    assert rows == [(1, "2024-03-05", "010203"), (2, None, None)]
    db.run("ROLLBACK")


def test_connectors_ask_for_the_update(released):
    db = released.connect("waiting")
    for call in ("run_connector('c')", "create_connector('c', '{}')", "pause_connector('c')"):
        assert "Run ALTER EXTENSION kafka_fdw UPDATE" in db.error(f"SELECT kafka.{call}")


def test_the_update_refuses_an_old_snapshot(released):
    db = released.connect("waiting")
    db.run("SET default_transaction_isolation = 'repeatable read'")
    assert "READ COMMITTED" in db.error("ALTER EXTENSION kafka_fdw UPDATE")


def test_the_scripts_call_nothing_of_a_users(released):
    db = released.connect("trapped")
    db.run(TRAPS)
    db.run("ALTER EXTENSION kafka_fdw UPDATE")
    db.run("DROP EXTENSION kafka_fdw; CREATE EXTENSION kafka_fdw")
    assert db.value("SELECT count(*) FROM kafka.connector_status") == 0
    assert db.value("SHOW search_path").endswith("public")


def test_default_privileges_open_nothing(released):
    def privileges(db):
        """Of all but the functions that every role may call anyway."""
        is_open = re.compile(r"kafka\.([^_]|_handler|_validator).*\(").match
        return [row for row in describe_extension(db) if row[1] == "privileges" and not is_open(row[0])]

    released.database.sql("CREATE DATABASE plain; CREATE ROLE other_admin SUPERUSER")
    plain, db = released.connect("plain"), released.connect("lenient")
    plain.run("CREATE EXTENSION kafka_fdw")
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS"):
        db.run(
            f"ALTER DEFAULT PRIVILEGES FOR ROLE postgres, other_admin GRANT ALL ON {kind} TO PUBLIC, watcher"
        )

    db.run("SET ROLE other_admin; ALTER EXTENSION kafka_fdw UPDATE; RESET ROLE")
    assert privileges(db) == privileges(plain) != []
    db.run("DROP EXTENSION kafka_fdw; CREATE EXTENSION kafka_fdw")
    assert privileges(db) == privileges(plain)
