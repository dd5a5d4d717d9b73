"""When a position moves, and when it stays. Each test runs for both stores."""

import time

import pytest

from sandboxlib.system import wait_until
from support.client import Message
from support.loads import (
    ALL,
    COLUMNS,
    UNSET,
    ids,
    in_background,
    numbered,
    produce_in_transaction,
    transactional_producer,
    wait_for_lock,
)


def test_each_load_takes_what_is_new(db, load, kafka):
    assert db.run(load.insert).rowcount == 9
    assert db.run(load.insert).rowcount == 0
    load.produce(9, 11)
    assert db.run(load.insert).rowcount == 2
    assert not db.notices
    assert load.loaded() == [*range(11)]
    assert load.positions() == [4, 4, 3]
    assert kafka.committed(load.group, load.topic) == {0: 4, 1: 4, 2: 3}


def test_statements_that_consume_their_rows_move_it(db, load):
    t = load.table
    db.run(f"CREATE MATERIALIZED VIEW m AS SELECT id FROM {t} WITH NO DATA")
    db.run("CREATE TABLE dimension AS SELECT 1 AS id")
    db.run(f"CREATE FUNCTION f() RETURNS SETOF int AS 'SELECT id FROM {t}' LANGUAGE sql")
    for turn, statement in enumerate(
        [
            f"SELECT * FROM {t}",
            f"SELECT count(*) FROM {t} WHERE id < 0",
            f"SELECT * FROM {t} JOIN dimension USING (id) ORDER BY 1",
            f"SELECT * FROM {t} WHERE id <> (SELECT id FROM dimension LIMIT 1)",
            f"SELECT (SELECT max(id) FROM {t})",
            f"CREATE TABLE copied AS SELECT id FROM {t}",
            "REFRESH MATERIALIZED VIEW m",
            f"COPY (SELECT id FROM {t}) TO '/dev/null'",
            f"EXPLAIN ANALYZE {load.insert}",
            f"EXPLAIN ANALYZE CREATE TABLE explained AS SELECT id FROM {t}",
            f"{load.insert} RETURNING id",
            f"WITH done AS ({load.insert} RETURNING id) SELECT * FROM done LIMIT 1",
            f"DO 'DECLARE n int; BEGIN SELECT count(*) INTO n FROM {t}; END'",
            f"DO 'DECLARE r record; BEGIN FOR r IN SELECT * FROM {t} LOOP END LOOP; END'",
            "SELECT f()",
            f"BEGIN; DECLARE c CURSOR FOR SELECT * FROM {t}; FETCH 1 FROM c; FETCH ALL FROM c; COMMIT",
            f"BEGIN; SET LOCAL synchronous_commit = off; {load.insert}; COMMIT",
            f"BEGIN ISOLATION LEVEL SERIALIZABLE; {load.insert}; COMMIT",
        ]
    ):
        db.run(statement)
        assert not [notice for notice in db.notices if "stays" in notice], statement
        assert load.positions() == [3 + turn] * 3, statement
        load.produce(0, 3)


def test_statements_that_may_leave_rows_out_hold_it_and_say_why(db, load):
    t = load.table
    db.run("CREATE TABLE nothing (id int); ANALYZE nothing")
    cursor = f"BEGIN; DECLARE c CURSOR FOR SELECT * FROM {t}"
    for statement, reason in [
        (f"SELECT * FROM {t} LIMIT 5", "LIMIT"),
        (f"SELECT * FROM {t} ORDER BY id LIMIT 100", "LIMIT"),
        (f"SELECT count(*) FROM (SELECT * FROM {t} OFFSET 1) s", "OFFSET"),
        (f"WITH k AS (SELECT random() FROM {t} ORDER BY 1) SELECT FROM (SELECT FROM k LIMIT 1) s", "LIMIT"),
        (f"SELECT EXISTS (SELECT FROM {t})", "EXISTS"),
        (f"EXPLAIN ANALYZE SELECT * FROM {t}", "EXPLAIN ANALYZE"),
        (f"{cursor} ORDER BY id; FETCH 8 FROM c; COMMIT", "cursor"),
        (f"{cursor}; MOVE ALL IN c; COMMIT", "MOVE"),
        (f"DECLARE held CURSOR WITH HOLD FOR SELECT * FROM {t}", "cursor"),
        (f"{cursor}; SAVEPOINT s; FETCH ALL FROM c; ROLLBACK TO s; COMMIT", "savepoint"),
        (f"DO 'DECLARE n int; BEGIN SELECT id INTO n FROM {t}; END'", "stopped"),
        (f"DO 'DECLARE r record; BEGIN FOR r IN SELECT * FROM {t} LOOP EXIT; END LOOP; END'", "stopped"),
        (f"SELECT * FROM {t} WHERE __timestamp > 9000000000000", "filter"),
        (f"SELECT * FROM {t} WHERE __offset >= 1", "lower bound"),
        (f"SELECT * FROM {t} WHERE __offset IN (0, 2)", "filter"),
        (f"SELECT * FROM {t} WHERE __offset % 2 = 0", "filter"),
        (f"SELECT * FROM {t} WHERE __offset < 2 OR id = 8", "filter"),
        (f"SELECT * FROM {t} WHERE __timestamp > 0", "filter"),
        (f"SELECT * FROM {t} WHERE __partition + id > 3", "filter"),
        (f"SELECT * FROM {t} WHERE (SELECT count(*) FROM nothing) > 0", "did not read"),
    ]:
        db.run(statement)
        assert reason in load.notice(), statement
        assert load.positions() == UNSET, statement
    assert load.read() == ALL


