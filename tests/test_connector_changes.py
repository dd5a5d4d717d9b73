"""Upserts of change events: keys, versions, soft deletes and truncates, as an ordinary role."""

import itertools
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandboxlib.system import wait_until
from support.client import Message
from support.connectors import UNCHANGED, UPSERT, Connector, event

LSN = "lsn bigint OPTIONS (origin 'envelope', path '$.source.lsn')"


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


def at(lsn, change, **place):
    return Message(change | {"source": {"lsn": lsn}}, **place)


def key_change(old, new, lsn=0, **row):
    """The three messages that Debezium sends."""
    old_key, new_key = json.dumps({"id": old}), json.dumps({"id": new})
    header = [("__debezium.newkey", new_key.encode())]
    return [
        at(lsn, event("d", id=old), key=old_key, headers=header),
        Message(None, old_key, headers=header),
        at(lsn, event("c", id=new, **row), key=new_key),
    ]


class Model:
    """A table to which changes are applied one by one. A row is [a, b, version, is deleted]."""

    def __init__(self, is_soft, has_versions):
        self.rows, self.is_soft, self.has_versions = {}, is_soft, has_versions

    def live(self):
        return sorted(key for key, row in self.rows.items() if not row[3])

    def accepts(self, key, version):
        return not self.has_versions or key not in self.rows or self.rows[key][2] <= version

    def upsert(self, key, values, version, source=None):
        before = source or self.rows.get(key)
        if self.accepts(key, version):
            kept = [before[i] if value == UNCHANGED else value for i, value in enumerate(values)]
            self.rows[key] = [*kept, version, False]

    def delete(self, key, version):
        if not self.accepts(key, version):
            return
        if not self.is_soft:
            self.rows.pop(key, None)
        elif self.has_versions:
            self.rows[key] = [*self.rows.get(key, [None, None])[:2], version, True]
        elif key in self.rows:
            self.rows[key][3] = True


def random_change(rng, model, n):
    """Applies one to the model, and returns its messages."""
    key, live, choice = rng.randrange(10), model.live(), rng.random()
    free = rng.choice([other for other in range(30) if other not in live][:4])
    late = n - rng.choice([0, 0, 0, 30]) * model.has_versions
    values = [rng.choice([f"v{n}", None, *[UNCHANGED] * 3 * (key in live)]) for _ in "ab"]
    row = dict(zip("ab", values, strict=True))
    if choice < 0.01:
        model.rows = {key: [*old[:3], True] for key, old in model.rows.items() if model.is_soft}
        return [at(n, event("t"))]
    if choice < 0.15:
        model.delete(key, late)
        return [
            at(late, event("d", id=key), key=json.dumps({"id": key})),
            Message(None, json.dumps({"id": key})),
        ]
    if choice < 0.3 and key in live:
        model.upsert(free, values, n, model.rows[key])
        model.delete(key, n)
        return key_change(key, free, n, **row)
    if choice < 0.4 and key in live:
        model.upsert(free, values, n, model.rows.pop(key))
        return [at(n, event("u", id=free, **row) | {"before": {"id": key}})]
    model.upsert(key, values, late)
    return [at(late, event("u", id=key, **row))]


@pytest.mark.parametrize("has_versions", [False, True], ids=["", "versions"])
@pytest.mark.parametrize("mode", ["hard", "soft"])
def test_batches_act_as_their_changes_one_by_one(db, kafka, table, sink, mode, has_versions):
    rng, model = random.Random(f"{mode} {has_versions}"), Model(mode == "soft", has_versions)
    topic = kafka.topic(1)
    source = table(f"id int, a text, b text, {LSN}", topic, envelope="debezium")
    settings = {
        "delete_mode": mode,
        "truncate_enabled": True,
        "version_field": "lsn" if has_versions else None,
    }
    columns = "id bigint PRIMARY KEY, a text, b varchar(9), lsn bigint, __deleted bool DEFAULT false"
    connector = sink(source, columns, **UPSERT | settings)

    numbers = itertools.count()
    for count, batch_size in ((30, 1000), (4, 1), (60, 1000), (3, 1000), (20, 7), (100, 1000), (10, 1000)):
        kafka.produce(topic, [m for _ in range(count) for m in random_change(rng, model, next(numbers))])
        connector.alter(batch_size=batch_size)
        connector.drain()
        wanted = [(key, *model.rows[key]) for key in sorted(model.rows)]
        assert db.rows("SELECT * FROM t ORDER BY id") == wanted
    assert len(model.rows) > 3
    assert connector.status("warning") is None


