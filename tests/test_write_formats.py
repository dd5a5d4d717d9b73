"""What an INSERT puts in a message, and that it reads back equal."""

import functools
import json
import random
import struct
import uuid

import pytest

from support.reading import Reader
from support.workspace import Workspace


@pytest.fixture
def written(db, kafka, table):
    """written(columns, *rows) gives the messages that the rows became, in order."""

    def write(columns, *rows, partitions=1, **options):
        topic = kafka.topic(partitions)
        name = table(columns, topic, **options)
        for row in rows:
            db.run(f"INSERT INTO {name} VALUES ({row})")
        return kafka.consume(topic)

    return write


def test_json_is_native_and_ignores_the_sessions_settings(written, db):
    db.run("""CREATE TYPE pair AS (x float8, "Y" date);
        SET datestyle = 'German'; SET intervalstyle = 'sql_standard'; SET extra_float_digits = -5;
        SET timezone = 'Asia/Omsk'; SET bytea_output = 'escape'""")
    cases = [
        ("bigint", "-9007199254740993", "-9007199254740993"),
        ("numeric", "'-0.00100'", "-0.00100"),
        ("numeric", "'NaN'", '"NaN"'),
        ("float8", "0.1::float8 + 0.2", "0.30000000000000004"),
        ("float4", "0.1", "0.1"),
        ("float8", "'-Infinity'", '"-Infinity"'),
        ("bool", "true", "true"),
        ("text", "E'Ж\"\\\\\\n\\x01'", '"Ж\\"\\\\\\n\\u0001"'),
        ("text", "NULL", "null"),
        ("bytea", "'ab'", '"\\\\x6162"'),
        ("date", "'2026-10-01'", '"2026-10-01"'),
        ("timestamp", "'2026-10-01 03:00:00.50'", '"2026-10-01T03:00:00.5"'),
        ("timestamptz", "'2026-10-01 03:00+03'", '"2026-10-01T00:00:00+00:00"'),
        ("timestamptz", "'infinity'", '"infinity"'),
        ("interval", "'1 mon -2 days +3.5 sec'", '"P1M-2DT3.5S"'),
        ("daterange", "'[2026-10-01,2026-10-02)'", '"[2026-10-01,2026-10-02)"'),
        ("json", '\'{"b": 1,  "a": 2}\'', '{"b": 1,  "a": 2}'),
        ("jsonb", "'\"s\"'", '"s"'),
        ("int[]", "'{{1,2},{3,NULL}}'", "[[1,2],[3,null]]"),
        ("int[]", "'[0:1]={1,2}'", '"[0:1]={1,2}"'),
        ("pair[]", "ARRAY[ROW(1.5, '2026-10-01')::pair]", '[{"x":1.5,"Y":"2026-10-01"}]'),
    ]
    columns = ", ".join(f"c{i} {case[0]}" for i, case in enumerate(cases))
    (message,) = written(columns, ", ".join(case[1] for case in cases))
    assert (
        message.value().decode() == "{" + ",".join(f'"c{i}":{case[2]}' for i, case in enumerate(cases)) + "}"
    )
    assert db.value("SELECT date '2026-10-01'::text") == "01.10.2026"


def test_csv(written):
    rows = ["1, 'a', '{1}'", "NULL, '', '{1,2}'", "3, E'x\"\\ny', NULL"]
    values = [message.value() for message in written("id int, v text, n int[]", *rows, format="csv")]
    assert values == [b"1,a,{1}", b',"","{1,2}"', b'3,"x""\ny",']
    options = {
        "csv_header": True,
        "csv_delimiter": ";",
        "csv_quote": "'",
        "csv_escape": "\\",
        "csv_null": "-",
    }
    (message,) = written('"a;b" text, v text, w text', "'it''s', '-', NULL", format="csv", **options)
    assert message.value() == b"'a;b';v;w\n'it\\'s';'-';-"


@pytest.mark.parametrize("options", [{}, {"csv_header": True}, {"csv_null": "\\N"}])
def test_a_lone_null_in_csv_reads_back_as_a_row(read, db, options):
    name = read.load("v text", [], format="csv", **options)
    db.run(f"INSERT INTO {name} VALUES (NULL), ('')")
    assert sorted(read.select("*"), key=str) == [("",), (None,)]


