"""Avro, checked against fastavro."""

import datetime as dt
import json
from decimal import Decimal

import pytest

from support.random_avro import RandomTypes
from support.registry import framed
from support.schemas import exact_json, from_avro, logical, record, to_avro, varint


def test_random_schemas_read_as_fastavro_wrote_them(db, kafka, registry, framed_table):
    messages, expected = [], []
    for seed in range(150):
        schema, make, parse = RandomTypes(seed).record(0)
        schema_id = registry.add(f"s{seed}", schema)
        for value in (make() for _ in range(4)):
            messages.append(framed(schema_id, to_avro(schema, value)))
            expected.append((parse, value))
    t = framed_table("doc jsonb OPTIONS (path '$'), __offset bigint", kafka.topic(1, messages), format="avro")
    docs = db.column(f"SELECT doc::text FROM {t} ORDER BY __offset")
    for doc, (parse, value) in zip(docs, expected, strict=True):
        assert parse(exact_json(doc)) == value
    assert db.value(f"SELECT count(*) FROM {t}") == len(messages)


def test_random_schemas_are_written_as_fastavro_reads_them(db, kafka, table):
    source, target, cases = kafka.topic(1), kafka.topic(1), []
    for seed in range(20):
        schema, make, _ = RandomTypes(seed).record(0)
        values = [make() for _ in range(8)]
        kafka.produce(source, [to_avro(schema, value) for value in values])
        columns = "".join(f"{field['name']} jsonb, " for field in schema["fields"])
        options = {"format": "avro", "avro_schema": json.dumps(schema)}
        reader = table(columns + "__offset bigint", source, **options)
        writer = table(columns + "__key text", target, **options)
        db.run(f"INSERT INTO {writer} SELECT * FROM {reader} WHERE __offset >= {len(cases)}")
        cases += [(schema, value) for value in values]
    written = sorted(kafka.consume(target), key=lambda message: int(message.key()))
    for message, (schema, value) in zip(written, cases, strict=True):
        assert from_avro(schema, message.value()) == value


def test_types_map_to_columns(db, kafka, table):
    inner = record("Inner", x="int", y=["null", "string"])
    schema = record(
        UserId="long",
        price=logical("bytes", "decimal", precision=10, scale=2),
        at=logical("long", "timestamp-millis"),
        id=logical("fixed", "uuid", size=16) | {"name": "Id"},
        span=logical("fixed", "duration", size=12) | {"name": "Span"},
        inner=inner,
        inners={"type": "array", "items": "Inner"},
        tags={"type": "map", "values": "int"},
        seconds="long",
    )
    value = {
        "UserId": 7,
        "price": Decimal("-1.28"),
        "at": dt.datetime(2026, 1, 2, 3, 4, 5, 6000, dt.UTC),
        "id": bytes(range(16)),
        "span": bytes([14, 0, 0, 0, 3, 0, 0, 0, 244, 1, 0, 0]),
        "inner": {"x": 1, "y": None},
        "inners": [{"x": 2, "y": "b"}],
        "tags": {"k": 5},
        "seconds": 86400,
    }
    topic = kafka.topic(1, [to_avro(schema, value)])
    db.run("CREATE TYPE pair AS (x int, y text)")
    columns = """userid int, price numeric, at timestamptz, id uuid, span interval, "inner" pair,
        inners pair[], k int OPTIONS (path '$.tags.k'), seconds date OPTIONS (epoch 's'), absent text"""
    t = table(columns, topic, format="avro", avro_schema=json.dumps(schema))
    assert db.value(f"SELECT r::text FROM {t} r") == (
        '(7,-1.28,"2026-01-02 03:04:05.006+00",00010203-0405-0607-0809-0a0b0c0d0e0f,'
        '"1 year 2 mons 3 days 00:00:00.5","(1,)","{""(2,b)""}",5,1970-01-02,)'
    )
    db.run(f"INSERT INTO {t} SELECT * FROM {t}")
    first, second = (from_avro(schema, message.value()) for message in kafka.consume(topic))
    assert second == first


