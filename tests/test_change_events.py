"""Flattened Debezium, Canal, Maxwell and GoldenGate; fillers; columns from the envelope and the schema."""

import json
import random

import pytest

from support.client import Message
from support.envelopes import debezium_type, struct
from support.registry import framed
from support.schemas import ProtoFile, record, to_avro

UUID = "7b0e4c1a-5d2f-4a6b-9c3e-0f1a2b3c4d5e"
COLUMNS = "__op text, id int, v text"


def random_statements(seed):
    """Each is an operation, or None for DDL, and the rows that it changed."""
    r = random.Random(seed)
    return [
        (
            r.choice(["c", "u", "d", "r", None]),
            [{"id": r.randrange(99), "v": r.choice([None, "", 'é"\n'])} for _ in range(r.randrange(1, 4))],
        )
        for _ in range(60)
    ]


def canal(op, rows):
    if op is None:
        return [{"data": None, "old": None, "isDdl": True, "type": "ALTER"}]
    name = {"c": "INSERT", "u": "UPDATE", "d": "DELETE", "r": "INIT"}[op]
    data = [row | {"id": str(row["id"])} for row in rows]
    return [
        {"data": data, "old": [{"v": "x"}] * len(rows) if op == "u" else None, "isDdl": False, "type": name}
    ]


def maxwell(op, rows):
    head = {"database": "d", "table": "t", "ts": 1}
    if op is None:
        return [
            head | {"type": "table-alter", "old": {}, "sql": ""},
            head | {"type": "bootstrap-start", "data": {}},
        ]
    name = {"c": "insert", "u": "update", "d": "delete", "r": "bootstrap-insert"}[op]
    return [head | {"type": name, "data": row, "old": {"v": "x"} if op == "u" else None} for row in rows]


def goldengate(op, rows):
    if op is None:
        return [{"table": "S.T", "op_type": "T"}]
    name, side = {"c": ("I", "after"), "r": ("I", "after"), "u": ("U", "after"), "d": ("D", "before")}[op]
    return [{"table": "S.T", "op_type": name, side: {"ID": row["id"], "V": row["v"]}} for row in rows]


@pytest.mark.parametrize("write", [canal, maxwell, goldengate])
def test_each_changed_row_is_a_row(read, db, server, write):
    statements = random_statements(write.__name__)
    messages = [message for op, rows in statements for message in write(op, rows)]
    expected = [
        ("c" if op == "r" and write is goldengate else op, str(row["id"]), row["v"])
        for op, rows in statements
        for row in rows
        if op
    ]
    assert read.rows(COLUMNS, messages, envelope=write.__name__) == expected
    assert read.select("count(*)") == [(str(len(expected)),)]

    db.run(db.value("SELECT kafka.infer_table(%s, %s)", server, read.topic))
    read.table = read.topic
    assert read.select('__op, "ID", "V"' if write is goldengate else "__op, id, v") == expected

    batches = [messages[i : i + 7] for i in range(0, len(messages), 7)]
    assert read.rows(COLUMNS, batches, envelope=write.__name__) == expected
    wrapped = [{"schema": None, "payload": message} for message in messages]
    assert read.rows(COLUMNS, wrapped, envelope=write.__name__) == expected
    assert not db.warnings


@pytest.mark.parametrize(
    ("envelope", "messages"),
    [
        (
            "canal",
            [
                {"v": 1},
                {"type": "UPSERT", "data": [{}]},
                {"type": "DELETE", "data": None},
                {"type": "INSERT", "data": [{"v": 1}, 2]},
                {"type": "UPDATE", "data": [{}, {}], "old": [{}]},
            ],
        ),
        (
            "maxwell",
            [{"v": 1}, {"type": "upsert", "data": {}}, {"type": "delete"}, {"type": "insert", "data": []}],
        ),
        ("goldengate", [{"v": 1}, {"op_type": "K", "after": {}}, {"op_type": "D"}, {"op_type": "I", "V": 1}]),
    ],
)
def test_an_event_that_is_not_understood_is_malformed(read, envelope, messages):
    verdicts = read.verdicts("v int", messages, envelope=envelope)
    assert [("malformed" in text, envelope in text.lower()) for text in verdicts] == [(True, True)] * len(
        messages
    )


