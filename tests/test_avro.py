"""Avro, checked against fastavro."""

import datetime as dt
import json
import random
import uuid
from decimal import Decimal

import pytest

from support.registry import framed
from support.schemas import exact_json, from_avro, logical, record, to_avro, varint

UTC = dt.UTC


def same(value):
    return value


def from_hex(text):
    return bytes.fromhex(text.removeprefix("\\x"))


class RandomTypes:
    """A type is its schema, a maker of values, and what turns our JSON back into such a value."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"n{number}" for number in range(10**6))

    def text(self):
        return "".join(self.random.choices('ab"\\\n é€😀', k=self.random.choice([0, 3, 200])))

    def integer(self, bits):
        width = self.random.randrange(bits)
        return self.random.choice([-(2 ** (bits - 1)), self.random.randrange(-(2**width), 2**width)])

    def moment(self, step, zone):
        micros = self.random.randrange(-(10**15), 10**16) // step * step
        return dt.datetime(1970, 1, 1, tzinfo=zone) + dt.timedelta(microseconds=micros)

    def decimal(self, base):
        scale = self.random.randrange(10)
        schema = base | {"logicalType": "decimal", "precision": 20, "scale": scale}
        return schema, lambda: Decimal(self.integer(64)).scaleb(-scale), Decimal

    def scalar(self):
        r, name, moment = self.random, next(self.names), dt.datetime.fromisoformat
        return r.choice(
            [
                ("boolean", lambda: r.random() < 0.5, same),
                ("int", lambda: self.integer(32), same),
                ("long", lambda: self.integer(64), same),
                ("float", lambda: r.randrange(-999, 999) / 8, float),
                ("double", lambda: r.uniform(-1, 1) * 10.0 ** r.randrange(-30, 30), float),
                ("string", self.text, same),
                ("bytes", lambda: r.randbytes(r.randrange(5)), from_hex),
                ({"type": "fixed", "name": name, "size": 3}, lambda: r.randbytes(3), from_hex),
                ({"type": "enum", "name": name, "symbols": list("ABC")}, lambda: r.choice("ABC"), same),
                self.decimal({"type": "bytes"}),
                self.decimal({"type": "fixed", "name": name, "size": 10}),
                (logical("string", "uuid"), lambda: uuid.UUID(int=r.getrandbits(128)), uuid.UUID),
                (logical("int", "date"), lambda: self.moment(1, None).date(), dt.date.fromisoformat),
                (
                    logical("int", "time-millis"),
                    lambda: self.moment(1000, None).time(),
                    dt.time.fromisoformat,
                ),
                (logical("long", "time-micros"), lambda: self.moment(1, None).time(), dt.time.fromisoformat),
                (logical("long", "timestamp-millis"), lambda: self.moment(1000, UTC), moment),
                (logical("long", "timestamp-micros"), lambda: self.moment(1, UTC), moment),
                (logical("long", "local-timestamp-micros"), lambda: self.moment(1, None), moment),
            ]
        )

    def record(self, depth):
        fields = {
            next(self.names): self.nullable(depth + 1) for _ in range(self.random.randint(3 - depth, 8))
        }
        return (
            record(next(self.names), **{name: field[0] for name, field in fields.items()}),
            lambda: {name: field[1]() for name, field in fields.items()},
            lambda doc: {name: fields[name][2](value) for name, value in doc.items()},
        )

    def plain(self, depth):
        kind = self.random.randrange(7) if depth < 3 else 6
        if kind > 2:
            return self.scalar()
        if kind == 2:
            return self.record(depth)
        schema, make, parse = self.nullable(depth + 1)
        if kind == 1:
            return (
                {"type": "array", "items": schema},
                lambda: [make() for _ in range(self.random.randrange(4))],
                lambda doc: [parse(item) for item in doc],
            )
        return (
            {"type": "map", "values": schema},
            lambda: {self.text(): make() for _ in range(self.random.randrange(4))},
            lambda doc: {key: parse(item) for key, item in doc.items()},
        )

    def nullable(self, depth):
        r = self.random
        if r.random() < 0.1:
            return (
                r.sample(["null", "long", "string", "boolean"], 4),
                lambda: r.choice([None, 7, "7", True]),
                same,
            )
        schema, make, parse = self.plain(depth)
        if r.random() < 0.6:
            return schema, make, parse
        return (
            r.sample(["null", schema], 2),
            lambda: None if r.random() < 0.3 else make(),
            lambda doc: None if doc is None else parse(doc),
        )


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
        "at": dt.datetime(2026, 1, 2, 3, 4, 5, 6000, UTC),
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
    for used in ("a jsonb", "other int"):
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
        ('"int"', "to describe a record"),
    ],
)
def test_a_bad_schema_fails_at_create(db, server, schema, reason):
    ddl = f"CREATE FOREIGN TABLE t (a int) SERVER {server} OPTIONS (topic 't', format 'avro', avro_schema %s)"
    assert reason in db.error(ddl, schema)