def test_debezium_event_with_its_logical_types(db, kafka, registry, framed_table):
    def named(base, name):
        return {"type": base, "connect.name": f"io.debezium.{name}"}

    variable = record("Decimal", scale="int", value="bytes") | named("record", "data.VariableScaleDecimal")
    row = record(
        "Value",
        id="int",
        n=["null", variable],
        day=named("int", "time.Date"),
        at=named("long", "time.MicroTimestamp"),
        doc=named("string", "data.Json"),
    )
    schema = record(before=["null", row], after=["null", "Value"], source=record("Source"), op="string")
    value = {"id": 1, "n": {"scale": 3, "value": b"\x04\xd2"}, "day": 1, "at": 1, "doc": '{"a": 1}'}
    events = [{"before": None, "after": value, "op": "c"}, {"before": value, "after": None, "op": "d"}]
    schema_id = registry.add("s", schema)
    topic = kafka.topic(1, [*(framed(schema_id, to_avro(schema, e | {"source": {}})) for e in events), None])
    columns = "__op text, id int, n numeric, day date, at timestamp, doc jsonb"
    t = framed_table(columns, topic, format="avro", envelope="debezium")
    expected = (1, Decimal("1.234"), dt.date(1970, 1, 2), dt.datetime(1970, 1, 1, 0, 0, 0, 1), {"a": 1})
    assert db.rows(f"SELECT * FROM {t} ORDER BY 1") == [("c", *expected), ("d", *expected)]


def test_hostile_messages_are_bad_whichever_columns_are_used(db, kafka, registry, framed_table):
    bomb = record("B0", a="null", b="null")
    for level in range(1, 30):
        bomb = record(f"B{level}", a=bomb, b=f"B{level - 1}")
    nulls = record(a={"type": "array", "items": "null"})
    cases = [
        (record(a="string"), varint(2**62), "runs past the end"),
        (record(a="bytes"), b"\1", "negative"),
        (record(a="string"), b"\2\xff", "UTF-8"),
        (record(a="long"), b"\xff" * 11, "more than 64 bits"),
        (record(a="int"), varint(2**40), "more than 32 bits"),
        (record(a="int"), b"", "cut short"),
        (record(a="int"), b"\0\0", "left over"),
        (record(a=["null", "int"]), b"\4", "no branch 2"),
        (nulls, varint(2**62) + b"\0", "too many values"),
        (nulls, varint(2**19) * 1000 + b"\0", "too many values"),
        (record(a=bomb), b"", "too many values"),
        (record(a=["null", "Row"]), b"\2" * 100_000 + b"\0", "nested more than 1000"),
        (record(a="Row"), b"", "nested more than 1000"),
        ('"string"', b"\0", "not a record"),
    ]
    topic = kafka.topic(1, [framed(registry.add("s", schema), body) for schema, body, _ in cases])
    for used in ("a jsonb, b int", "other int, b int"):
        t = framed_table(f"{used}, __error text, __offset bigint", topic, format="avro", error_action="keep")
        errors = db.column(f"SELECT __error FROM {t} ORDER BY __offset")
        for error, (_, _, reason) in zip(errors, cases, strict=True):
            assert reason in error


def test_missing_fields_take_their_defaults(db, kafka, table):
    schema = record(a="int", b=["null", "int"], c="bytes", d={"type": "array", "items": "long"})
    schema["fields"][2]["default"] = "\u00ff\u0000"
    schema["fields"][3]["default"] = [1]
    topic = kafka.topic(1)
    db.run(f"INSERT INTO {table('a int', topic, format='avro', avro_schema=json.dumps(schema))} VALUES (1)")
    assert from_avro(schema, kafka.consume(topic)[0].value()) == {"a": 1, "b": None, "c": b"\xff\0", "d": [1]}