def test_a_canal_event_is_good_or_bad_as_a_whole(read):
    messages = [{"type": "INSERT", "data": [{"v": v} for v in values]} for values in ("1x3", "", "45")]
    bad, *good = read.verdicts("v int", messages, envelope="canal")
    assert ("unconvertible" in bad, good) == (True, ["4", "5"])


def test_each_tools_spellings(read):
    columns = "b bytea, j jsonb, n numeric, t timestamp"
    expected = [("\\x00ff", '{"a": 1}', "1234", "2024-03-05 01:02:03.5")]
    row = {"b": "AP8=", "j": '{"a":1}', "n": "1234", "t": "2024-03-05 01:02:03.5"}
    assert read.rows(columns, [{"type": "insert", "data": row}], envelope="maxwell") == expected
    assert (
        read.rows(columns, [{"type": "INSERT", "data": [row | {"b": "\0ÿ"}]}], envelope="canal") == expected
    )
    oracle = {"op_type": "I", "after": row | {"t": "2024-03-05:01:02:03.500000000"}}
    assert read.rows(columns, [oracle], envelope="goldengate") == expected


def test_events_in_avro_and_protobuf(read):
    row = record("Row", id="int", v=["null", "string"])
    schema = record("Event", type="string", data=["null", {"type": "array", "items": row}], isDdl="boolean")
    events = [
        {"type": "DELETE", "data": [{"id": 1, "v": "a"}, {"id": 2, "v": None}], "isDdl": False},
        {"type": "COMMENT", "data": None, "isDdl": True},
    ]
    messages = [to_avro(schema, event) for event in events]
    expected = [("d", "1", "a"), ("d", "2", None)]
    assert (
        read.rows(COLUMNS, messages, format="avro", avro_schema=json.dumps(schema), envelope="canal")
        == expected
    )

    file = ProtoFile("""syntax = "proto3";
        message Event { string op_type = 1; Row before = 2; Row after = 3; }
        message Row { int32 id = 1; optional string v = 2; }""")
    messages = [file["Event"](op_type="D", before=row).SerializeToString() for row in events[0]["data"]]
    options = {"format": "protobuf", "protobuf_descriptor": file.descriptor_set, "envelope": "goldengate"}
    assert read.rows(COLUMNS, messages, **options) == expected


@pytest.mark.parametrize("envelope", ["auto", "debezium_flat"])
def test_flattened_events_have_an_op(read, envelope):
    flags = [{"__op": "u"}, {"__deleted": "true"}, {"__deleted": True}, {"__deleted": "false"}, {"__op": "d"}]
    messages = [{"id": number, **flag} for number, flag in enumerate(flags)] + [None]
    assert read.rows("id int, __op text, __deleted boolean", messages, envelope=envelope) == [
        ("0", "u", None),
        ("1", "d", "t"),
        ("2", "d", "t"),
        ("3", None, "f"),
        ("4", "d", None),
        (None, None, None),
    ]
    assert set(read.column("id int, __op text", None, "__op", envelope="none")) == {None}


def test_flattened_events_follow_debeziums_rules(read):
    message = {"b": "AQI=", "u": "", "n": "1234", "__deleted": "true"}
    assert read.rows("b bytea, u uuid", [message], envelope="debezium_flat") == [("\\x0102", None)]
    assert "decimal option" in read.error("n numeric", None, envelope="debezium_flat").hint
    assert "uuid" in read.error("u uuid", None)


def test_a_deletes_filler_is_null_where_the_column_cannot_take_it(read, db):
    db.run("CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN email AS text CHECK (VALUE LIKE '%@%')")
    columns = "t text, u uuid, m mood, e email, i inet, n numeric, j jsonb, b bytea, r int4range"
    before = dict.fromkeys("tumeinjbr", "")
    schema = struct(before=struct(j=debezium_type("string", "data.Json")))
    delete = {"schema": schema, "payload": {"op": "d", "before": before}}
    rows = read.rows(columns, [delete, delete, {"op": "c", "after": {"u": UUID}}], envelope="debezium")
    assert rows[:2] == [("", None, None, None, None, None, None, "\\x", None)] * 2
    assert rows[2][1] == UUID


