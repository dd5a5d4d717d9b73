"""A sink finds the rows that types and constraints refuse in one pass. Halving must find the same."""

import random
import re

import pytest

from support.connectors import UPSERT, Connector, event, heap_only

SOURCE = "id int, day date, word text, amount numeric, count text, code text"
COLUMNS = (
    "gone int, id int NOT NULL, day date, word varchar(4) NOT NULL, amount numeric(5,2) CHECK (amount > 0),"
    " count smallint CHECK (100 / count < 60), code digits, stock int NOT NULL DEFAULT 7,"
    " CHECK (count <= stock)"
)
FAULTS = (
    {"id": None},
    {"day": "2031-01-01"},
    {"day": None},
    {"word": None},
    {"word": "too long"},
    {"amount": -1},
    {"amount": 1000},
    {"count": "0"},
    {"count": "1"},
    {"count": "9"},
    {"count": "many"},
    {"count": "70000"},
    {"code": "x1"},
    {"code": "1234"},
)


@pytest.fixture
def db(ordinary_db):
    ordinary_db.run("CREATE DOMAIN digits AS varchar(3) CHECK (VALUE ~ '^[0-9]+$')")
    return ordinary_db


def create(db, segments, name):
    """Two partitions, of which the second has no dropped column."""
    if segments:
        storage = "WITH (appendonly = true, orientation = column)"
        db.run(f"""CREATE TABLE {name} ({COLUMNS}) {storage} DISTRIBUTED BY (id)
            PARTITION BY RANGE (day) (PARTITION a START ('2026-01-01') END ('2026-02-01'));
            ALTER TABLE {name} DROP gone;
            ALTER TABLE {name} ADD PARTITION b START ('2026-02-01') END ('2026-03-01') {storage}""")
        return
    db.run(f"""CREATE TABLE {name} ({COLUMNS}) PARTITION BY RANGE (day);
        CREATE TABLE {name}_a PARTITION OF {name} FOR VALUES FROM ('2026-01-01') TO ('2026-02-01');
        ALTER TABLE {name} DROP gone;
        CREATE TABLE {name}_b PARTITION OF {name} FOR VALUES FROM ('2026-02-01') TO ('2026-03-01')""")


def random_row(rng, key, trouble):
    row = {"id": key, "day": f"2026-0{key % 2 + 1}-05", "word": rng.choice(["a", "бвгд", "pad   "])}
    row |= {"amount": rng.choice([1.005, None]), "count": rng.choice(["2", " 7", None]), "code": "12"}
    return row | (rng.choice(FAULTS) if rng.random() < trouble else {})


def server_warnings(db):
    """A broker that has just started may cause others."""
    return [warning for warning in db.warnings if not warning.message.startswith("trouble with Kafka")]


class Pair:
    """Two sinks of one topic. A subquery in its filter has the second halve its batches."""

    def __init__(self, db, source, **settings):
        self.db = db
        self.sinks = {
            name: Connector(db, "sink", source, name, errors_tolerance="all", filter=condition, **settings)
            for name, condition in (("checked", None), ("halved", "(SELECT true)"))
        }

    def each(self, function):
        results = []
        for sink in self.sinks.values():
            results.append(sink.call(function))
            # As of a leaked relation or descriptor.
            assert server_warnings(self.db) == []
        return results

    def tables(self):
        return [self.db.rows(f"SELECT * FROM {name} t ORDER BY t::text") for name in self.sinks]

    def letters(self):
        """Without the table's name or the segment's, or a column's that a segment would not pass on."""
        noise = r'  \((seg|entry db)[^)]*\)|^column "\w+": (?=null value)'
        return [
            {
                (partition, offset, re.sub(f"{name}|{noise}", "", error))
                for partition, offset, error in sink.dead_letters('"partition", "offset", error')
            }
            for name, sink in self.sinks.items()
        ]


@pytest.fixture
def pair(db, segments):
    made = []

    def start(source, **settings):
        for name in ("checked", "halved"):
            create(db, segments, name)
        made.append(Pair(db, source, **settings))
        return made[0]

    yield start
    for each in made:
        each.each("drop_connector")


def test_inserts_are_refused_as_by_halving(db, kafka, table, pair):
    rng, topic = random.Random(1), kafka.topic(3)
    sinks = pair(table(SOURCE, topic))
    rows = [random_row(rng, 1, 0) | fault for fault in FAULTS] + [random_row(rng, n, 0.05) for n in range(80)]
    rng.shuffle(rows)
    messages = [*rows, "junk", [random_row(rng, 1, 0), random_row(rng, 2, 1)]]
    kafka.produce(topic, messages)
    assert sinks.each("run_connector") == [len(messages)] * 2
    (checked, halved), letters = sinks.tables(), sinks.letters()
    assert (checked, letters[0]) == (halved, letters[1])
    assert len(letters[0]) >= len(FAULTS) + 2
    assert len(checked) + len(letters[0]) == len(messages)

    for name in sinks.sinks:
        db.run(f"ALTER TABLE {name} ALTER word TYPE text")
    replayed = sinks.each("replay_dead_letters")
    (checked, halved), letters = sinks.tables(), sinks.letters()
    assert (checked, letters[0], replayed[0]) == (halved, letters[1], replayed[1])
    assert replayed[0] > 0


