"""On PostgreSQL a sink stores many rows at a time, or uses ON CONFLICT. Both must match plain statements."""

import json
import random

import pytest

from support.client import Message
from support.connectors import UPSERT, Connector, event

pytestmark = pytest.mark.postgres

SOURCE = "id int, word text, n int"


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


@pytest.fixture
def twins(db):
    """twins(source, definition, **settings) loads "fast", and "plain", which a trigger keeps from that."""
    sinks = {}

    def create(source, definition, **settings):
        db.run("CREATE FUNCTION idle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'")
        for name in ("fast", "plain"):
            db.run(definition.format(t=name))
            sinks[name] = Connector(db, "sink", source, name, errors_tolerance="all", **settings)
        db.run("CREATE TRIGGER idle AFTER INSERT ON plain EXECUTE FUNCTION idle()")

        def load():
            fast, plain = (
                (
                    sink.drain(),
                    db.rows(f"SELECT * FROM {name} t ORDER BY t::text"),
                    sink.status("rows"),
                    [
                        (*place, error.replace(name, ""))
                        for *place, error in sink.dead_letters('"offset", error')
                    ],
                )
                for name, sink in sinks.items()
            )
            assert fast == plain
            return fast

        return load

    yield create
    for sink in sinks.values():
        sink.call("drop_connector")


@pytest.mark.parametrize("is_staged", [False, True], ids=["direct", "staged"])
def test_many_rows_at_a_time_leave_what_one_at_a_time_would(db, kafka, table, twins, is_staged):
    rng, topic = random.Random(is_staged), kafka.topic(1)
    load = twins(
        table(SOURCE, topic),
        """CREATE TABLE {t} (gone int, id bigint PRIMARY KEY, word text, n numeric(4,1) CHECK (n >= 0),
            tag text NOT NULL DEFAULT 'new', CHECK (tableoid <> 0));
        ALTER TABLE {t} DROP gone; CREATE INDEX ON {t} (md5(word)) WHERE n > 3""",
    )
    first = 0
    for count, trouble in ((1, 0), (2500, 0), (300, 0.02), (1000, 0)):
        words = [None, "a", rng.randbytes(3000).hex(), "б" * 40000]
        rows = [
            {"id": first + n, "word": rng.choices(words, [30, 200, 5, 1])[0], "n": rng.randrange(9)}
            | (rng.choice([{"id": 0}, {"n": -1}, {"n": 5000}]) if rng.random() < trouble else {})
            for n in range(count)
        ]
        kafka.produce(topic, ["junk"] * is_staged + rows)
        first += count
        _, loaded, _, letters = load()
    assert len(loaded) > 3700
    assert any("duplicate key" in error for _, error in letters)

    db.run("SET enable_seqscan = off")
    assert db.value("SELECT count(*) FROM fast WHERE id >= 0") == len(loaded)
    wanted = sum(word == "a" and n > 3 for _, word, n, _ in loaded)
    assert db.value("SELECT count(*) FROM fast WHERE md5(word) = md5('a') AND n > 3") == wanted


def test_a_page_is_fetched_once_for_its_rows(db, kafka, table, sink):
    if int(db.value("SHOW server_version_num")) < 140000:
        pytest.skip("NOT TESTED: it takes PostgreSQL 14 to store many rows at a time")
    connector = sink(table("id int", kafka.topic(1, [{"id": n} for n in range(2000)])), "id int")
    db.run("BEGIN")
    assert connector.run() == 2000
    assert 0 < db.value("SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)") < 200


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "row-level security"),
        ("REVOKE INSERT ON t FROM CURRENT_USER", "permission denied"),
        (
            "CREATE TABLE whole (id int) PARTITION BY LIST (id);"
            " ALTER TABLE whole ATTACH PARTITION t FOR VALUES IN (2)",
            "partition constraint",
        ),
    ],
)
def test_the_table_still_refuses_what_it_would(db, kafka, table, sink, definition, words):
    connector = sink(table("id int", kafka.topic(1, [{"id": 1}])), "id int")
    db.run(definition)
    assert words in str(connector.error("run_connector"))