def test_a_join_with_an_empty_side_passes_no_unread_message(db, load, segments):
    """The hash join ends once it finds its table empty. Replicating that keeps a motion out of the way."""
    db.run(f"CREATE TABLE nothing (id int) {'DISTRIBUTED REPLICATED' * bool(segments)}; ANALYZE nothing")
    db.run("SET enable_nestloop = off; SET enable_mergejoin = off")
    db.run(f"{load.insert} JOIN nothing USING (id)")
    assert "did not read" in load.notice() and load.positions() == UNSET
    assert load.read() == ALL


def test_bounds_meet_the_position(db, load):
    assert load.read("__partition = 1 AND __offset < 2") == [1, 4]
    assert load.positions() == [None, 2, None]
    assert load.read("__partition IN (0, 1) AND __offset >= 0 AND __offset <= (SELECT 0)") == [0]
    assert load.positions() == [1, 2, None]
    assert load.read("(__partition = 0 AND __offset IN (2, 1)) OR (__partition = 2 AND __offset = 0)") == [
        2,
        3,
        6,
    ]
    assert not db.notices
    assert load.positions() == [3, 2, 1]
    assert load.read("__offset < 1000") == [5, 7, 8]
    assert load.positions() == [3, 3, 3]


def test_writing_rows_without_moving_it(db, load, storage):
    for clause in "LIMIT 2", "WHERE __offset > 0", "WHERE __timestamp > 0":
        if storage == "table":
            for statement in load.insert, f"CREATE TABLE copied AS SELECT id FROM {load.table}":
                error = db.error(f"{statement} {clause}")
                assert error.sqlstate == "0A000" and "max_messages" in error.hint
            assert load.loaded() == []
        else:
            assert db.run(f"{load.insert} {clause}").rowcount > 0
            assert load.notice()
    assert load.positions() == UNSET


@pytest.mark.postgres
def test_explain_that_serializes_rows_holds_it(db, load):
    serialize = ", SERIALIZE" if db.connection.info.server_version >= 170000 else ""
    db.run(f"EXPLAIN (ANALYZE{serialize}) SELECT * FROM {load.table}")
    assert "discarded" in load.notice() and load.positions() == UNSET


@pytest.mark.parametrize("storage", ["table"])
def test_rows_that_a_trigger_diverts_count_as_written(db, load):
    db.run("CREATE FUNCTION divert() RETURNS trigger AS 'BEGIN RETURN NULL; END' LANGUAGE plpgsql")
    db.run(f"CREATE TRIGGER divert BEFORE INSERT ON {load.target} FOR EACH ROW EXECUTE PROCEDURE divert()")
    assert db.error(f"{load.insert} LIMIT 2").sqlstate == "0A000"


@pytest.mark.postgres
def test_a_function_whose_savepoint_was_rolled_back(db, load):
    db.run(f"CREATE FUNCTION f() RETURNS SETOF int AS 'SELECT id FROM {load.table}' LANGUAGE sql STABLE")
    db.run("BEGIN; DECLARE c NO SCROLL CURSOR FOR SELECT f(); SAVEPOINT s; FETCH 1 FROM c; ROLLBACK TO s")
    fetched = sorted(db.column("FETCH ALL FROM c"))
    db.run("COMMIT")
    if db.connection.info.server_version < 180000:
        # The server starts the function anew, and ends its first run later.
        assert fetched == ALL and load.positions() == [3, 3, 3]
    else:
        # The function goes on, so its first row went only to the undone savepoint.
        assert len(fetched) == len(ALL) - 1 and load.positions() == UNSET


