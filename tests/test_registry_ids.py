"""Which schema an id means, and what follows when the registry denies it."""

import json

import pytest

from support.client import Message
from support.registry import FakeKarapace, framed
from support.schemas import record

RIGHT, SWAPPED = record("shop.Order", id="int", qty="int"), record("shop.Other", qty="int", id="int")
ORDER = framed(1, b"\x02\x0a")
COLUMNS = "id int, qty int"


@pytest.mark.parametrize(
    ("right", "swapped", "option"),
    [
        (":.a:{topic}-value", "other-value", None),
        (":.a:{topic}-value", "shop.Other", None),
        ("{topic}-value", ":.a:{topic}-value", None),
        (":.a:named", "other-value", "named"),
        (":.a:{topic}-value", "{topic}-value", ":.a:{topic}-value"),
        # Other naming strategies
        ("shop.Order", ":.a:other-value", None),
        ("shop.Order", ":.a:shop.Other", None),
        ("{topic}-shop.Order", ":.a:shop.Other", None),
        (":.a:{topic}-shop.Order", "other-value", None),
        (":.a:shop.Order", "shop.Other", ":.a:any"),
        # Mirrors and copies
        (":.a:{source}-value", "other-value", None),
        ("{source}-value", ":.a:shop.Other", None),
        ("first-value", ":.a:{topic}-old-value", None),
        ("first-value", ":.a:shop.Other", ":.:first-value"),
        ("first-value", ":.a:first-value", ":.:first-value"),
    ],
)
def test_an_id_that_two_contexts_have(db, kafka, registry, framed_table, group, right, swapped, option):
    topic = kafka.topic(1, [ORDER], name=f"east.{group}")
    registry.add(right.format(topic=topic, source=group), RIGHT)
    registry.add(swapped.format(topic=topic), SWAPPED)
    options = {"schema_subject": option.format(topic=topic)} if option else {}
    assert db.rows(f"TABLE {framed_table(COLUMNS, topic, format='avro', **options)}") == [(1, 5)]


def test_a_clash_that_names_do_not_settle_is_an_error(db, kafka, workspace, registry, framed_table):
    registry.add("other-value", SWAPPED)
    registry.add(":.a:shop.Order", RIGHT)
    topic = kafka.topic(1, [ORDER])
    error = db.error(f"TABLE {framed_table(COLUMNS, topic, format='avro', error_action='skip')}")
    assert '"other-value" and ":.a:shop.Order"' in error
    assert "schema_subject" in error.hint

    server = workspace.server(kafka.bootstrap, schema_registry_url=f"{registry.url}/contexts/.a")
    assert db.rows(f"TABLE {workspace.table(COLUMNS, topic, server, format='avro')}") == [(1, 5)]


def test_the_same_schema_in_two_contexts_is_no_clash(db, kafka, registry, framed_table):
    registry.add("other-value", RIGHT)
    registry.add(":.a:shop.Order", RIGHT)
    assert db.rows(f"TABLE {framed_table(COLUMNS, kafka.topic(1, [ORDER]), format='avro')}") == [(1, 5)]


def test_keys_values_and_topics_share_no_ids(db, kafka, workspace, registry):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
    columns = f"{COLUMNS}, k int OPTIONS (origin 'key', path '$.id')"
    rows = []
    for context, value, key in ("a", RIGHT, SWAPPED), ("b", SWAPPED, RIGHT):
        topic = kafka.topic(1, [Message(ORDER, key=ORDER)])
        registry.add(f":.{context}:{topic}-value", value)
        registry.add(f":.{context}-keys:{topic}-key", key)
        rows += db.rows(f"TABLE {workspace.table(columns, topic, server, format='avro')}")
    assert rows == [(1, 5, 5), (5, 1, 1)]

    registry.add("other-value", record(stranger="int"))
    ddl = db.value("SELECT kafka.infer_table(%s, %s)", server, topic)
    assert "qty" in ddl
    assert "stranger" not in ddl


@pytest.mark.parametrize("names_subjects", [True, False])
def test_references_stay_in_their_context(db, kafka, registry, framed_table, names_subjects):
    registry.names_subjects = names_subjects
    topic = kafka.topic(1, [framed(2, b"\x02\x0a")])
    registry.add("part", record("shop.Order", qty="int", id="int"))
    registry.add(":.a:part", RIGHT)
    registry.add(f":.a:{topic}-value", record(o="shop.Order"), references=[{"subject": "part", "version": 1}])
    assert db.column(f"TABLE {framed_table('o jsonb', topic, format='avro')}") == [{"id": 1, "qty": 5}]


def test_no_right_to_the_topics_subject(db, kafka, workspace, registry, framed_table):
    by_record, hidden = kafka.topic(1, [ORDER]), kafka.topic(1, [framed(2, b"\x02\x0a")])
    registry.add("shop.Order", RIGHT)
    registry.add("other-value", SWAPPED)
    registry.forbidden = {f"{by_record}-value", f"{hidden}-value"}
    assert db.rows(f"TABLE {framed_table(COLUMNS, by_record, format='avro')}") == [(1, 5)]
    assert db.rows(f"TABLE {framed_table(COLUMNS, hidden, format='avro')}") == [(5, 1)]

    # Now the id may be that of the subject that we may not see.
    registry.add(":.a:first", SWAPPED)
    registry.add(f":.a:{hidden}-value", RIGHT)
    workspace.server(kafka.bootstrap)  # which empties the cache
    assert db.rows(f"TABLE {framed_table(COLUMNS, by_record, format='avro')}") == [(1, 5)]
    assert db.error(f"TABLE {framed_table(COLUMNS, hidden, format='avro')}").sqlstate == "28000"


