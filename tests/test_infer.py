"""kafka.infer_table and IMPORT FOREIGN SCHEMA."""

import json

import pytest

from support.client import Message
from support.envelopes import DECIMAL, debezium_type, struct
from support.registry import framed
from support.schemas import logical, record

METADATA = ("__partition", "__offset", "__timestamp")


def columns_of(db, topic):
    query = """SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
        WHERE attrelid = quote_ident(%s)::regclass AND attnum > 0 ORDER BY attnum"""
    return {name: kind for name, kind in db.rows(query, topic) if name not in METADATA}


def infer(db, server, topic):
    """Runs the statement, and returns the columns and the rows as text."""
    db.run(db.value("SELECT kafka.infer_table(%s, %s)", server, topic))
    columns = columns_of(db, topic)
    values = ", ".join('"{}"::text'.format(name.replace('"', '""')) for name in columns)
    return columns, db.rows(f'SELECT {values} FROM "{topic}" ORDER BY __offset')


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
        "__key": "text",
    }
    assert rows[0] == ("1", "1", "2026-01-01", "{a}", '{"x": 1}', "1", None, None, "k")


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