def test_two_scans_that_a_cap_would_cut_differently_are_refused(db, new_load):
    t = new_load(max_messages=3).table
    error = db.error(f"SELECT * FROM {t} WHERE __partition = 0 AND id IN (SELECT max(id) FROM {t})")
    assert error.sqlstate == "0A000" and "max_messages" in error
    assert ids(db, f"{t} a JOIN {t} b USING (id)") == [0, 1, 2]


@pytest.mark.greenplum
def test_loads_leave_no_files_behind(db, load, sandbox):
    for _ in range(3):
        db.run(load.insert)
    for segment in sandbox.database.segments:
        assert list(segment.data.glob(f"base/pgsql_tmp/*kafka_fdw.*.{db.pid}.*")) == []


def test_a_rollback_or_an_error_takes_it_back(db, load):
    db.run(f"BEGIN; {load.insert}; ROLLBACK")
    # One message, and so one segment, fails.
    db.error(f"INSERT INTO {load.target} SELECT 1 / (id - 7) FROM {load.table}")
    db.run("CREATE TABLE checked (id int CHECK (id <> 8))")
    db.error(f"INSERT INTO checked SELECT id FROM {load.table}")
    db.run(f"BEGIN; {load.insert}")
    db.error("SELECT 1 / 0")
    db.run("COMMIT")
    assert load.positions() == UNSET and load.kafka.committed(load.group, load.topic) == {}
    assert load.read() == ALL


def test_a_deferred_constraint_that_fails_at_commit(db, load):
    db.run("CREATE TABLE once (id int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO once VALUES (4)")
    db.run(f"BEGIN; INSERT INTO once SELECT id FROM {load.table}")
    assert db.error("COMMIT").sqlstate == "23505"
    assert load.read() == ALL


def test_a_killed_session_takes_it_back(db, workspace, load):
    doomed = workspace.connect()
    doomed.run(f"BEGIN; {load.insert}")
    db.run("SELECT pg_terminate_backend(%s)", doomed.pid)
    assert load.read() == ALL


def test_savepoints(db, workspace, load):
    db.run(f"BEGIN; {load.insert} WHERE __offset < 1")
    db.run(
        f"SAVEPOINT a; {load.insert} WHERE __offset < 2; SAVEPOINT b; {load.insert}; RELEASE b; ROLLBACK TO a"
    )
    db.run(f"SAVEPOINT c; {load.insert} WHERE __partition = 0; RELEASE c")
    assert load.positions(workspace.connect()) == UNSET
    db.run("COMMIT")
    assert load.loaded() == [0, 1, 2, 3, 6] and load.positions() == [3, 1, 1]


def test_exception_blocks(db, load):
    db.run(f"""DO $$ BEGIN
        BEGIN {load.insert} WHERE __offset < 1; EXCEPTION WHEN division_by_zero THEN END;
        BEGIN {load.insert}; PERFORM 1 / 0; EXCEPTION WHEN division_by_zero THEN END;
        BEGIN {load.insert} WHERE 1 / (id - 7) < 9; EXCEPTION WHEN division_by_zero THEN END;
    END $$""")
    assert load.loaded() == [0, 1, 2] and load.positions() == [1, 1, 1]


def test_a_later_statement_goes_on_where_the_earlier_one_ended(db, load):
    db.run("BEGIN")
    assert load.read() == ALL and load.read() == []
    load.produce(9, 12)
    db.run(f"DECLARE c CURSOR FOR SELECT id FROM {load.table}")
    assert sorted(db.column("FETCH ALL FROM c")) == [9, 10, 11]
    load.produce(12, 13)
    assert load.read() == [12]
    db.run("COMMIT")
    assert load.positions() == [5, 4, 4]


def test_an_open_cursor_does_not_undo_a_later_move(db, load):
    db.run(f"BEGIN; DECLARE c CURSOR FOR SELECT id FROM {load.table}; FETCH 1 FROM c")
    load.produce(9, 12)
    assert load.read() == [*range(12)]
    db.run("FETCH ALL FROM c; COMMIT")
    assert "another statement" in load.notice()
    assert load.positions() == [4, 4, 4]


