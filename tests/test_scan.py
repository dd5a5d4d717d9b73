"""Reading: who reads what, when a scan ends, and the shapes of queries."""

import json
import time

import psycopg
import pytest

from support.client import Message
from support.loads import (
    COLUMNS,
    ends_early,
    ids,
    in_background,
    numbered,
    produce_in_transaction,
    transactional_producer,
)

LONG = 80_000


@pytest.fixture
def six(kafka, table):
    """Ids 0 to 5, in turn over three partitions."""
    return table(COLUMNS, kafka.topic(3, numbered(0, 6)))


def plan_of(db, statement):
    return "\n".join(db.column(statement))


@pytest.mark.parametrize("partitions", [1, 2, 7, 64])
def test_each_message_comes_once_from_the_segment_that_the_modulus_names(
    db, kafka, table, segments, partitions
):
    t = table(COLUMNS, kafka.topic(partitions, numbered(0, 200)), batch_size=7)
    reader = "gp_execution_segment()" if segments else "0"
    rows = db.rows(f"SELECT id, __partition, {reader} FROM {t}")
    assert sorted(rows) == [(n, n % partitions, n % partitions % max(segments, 1)) for n in range(200)]


@pytest.mark.greenplum
def test_a_server_with_fewer_segments_than_the_cluster(db, workspace, kafka):
    server = workspace.server(kafka.bootstrap, num_segments=2)
    t = workspace.table(COLUMNS, kafka.topic(5, numbered(0, 10)), server)
    assert sorted(db.rows(f"SELECT id, gp_execution_segment() FROM {t}")) == [
        (n, n % 5 % 2) for n in range(10)
    ]
    db.run("CREATE TABLE d AS SELECT generate_series(0, 9) AS id DISTRIBUTED BY (id)")
    assert ids(db, f"(SELECT id FROM {t} UNION ALL SELECT id FROM d) u") == sorted([*range(10)] * 2)
    assert ids(db, f"{t} JOIN d USING (id)") == [*range(10)]
    db.run(f"ALTER SERVER {server} OPTIONS (SET num_segments '9')")
    assert "num_segments" in db.error(f"SELECT * FROM {t}")


def test_latest_never_waits_for_markers_aborted_batches_or_empty_partitions(db, kafka, table, group):
    topic = kafka.topic(4)
    producer = transactional_producer(kafka, group)
    produce_in_transaction(kafka, producer, topic, numbered(0, 2), "commit")
    produce_in_transaction(kafka, producer, topic, numbered(2, 5), "abort")
    t = table(COLUMNS, topic, batch_timeout_ms=LONG)
    assert ends_early(lambda: ids(db, t)) == [0, 1]

    produce_in_transaction(kafka, producer, topic, numbered(5, 6), None)
    assert ends_early(lambda: ids(db, t)) == [0, 1]
    assert ids(db, table(COLUMNS, topic, isolation_level="read_uncommitted")) == [*range(6)]
    producer.abort_transaction(60)


def test_latest_fixes_the_ends_when_the_scan_starts(db, kafka, table):
    topic = kafka.topic(3, numbered(0, 6))
    db.run(f"BEGIN; DECLARE c CURSOR FOR SELECT id FROM {table(COLUMNS, topic)}")
    kafka.produce(topic, numbered(6, 9))
    assert sorted(db.column("FETCH 2 FROM c") + db.column("FETCH ALL FROM c")) == [*range(6)]


def test_a_set_timeout_fails_a_slow_scan_and_the_default_does_not(db, kafka, table):
    topic = kafka.topic(1, numbered(0, 12))
    slowly = "SELECT count(*) FROM {} WHERE pg_sleep(0.5 + 0 * id) IS NOT NULL"
    error = db.error(slowly.format(table(COLUMNS, topic, batch_size=1, batch_timeout_ms=700)))
    assert "batch_timeout_ms" in error and topic in error and "partition 0" in error
    assert db.value(slowly.format(table(COLUMNS, topic, batch_size=1))) == 12


def test_none_returns_what_arrives_in_time(db, kafka, table):
    topic = kafka.topic(3, numbered(0, 3))
    t = table(COLUMNS, topic, end_offset=None, batch_timeout_ms=4000)
    scan = in_background(ids, db, t)
    time.sleep(1)
    kafka.produce(topic, numbered(3, 6))
    assert scan.result() == [*range(6)]


