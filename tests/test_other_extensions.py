"""Loads beside modules that hook the same places in the server, and beside other wrappers."""

import pytest

from sandboxlib.database import Database
from sandboxlib.system import end_daemons
from support.loads import ALL, UNSET, Load
from support.workspace import Workspace

EXPLAIN_ALL = """
    SET auto_explain.log_min_duration = 0; SET auto_explain.log_analyze = on;
    SET auto_explain.log_nested_statements = on; SET auto_explain.log_verbose = on"""


def check_positions(db, load):
    """What holds a position, what is refused and what moves it, all in one session."""
    load.create_batch("id")
    db.run(f"""CREATE FUNCTION all_ids() RETURNS int[] STABLE LANGUAGE sql
        AS 'SELECT array_agg(id) FROM {load.table}'""")
    db.run(f"EXPLAIN SELECT * FROM {load.target} WHERE id = ANY (all_ids())")
    db.run(f"SELECT * FROM {load.table} LIMIT 1")
    assert "LIMIT" in load.notice(db)
    assert "LIMIT" in db.error(f"INSERT INTO {load.target} SELECT * FROM batch() LIMIT 1")
    assert load.positions() == UNSET

    db.run(f"PREPARE capped (bigint) AS {load.insert} WHERE __offset < $1")
    assert [db.run(f"EXECUTE capped({cap})").rowcount for cap in (1, 1, 2)] == [3, 0, 3]
    db.run(f"INSERT INTO {load.target} SELECT * FROM batch()")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


@pytest.mark.parametrize("storage", ["table"])
@pytest.mark.parametrize(
    "modules", [("kafka_fdw", "auto_explain"), ("auto_explain",)], ids=["after", "before"]
)
def test_beside_auto_explain(workspace, load, modules):
    db = workspace.connect()
    for module in modules:
        db.run(f"LOAD '{module}'")
    db.run(EXPLAIN_ALL)
    check_positions(db, load)

    load.produce(9, 11)
    db.run("SET client_min_messages = log")
    db.run(load.insert)
    (plan,) = [notice for notice in db.notices if "Foreign Scan" in notice]
    assert load.topic in plan and load.positions() == [4, 4, 3]


@pytest.fixture
def counted_workspace(sandbox, segments):
    """In a database of its own, since pg_stat_statements has to be preloaded."""
    folder = sandbox.scratch("database")
    settings = {"shared_preload_libraries": "pg_stat_statements", "pg_stat_statements.track": "all"}
    try:
        database = Database.create(folder, sandbox.database.installation, segments, settings)
        database.sql("CREATE EXTENSION kafka_fdw; CREATE EXTENSION pg_stat_statements")
        with Workspace(port=database.coordinator.port) as workspace:
            yield workspace
    finally:
        end_daemons(folder)


def test_beside_pg_stat_statements(counted_workspace, kafka, group):
    db = counted_workspace.db
    load = Load(counted_workspace, kafka, counted_workspace.server(kafka.bootstrap), group, "table")
    check_positions(counted_workspace.connect(), load)

    load.produce(9, 11)
    db.run(load.insert)
    db.run(load.insert)
    assert db.column("SELECT calls FROM pg_stat_statements WHERE query = %s", load.insert) == [2]


@pytest.fixture
def wrappers(private_database, kafka, group):
    """A Load, and the rows (0, 1), (4, 1) and (8, 1) of (key, cap) through postgres_fdw and file_fdw."""
    port, file = private_database.coordinator.port, private_database.folder / "marks.csv"
    file.write_text("0,1\n4,1\n8,1\n")
    private_database.sql("CREATE EXTENSION postgres_fdw; CREATE EXTENSION file_fdw")
    with Workspace(port=port) as workspace:
        db = workspace.db
        db.run(f"""
            CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
            CREATE FOREIGN TABLE in_file (key int, cap bigint) SERVER files
                OPTIONS (filename '{file}', format 'csv');
            CREATE TABLE marks AS SELECT key, 1::bigint AS cap FROM generate_series(0, 8, 4) key;
            CREATE SERVER remote FOREIGN DATA WRAPPER postgres_fdw
                OPTIONS (host '127.0.0.1', port '{port}', dbname '{db.connection.info.dbname}');
            CREATE USER MAPPING FOR CURRENT_USER SERVER remote;
            CREATE FOREIGN TABLE in_remote (key int, cap bigint) SERVER remote
                OPTIONS (schema_name '{workspace.schema}', table_name 'marks', use_remote_estimate 'true')""")
        yield Load(workspace, kafka, workspace.server(kafka.bootstrap), group, "table")


def test_beside_other_wrappers(wrappers, segments):
    """Greenplum 6's file_fdw hangs in any INSERT ... SELECT, with or without Kafka."""
    load, db = wrappers, wrappers.db
    for turn, other in enumerate(["in_remote"] if segments else ["in_remote", "in_file"]):
        before = load.positions()
        assert db.value(f"SELECT count(*) FROM (SELECT * FROM {other} LIMIT 2) s") == 2 and not db.notices
        assert "a join" in db.error(f"{load.insert}, {other} WHERE __offset < cap + {3 * turn}")
        assert load.positions() == before

        assert db.run(f"{load.insert} JOIN {other} ON key = id").rowcount == 3
        assert load.positions() == [3 + 3 * turn] * 3
        load.produce(0, 9)
