"""Under consume 'writes', only a statement that writes rows is a load."""

import pytest

from support.connectors import Connector
from support.loads import ALL, UNSET, ids


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


@pytest.fixture
def load(db, new_load):
    return new_load(consume="writes")


def test_readers_take_nothing_and_see_what_is_waiting(db, load):
    db.run(f"CREATE VIEW waiting AS SELECT * FROM {load.table}")
    db.run(f"CREATE FUNCTION backlog() RETURNS bigint LANGUAGE sql AS 'SELECT count(*) FROM {load.table}'")
    for query in "SELECT count(*) FROM waiting", "SELECT backlog()", "SELECT id * 0 + 9 FROM waiting LIMIT 1":
        assert db.value(query) == 9 and not db.notices, query
    assert load.positions() == UNSET

    db.run(f"{load.insert} WHERE __offset < 2")
    assert load.read() == [6, 7, 8]
    assert load.read("__offset >= 1") == ALL[3:]
    assert load.positions() == [2, 2, 2]


def test_each_way_to_write_moves_it(db, load, kafka, table):
    select = f"SELECT id FROM {load.table}"
    db.run(f"CREATE MATERIALIZED VIEW m AS {select} WITH NO DATA")
    for turn, statement in enumerate(
        [
            load.insert,
            f"CREATE TABLE copied AS {select}",
            "REFRESH MATERIALIZED VIEW m",
            f"WITH done AS ({load.insert} RETURNING id) SELECT count(*) FROM done",
            f"DO 'BEGIN {load.insert}; END'",
            f"DELETE FROM {load.target} WHERE id IN ({select})",
            f"INSERT INTO {table('id int', kafka.topic(1))} {select}",
        ]
    ):
        db.run(statement)
        assert load.positions() == [3 + turn] * 3, statement
        load.produce(0, 3)


def test_a_preview_and_a_load_do_not_wait_for_each_other(db, workspace, load):
    preview = workspace.connect()
    for session in db, preview:
        session.run("SET lock_timeout = '5s'")
    preview.run("BEGIN READ ONLY")
    assert load.read(db=preview) == ALL
    db.run(f"BEGIN; {load.insert}")
    assert load.read(db=preview) == ALL
    db.run("COMMIT")
    assert load.read(db=preview) == [] and load.loaded() == ALL


@pytest.mark.parametrize("is_fresh", [False, True], ids=["loaded", "first-use"])
def test_writing_after_a_peek_in_one_call_is_refused(db, workspace, load, is_fresh):
    t, insert = load.table, f"INSERT INTO {load.target}"
    db.run(f"CREATE FUNCTION batch() RETURNS int[] LANGUAGE sql AS 'SELECT array_agg(id) FROM {t}'")
    for statement in [
        f"DO 'DECLARE n int; BEGIN FOR n IN SELECT id FROM {t} LOOP {insert} VALUES (n); END LOOP; END'",
        f"DO 'DECLARE a int[] := ARRAY(SELECT id FROM {t}); BEGIN {insert} SELECT unnest(a); END'",
        f"DO 'DECLARE a int[] := batch(); BEGIN {insert} SELECT unnest(a); END'",
    ]:
        error = (workspace.connect() if is_fresh else db).error(statement)
        assert error.sqlstate == "0A000" and "consume 'writes'" in error, statement
    assert load.loaded() == [] and load.positions() == UNSET


def test_a_load_may_follow_a_preview_in_one_transaction(db, load):
    db.run("BEGIN")
    assert load.read() == ALL
    db.run(f"{load.insert}; COMMIT")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


def test_a_sink_loads_from_such_a_table(db, load):
    connector = Connector(db, "sink", load.table, load.target)
    try:
        assert [connector.run(), connector.run()] == [9, 0]
    finally:
        connector.call("drop_connector")
    assert ids(db, load.target) == ALL