def test_column_options_apply_in_reverse(read, db, kafka):
    columns = """a int OPTIONS (path '$.o.a'), b text OPTIONS (path '$.o.list[1]'),
        h int OPTIONS (header 'h'),
        ms timestamptz OPTIONS (epoch 'ms'), ns timestamp OPTIONS (epoch 'ns'), d date OPTIONS (epoch 'days'),
        n numeric(6,2) OPTIONS (decimal 'base64')"""
    row = ("1", "x", "2", "1969-12-31 23:59:58.4995+00", "2023-11-14 22:13:20", "2023-11-14", "-19.99")
    db.run(f"INSERT INTO {read.load(columns, [])} VALUES (%s, %s, %s, %s, %s, %s, %s)", *row)
    (message,) = kafka.consume(read.topic)
    assert json.loads(message.value()) == {
        "o": {"a": 1, "list": [None, "x"]},
        "ms": -1500.5,
        "ns": 1700000000000000000,
        "d": 19675,
        "n": "+DE=",
    }
    assert message.headers() == [("h", b"2")]
    assert read.select("*") == [row]


def test_metadata(written):
    columns = (
        "__partition int, __key bytea, __headers jsonb, __timestamp timestamptz, __tombstone bool, v int"
    )
    pairs = '[{"key":"a","value":"1"},{"key":"a","base64":"/w=="},{"key":"n","value":null}]'
    rows = [
        f"0, '\\x00ff', '{pairs}', '2030-01-01 00:00:00.0019Z', false, 1",
        "1, '', '{\"k\":[1]}', NULL, true, 2",
    ]
    first, second = written(columns, *rows, partitions=2, write_timestamp=True)
    assert (first.partition(), first.key(), first.value()) == (0, b"\0\xff", b'{"v":1}')
    assert first.headers() == [("a", b"1"), ("a", b"\xff"), ("n", None)]
    assert first.timestamp()[1] == 1893456000001
    assert (second.partition(), second.key(), second.value(), second.headers()) == (
        1,
        b"",
        None,
        [("k", b"[1]")],
    )


def test_other_system_columns_are_ignored(written):
    columns = (
        "__offset bigint, __timestamp bigint, __topic text, __value text, __error text, __op text, v int"
    )
    (message,) = written(columns, "9, 5, 'other', 'x', 'e', 'c', 1")
    assert (message.offset(), message.key(), message.value()) == (0, None, b'{"v":1}')
    assert message.timestamp()[1] > 5


def test_raw(written):
    messages = written(
        "__value bytea, __key jsonb", "'\\xff00', '{\"id\":1}'", "'', NULL", "NULL, '7'", format="raw"
    )
    assert [(m.value(), m.key()) for m in messages] == [(b"\xff\0", b'{"id": 1}'), (b"", None), (None, b"7")]


def test_what_cannot_be_written_is_refused(db, kafka, table):
    topic = kafka.topic()
    for columns, options, row, complaint in [
        ("__partition int", {}, "-1", "negative"),
        ("__timestamp bigint", {"write_timestamp": True}, "0", "1970"),
        ("__timestamp timestamptz", {"write_timestamp": True}, "'infinity'", "finite"),
        ("__headers jsonb", {}, "'1'", "not an object or array"),
        ("__headers jsonb", {}, '\'[{"value":"x"}]\'', 'no "key"'),
        ("__headers jsonb", {}, '\'[{"key":"k","valeu":"x"}]\'', "more than"),
        ("__headers jsonb", {}, '\'[{"key":"k","base64":"x"}]\'', "not base64"),
        ("a jsonb, b int OPTIONS (path '$.a.b')", {}, "NULL, 1", "overlaps"),
        ("a jsonb OPTIONS (path '$')", {}, "'{}'", "whole message"),
        ("a json", {}, "(repeat('[', 1000) || repeat(']', 1000))::json", "1000 deep"),
        ("a int", {"envelope": "debezium"}, "1", "debezium"),
        ("__key text", {"format": "raw"}, "'k'", "__value"),
    ]:
        assert complaint in db.error(f"INSERT INTO {table(columns, topic, **options)} VALUES ({row})")
    assert kafka.ends(topic) == [0]