@pytest.mark.greenplum
def test_routing_goes_on_after_a_row_without_a_partition(db, kafka, table):
    db.run("CREATE TABLE t (id int, n int) PARTITION BY RANGE (n) (START (0) END (9) EVERY (3))")
    source = table("id int, n int", kafka.topic(1, [{"id": n, "n": n % 10} for n in range(200)]))
    connector = Connector(db, "sink", source, "t", errors_tolerance="all")
    assert connector.run() == 200
    assert connector.dead_letters() == [(offset,) for offset in range(9, 200, 10)]
    assert db.value("SELECT count(*) FROM t") == 180
    connector.call("drop_connector")


@pytest.mark.parametrize("version", [None, "amount"])
def test_upserts_are_refused_as_by_halving(db, kafka, table, pair, version):
    rng, topic = random.Random(str(version)), kafka.topic(1)
    sinks = pair(table(SOURCE, topic, envelope="debezium"), version_field=version, **UPSERT)
    for repeats in (False, False, True):
        keys = rng.choices(range(8), k=24) if repeats else rng.sample(range(20), 16)
        rows = [random_row(rng, key, 0.25) for key in keys]
        rows = [row | {"amount": rng.randrange(1, 9)} if version else row for row in rows]
        kafka.produce(topic, [event(rng.choice("uuuuud"), **row) for row in rows])
        assert sinks.each("run_connector") == [len(rows)] * 2
        (checked, halved), letters = sinks.tables(), sinks.letters()
        assert checked == halved
        # Halving may come upon a state between, which the whole batch does not write.
        assert letters[0] <= letters[1] if repeats else letters[0] == letters[1]
        for name in sinks.sinks:
            db.run(f"UPDATE {name} SET stock = 9 WHERE id < 10")
    assert checked
    assert letters[0]


@heap_only
def test_a_state_that_is_not_written_is_not_refused(db, kafka, table, sink):
    rows = [(1, -1), (1, 5), (2, 5), (2, -1), (2, -2), (3, -1)]
    source = table("id int, n int", kafka.topic(1, [{"id": key, "n": n} for key, n in rows]))
    connector = sink(source, "id int, n int CHECK (n > 0)", errors_tolerance="all", **UPSERT)
    connector.run()
    assert db.rows("SELECT * FROM t ORDER BY 1") == [(1, 5), (2, 5)]
    assert connector.dead_letters() == [(3,), (4,), (5,)]