def test_none_ends_once_no_more_rows_can_come(db, kafka, table):
    topic = kafka.topic(3, numbered(0, 5))
    t = table(COLUMNS, topic, end_offset="none", batch_timeout_ms=LONG)
    assert ends_early(lambda: ids(db, f"{t} WHERE __offset < 1")) == [0, 1, 2]
    assert len(ends_early(lambda: db.rows(f"SELECT * FROM {t} WHERE __partition = 0 LIMIT 2"))) == 2
    capped = table(COLUMNS, topic, end_offset="none", batch_timeout_ms=LONG, max_messages=4)
    assert len(ends_early(lambda: ids(db, capped))) == 4

    scan = in_background(ends_early, lambda: ids(db, f"{t} WHERE __partition = 2 AND __offset = 2"))
    time.sleep(0.3)
    kafka.produce(topic, numbered(7, 10), partition=2)
    assert scan.result() == [8]


def test_a_missing_topic_fails_at_once_and_is_not_created(db, kafka, table, group):
    t = table(COLUMNS, group, end_offset="none", batch_timeout_ms=LONG)
    for statement in f"SELECT * FROM {t}", f"INSERT INTO {t} VALUES (1)":
        error = ends_early(lambda statement=statement: db.error(statement))
        assert error.sqlstate == "42704" and f'topic "{group}" does not exist' in error
    assert group not in kafka.admin.list_topics(timeout=60).topics


def test_a_recreated_topic_is_read_and_written_by_cached_clients(db, kafka, table):
    topic = kafka.topic(3, numbered(0, 6))
    t = table("id int", topic)
    db.run(f"INSERT INTO {t} SELECT generate_series(6, 50)")
    assert ids(db, t) == [*range(51)]
    kafka.delete_topic(topic)
    kafka.topic(2, numbered(0, 2), name=topic)
    db.run(f"INSERT INTO {t} SELECT generate_series(2, 20)")
    assert ids(db, t) == [*range(21)]


def test_joins_and_subqueries(db, six):
    db.run("CREATE TABLE d AS SELECT generate_series(4, 7) AS id")
    assert db.value(f"SELECT count(*) FROM {six} a JOIN {six} b USING (id)") == 6
    assert db.value(f"SELECT count(*) FROM {six} a, {six} b WHERE a.id < b.id") == 15
    assert ids(db, f"d WHERE id IN (SELECT id FROM {six})") == [4, 5]
    assert ids(db, f"d WHERE id NOT IN (SELECT id FROM {six})") == [6, 7]
    assert ids(db, f"d WHERE id = 7 OR id IN (SELECT id FROM {six})") == [4, 5, 7]
    assert ids(db, f"d WHERE id > (SELECT max(id) FROM {six})") == [6, 7]
    assert ids(db, f"d WHERE EXISTS (SELECT FROM {six} k WHERE k.id = d.id)") == [4, 5]
    assert db.value(f"WITH k AS (SELECT id FROM {six}) SELECT count(*) FROM k a JOIN k b USING (id)") == 6


@pytest.mark.parametrize("end_offset", ["latest", "none"])
def test_rescans_see_the_same_messages(db, kafka, table, end_offset):
    t = table(COLUMNS, kafka.topic(3, numbered(0, 6)), end_offset=end_offset, batch_timeout_ms=2000)
    db.run("CREATE TABLE d AS SELECT generate_series(1, 30) AS id")
    db.run("SET enable_hashjoin = off; SET enable_mergejoin = off; SET enable_material = off")
    assert ends_early(lambda: db.value(f"SELECT count(k.id) FROM d LEFT JOIN {t} k ON k.id <> d.id")) == 175


CORRELATED = [
    ("SELECT (SELECT count(*) FROM {t} k WHERE k.id <> d.id) FROM d ORDER BY id", [5, 5, 6]),
    ("SELECT (SELECT count(*) FROM {t} k WHERE k.__offset < d.id - 3) FROM d ORDER BY id", [3, 6, 6]),
    ("SELECT (SELECT count(*) FROM {t} k WHERE k.id <> g) FROM generate_series(5, 6) g ORDER BY g", [5, 6]),
    ("SELECT (SELECT count(*) FROM (SELECT DISTINCT __offset FROM {t} WHERE id < d.id) s) FROM d", [2] * 3),
    ("SELECT EXISTS (SELECT FROM {t} k WHERE k.id >= d.id) FROM d ORDER BY id", [True, True, False]),
    ("SELECT n FROM d, LATERAL (SELECT count(*) n FROM {t} k WHERE k.id < d.id) s ORDER BY 1", [4, 5, 6]),
    (
        "SELECT s.id FROM d, LATERAL (SELECT id FROM {t} WHERE id < d.id ORDER BY 1 DESC LIMIT 1) s "
        "ORDER BY 1",
        [3, 4, 5],
    ),
    (
        "WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT id FROM r, {t} WHERE id = n + 1) "
        "SELECT max(n) FROM r",
        [5],
    ),
    (
        "WITH RECURSIVE r(n) AS (SELECT id FROM d UNION ALL SELECT id FROM r, {t} WHERE id = n - 1) "
        "SELECT count(*) FROM r",
        [18],
    ),
]


