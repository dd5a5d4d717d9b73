"""avro_reader_schema, checked against fastavro's schema resolution."""

import datetime as dt
import io
import itertools
import json
import random
from decimal import Decimal

import fastavro
import pytest
from fastavro.read import SchemaResolutionError

from support.client import Message
from support.registry import framed
from support.schemas import container, logical, record, single_object, to_avro

PROMOTIONS = {"int": ["long", "double"], "long": ["double"], "float": ["double"], "bytes": ["string"]}
SAMPLES = {
    "int": -3,
    "long": 2**40,
    "float": 0.5,
    "double": 1.25,
    "boolean": True,
    "string": "é",
    "bytes": b"b",
}


class Evolution:
    """Each method gives a writer's type, a reader's that evolved from it, and a maker of values."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = (f"n{number}" for number in itertools.count())

    def chance(self, share):
        return self.random.random() < share

    def renamed(self, old):
        return (
            old | {"name": next(self.names), "aliases": ["unused", old["name"]]} if self.chance(0.3) else old
        )

    def scalar(self):
        kind = self.random.choice([*SAMPLES])
        return kind, self.random.choice([kind, *PROMOTIONS.get(kind, [])]), lambda: SAMPLES[kind]

    def enum(self):
        old = {"type": "enum", "name": next(self.names), "symbols": list("ABCD")}
        symbols = self.random.sample("ABCDE", 4)
        new = self.renamed(old) | {"symbols": symbols} | ({"default": symbols[0]} if self.chance(0.8) else {})
        return old, new, lambda: self.random.choice("ABCD")

    def added_field(self):
        kind, default = self.random.choice(
            [
                ("long", 7),
                ("double", 2),
                ("string", 'a"é'),
                (["null", "int"], None),
                (["string", "null"], "s"),
                ({"type": "array", "items": "int"}, [1, 2]),
                ({"type": "map", "values": "boolean"}, {"k": False}),
                ({"type": "enum", "name": next(self.names), "symbols": ["X", "Y"]}, "Y"),
                (record(next(self.names), x="int", y=["null", "string"]), {"x": 1, "y": None}),
            ]
        )
        return {"name": next(self.names), "type": kind} | ({"default": default} if self.chance(0.97) else {})

    def record(self, depth):
        fields = {next(self.names): self.any(depth + 1) for _ in range(self.random.randint(1, 4))}
        old = record(next(self.names), **{name: field[0] for name, field in fields.items()})
        new = [self.renamed({"name": name, "type": field[1]}) for name, field in fields.items()]
        new += [self.added_field() for _ in range(self.random.randrange(3))]
        self.random.shuffle(new)
        return old, self.renamed(old) | {"fields": new}, lambda: {name: f[2]() for name, f in fields.items()}

    def plain(self, depth):
        kind = self.random.randrange(7 if depth < 3 else 4)
        if kind < 4:
            return self.scalar() if kind else self.enum()
        if kind == 4:
            return self.record(depth)
        old, new, make = self.any(depth + 1)
        if kind == 5:
            return *({"type": "array", "items": t} for t in (old, new)), lambda: [make(), make()]
        return *({"type": "map", "values": t} for t in (old, new)), lambda: {"k": make()}

    def any(self, depth):
        old, new, make = self.plain(depth)
        if self.chance(0.5):
            return old, self.random.sample([new, "null"], 2) if self.chance(0.3) else new, make
        other = record(next(self.names), **{next(self.names): "null"})
        branches = self.random.sample([new, "null", other], 3)
        return (
            ["null", old],
            new if self.chance(0.1) else branches,
            lambda: None if self.chance(0.2) else make(),
        )


def resolved(writer, reader, data):
    try:
        value = fastavro.schemaless_reader(io.BytesIO(data), writer, reader)
    except SchemaResolutionError:
        return None
    return json.loads(json.dumps(value, default=lambda data: "\\x" + data.hex()))


def test_random_evolutions_resolve_as_in_fastavro(db, kafka, table):
    cases, messages = [], []
    for seed in range(80):
        writer, reader, make = Evolution(seed).record(0)
        values = [make() for _ in range(5)]
        messages += [container(writer, [value]) for value in values]
        cases.append((reader, [resolved(writer, reader, to_avro(writer, value)) for value in values]))
    topic = kafka.topic(1, messages)
    columns = "doc jsonb OPTIONS (path '$'), __error text, __offset bigint"
    for seed, (reader, expected) in enumerate(cases):
        t = table(columns, topic, format="avro", avro_reader_schema=json.dumps(reader), error_action="keep")
        found = db.rows(f"SELECT doc, __error FROM {t} WHERE __offset BETWEEN {5 * seed} AND {5 * seed + 4}")
        assert [doc for doc, _ in found] == expected, (seed, found)
    assert 20 < sum(expected.count(None) for _, expected in cases) < 150


OLD = record("Order", id="int", amount="int", note="string")
NEW = record("Sale", id="long", qty="int", unit="string") | {"aliases": ["Order"]}
NEW["fields"][1]["aliases"] = ["amount"]
NEW["fields"][2]["default"] = "kg"
ORDER = {"id": 1, "amount": 5, "note": "n"}


def test_it_applies_to_every_framing_and_not_to_keys(db, kafka, registry, table, framed_table):
    data, key = to_avro(OLD, ORDER), record("Key", amount="int")
    options = {"format": "avro", "avro_reader_schema": json.dumps(NEW)}
    columns = "qty int, unit text, note text, name text OPTIONS (origin 'schema')"
    topic = kafka.topic(1, [data, single_object(OLD, ORDER), container(OLD, [ORDER])])
    t = table(columns, topic, avro_schema=json.dumps(OLD), **options)
    assert db.rows(f"SELECT * FROM {t}") == [(5, "kg", "n", "Order")] * 3

    message = Message(framed(registry.add("v", OLD), data), key=framed(registry.add("k", key), b"\x12"))
    topic = kafka.topic(1, [message])
    t = framed_table(f"{columns}, amount int OPTIONS (origin 'key')", topic, **options)
    assert db.rows(f"SELECT * FROM {t}") == [(5, "kg", "n", "Order", 9)]
    assert "cannot write to a table with avro_reader_schema" in db.error(f"INSERT INTO {t} (qty) VALUES (1)")


def test_logical_types_are_the_writers_and_defaults_the_readers(db, kafka, table):
    money = logical("bytes", "decimal", precision=5, scale=2)
    writer = record(at=logical("long", "timestamp-millis"))
    reader = record(
        at=logical("long", "timestamp-micros"), day=logical("int", "date"), fee=money, raw=["bytes", "string"]
    )
    for field, default in zip(reader["fields"][1:], (1, "\u00ff", "\u00fe"), strict=True):
        field["default"] = default
    at = dt.datetime(2026, 1, 2, tzinfo=dt.UTC)
    topic = kafka.topic(1, [container(writer, [{"at": at}])])
    t = table(
        "at timestamptz, day date, fee numeric, raw bytea",
        topic,
        format="avro",
        avro_reader_schema=json.dumps(reader),
    )
    assert db.rows(f"SELECT * FROM {t}") == [(at, dt.date(1970, 1, 2), Decimal("-0.01"), b"\xfe")]


def test_a_recursive_type_and_the_readers_name_for_a_branch(db, kafka, table):
    writer = record("Old", n="int", next=["null", "Old"], pay=record("Card", x="int"))
    plastic = record("Plastic", x="int") | {"aliases": ["Card"]}
    reader = record("New", m="int", next=["null", "New"], pay=["string", plastic]) | {"aliases": ["Old"]}
    reader["fields"][0]["aliases"] = ["n"]
    value = {"n": 1, "next": {"n": 2, "next": None, "pay": {"x": 4}}, "pay": {"x": 3}}
    columns = "a int OPTIONS (path '$.next.New.m'), b int OPTIONS (path '$.pay.Plastic.x')"
    t = table(
        columns,
        kafka.topic(1, [container(writer, [value])]),
        format="avro",
        avro_reader_schema=json.dumps(reader),
    )
    assert db.rows(f"SELECT * FROM {t}") == [(2, 3)]


@pytest.mark.parametrize(
    ("reader", "reason"),
    [
        (record("Order", id="string"), 'int in field "id"'),
        (record("Order", unit="string"), 'no field "unit"'),
        (record("Other", id="int"), "Order"),
        (
            record("Order") | {"fields": [{"name": "n", "type": "int", "default": "x"}]},
            'default for field "n"',
        ),
    ],
)
def test_what_cannot_be_resolved_is_bad_whichever_columns_are_used(db, kafka, table, reader, reason):
    t = table(
        "note text",
        kafka.topic(1, [container(OLD, [ORDER])]),
        format="avro",
        avro_reader_schema=json.dumps(reader),
    )
    error = db.error(f"SELECT count(*) FROM {t}")
    assert reason in error
    assert "Give avro_reader_schema" in error


def test_a_bad_option_fails_at_create(table):
    with pytest.raises(Exception, match='"avro_reader_schema" is not valid'):
        table("a int", "t", format="avro", avro_reader_schema="{")
    with pytest.raises(Exception, match="needs format 'avro'"):
        table("a int", "t", avro_reader_schema='"int"')


def test_defaults_that_multiply_are_refused(db, kafka, table):
    reader = record("R0")
    for level in range(1, 26):
        reader = record(f"R{level}", a=reader, b=f"R{level - 1}")
        for field in reader["fields"]:
            field["default"] = {}
    topic = kafka.topic(1, [container(record("R25", x="int"), [{"x": 1}])])
    t = table("x int", topic, format="avro", avro_reader_schema=json.dumps(reader))
    assert "a default has more than 1000000 values" in db.error(f"TABLE {t}")