@pytest.mark.parametrize("settings", [{}, UPSERT], ids=["insert", "upsert"])
def test_each_kind_of_fault_is_found_in_one_pass(db, kafka, table, segments, settings):
    rng = random.Random(2)
    create(db, segments, "t")
    db.run("CREATE SEQUENCE tries CACHE 1; ALTER TABLE t ALTER stock SET DEFAULT 7 + 0 * nextval('tries')")
    rows = [random_row(rng, n, 0) | (FAULTS[n // 10] if n % 10 == 0 else {}) for n in range(10 * len(FAULTS))]
    connector = Connector(
        db, "sink", table(SOURCE, kafka.topic(1, rows)), "t", errors_tolerance="all", **settings
    )
    db.run("SET client_min_messages = debug1")
    connector.run()
    assert not [notice for notice in db.notices if "could not check" in notice.message]
    assert len(connector.dead_letters()) == len(FAULTS)
    assert db.value("SELECT nextval('tries')") < 3.5 * len(rows)
    connector.call("drop_connector")


@pytest.mark.parametrize("settings", [{}, UPSERT], ids=["insert", "upsert"])
def test_many_refusals_take_few_tries(db, kafka, table, sink, settings):
    db.run("CREATE SEQUENCE tries CACHE 1")
    rows = [{"id": n, "word": word} for n, word in enumerate(["good", None, "too long", "bad"] * 100)]
    columns = "id int, word varchar(4) NOT NULL CHECK (word <> 'bad'), try int DEFAULT nextval('tries')"
    connector = sink(
        table("id int, word text", kafka.topic(2, rows)), columns, errors_tolerance="all", **settings
    )
    assert connector.run() == 400
    assert (db.value("SELECT count(*) FROM t"), len(connector.dead_letters())) == (100, 300)
    assert db.value("SELECT nextval('tries')") < 3 * len(rows)


@heap_only
def test_each_letter_has_its_own_error_among_megabytes_of_them(db, kafka, table, sink):
    columns = ", ".join(f"c{n} text DEFAULT repeat('x', 64)" for n in range(200))
    source = table("id int", kafka.topic(2, ["junk", *({"id": n} for n in range(1500))]))
    connector = sink(source, f"id int CHECK (id < 0), {columns}", errors_tolerance="all")
    connector.run()
    is_own = "strpos(error, '(' || btrim(convert_from(value, 'UTF8'), '{\"id: }') || ', x') > 0"
    letters = connector.dead_letters(f"{is_own}, length(error)")
    assert [is_own for is_own, _ in letters] == [False] + [True] * 1500
    assert sum(length for _, length in letters) > 17 << 20


@heap_only
def test_an_error_shows_only_the_columns_that_the_role_may_see(workspace, db, kafka, table, sink):
    workspace.connect().run(
        "CREATE TABLE t (id int CHECK (id > 0), secret text DEFAULT 'hidden');"
        " GRANT INSERT (id) ON t TO PUBLIC"
    )
    connector = sink(table("id int", kafka.topic(1, [{"id": 1}, {"id": -1}])), None, errors_tolerance="all")
    connector.run()
    ((error,),) = connector.dead_letters("error")
    assert "(id) = (-1)" in error
    assert "hidden" not in error


@pytest.mark.postgres
def test_a_trigger_may_mend_a_row(db, kafka, table, sink):
    source = table("id int", kafka.topic(1, [{"id": None}, {"id": -1}]))
    connector = sink(source, "id int NOT NULL CHECK (id >= 0)", errors_tolerance="all")
    db.run("""CREATE FUNCTION mend() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN new.id := coalesce(new.id, 0); RETURN new; END';
        CREATE TRIGGER mend BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION mend()""")
    connector.run()
    assert (db.column("SELECT id FROM t"), connector.dead_letters()) == ([0], [(1,)])


@pytest.mark.parametrize("column", ["id int CHECK (is_good(id))", "id good", "id int PRIMARY KEY"])
@heap_only
def test_what_only_a_statement_can_judge_is_found_by_halving(db, kafka, table, sink, column):
    db.run("""CREATE FUNCTION is_good(id int) RETURNS bool IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN RETURN 1 / (id - 7) IS NOT NULL; END';
        CREATE DOMAIN good AS int CHECK (is_good(VALUE))""")
    rows = [{"id": n, "word": "a" if n % 5 else None} for n in (*range(12), 7)]
    source = table("id int, word text", kafka.topic(1, rows))
    connector = sink(source, f"{column}, word text NOT NULL", errors_tolerance="all")
    connector.run()
    refused = [0, 5, 10, 12] if "KEY" in column else [0, 5, 7, 10, 12]
    assert connector.dead_letters() == [(offset,) for offset in refused]
    assert db.value("SELECT count(*) FROM t") == len(rows) - len(refused)


@pytest.mark.parametrize(
    ("result", "definition"),
    [("int", "m int[]"), ("json", "m mood[] CHECK (to_json(m) IS NOT NULL)")],
    ids=["array", "to_json"],
)
@heap_only
def test_a_users_cast_of_an_enum_fails_only_in_a_subtransaction(db, kafka, table, sink, result, definition):
    db.run(f"""CREATE TYPE mood AS ENUM ('a', 'b');
        CREATE FUNCTION convert(m mood) RETURNS {result} IMMUTABLE LANGUAGE plpgsql
            AS $$BEGIN RETURN (SELECT (1 / (m = 'a')::int)::text::{result}); END$$;
        CREATE CAST (mood AS {result}) WITH FUNCTION convert(mood) AS ASSIGNMENT""")
    source = table("id int, m mood[]", kafka.topic(1, [{"id": n, "m": [m]} for n, m in enumerate("aba")]))
    connector = sink(source, f"id int, {definition}", errors_tolerance="all")
    connector.run()
    assert server_warnings(db) == []
    assert connector.dead_letters() == [(1,)]


@heap_only
def test_a_stored_row_that_would_not_be_written_is_not_judged(db, kafka, table, sink):
    source = table("id int", kafka.topic(1, [{"id": 1}, {"id": 2}, {"id": 11}]))
    connector = sink(
        source, "id int CHECK (id < 10), note text DEFAULT 'x'", errors_tolerance="all", **UPSERT
    )
    db.run("INSERT INTO t VALUES (1, NULL); ALTER TABLE t ADD CHECK (note IS NOT NULL) NOT VALID")
    connector.run()
    assert (db.rows("SELECT * FROM t ORDER BY 1"), connector.dead_letters()) == (
        [(1, None), (2, "x")],
        [(2,)],
    )