def test_many_changes_of_key_take_a_few_statements(db, kafka, table, sink):
    topic = kafka.topic(1, [event("c", id=n, a=f"big {n}") for n in range(300)])
    connector = sink(
        table("id int, a text", topic, envelope="debezium"), "id int PRIMARY KEY, a text, own int", **UPSERT
    )
    connector.run()
    db.run("UPDATE t SET own = id")
    steps = [(n + 1000 * step, n + 1000 * (step + 1)) for step in (0, 1) for n in range(300)]
    kafka.produce(topic, [message for pair in steps for message in key_change(*pair, a=UNCHANGED)])
    before = db.value("SELECT txid_current()")
    connector.run()
    assert db.value("SELECT txid_current()") - before < 100
    assert db.rows("SELECT * FROM t ORDER BY id") == [(n + 2000, f"big {n}", n) for n in range(300)]


@pytest.mark.greenplum
@pytest.mark.parametrize("storage", ["", "WITH (appendonly = true, orientation = column)"])
def test_rows_swap_keys_that_choose_their_partitions(db, kafka, table, storage):
    db.run(f"""CREATE TABLE t (id int, a text, own int) {storage} DISTRIBUTED BY (id)
        PARTITION BY RANGE (id) (START (0) END (30) EVERY (10));
        INSERT INTO t VALUES (1, 'x', 1), (11, 'y', 11), (2, 'z', 2)""")
    pairs = ((1, 21), (11, 1), (21, 11), (2, 22))
    topic = kafka.topic(1, [message for pair in pairs for message in key_change(*pair, a=UNCHANGED)])
    connector = Connector(db, "sink", table("id int, a text", topic, envelope="debezium"), "t", **UPSERT)
    assert connector.run() == 12
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "y", 11), (11, "x", 1), (22, "z", 2)]
    connector.call("drop_connector")


def test_a_change_of_key_across_partitions_never_guesses_a_value(db, kafka, table, sink):
    messages = [at(0, event("c", id=1, a="big")), *key_change(1, 2, a=UNCHANGED)]
    for message, partition in zip(messages, (0, 0, 0, 1), strict=True):
        message.partition = partition
    source = table("id int, a text", kafka.topic(2, messages), envelope="debezium")
    error = sink(source, "id int, a text", **UPSERT).error("run_connector")
    assert 'partition 1 offset 0: column "a"' in error
    assert "REPLICA IDENTITY FULL" in error


def test_the_placeholder_can_be_chosen(db, kafka, table, sink):
    rows = [{"id": 1, "a": "big", "b": "\\x01"}, {"id": 1, "a": "?", "b": "?"}, {"id": 2, "a": UNCHANGED}]
    source = table("id int, a text, b bytea", kafka.topic(1, rows))
    sink(source, "id int, a text, b bytea", unavailable_value_placeholder="?", **UPSERT).run()
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "big", b"\1"), (2, UNCHANGED, None)]


@pytest.mark.parametrize("has_bad_row", [False, True])
def test_the_later_timestamp_wins_among_partitions(db, kafka, table, sink, has_bad_row):
    rows = [(2, 1, "old", 1000), (1, 1, "new", 2000), (0, 2, "first", 9000), (0, 2, "second", 3000)]
    rows += [(1, 3, "too long", 5000)] if has_bad_row else [(0, 3, "old", 4000), (1, 3, "new", 5000)]
    messages = [Message({"id": key, "a": a}, partition=p, timestamp=time) for p, key, a, time in rows]
    source = table("id int, a text", kafka.topic(3, messages))
    connector = sink(source, "id int, a varchar(6)", errors_tolerance="all", **UPSERT)
    connector.run()
    assert (
        db.rows("SELECT * FROM t ORDER BY id") == [(1, "new"), (2, "second"), (3, "new")][: 3 - has_bad_row]
    )
    assert "version.field" in connector.status("warning")