def test_two_scans_in_one_statement_see_the_same_messages(db, new_load):
    load = new_load(end_offset="none", batch_timeout_ms=3000)
    stop = time.monotonic() + 1
    producing = in_background(
        lambda: [load.produce(9, 12) for _ in iter(lambda: time.monotonic() > stop, True)]
    )
    sides = db.column(f"SELECT count(*) FROM {load.table} UNION ALL SELECT count(*) FROM {load.table}")
    producing.result()
    assert sides[0] == sides[1] == sum(load.positions())


def test_peek_moves_nothing_and_may_replay(db, load):
    load.read("__offset < 2")
    db.run("SET kafka_fdw.peek = on; BEGIN READ ONLY")
    assert load.read() == load.read() == [6, 7, 8]
    assert load.read("__offset >= 1") == load.read("__offset >= (SELECT 1)") == [*range(3, 9)]
    assert load.read("__timestamp >= 0") == ALL
    db.run(f"COMMIT; {load.insert} LIMIT 1; RESET kafka_fdw.peek")
    assert load.positions() == [2, 2, 2]
    assert load.read("__offset >= 0") == [6, 7, 8]


def test_loads_of_one_group_take_turns_and_others_do_not_wait(db, workspace, load):
    first, second = workspace.connect(), workspace.connect()
    other = workspace.table(
        COLUMNS, load.topic, load.server, **load.options | {"consumer_group": f"{load.group}'2"}
    )
    db.run(f"SELECT * FROM {other} WHERE __offset < 1")
    first.run(f"BEGIN; {load.insert}")
    waiting = in_background(second.run, load.insert)
    wait_for_lock(db, second)
    assert ids(db, other) == [*range(3, 9)]
    load.produce(9, 10)
    first.run("COMMIT")
    assert waiting.result().rowcount == 1
    assert load.loaded() == [*range(10)]