def test_an_empty_string_is_no_filler_in_a_key_or_an_insert(read):
    delete = {"op": "d", "before": {"v": ""}}
    messages = [
        Message(delete, key='{"id":1}'),
        Message(delete, key='{"v":""}'),
        {"op": "c", "after": {"v": ""}},
    ]
    filler, *refused = read.verdicts("v uuid", messages, envelope="debezium")
    assert (filler, ["uuid" in verdict for verdict in refused]) == (None, [True, True])


def test_a_scan_keeps_the_placeholder(read):
    message = {"op": "u", "after": {"v": "__debezium_unavailable_value"}}
    assert read.column("v text", [message], envelope="debezium") == ["__debezium_unavailable_value"]


def test_columns_from_the_envelope(read):
    columns = """v int, old int OPTIONS (origin 'envelope', path '$.before.v'),
        ts_ms bigint OPTIONS (origin 'envelope'),
        lsn bigint OPTIONS (origin 'envelope', path '$.source.lsn'),
        whole jsonb OPTIONS (origin 'envelope', path '$')"""
    update = {"op": "u", "before": {"v": 1}, "after": {"v": 2, "ts_ms": 0}, "source": {"lsn": 7}, "TS_MS": 5}
    messages = [update, {"schema": {}, "payload": update}, None, {"op": "t", "source": {"lsn": 8}}]
    assert read.rows(
        columns, messages, "v, old, ts_ms, lsn, whole->>'op'", envelope="debezium", tombstones="keep"
    ) == [
        *[("2", "1", "5", "7", "u")] * 2,
        (None,) * 5,
        (None, None, None, "8", "t"),
    ]

    row, source = record("Row", v="int"), record("Source", lsn="long")
    schema = record("Event", op="string", before=row, after="Row", source=source, TS_MS="long")
    options = {"format": "avro", "avro_schema": json.dumps(schema), "envelope": "debezium"}
    assert read.rows(columns, [to_avro(schema, update)], "v, old, ts_ms, lsn", **options) == [
        ("2", "1", "5", "7")
    ]


def test_columns_from_the_schema(db, kafka, registry, framed_table):
    columns = "v int, id int OPTIONS (origin 'schema'), kind text OPTIONS (origin 'schema', path '$.name')"

    def rows(messages, **options):
        table = framed_table(columns, kafka.topic(1, messages), **options)
        return db.rows(f"SELECT * FROM {table}")

    paid, sent = record("shop.Paid", v="int"), record("shop.Sent", v="int")
    one, union = registry.add("a", paid), registry.add("b", [paid, sent])
    messages = [framed(union, b"\2\2"), framed(one, b"\4"), None]
    assert rows(messages, format="avro") == [(1, union, "shop.Sent"), (2, one, "shop.Paid"), (None,) * 3]

    text = 'syntax = "proto3"; package shop; message A {} message B { int32 v = 1; }'
    number = registry.add("c", text, schemaType="PROTOBUF")
    assert rows([framed(number, b"\2\2\x08\3")], format="protobuf") == [(3, number, "shop.B")]

    named = {"schema": {"name": "shop.Value"}, "payload": {"v": 1}}
    assert rows([named, framed(9, b'{"v":2}'), {"v": 3}]) == [
        (1, None, "shop.Value"),
        (2, 9, None),
        (3, None, None),
    ]


@pytest.mark.parametrize(
    ("columns", "options", "error"),
    [
        ("v int OPTIONS (origin 'envelope')", {"format": "csv"}, "origin"),
        ("v int OPTIONS (origin 'key', header 'h')", {}, "origin"),
        ("__offset bigint OPTIONS (origin 'key')", {}, "takes no options"),
        ("v int", {"format": "csv", "envelope": "canal"}, "envelope 'canal' needs format"),
    ],
)
def test_what_has_no_meaning_is_refused(read, columns, options, error):
    assert error in read.error(columns, [], **options).message