def quoted(text):
    return "NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Samples:
    """Random values as their types' input text."""

    def __init__(self, alphabet):
        self.rng = random.Random(4)
        self.alphabet = [*alphabet, *"ab ,;\"'\\{}()\n\r\t", "NULL"]

    def sample(self, kind):
        if self.rng.random() < 0.1:
            return None
        if kind.endswith("[]"):
            return self.array(kind[:-2])
        return getattr(self, kind.partition("(")[0])()

    def array(self, element):
        def row():
            return "{" + ",".join(quoted(self.sample(element)) for _ in range(2)) + "}"

        return self.rng.choice(["{}", row(), row(), f"{{{row()},{row()}}}", f"[-1:0]={row()}"])

    def signed(self, bits):
        return self.rng.randrange(-(2**bits), 2**bits) >> self.rng.choice([0, self.rng.randrange(bits)])

    def int2(self):
        return str(self.signed(15))

    def int4(self):
        return str(self.signed(31))

    def int8(self):
        return str(self.signed(63))

    def bool(self):
        return self.rng.choice("tf")

    def numeric(self):
        return self.rng.choice(
            ["NaN", "0.00", *[f"{self.signed(90)}e{self.rng.choice([-100, -30, -9, -3, -2, 0, 5, 300])}"] * 8]
        )

    def real(self, code):
        (any_bits,) = struct.unpack(code, self.rng.randbytes(struct.calcsize(code)))
        everyday = self.rng.random() * 10 ** self.rng.randint(-11, 16)
        return self.rng.choice([repr(any_bits), repr(everyday), "-0", self.rng.choice(["NaN", "-Infinity"])])

    def float4(self):
        return self.real("f")

    def float8(self):
        return self.real("d")

    def text(self):
        return "".join(self.rng.choices(self.alphabet, k=self.rng.randrange(6)))

    varchar = char = text

    def bytea(self):
        return "\\x" + self.rng.randbytes(self.rng.randrange(5)).hex()

    def uuid(self):
        return str(uuid.UUID(int=self.rng.getrandbits(128)))

    def time(self):
        parts = (self.rng.randrange(limit) for limit in (24, 60, 60, 10**6))
        return self.rng.choice(["24:00:00", *["{:02}:{:02}:{:02}.{:06}".format(*parts)] * 9])

    def timetz(self):
        return self.time() + self.rng.choice(["+00", "-03:30", "+14"])

    def date(self, clock=""):
        year = self.rng.choice([self.rng.randint(1, 4000), self.rng.randint(1900, 2100)])
        day = f"{self.rng.randint(1, 12):02}-{self.rng.randint(1, 28):02}{clock}"
        return self.rng.choice(
            [*[f"{year:04}-{day}"] * 6, f"{year:04}-{day} BC", f"294270-{day}", "-infinity"]
        )

    def timestamp(self):
        return self.date(" " + self.time())

    def timestamptz(self):
        return self.date(" " + self.timetz())

    def interval(self):
        return f"{self.signed(20):+} mons {self.signed(20):+} days {self.signed(20):+}{self.time()[2:]}"

    def jsonb(self):
        value = self.rng.choice(
            [self.text(), self.signed(70), [[1.5], None], {self.text(): [self.text(), True]}]
        )
        return json.dumps(value, ensure_ascii=False)

    json = jsonb

    def inet(self):
        return f"10.0.{self.rng.randrange(256)}.0/{self.rng.randint(24, 32)}"

    def point(self):
        return f"({self.rng.random()!r},{self.rng.random() * 1e20!r})"

    def tstzrange(self):
        return f"[{quoted(self.timestamptz())},)"

    def mixed(self):
        fields = [self.sample(kind) for kind in MIXED]
        return "(" + ",".join("" if field is None else quoted(field) for field in fields) + ")"


