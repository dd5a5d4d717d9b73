"""kafka.infer_table and IMPORT FOREIGN SCHEMA."""

import io
import json
import random

import fastavro
import pytest

from support.client import Message
from support.envelopes import DECIMAL, debezium_type, struct
from support.registry import framed
from support.schemas import logical, record, to_avro

METADATA = ("__partition", "__offset", "__timestamp")


def columns_of(db, topic):
    query = """SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = quote_ident(%s)::regclass AND attnum > 0 ORDER BY attnum"""
    return {name: kind for name, kind in db.rows(query, topic) if name not in METADATA}


def infer(db, server, topic):
    """Runs the statement, and returns the columns and the rows as text, in a single partition's order."""
    db.run(db.value("SELECT kafka.infer_table(%s, %s)", server, topic))
    columns = columns_of(db, topic)
    values = ", ".join('"{}"::text'.format(name.replace('"', '""')) for name in columns)
    return columns, db.rows(f'SELECT {values} FROM "{topic}"')


def test_json(db, kafka, server):
    messages = [
        Message({"id": 1, "n": 1, "day": "2026-01-01", "tags": ["a"], "o": {"x": 1}, "mixed": 1}, key="k"),
        {"id": 2, "n": 0.5, "at": "2026-01-01T00:00:00Z", "tags": [], "mixed": "x", "ok": True},
        None,
    ]
    columns, rows = infer(db, server, kafka.topic(1, messages))
    assert columns == {
        "id": "bigint",
        "n": "numeric",
        "day": "date",
        "tags": "text[]",
        "o": "jsonb",
        "mixed": "text",
        "at": "timestamp with time zone",
        "ok": "boolean",
        "o_x": "bigint",
        "__key": "text",
    }
    assert rows[0] == ("1", "1", "2026-01-01", "{a}", '{"x": 1}', "1", None, None, "1", "k")


def test_odd_keys_stay_text(db, kafka, server):
    keys = [
        'a" int); DROP TABLE x; --',
        "",
        "__offset",
        "ctid",
        "ctid_1",
        "é" * 40,
        "é" * 41,
        "b\0'\\",
        "A",
        "a",
    ]
    _, rows = infer(db, server, kafka.topic(1, [{key: number for number, key in enumerate(keys)}]))
    assert rows == [tuple(map(str, range(len(keys))))]


@pytest.mark.parametrize(
    ("messages", "columns", "first"),
    [
        (
            ["1,007,x", "2,1,y"],
            {"column_1": "bigint", "column_2": "text", "column_3": "text"},
            ("1", "007", "x"),
        ),
        (["id;price\n1;2.5\n"], {"id": "bigint", "price": "numeric"}, ("1", "2.5")),
        (["hello"], {"__value": "text"}, ("hello",)),
        ([b"\xff"], {"__value": "bytea"}, ("\\xff",)),
        ([{"a": 1}, {"a": 2}, "{"], {"a": "bigint", "__error": "text"}, ("1", None)),
        ([{"schema": None, "payload": {"a": 1}}], {"a": "bigint"}, ("1",)),
    ],
)
def test_other_formats(db, kafka, server, messages, columns, first):
    found, rows = infer(db, server, kafka.topic(1, messages))
    assert (found, rows[0], len(rows)) == (columns, first, len(messages))


def field(*values):
    return [{"v": value} for value in values]


@pytest.mark.parametrize(
    ("messages", "kind", "values"),
    [
        (field("05.03.2024", "25.03.2024"), "date", ["2024-03-05", "2024-03-25"]),
        (field("03/25/2024 10:30", ""), "timestamp without time zone", ["2024-03-25 10:30:00", None]),
        (field("05.03.2024", "01.01.2024"), "text", ["05.03.2024", "01.01.2024"]),
        (field("25.03.2024", "03.25.2024"), "text", ["25.03.2024", "03.25.2024"]),
        (field(7, "N/A"), "bigint", ["7", None]),
        (field(7, "N/A", ""), "text", ["7", "N/A", ""]),
        (field("NO", "NA"), "text", ["NO", "NA"]),
        (field('{"a":1}', "[]"), "jsonb", ['{"a": 1}', "[]"]),
        (field('{"a":1}', "{"), "text", ['{"a":1}', "{"]),
        (field(2**60, float("nan")), "numeric", [str(2**60), "NaN"]),
        (field(0.5, float("-inf"), "NaN"), "double precision", ["0.5", "-Infinity", "NaN"]),
        (field(1.0), "numeric", ["1.0"]),
        (["v,w\n1,1\nNULL,2"], "bigint", ["1", None]),
        (['v,w\n"{""a"":1}",1'], "jsonb", ['{"a": 1}']),
        (field({"a": "\0"}), "json", ['{"a": "\\u0000"}']),
        (field([1], [1, [2]]), "jsonb", ["[1]", "[1, [2]]"]),
        (field("a", "\0"), "text", ["a", None]),
    ],
)
def test_options_that_the_values_bear_out(db, kafka, server, messages, kind, values):
    db.run("SET datestyle = 'ISO, MDY'")
    columns, rows = infer(db, server, kafka.topic(1, messages))
    assert (columns["v"], [row[0] for row in rows]) == (kind, values)