def test_the_server_still_fills_its_own_columns(db, kafka, table, sink):
    columns = "id int, twice int GENERATED ALWAYS AS (2 * id) STORED, n int GENERATED ALWAYS AS IDENTITY"
    sink(table("id int", kafka.topic(1, [{"id": 4}, {"id": 5}])), columns).run()
    assert db.rows("SELECT * FROM t ORDER BY 1") == [(4, 8, 1), (5, 10, 2)]


@pytest.mark.parametrize(
    ("definition", "is_fast"),
    [
        ("(id int PRIMARY KEY, word varchar(3), n int CHECK (n >= 0), kept int DEFAULT 1)", True),
        ("(id int UNIQUE, word text, n int UNIQUE, kept int)", True),
        (
            "(id int PRIMARY KEY, word text, n int, kept int) PARTITION BY HASH (id);"
            " CREATE TABLE {t}_all PARTITION OF {t} FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
            True,
        ),
        ("(id int PRIMARY KEY, word text, n int, kept serial)", False),
        ("(id int PRIMARY KEY DEFERRABLE, word text, n int, kept int)", False),
        ("(id int, word text, n int, kept int); CREATE UNIQUE INDEX ON {t} (id) WHERE n > 5", False),
    ],
)
def test_on_conflict_leaves_what_update_and_insert_would(db, kafka, table, twins, definition, is_fast):
    rng, topic = random.Random(definition), kafka.topic(1)
    load = twins(table(SOURCE, topic, envelope="debezium"), "CREATE TABLE {t} " + definition, **UPSERT)
    was_fast = False
    for turn in range(8):
        keys = rng.sample(range(30), 15) if turn % 2 else rng.choices(range(30), k=40)
        changes = []
        for key in keys:
            row = {"id": key, "word": rng.choice(["a", "b", None]), "n": 100 * key + turn}
            if turn == 5 and rng.random() < 0.3:
                row |= rng.choice([{"word": "long"}, {"n": -key - 1}, {"id": None}])
            is_delete = turn > 2 and rng.random() < 0.2
            changes.append(Message(None, f'{{"id": {key}}}') if is_delete else event("u", **row))
        kafka.produce(topic, changes)
        load()
        # ON CONFLICT locks a row before it updates it, and the new version keeps the mark.
        was_fast |= db.value("SELECT bool_or(xmax::text <> '0') FROM fast") and turn == 1
        db.run("UPDATE fast SET kept = -id; UPDATE plain SET kept = -id")
    assert was_fast == is_fast


def update(key, n, word="a", old_key=None):
    change = event("u", id=key, word=word, n=n) | {"before": {"id": key if old_key is None else old_key}}
    return Message(change, f'{{"id": {json.dumps(key)}}}')


# What keeps a batch of upserts from being written as it is read, given one of its other keys.
NOT_DISTINCT_ROWS = [
    lambda other: update(other, 1, "2nd"),
    lambda other: Message(None, f'{{"id": {other}}}'),
    lambda _: event("d", id=0),
    lambda _: event("t"),
    lambda other: update(100 + other, 1, old_key=other),
    lambda _: update(1, 2, "__debezium_unavailable_value"),
    lambda _: update(None, 1),
    lambda _: event("u", id=None, n=1),
    lambda _: update(2, -1),
    lambda _: "junk",
]