@pytest.mark.parametrize("moved_before", [False, True])
def test_repeatable_read(db, workspace, load, storage, moved_before):
    if moved_before:
        db.run(f"{load.insert} WHERE __offset < 1")
    late = workspace.connect()
    late.run(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM {load.target}")
    db.run(f"{load.insert} WHERE __offset < 2")
    if storage == "table":
        assert late.error(load.insert).sqlstate == "40001"
        late.run("ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ")
    late.run(f"{load.insert}; COMMIT")
    assert load.loaded() == ALL and load.positions() == [3, 3, 3]


def test_a_read_only_transaction(db, load, storage):
    db.run("BEGIN READ ONLY")
    if storage == "table":
        error = db.error(f"SELECT * FROM {load.table}")
        assert error.sqlstate == "25006" and "kafka_fdw.peek" in error.hint
    else:
        assert load.read() == ALL
    db.run("COMMIT")
    assert load.positions() == (UNSET if storage == "table" else [3, 3, 3])


@pytest.mark.postgres
def test_prepare_transaction_is_refused(db, load):
    db.run(f"BEGIN; {load.insert}")
    assert "moves a Kafka position" in db.error("PREPARE TRANSACTION 'load'")
    assert load.read() == ALL


def test_an_ordinary_role_loads_but_cannot_touch_the_positions(db, workspace, load):
    role = workspace.role()
    db.run(f"GRANT ALL ON {load.table}, {load.target} TO {role}")
    user = workspace.connect(user=role)
    assert [user.run(load.insert).rowcount for _ in range(2)] == [9, 0]
    for statement in "DELETE FROM kafka.positions", "SELECT kafka._change_rows('')":
        assert user.error(statement).sqlstate == "42501"


def test_end_offset_none(db, new_load):
    load = new_load(end_offset="none", batch_timeout_ms=1500)
    loading = in_background(db.run, load.insert)
    for number in range(9, 60):
        load.produce(number, number + 1, partition=number % 3)
        time.sleep(0.04)
    loading.result()
    assert sum(load.positions()) == len(load.loaded()) > 0
    db.run(f"ALTER FOREIGN TABLE {load.table} OPTIONS (SET end_offset 'latest'); {load.insert}")
    assert load.loaded() == [*range(60)]


def test_skipped_messages_count_as_read(new_load):
    load = new_load(1, 1, error_action="skip")
    load.kafka.produce(load.topic, ["bad"])
    assert load.read() == [0] and load.positions() == [2]


def test_max_messages_is_shared_so_that_no_partition_starves(db, new_load):
    load = new_load(count=0, max_messages=7)
    load.produce(0, 20, partition=0)
    load.produce(20, 21, partition=1)
    load.produce(21, 41, partition=2)
    assert db.run(load.insert).rowcount == 7 and load.positions() == [3, 1, 3]

    db.run(f"ALTER FOREIGN TABLE {load.table} OPTIONS (SET max_messages '1')")
    assert [db.run(load.insert).rowcount for _ in range(3)] == [1, 1, 1]
    assert min(load.positions()[::2]) > 3

    db.run(f"ALTER FOREIGN TABLE {load.table} OPTIONS (SET max_messages '20')")
    assert [db.run(load.insert).rowcount for _ in range(3)] == [20, 11, 0]
    assert load.loaded() == [*range(41)]


def test_latest_is_pinned_by_the_first_committed_scan(db, new_load):
    load = new_load(start_offset="latest")
    db.run(f"BEGIN; {load.insert}; ROLLBACK")
    assert load.positions() == UNSET
    assert load.read("__partition = 0") == []
    assert load.positions() == [3, 3, 3]

    load.produce(9, 12)
    load.kafka.add_partitions(load.topic, 4)
    load.produce(12, 14, partition=3)
    assert load.read() == [*range(9, 14)]


def test_a_timestamp_as_start_offset(new_load):
    load = new_load(2, 0, start_offset="2026-10-01 03:00:00+03")
    midnight = 1_790_812_800_000
    times = [-2, -2, -1, -1, 0, -1, -5]
    load.kafka.produce(load.topic, [Message({"id": n}, timestamp=midnight + t) for n, t in enumerate(times)])
    assert load.read() == [4, 6] and load.positions() == [4, 3]


def test_producer_transactions(new_load, kafka):
    load = new_load(1, 0)
    producer = transactional_producer(kafka, load.group)
    produce_in_transaction(kafka, producer, load.topic, numbered(0, 2), "commit")
    produce_in_transaction(kafka, producer, load.topic, numbered(90, 92), "abort")
    produce_in_transaction(kafka, producer, load.topic, numbered(2, 4), None)
    load.produce(4, 5)
    assert load.read() == [0, 1] and load.positions() == [6]
    assert load.read() == [] and load.positions() == [6]

    producer.commit_transaction(60)
    wait_until(lambda: kafka.ends(load.topic) == [10], "the marker")
    assert load.read() == [2, 3, 4] and load.positions() == [10]


def test_a_position_beyond_an_open_transaction_is_not_past_the_end(new_load, kafka):
    load = new_load(1, 1)
    producer = transactional_producer(kafka, load.group)
    produce_in_transaction(kafka, producer, load.topic, numbered(1, 3), None)
    assert load.call("reset_offsets", "latest") == [(0, 3)]
    assert load.read() == [] and load.positions() == [3]
    producer.abort_transaction(60)


def test_deleted_records(db, new_load, kafka):
    load = new_load(1, 10, on_data_loss="fail")
    load.read("__offset < 2")
    kafka.delete_records(load.topic, 0, 7)
    error = db.error(load.insert)
    assert "lost 5 offsets" in error and "reset_offsets" in error.hint

    db.run(f"ALTER FOREIGN TABLE {load.table} OPTIONS (DROP on_data_loss)")
    assert load.read() == [7, 8, 9]
    (warning,) = db.warnings
    assert "lost 5 offsets" in warning and "partition 0" in warning

    load.produce(10, 12)
    kafka.delete_records(load.topic, 0, 12)
    assert load.read() == [] and len(db.warnings) == 1
    assert load.read() == [] and not db.warnings


def test_a_compacted_topic(new_load, kafka):
    config = {"cleanup.policy": "compact", "min.cleanable.dirty.ratio": 0, "segment.ms": 100}
    load = new_load(1, 0, config=config)
    kafka.produce(load.topic, [Message({"id": n}, key=f"k{n % 2}") for n in range(10)])
    assert load.read("__offset < 2") == [0, 1]
    time.sleep(0.2)
    kafka.produce(load.topic, [Message({"id": 10}, key="last")])
    wait_until(lambda: len(kafka.consume(load.topic)) == 3, "compaction")
    assert load.read("__offset < 6") == [] and load.positions() == [6]
    assert load.read() == [8, 9, 10] and not load.db.warnings