@pytest.mark.parametrize(
    ("messages", "rows"),
    [
        (["a,b\nx,y", "b,a\nw,z"], [{"a": "x", "b": "y"}, {"a": "z", "b": "w"}]),
        (
            ["a,__b\n1,y", "A,c\n2,z", "a,c"],
            [{"a": "1", "b_1": "y", "c": None}, {"a": "2", "b_1": None, "c": "z"}],
        ),
        (["k,x\nk,y", "k,z\nk,w"], [{"column_1": "k", "column_2": v} for v in "xyzw"]),
    ],
)
def test_headers_that_differ(db, kafka, server, messages, rows):
    columns, found = infer(db, server, kafka.topic(1, messages))
    assert [dict(zip(columns, row, strict=True)) for row in found] == rows


def test_nested_fields(db, kafka, server):
    user = {"id": 7, "o'\"k": "31.01.2024", "a": {"b": {"c": {"d": 1}}}}
    message = {"user": user, "user_id": "taken", "map": {str(n): n for n in range(51)}}
    columns, rows = infer(db, server, kafka.topic(1, [message, {"user": None}]))
    assert list(columns.items())[3:] == [
        ("user_id_1", "bigint"),
        ("user_o'\"k", "date"),
        ("user_a_b_c", "jsonb"),
    ]
    assert [row[3:] for row in rows] == [("7", "2024-01-31", '{"d": 1}'), (None,) * 3]

    wide = {f"o{n}": {f"f{m}": m for m in range(50)} for n in range(5)}
    assert len(infer(db, server, kafka.topic(1, [wide]))[0]) == 5 + 200


@pytest.mark.parametrize("with_schema", [False, True], ids=["json", "avro"])
def test_a_table_with_nested_fields_is_written_through_its_objects(
    db, kafka, workspace, registry, with_schema
):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
    topic, message = kafka.topic(1), {"o": {"x": 1}}
    if with_schema:
        schema = record(o=record(x="long") | {"name": "Inner"})
        message = framed(registry.add(f"{topic}-value", schema), to_avro(schema, message))
    kafka.produce(topic, [message])
    assert list(infer(db, server, topic)[0]) == ["o", "o_x"]

    db.run(f"""INSERT INTO "{topic}" (o) VALUES ('{{"x": 2}}')""")
    error = db.error(f"""INSERT INTO "{topic}" (o, o_x) VALUES ('{{"x": 3}}', 4)""")
    assert '"o_x"' in error and "Leave it NULL" in error.hint
    assert db.rows(f'SELECT o, o_x FROM "{topic}"') == [({"x": 1}, 1), ({"x": 2}, 2)]


def test_nested_fields_keep_a_schemas_types(db, kafka, workspace, registry):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
    inner = record(day="string", x="double", raw="bytes") | {"name": "Inner"}
    schema = record(o=inner)
    fastavro.schemaless_writer(out := io.BytesIO(), schema, {"o": {"day": "2026-01-01", "x": 1, "raw": b"a"}})
    columns, rows = infer(db, server, kafka.topic(1, [framed(registry.add("s", schema), out.getvalue())]))
    assert columns == {"o": "jsonb", "o_day": "text", "o_x": "double precision", "o_raw": "bytea"}
    assert rows[0][1:] == ("2026-01-01", "1", "\\x61")


def test_avro_containers(db, kafka, server):
    def container(schema, *rows):
        fastavro.writer(out := io.BytesIO(), schema, rows, codec="deflate")
        return out.getvalue()

    messages = [
        container(record(a="int"), {"a": 1}, {"a": 2}),
        container(record(a="long", b="string"), {"a": 3, "b": "x"}),
    ]
    rows = [("1", None), ("2", None), ("3", "x")]
    columns, found = infer(db, server, kafka.topic(1, messages))
    assert (columns, sorted(found)) == ({"a": "bigint", "b": "text"}, rows)


def test_any_sample_can_be_read_by_its_table(db, kafka, server):
    chance = random.Random(1)
    scalars = [1, 2**70, 1e300, float("inf"), float("nan"), True, None, "", "NULL", "x", "{}", "\0", "\ud800"]
    scalars += ["31.12.2024", "0000-01-01", "2024-02-29", "2024-01-01T24:00:00+23:00", "2024-01-01 10:00"]

    def value(pool, depth):
        kind = chance.randrange(6 if depth else 1)
        if kind == 4:
            return [value(pool, depth - 1) for _ in range(chance.randrange(3))]
        return (
            {key: value(pool, depth - 1) for key in chance.sample("aAb", 2)}
            if kind == 5
            else chance.choice(pool)
        )

    for _ in range(8):
        pools = [chance.sample(scalars, 2) for _ in range(6)]
        messages = [{f"f{n}": value(pool, n % 3) for n, pool in enumerate(pools)} for _ in range(4)]
        assert len(infer(db, server, kafka.topic(1, messages))[1]) == len(messages)