@pytest.mark.parametrize("restart", ["earliest", "latest", "same offsets", "no offsets"])
def test_a_truncate_among_partitions_removes_lower_versions(db, kafka, server, table, sink, restart):
    early = [at(1, event("c", id=1), partition=1), at(6, event("c", id=6), partition=1)]
    topic = kafka.topic(2, [*early, at(5, event("t"), partition=0), at(2, event("c", id=2), partition=1)])
    source = table(f"id int, {LSN}", topic, envelope="debezium")
    connector = sink(source, "id int, lsn bigint", truncate_enabled=True, **UPSERT)
    assert "Set version.field" in connector.error("run_connector")

    connector.alter(version_field="lsn")
    connector.run()
    kafka.produce(topic, [at(3, event("c", id=3)), at(7, event("c", id=7)), at(4, event("t"))])
    connector.run()
    kafka.produce(topic, [at(4, event("c", id=4))])
    assert connector.run() == 1
    assert db.column("SELECT id FROM t ORDER BY id") == [6, 7]

    # A source that was built again begins its versions anew.
    assert connector.status("warning") is None
    offsets = connector.call("connector_offsets")
    kafka.delete_topic(topic)
    ends = {
        entry["partition"]["kafka_partition"]: entry["offset"]["kafka_offset"] for entry in offsets["offsets"]
    }
    counts = {"latest": {0: 10, 1: 10}, "same offsets": ends}.get(restart, {})
    kafka.topic(
        2, [at(0, event("c", id=0), partition=p) for p in counts for _ in range(counts[p])], name=topic
    )
    if restart in ("earliest", "latest"):
        db.run(
            "SELECT kafka.reset_offsets(%s, %s, %s, %s)", server, f"connect-{connector.name}", topic, restart
        )
    else:
        connector.call("stop_connector")
        connector.call("set_connector_offsets", json.dumps(offsets) if restart == "same offsets" else None)
        connector.call("resume_connector")
    kafka.produce(topic, [at(1, event("c", id=1))])
    assert (connector.run(), db.column("SELECT id FROM t ORDER BY id")) == (1, [1, 6, 7])
    assert "truncate is forgotten" in connector.status("warning")


@pytest.mark.parametrize(
    ("settings", "ids", "letters"),
    [
        ({}, [1, 2], []),
        (UPSERT, [1, 2], [(1,)]),
        ({"truncate_enabled": True}, [2], []),
        (UPSERT | {"truncate_enabled": True}, [2], []),
    ],
)
def test_a_truncate_is_applied_or_leaves_a_warning(db, kafka, table, sink, settings, ids, letters):
    topic = kafka.topic(1, [event("c", id=1), event("t"), event("c", id=2)])
    connector = sink(
        table("id int", topic, envelope="debezium"), "id int", errors_tolerance="all", **settings
    )
    connector.run()
    assert (db.column("SELECT id FROM t ORDER BY id"), connector.dead_letters()) == (ids, letters)
    assert ("truncate" in (connector.status("warning") or "")) == (1 in ids)

    # Applied now, it would take the later rows too.
    connector.alter(truncate_enabled=True)
    assert (connector.call("replay_dead_letters"), connector.dead_letters()) == (0, letters)


def test_one_message_may_shift_keys(db, kafka, table, sink):
    ids = range(5, 0, -1)
    rows = {"isDdl": False, "type": "INSERT", "data": [{"id": n, "a": n} for n in ids]}
    shift = rows | {
        "type": "UPDATE",
        "data": [{"id": n + 1, "a": n} for n in ids],
        "old": [{"id": n} for n in ids],
    }
    source = table("id int, a int", kafka.topic(1, [rows, shift]), envelope="canal")
    connector = sink(source, "id int PRIMARY KEY, a int", batch_size=1, **UPSERT)
    assert connector.drain() == 2
    assert db.rows("SELECT * FROM t ORDER BY id") == [(n + 1, n) for n in range(1, 6)]
    config = json.dumps(connector.config | {"pk.mode": "record_key"})
    assert "use record_value" in connector.error("alter_connector", config)


@pytest.mark.parametrize("batch_size", [1, 100])
@pytest.mark.parametrize(("keys", "left"), [("12", [2]), ("21", [1, 2])])
def test_a_bare_key_deletes_only_if_it_is_the_rows(db, kafka, table, sink, keys, left, batch_size):
    """The delete event has been compacted away."""
    messages = [Message(event("c", id=1), keys[0]), Message(event("c", id=2), keys[1]), Message(None, "1")]
    source = table("id int", kafka.topic(1, messages), envelope="debezium")
    connector = sink(source, "id int", batch_size=batch_size, **UPSERT)
    assert (connector.drain(), db.column("SELECT id FROM t ORDER BY 1")) == (3, left)
    assert (connector.status("warning") is None) == (left == [2])