def test_what_would_not_read_back_equal_is_refused(db, kafka, table):
    millis = logical("long", "timestamp-millis")
    money = logical("bytes", "decimal", precision=4, scale=2)
    topic = kafka.topic(1)
    for field, column, value, reason in [
        ("int", "a bigint", 2**31, '2147483648 does not fit field "a" of type int'),
        ("int", "a int", None, "null does not fit"),
        ("long", "a numeric", "1.5", "1.5 does not fit"),
        ("double", "a bigint", 2**53 + 1, "9007199254740993 does not fit"),
        ("double", "a bigint", 2**63 - 1, "9223372036854775807 does not fit"),
        ("float", "a int", 2**24 + 1, "16777217 does not fit"),
        (money, "a numeric", "1.234", "decimal(4, 2)"),
        (money, "a numeric", "100", "decimal(4, 2)"),
        (["null", millis], "a timestamptz", "2026-01-01 00:00:00.0001+00", "timestamp-millis"),
        (millis, "a timestamptz OPTIONS (epoch 's')", "2026-01-01", "epoch option"),
        ({"type": "enum", "name": "E", "symbols": ["X"]}, "a text", "Y", '"Y" does not fit'),
        (["null", "int"], "b int", 1, 'no field "b"'),
        ("int", "b int", None, '"a" has no value and no default'),
    ]:
        t = table(column, topic, format="avro", avro_schema=json.dumps(record(a=field)))
        assert reason in db.error(f"INSERT INTO {t} VALUES (%s)", value)
    assert kafka.ends(topic) == [0]


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ("{", "is not valid"),
        (json.dumps(record(a="Missing")), 'type "Missing" is not defined'),
        (json.dumps(record(a=logical("bytes", "decimal", precision=4, scale=-1))), "scale"),
    ],
)
def test_a_bad_schema_fails_at_create(db, server, schema, reason):
    ddl = f"CREATE FOREIGN TABLE t (a int) SERVER {server} OPTIONS (topic 't', format 'avro', avro_schema %s)"
    assert reason in db.error(ddl, schema)


def bare(table, columns, topic, schema, **options):
    return table(columns, topic, format="avro", avro_schema=json.dumps(schema), **options)


CARD = record("shop.Card", number="string", cash="int")
BANK = record("shop.Bank", number="string")
PAYMENT = ["null", CARD, BANK, "string", logical("long", "timestamp-millis")]
PAYMENTS = [
    ("shop.Card", {"number": "1", "cash": 5}),
    ("shop.Bank", {"number": "2"}),
    "3",
    dt.datetime(2026, 1, 2, tzinfo=dt.UTC),
    None,
]


@pytest.mark.parametrize("prefix", ["$", "$.pay[0]"])
def test_paths_name_branches_in_both_directions(db, kafka, table, prefix):
    schema = PAYMENT if prefix == "$" else record(pay={"type": "array", "items": PAYMENT})
    messages = [to_avro(schema, p if prefix == "$" else {"pay": [p]}) for p in PAYMENTS]
    columns = f"""card text OPTIONS (path '{prefix}.Card.number'),
        cash int OPTIONS (path '{prefix}.Card.cash'),
        bank jsonb OPTIONS (path '{prefix}["shop.Bank"]'), note text OPTIONS (path '{prefix}.string'),
        at timestamptz OPTIONS (path '{prefix}.long'), __offset bigint"""
    source, target = kafka.topic(1, messages), kafka.topic(1)
    t, copy = bare(table, columns, source, schema), bare(table, columns, target, schema)
    assert db.rows(f"SELECT card, cash, bank, note, at FROM {t} ORDER BY __offset") == [
        ("1", 5, None, None, None),
        (None, None, {"number": "2"}, None, None),
        (None, None, None, "3", None),
        (None, None, None, None, PAYMENTS[3]),
        (None, None, None, None, None),
    ]
    assert db.warnings == []
    db.run(f"INSERT INTO {copy} SELECT * FROM {t}")
    assert sorted(message.value() for message in kafka.consume(target)) == sorted(messages)
    assert "both have a value" in db.error(f"INSERT INTO {copy} (card, note) VALUES ('1', '3')")