def test_a_correlated_subquery_is_right_or_on_greenplum_refused(db, six, segments):
    db.run("CREATE TABLE d AS SELECT generate_series(4, 6) AS id")
    for statement, expected in CORRELATED:
        try:
            assert db.column(statement.format(t=six)) == expected, statement
        except psycopg.errors.FeatureNotSupported as error:
            assert segments and "join" in error.diag.message_hint, statement


def test_prepared_statements_and_functions_read_afresh(db, kafka, table):
    topic = kafka.topic(3)
    t = table(COLUMNS, topic)
    db.run(f"PREPARE p AS SELECT count(*) FROM {t}")
    db.run(f"PREPARE q(int) AS SELECT count(*) FROM {t} WHERE __partition = $1")
    db.run(f"CREATE FUNCTION f() RETURNS bigint AS 'BEGIN RETURN count(*) FROM {t}; END' LANGUAGE plpgsql")
    for run in range(1, 9):
        kafka.produce(topic, numbered(0, 3))
        assert (db.value("EXECUTE p"), db.value("SELECT f()")) == (3 * run, 3 * run)
        assert db.value("EXECUTE q(%s)", run % 4) == (run if run % 4 < 3 else 0)


def test_cursors(db, six):
    db.run(f"BEGIN; DECLARE a CURSOR FOR SELECT id FROM {six}")
    db.run(f"DECLARE b CURSOR WITH HOLD FOR SELECT id FROM {six}")
    a, b = db.column("FETCH 2 FROM a"), db.column("FETCH 1 FROM b")
    db.run("SAVEPOINT s")
    db.error("SELECT 1 / 0")
    db.run("ROLLBACK TO s")
    assert ids(db, six) == sorted(a + db.column("FETCH ALL FROM a")) == [*range(6)]
    db.run("COMMIT")
    assert sorted(b + db.column("FETCH ALL FROM b")) == [*range(6)]


def test_dropped_columns_and_whole_rows(db, kafka, table):
    for format_name, message in ("json", {"a": 1, "b": "x", "c": 3}), ("csv", "1,3"):
        t = table("a int, b int, c int, __offset bigint", kafka.topic(1, [message]), format=format_name)
        db.run(f"ALTER FOREIGN TABLE {t} DROP COLUMN b; INSERT INTO {t} VALUES (4, 6)")
        assert db.column(f"SELECT k::text FROM {t} k") == ["(1,3,0)", "(4,6,1)"]


def test_materialized_views(db, six):
    db.run(f"CREATE MATERIALIZED VIEW m AS SELECT id FROM {six} WITH NO DATA; REFRESH MATERIALIZED VIEW m")
    assert ids(db, "m") == [*range(6)]


def test_explain_contacts_no_broker(db, workspace, mock):
    for broker in 1, 2, 3:
        mock.set_down(broker)
    t = workspace.table(COLUMNS, "events", workspace.server(mock.bootstrap), format="csv")
    plan = plan_of(db, f"EXPLAIN SELECT * FROM {t} WHERE __partition IN (1, 2) AND 5 <= __offset AND id = 1")
    assert "Kafka Topic: events" in plan and "Kafka Format: csv" in plan
    assert "Kafka Bounds: __partition = ANY (1, 2) AND __offset >= 5\n" in plan + "\n"
    assert "Kafka Topic: events" in plan_of(db, f"EXPLAIN INSERT INTO {t} VALUES (1)")


def test_explain_analyze_counts_over_all_readers(db, kafka, table):
    messages = [*map(json.dumps, numbered(0, 7)), "bad", "worse"]
    t = table(COLUMNS, kafka.topic(3, messages), error_action="skip")
    for query in f"SELECT * FROM {t}", f"SELECT (SELECT count(*) FROM {t})":
        plan = plan_of(db, f"EXPLAIN ANALYZE {query}")
        assert "Kafka Messages: 9" in plan and "Kafka Bad Messages: 2" in plan
        assert f"Kafka Bytes: {sum(map(len, messages))}" in plan