def test_a_flattened_rows_bare_key_is_checked_against_pk_fields(db, kafka, table, sink):
    rows = [Message({"id": 1, "no": 2}, "1"), Message({"id": 2, "no": 1}, "2")]
    topic = kafka.topic(1, [*rows, Message(None, "1")])
    source = table("id int, no int", topic, envelope="debezium_flat")
    connector = sink(source, "id int, no int", **UPSERT | {"pk_fields": "no"})
    assert (connector.run(), db.column("SELECT id FROM t ORDER BY 1")) == (3, [1, 2])
    assert "pk.fields" in connector.status("warning")
    connector.alter(pk_fields="id")
    kafka.produce(topic, [Message(None, "1")])
    assert (connector.run(), db.column("SELECT id FROM t"), connector.status("warning")) == (1, [2], None)


@pytest.mark.parametrize("field", [5, 6])
def test_an_update_moves_a_row_only_if_its_key_changed(db, kafka, table, sink, field):
    update = event("u", id=field) | {"before": {"id": 5}}
    messages = [Message(event("c", id=1), '{"id": 5}'), Message(update, '{"id": 77}')]
    source = table("id int", kafka.topic(1, messages), envelope="debezium")
    sink(source, "id int", pk_mode="record_key", **UPSERT).run()
    assert db.column("SELECT id FROM t ORDER BY 1") == [5, 77]


def test_a_change_needs_its_version(kafka, table, sink):
    source = table("id int, v int", kafka.topic(1, [{"id": 1, "v": 1}, Message(None, "1"), {"id": 1}]))
    error = sink(source, "id int, v int", version_field="v", **UPSERT).error("run_connector")
    assert "offset 2: the message has no value for version.field" in error


@pytest.mark.parametrize(
    ("envelope", "messages", "words"),
    [
        ("debezium", [event("c", id=1, v=5), event("d", id=1, v=0)], "source.lsn"),
        ("auto", [{"id": 1, "v": 5}, {"id": 1, "v": 0, "__deleted": "true"}], "source.lsn"),
        ("auto", [{"id": 1, "v": 5}, Message(None, "1")], "no version"),
    ],
)
def test_a_delete_that_lacks_its_version_leaves_a_warning(db, kafka, table, sink, envelope, messages, words):
    source = table("id int, v int", kafka.topic(1, messages), envelope=envelope)
    connector = sink(source, "id int, v int", version_field="v", **UPSERT)
    assert (connector.run(), db.rows("SELECT * FROM t")) == (2, [(1, 5)])
    assert words in connector.status("warning")


def test_an_unread_tombstone_of_debeziums_leaves_a_warning(db, kafka, table, sink):
    messages = [event("c", id=1), Message(event("d", id=1), "Struct{id=1}"), Message(None, "Struct{id=1}")]
    connector = sink(table("id int", kafka.topic(1, messages), envelope="debezium"), "id int", **UPSERT)
    assert (connector.run(), db.rows("SELECT * FROM t")) == (3, [])
    assert "key_format" in connector.status("warning")
    connector.call("restart_connector")
    assert connector.status("warning") is None


@pytest.mark.parametrize(
    ("columns", "settings", "rows"),
    [
        ("id int", UPSERT, []),
        ("id int", UPSERT | {"delete_enabled": False}, [(1,)]),
        ("id int", {}, [(1,), (1,)]),
        ("id int, __deleted bool", UPSERT, [(1, True)]),
        ("id int, __deleted bool", UPSERT | {"delete_mode": "soft"}, [(1, True)]),
        ("id int, __op text", UPSERT, [(1, "d")]),
    ],
)
def test_the_flag_of_a_flattened_delete(db, kafka, table, sink, columns, settings, rows):
    topic = kafka.topic(1, [{"id": 1, "__deleted": "false"}, {"id": 1, "__deleted": "true"}])
    sink(table(columns, topic), columns, **settings).run()
    assert db.rows("SELECT * FROM t") == rows


@pytest.mark.parametrize("columns", ["id int, a text", "id int OPTIONS (origin 'key'), a text"])
def test_the_key_can_be_the_messages(db, kafka, table, sink, columns):
    keys = [json.dumps({"ID": n}) for n in (1, 2)]
    messages = [Message({"id": 9, "a": "x"}, keys[0]), Message({"a": "y"}, keys[1]), Message(None, keys[0])]
    settings = UPSERT | {"pk_fields": None, "pk_mode": "record_key", "auto_create": True}
    assert sink(table(columns, kafka.topic(1, messages)), None, **settings).run() == 3
    assert db.rows("SELECT * FROM t") == [(2, "y")]


def test_text_converts_by_the_input_function(db, kafka, table, sink):
    source = table("id text, day text", kafka.topic(1, [{"id": "1", "day": "2026-01-02"}, {"day": "soon"}]))
    connector = sink(source, "id int, day date", errors_tolerance="all")
    connector.run()
    assert db.rows("SELECT id, day::text FROM t") == [(1, "2026-01-02")]
    assert 'column "day"' in connector.dead_letters("error")[0][0]