def test_an_encoding_is_not_guessed(db, kafka, server):
    text = '{"v":"я"}'.encode("cp1251")
    for messages, wanted in (([text], "format 'raw'"), ([text, {"v": "a"}, {"v": "b"}], "'keep'")):
        assert wanted in db.value("SELECT kafka.infer_table(%s, %s)", server, kafka.topic(1, messages))
        assert ["encoding" in notice.hint for notice in db.notices] == [True]


def test_from_a_registry(db, kafka, workspace, registry):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
    empty = kafka.topic(1)
    price = logical("bytes", "decimal", precision=9, scale=2)
    registry.add(f"{empty}-value", record(a=["null", "int"], price=price, either=["int", "string"]))
    assert infer(db, server, empty) == ({"a": "integer", "price": "numeric(9,2)", "either": "jsonb"}, [])

    text = 'syntax = "proto3"; message A {} message B { uint64 u = 1; repeated float f = 2; B b = 3; }'
    topic = kafka.topic(1, [framed(registry.add("s", text, schemaType="PROTOBUF"), b"\2\2\x08\1")])
    columns = {"u": "numeric(20,0)", "f": "real[]", "b": "jsonb"}
    assert infer(db, server, topic) == (columns, [("1", "{}", None)])


def test_debeziums_types(db, kafka, server):
    def decimal(precision, scale):
        return DECIMAL | {"parameters": {"scale": str(scale), "connect.decimal.precision": str(precision)}}

    json_text = debezium_type("string", "data.Json")
    day, moment = debezium_type("int32", "time.Date"), debezium_type("int64", "time.MicroTimestamp")
    cases = [
        ("smallint", {"type": "int8"}, {"type": "int16"}),
        ("integer", {"type": "int32"}, {"type": "int16"}),
        ("numeric(11,4)", decimal(9, 2), decimal(6, 4)),
        ("numeric(12,2)", {"type": "int32"}, decimal(4, 2)),
        ("numeric", decimal(9, 2), DECIMAL),
        ("numeric", decimal(5, -2)),
        ("timestamp without time zone", day, moment),
        ("time with time zone", debezium_type("string", "time.ZonedTime")),
        ("date", debezium_type("string", "time.IsoDate")),
        ("interval", debezium_type("string", "time.Interval")),
        ("bit varying", debezium_type("bytes", "data.Bits", length="9")),
        ("bytea", debezium_type("bytes", "data.Bits", length=str(2**31 - 1))),
        ("jsonb", json_text),
        ("jsonb[]", {"type": "array", "items": json_text}),
        ("uuid[]", {"type": "array", "items": debezium_type("string", "data.Uuid")}),
    ]
    rows = [struct(**{f"c{n}": case[side] for n, case in enumerate(cases)}) for side in (1, -1)]
    messages = [{"schema": struct(after=row), "payload": {"op": "c", "after": {}}} for row in rows]
    columns, _ = infer(db, server, kafka.topic(1, messages))
    assert list(columns.values()) == [case[0] for case in cases] + ["text"]


@pytest.mark.parametrize(
    ("messages", "columns"),
    [
        (
            [{"op": "d", "before": {"id": 1, "day": ""}}, {"op": "c", "after": {"day": "2026-01-01"}}],
            "id bigint, day date",
        ),
        (
            [
                {"op": "u", "after": {"a": [1]}},
                {"op": "u", "after": {"a": [*b"__debezium_unavailable_value"]}},
            ],
            "a bigint[]",
        ),
        ([{"op": "t", "source": {}}], "message jsonb"),
        ([{"op": "c", "after": '{"qty": 3}', "source": {"connector": "mongodb"}}], "qty bigint"),
    ],
)
def test_debezium_without_a_schema(db, kafka, server, messages, columns):
    found, rows = infer(db, server, kafka.topic(1, messages))
    assert ", ".join(f"{name} {kind}" for name, kind in found.items()) == f"{columns}, __op text"
    assert rows[0][-1] == messages[0]["op"]


def test_plain_records_that_look_like_events(db, kafka, server):
    for message in ({"op": "c", "before": "a", "after": "b"}, {"type": "insert", "data": {}, "table": "t"}):
        columns, _ = infer(db, server, kafka.topic(1, [message]))
        assert list(columns) == list(message)


def test_the_statement_can_be_inserted_into_a_table(db, kafka, server):
    topic = kafka.topic(2, [json.dumps({"a": 1})])
    db.run("CREATE TABLE ddl (statement text)")
    db.run("INSERT INTO ddl SELECT kafka.infer_table(%s, %s)", server, topic)
    assert "a bigint" in db.value("SELECT statement FROM ddl")


@pytest.mark.postgres
def test_import_foreign_schema(db, kafka, server, workspace):
    one, two = kafka.topic(1, [{"a": 1}]), kafka.topic(1, ["x,1"])
    db.run(
        f'IMPORT FOREIGN SCHEMA k LIMIT TO ("{one}", "{two}") FROM SERVER {server} INTO {workspace.schema}'
    )
    assert db.rows(f'SELECT a, column_1 FROM "{one}", "{two}"') == [(1, "x")]