@pytest.mark.parametrize(
    "settings",
    [{}, {"delete_enabled": False}, {"delete_mode": "soft"}, {"truncate_enabled": True}],
    ids=["deletes", "no deletes", "soft deletes", "truncates"],
)
def test_upserts_as_they_are_read_leave_what_staged_ones_would(kafka, table, twins, settings):
    rng, topic = random.Random(str(settings)), kafka.topic(1)
    load = twins(
        table(SOURCE, topic, envelope="debezium"),
        "CREATE TABLE {t} (id int UNIQUE, word text, n numeric(6,1) CHECK (n >= 0), __deleted bool)",
        **UPSERT | settings | {"batch_size": 8},
    )
    for turn, trouble in enumerate(rng.sample(NOT_DISTINCT_ROWS, len(NOT_DISTINCT_ROWS))):
        first = [update(key, turn, rng.choice("bcd")) for key in range(8)]
        second, third = ([update(key, 10 + turn) for key in rng.sample(range(3, 20), 8)] for _ in range(2))
        third[rng.randrange(1, 8)] = trouble(third[0].value["after"]["id"])
        kafka.produce(topic, first + second + third)
        messages, rows, _, letters = load()
        assert messages == 24
    assert len(rows) > 5 and len(letters) >= 3


def test_upserts_skip_the_stage_only_after_a_full_batch_of_distinct_rows(sandbox, db, kafka, table, sink):
    topic = kafka.topic(1)
    source = table(SOURCE, topic, envelope="debezium")
    connector = sink(source, "id int PRIMARY KEY, word text, n int", **UPSERT, batch_size=2)
    folder = sandbox.database.coordinator.data / "base" / "pgsql_tmp"

    def is_staged(*keys):
        kafka.produce(topic, [update(key, 1) for key in keys])
        db.run("BEGIN")
        assert connector.run() == len(keys)
        files = list(folder.glob(f"*stage.*.{db.value('SELECT pg_backend_pid()')}.*"))
        db.run("COMMIT")
        return files != []

    batches = [(1,), (1, 2), (2, 3), (4, 4), (5, 6), (7,)]
    assert [is_staged(*keys) for keys in batches] == [True, True, False, True, True, False]
    assert db.column("SELECT id FROM t ORDER BY 1") == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("source_type", "target_type", "keys"),
    [("pair", "pair", [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {}]), ("int", "size", [1, 2, 9])],
    ids=["row", "cast"],
)
def test_a_key_that_only_sql_takes_for_null_is_refused(
    db, kafka, table, sink, source_type, target_type, keys
):
    db.run("""
        CREATE TYPE pair AS (a int, b int); CREATE TYPE size AS ENUM ('S', 'M');
        CREATE FUNCTION size(int) RETURNS size LANGUAGE sql AS 'SELECT (enum_range(NULL::size))[$1]';
        CREATE CAST (int AS size) WITH FUNCTION size(int) AS ASSIGNMENT""")
    source = table(f"id {source_type}, n int", kafka.topic(1, [{"id": key, "n": 1} for key in keys]))
    connector = sink(source, f"id {target_type} UNIQUE, n int", **UPSERT, batch_size=2)
    assert connector.run() == 2
    assert "no value for the key" in connector.error("run_connector")


def test_on_conflict_is_not_held_to_the_defaults_of_a_stored_row(db, kafka, table, sink):
    source = table("id int, n int", kafka.topic(1, [{"id": 1, "n": 5}]))
    connector = sink(source, "id int PRIMARY KEY, n int, most int DEFAULT 0, CHECK (n <= most)", **UPSERT)
    db.run("INSERT INTO t VALUES (1, 0, 9)")
    connector.run()
    assert db.rows("SELECT * FROM t") == [(1, 5, 9)]


def test_each_way_to_on_conflict_is_explained(db, kafka, table, sink):
    connector = sink(table("id int, n int", kafka.topic(1)), "id int PRIMARY KEY, n int", **UPSERT)
    statements = db.column("SELECT * FROM kafka.explain_connector(%s)", connector.name)
    direct, distinct, sorted_ = (statement for statement in statements if "ON CONFLICT (id)" in statement)
    assert "__sink.direct" in direct and "_staged_rows" not in direct
    assert "_staged_rows" in distinct and "DISTINCT ON" not in distinct
    assert "DISTINCT ON" in sorted_