def test_fields_that_are_passed_over_are_listed(db, kafka, table, sink):
    topic = kafka.topic(1, [{"id": 1, "unpaired": 1}, {"id": 2, "unknown": 1}])
    connector = sink(table("id int, unpaired int", topic), "id int")
    assert connector.topics("topic, table_name, lag") == [(topic, "t", None)]
    connector.run()
    assert connector.status("ignored_fields") == ["unknown", "unpaired"]
    db.run("ALTER TABLE t ADD unpaired int")
    connector.run()
    assert connector.topics("ignored_fields") == [(["unknown"],)]


@pytest.mark.postgres
@pytest.mark.parametrize("seed", range(3))
def test_deletes_cascade_in_the_order_of_the_messages(db, kafka, table, sink, seed):
    rng, parents, messages = random.Random(seed), {}, []
    for _ in range(150):
        key = rng.randrange(20)
        if rng.random() < 0.2:
            messages.append(Message(None, str(key)))
            gone = {key}
            for child in sorted(parents):
                gone |= {child} if parents[child] in gone else set()
            parents = {child: parent for child, parent in parents.items() if child not in gone}
        else:
            parents[key] = rng.choice([None, *(other for other in parents if other < key)])
            messages.append({"id": key, "parent": parents[key]})
    source = table("id int, parent int", kafka.topic(1, messages))
    sink(source, "id int PRIMARY KEY, parent int REFERENCES t ON DELETE CASCADE", **UPSERT).run()
    assert db.rows("SELECT * FROM t ORDER BY id") == sorted(parents.items())


@pytest.mark.postgres
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
@pytest.mark.parametrize(
    ("version", "theirs", "winner"), [(None, 9, "ours"), ("v", 1, "ours"), ("v", 9, "theirs")]
)
def test_another_sessions_insert_drops_no_message(
    workspace, db, kafka, table, sink, key, version, theirs, winner
):
    """A trigger holds the batch between its UPDATE and its INSERT."""
    source = table("id int, v int, who text", kafka.topic(1, [{"id": 1, "v": 5, "who": "ours"}]))
    connector = sink(source, f"id int {key}, v int, who text", version_field=version, **UPSERT)
    other = workspace.connect()
    db.run(f"""
        CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql
            AS $$BEGIN PERFORM pg_advisory_xact_lock({other.pid}); RETURN NULL; END$$;
        CREATE TRIGGER wait AFTER UPDATE ON t EXECUTE PROCEDURE wait()""")
    other.run(f"SELECT pg_advisory_lock({other.pid})")
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(connector.run)
        waits = f"SELECT count(*) FROM pg_locks WHERE pid = {db.pid} AND NOT granted"
        wait_until(lambda: other.value(waits), "the batch to wait")
        other.run("INSERT INTO t VALUES (1, %s, 'theirs')", theirs)
        other.run("SELECT pg_advisory_unlock_all()")
        assert batch.result() == 1
    assert db.column("SELECT who FROM t") == [winner]


@pytest.mark.postgres
def test_another_sessions_change_of_key_drops_no_message(workspace, db, kafka, table, sink):
    topic = kafka.topic(1, [{"id": n, "who": "ours"} for n in (1, 2)])
    connector = sink(table("id int, who text", topic), "id int PRIMARY KEY, who text", **UPSERT)
    db.run("INSERT INTO t VALUES (1, 'theirs')")
    other = workspace.connect()
    other.run("BEGIN; UPDATE t SET id = 2")
    with ThreadPoolExecutor() as pool:
        batch = pool.submit(connector.run)
        waits = f"SELECT count(*) FROM pg_locks WHERE pid = {db.pid} AND NOT granted"
        wait_until(lambda: other.value(waits), "the batch to wait")
        other.run("COMMIT")
        assert batch.result() == 2
    assert db.column("SELECT who FROM t") == ["ours", "ours"]


@pytest.mark.postgres
def test_a_trigger_may_suppress_a_write(db, kafka, table, sink):
    connector = sink(table("id int, v int", kafka.topic(1, [{"id": 1, "v": 1}])), "id int, v int", **UPSERT)
    db.run("""INSERT INTO t VALUES (1, 1);
        CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW
            EXECUTE PROCEDURE suppress_redundant_updates_trigger()""")
    assert (connector.run(), db.rows("SELECT * FROM t")) == (1, [(1, 1)])