def test_analyze_samples_the_whole_topic_and_moves_nothing(db, kafka, table, group):
    topic = kafka.topic(3, [{"id": n, "kind": n % 4} for n in range(3000)])
    t = table("id int, kind int", topic, consumer_group=group, offset_storage="kafka")
    db.run(f"SET default_statistics_target = 2; ANALYZE {t}")
    assert db.value("SELECT reltuples FROM pg_class WHERE oid = %s::regclass", t) == 3000
    statistics = f"FROM pg_stats WHERE tablename = '{t}' AND attname = "
    assert db.value(f"SELECT n_distinct {statistics} 'kind'") == 4
    assert db.value(f"SELECT histogram_bounds::text::int[] {statistics} 'id'")[-1] > 2500
    assert "rows=3000" in plan_of(db, f"EXPLAIN SELECT * FROM {t}")
    assert kafka.committed(group, topic) == {}


@pytest.mark.postgres
def test_parallel_workers_share_the_partitions(db, kafka, table, group):
    topic = kafka.topic(7, [Message({"id": n}) for n in range(2000)])
    t = table(COLUMNS, topic)
    positioned = table(COLUMNS, topic, consumer_group=group, offset_storage="kafka")
    db.run(f"ANALYZE {t}; ANALYZE {positioned}; SET min_parallel_table_scan_size = 0")
    db.run(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET max_parallel_workers_per_gather = 2"
    )
    for participation in "on", "off":
        db.run(f"SET parallel_leader_participation = {participation}")
        plan = plan_of(db, f"EXPLAIN ANALYZE SELECT id FROM {t}")
        assert "Parallel Foreign Scan" in plan and "Kafka Messages: 2000" in plan
        assert ids(db, t) == [*range(2000)]
        assert db.value(f"SELECT count(*) FROM {t} a JOIN {t} b USING (id)") == 2000
    assert "Parallel" not in plan_of(db, f"EXPLAIN SELECT id FROM {positioned}")


@pytest.mark.postgres
@pytest.mark.parametrize("wrapper", ["kafka_fdw", "file_fdw"])
def test_a_function_that_is_called_often_leaks_no_plans(workspace, db, kafka, table, wrapper):
    name = table("id int", kafka.topic(1, [{"id": 1}]))
    db.run(f"TABLE {name}")
    if wrapper == "file_fdw":
        name = "file"
        db.run(f"""BEGIN; CREATE EXTENSION file_fdw SCHEMA {workspace.schema};
            CREATE SERVER {workspace.schema} FOREIGN DATA WRAPPER file_fdw;
            CREATE FOREIGN TABLE file (id int) SERVER {workspace.schema} OPTIONS (filename '/dev/null')""")
    # The scan is planned away, which saves time and leaves the table in the plan.
    db.run(f"""CREATE FUNCTION probe(n int) RETURNS bigint LANGUAGE sql
        AS 'SELECT count(*) + n FROM {name} WHERE false';
        CREATE FUNCTION resident(bigint) RETURNS bigint LANGUAGE sql
        AS $$SELECT substring(pg_read_file('/proc/self/status', 0, 9999)
            FROM 'RssAnon:\\s*(\\d+)')::bigint$$""")
    first, last = db.column(
        "SELECT kilobytes FROM (SELECT CASE WHEN probe(n) IN (100, 20000) THEN resident(n) END AS kilobytes"
        " FROM generate_series(1, 20000) n OFFSET 0) calls WHERE kilobytes IS NOT NULL"
    )
    assert last - first < 10_000


@pytest.mark.greenplum
def test_a_semi_join_that_greenplum_finishes_by_ctid_keeps_every_row(db, kafka, table):
    t = table("id int", kafka.topic(3, numbered(0, 30)), max_messages=30)
    db.run(
        "CREATE TABLE big AS SELECT n, n % 25000 AS id FROM generate_series(1, 50000) n DISTRIBUTED BY (n)"
    )
    db.run("ANALYZE big")
    query = f"SELECT id FROM {t} WHERE id + 24980 IN (SELECT id FROM big)"
    assert any("ctid" in line for line in db.column(f"EXPLAIN {query}"))
    assert sorted(db.column(query)) == [*range(20)]


def test_a_set_returning_function_in_the_select_list(db, kafka, table):
    topic = kafka.topic(3, [{"id": n, "items": [1, n]} for n in range(2, 6)])
    orders = table("id int, items json, __partition int, __offset bigint", topic)
    db.run(f"CREATE TABLE lines AS SELECT id, json_array_elements(items)::text AS item FROM {orders}")
    assert sorted(db.rows("TABLE lines")) == [(n, str(item)) for n in range(2, 6) for item in (1, n)]
    query = f"SELECT generate_series(1, id) FROM {orders} WHERE __partition = 1 AND __offset = 0"
    assert db.column(query) == [1, 2, 3]