def test_a_key_is_never_taken_for_a_branch(db, kafka, table):
    schema = record(
        pay=[CARD, BANK, record("cash", n="int")],
        tags=["null", {"type": "map", "values": "int"}],
        doc=["null", {"type": "string", "connect.name": "io.debezium.data.Json"}],
    )
    rows = [
        {"pay": PAYMENTS[0], "tags": {"map": 1}, "doc": '{"string": 2}'},
        {"pay": ("cash", {"n": 9}), "tags": {"k": 1}, "doc": "7"},
    ]
    paths = ["pay.number", "pay.cash", "tags.map", "doc.string"]
    columns = ", ".join(f"c{n} text OPTIONS (path '$.{path}')" for n, path in enumerate(paths))
    t = bare(table, columns, kafka.topic(1, [to_avro(schema, row) for row in rows]), schema)
    assert db.rows(f"SELECT * FROM {t} ORDER BY 1") == [("1", "5", "1", "2"), (None,) * 4]


def test_the_branch_of_a_top_level_union_is_told(db, kafka, table):
    topic = kafka.topic(1, [to_avro(PAYMENT, p) for p in PAYMENTS[:2]])
    t = bare(table, "number text, \"Card\" text, name text OPTIONS (origin 'schema')", topic, PAYMENT)
    assert db.rows(f"SELECT * FROM {t} ORDER BY 1") == [("1", None, "shop.Card"), ("2", None, "shop.Bank")]


@pytest.mark.parametrize(
    ("schema", "column", "value"),
    [
        ("string", "note text", "é"),
        (["null", "long"], "n bigint OPTIONS (path '$')", 2**40),
        (["null", "long"], "n bigint", None),
        (logical("int", "date"), "day date", dt.date(2026, 1, 2)),
        ({"type": "array", "items": "int"}, "ns int[]", [1, 2]),
        ({"type": "array", "items": record(a="int")}, "doc jsonb OPTIONS (path '$')", [{"a": 1}]),
        ({"type": "map", "values": "int"}, "doc jsonb OPTIONS (path '$')", {"a": 1}),
    ],
)
def test_a_message_that_is_one_value(db, kafka, table, schema, column, value):
    topic = kafka.topic(1, [to_avro(schema, value)])
    t = bare(table, f"{column}, __partition int", topic, schema)
    assert db.rows(f"SELECT * FROM {t}") == [(value, 0)]
    assert db.value(f"SELECT count(*) FROM {t}") == 1
    assert db.warnings == []
    db.run(f"INSERT INTO {t} SELECT * FROM {t}")
    assert from_avro(schema, kafka.consume(topic)[1].value()) == value


def test_one_value_among_records(db, kafka, registry, framed_table):
    values = [(record(a="int"), {"a": 1}), ({"type": "string"}, "x")]
    topic = kafka.topic(1, [framed(registry.add("s", s), to_avro(s, value)) for s, value in values])
    t = framed_table("a int, value text", topic, format="avro")
    assert db.rows(f"SELECT * FROM {t} ORDER BY 1") == [(1, None), (None, "x")]
    server = db.value(
        "SELECT srvname FROM pg_foreign_server s JOIN pg_foreign_table ON s.oid = ftserver"
        " WHERE ftrelid = %s::regclass",
        t,
    )
    db.run(db.value("SELECT kafka.infer_table(%s, %s)", server, topic))
    assert db.rows(f"SELECT a, value FROM {topic} ORDER BY 1") == [(1, None), (None, "x")]
    error = db.error(f"SELECT count(*) FROM {framed_table('a int, b text', topic, format='avro')}")
    assert "of type string, and not a record" in error
    assert "path '$'" in error