MIXED = ["text", "float8", "date", "interval", "timestamptz[]", "jsonb", "bytea"]
SCALARS = "int2 int4 int8 bool numeric float4 float8 text varchar(30) char(30) bytea uuid date time timetz"
SCALARS += " timestamp timestamptz interval json jsonb inet point tstzrange mixed"
KINDS = [kind + suffix for kind in SCALARS.split() for suffix in ("", "[]")]
STYLES = [
    ("ISO, MDY", "postgres", 3, "UTC"),
    ("SQL, DMY", "sql_standard", -3, "Asia/Kolkata"),
    ("Postgres, MDY", "postgres_verbose", 0, "America/St_Johns"),
    ("German, DMY", "iso_8601", -15, "Europe/Amsterdam"),
]


def set_style(db, style):
    db.run(
        "SET datestyle = %s; SET intervalstyle = %s; SET extra_float_digits = %s; SET timezone = %s", *style
    )


@pytest.mark.parametrize("encoding", ["UTF8", "WIN1251"])
def test_rows_read_back_equal(request, kafka, segments, encoding):
    parameters = {} if encoding == "UTF8" else {"dbname": request.getfixturevalue("win1251_database")}
    samples = Samples("Жё№" + ("😀\ufeff" if encoding == "UTF8" else ""))
    columns = "id int, " + ", ".join(f'"п{i}" {kind}' for i, kind in enumerate(KINDS))
    with Workspace(**parameters) as workspace:
        db = workspace.db
        server = workspace.server(kafka.bootstrap)
        if segments:
            # Greenplum's sampling sends values as text, which not every DateStyle reads back.
            db.run("SET gp_autostats_mode = none")
        db.run(f"CREATE TYPE mixed AS ({', '.join(f'ф{i} {kind}' for i, kind in enumerate(MIXED))})")
        db.run(f"CREATE TABLE source ({columns})")
        with db.connection.cursor().copy("COPY source FROM STDIN") as copy:
            for number in range(200):
                copy.write_row([number, *map(samples.sample, KINDS)])

        def contents(name):
            return db.column(f"SELECT t::text FROM {name} t ORDER BY id")

        for number, style in enumerate(STYLES):
            dialect = {"csv_delimiter": "№", "csv_escape": "\\", "csv_null": "NULL"} if number % 2 else {}
            for options in ({"format": "json"}, {"format": "csv", **dialect}):
                name = workspace.table(columns, kafka.topic(), server, **options)
                set_style(db, style)
                db.run(f"INSERT INTO {name} SELECT * FROM source")
                set_style(db, STYLES[number - 1])
                db.run(f"CREATE TABLE {name}_copy AS SELECT * FROM {name}")
                set_style(db, STYLES[0])
                assert contents(f"{name}_copy") == contents("source"), (style, options)


def test_text_is_utf8_on_the_wire_in_any_database(kafka, win1251_database):
    with Workspace(dbname=win1251_database) as workspace:
        db = workspace.db
        read = Reader(db, kafka, functools.partial(workspace.table, server=workspace.server(kafka.bootstrap)))
        name = read.load('"имя" text, __key text, j jsonb', ['{"ИМЯ":"\\u0416","j":{"я":1,"ab":"\\u0451"}}'])
        db.run(f"INSERT INTO {name} VALUES ('ё', 'ключ', '\"я\"')")
        message = kafka.consume(read.topic)[1]
        assert (message.key().decode(), message.value().decode()) == ("ключ", '{"имя":"ё","j":"я"}')
        assert read.select("имя, j") == [("Ж", '{"я": 1, "ab": "ё"}'), ("ё", '"я"')]

        error = read.error("id int, v text", ['{"id":1,"v":"😀"}'])
        assert read.place(0, "v") in error
        assert read.select("id") == [("1",)]
        kept = read.rows(
            "v text, __value text, __error text", None, "__value, __error IS NULL", error_action="keep"
        )
        assert kept == [('{"id":1,"v":"?"}', "f")]


def test_many_floats_read_back_to_the_bit(read, db):
    name = read.load("n int, wide float8, narrow float4", [])
    db.run(f"INSERT INTO {name} SELECT n, sqrt(n::float8), sqrt(n::float8) FROM generate_series(1, 50000) n")
    equal = "wide = sqrt(n::float8) AND narrow = sqrt(n::float8)::float4"
    assert db.value(f"SELECT count(*) FROM {name} WHERE {equal}") == 50000