@pytest.fixture
def karapace():
    with FakeKarapace() as fake:
        fake.add("shop.Order", RIGHT)
        yield fake


@pytest.fixture
def karapace_table(workspace, kafka, karapace):
    server = workspace.server(kafka.bootstrap, schema_registry_url=karapace.url)
    return lambda *arguments, **options: workspace.table(*arguments, server, format="avro", **options)


@pytest.mark.parametrize("storage", ["none", "kafka", "table"])
def test_skip_does_not_pass_over_a_topic_without_rights(db, kafka, karapace, karapace_table, group, storage):
    topic = kafka.topic(3, [Message(v, partition=p) for p in range(3) for v in (ORDER, b"junk")])
    t = karapace_table(COLUMNS, topic, error_action="skip", offset_storage=storage, consumer_group=group)
    karapace.forbidden = {"shop.Order"}
    db.run(f"CREATE TABLE loaded ({COLUMNS})")
    for statement in f"INSERT INTO loaded TABLE {t}", f"SELECT count(*) FROM {t}", f"TABLE {t} LIMIT 1":
        assert "denied every schema id in the messages" in db.error(statement)
    karapace.forbidden = set()
    assert db.rows(f"TABLE {t}") == [(1, 5)] * 3


def test_cursors_functions_and_ordinary_roles_are_judged_too(db, kafka, workspace, karapace, karapace_table):
    topic = kafka.topic(3, [Message(ORDER, partition=p) for p in range(3)])
    t, role = karapace_table(COLUMNS, topic, error_action="skip"), workspace.role()
    db.run(f"GRANT SELECT ON {t} TO {role}; SET ROLE {role}")
    statements = [
        f"DECLARE c CURSOR FOR TABLE {t}; FETCH ALL c; CLOSE c",
        f"DO $$ DECLARE r record; BEGIN FOR r IN TABLE {t} LOOP END LOOP; END $$",
        f"EXPLAIN ANALYZE TABLE {t}",
    ]
    karapace.forbidden = {"shop.Order"}
    for statement in statements:
        assert "denied every schema id" in db.error(statement)
    karapace.forbidden = set()
    for statement in [*statements, f"DECLARE c CURSOR FOR TABLE {t}; FETCH 1 c; CLOSE c"]:
        db.run(statement)


def test_keys_are_judged_apart_from_values(db, kafka, karapace, karapace_table):
    topic = kafka.topic(1, [Message(ORDER, key=framed(karapace.add("key", record(k="int")), b"\2"))])
    karapace.forbidden = {"key"}
    t = karapace_table(f"{COLUMNS}, k int OPTIONS (origin 'key')", topic, error_action="skip")
    assert "denied every schema id in the keys" in db.error(f"TABLE {t}")
    assert db.column(f"SELECT qty FROM {t}") == [5]


def test_a_reader_that_meets_only_a_stray_id_skips_it(db, kafka, karapace_table):
    topic = kafka.topic(3, [Message(framed(99, b""), partition=0), Message(ORDER, partition=1)])
    assert db.rows(f"TABLE {karapace_table(COLUMNS, topic, error_action='skip')}") == [(1, 5)]


@pytest.mark.postgres
def test_parallel_workers_are_judged_together(db, kafka, karapace_table):
    for name in "parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size":
        db.run(f"SET {name} = 0")
    db.run("SET parallel_leader_participation = off")
    strays = [Message(framed(99, b""), partition=p) for p in range(3)]
    topic = kafka.topic(4, strays + [Message(ORDER, partition=3)] * 2000)
    t = karapace_table(f"{COLUMNS}, __partition int", topic, error_action="skip")
    db.run(f"ANALYZE {t}")
    every, only_strays = f"SELECT count(*) FROM {t}", f"SELECT count(*) FROM {t} WHERE __partition < 3"
    assert all("Parallel Foreign Scan" in str(db.column(f"EXPLAIN {q}")) for q in (every, only_strays))
    assert "denied every schema id" in db.error(only_strays)
    assert db.value(every) == 2000


def test_keep_is_a_way_past_an_unknown_id(db, kafka, karapace_table, group):
    topic = kafka.topic(1, [framed(99, b"")])
    position = {"offset_storage": "table", "consumer_group": group}
    skipping = karapace_table(COLUMNS, topic, error_action="skip", **position)
    assert "error_action 'keep'" in db.error(f"TABLE {skipping}").hint
    (reason,) = db.column(f"TABLE {karapace_table('__error text', topic, error_action='keep', **position)}")
    assert "has no schema 99, or hides it" in reason
    assert db.rows(f"TABLE {skipping}") == []


def test_a_tolerant_sink_keeps_denied_messages_for_replay(db, kafka, karapace, karapace_table, group):
    source = karapace_table(COLUMNS, kafka.topic(1, [ORDER] * 2), error_action="skip")
    db.run(f"CREATE TABLE loaded ({COLUMNS})")
    config = {
        "connector.class": "sink",
        "foreign.table": source,
        "table.name": "loaded",
        "errors.tolerance": "all",
    }
    db.run("SELECT kafka.create_connector(%s, %s)", group, json.dumps(config))
    try:
        karapace.forbidden = {"shop.Order"}
        assert db.value("SELECT kafka.run_connector(%s)", group) == 2
        assert db.rows("TABLE loaded") == []
        karapace.forbidden = set()
        db.run("SELECT kafka.replay_dead_letters(%s)", group)
        assert db.rows("TABLE loaded") == [(1, 5)] * 2
    finally:
        db.run("SELECT kafka.drop_connector(%s)", group)
