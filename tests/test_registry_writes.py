"""Writing by a registry's schemas: their rules, and JSON Schema."""

import json
import random

import jsonschema
import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext

from support.registry import NO_SCHEMA, framed
from support.schemas import ALL_ROWS, ALL_TYPES, record

ENCRYPT = {"name": "hide", "kind": "TRANSFORM", "mode": "WRITEREAD", "type": "ENCRYPT", "tags": ["PII"]}
CONDITION = {"name": "sane", "kind": "CONDITION", "mode": "WRITE", "type": "CEL", "expr": "true"}
ENCRYPTING = {"domainRules": [CONDITION, ENCRYPT]}
ROW = record(a="string")
SCHEMAS = {
    "avro": {"schema": ROW},
    "protobuf": {"schema": 'syntax = "proto3"; message R { string a = 1; }', "schemaType": "PROTOBUF"},
    "json": {"schema": {"type": "object"}, "schemaType": "JSON"},
}
KEY = "a text OPTIONS (origin 'key'), v int"


def refused_for_a_rule(db, kafka, framed_table, columns="a text", **options):
    topic = kafka.topic(1)
    error = db.error(f"INSERT INTO {framed_table(columns, topic, **options)} (a) VALUES ('secret')")
    return error.sqlstate == "0A000" and 'has a rule "hide"' in error and kafka.consume(topic) == []


@pytest.mark.parametrize("format", SCHEMAS)
def test_no_value_or_key_is_written_past_a_rule(db, kafka, registry, framed_table, format):
    registry.add("s", **SCHEMAS[format], ruleSet=ENCRYPTING, metadata={"tags": {"R.a": ["PII"]}})
    assert refused_for_a_rule(db, kafka, framed_table, format=format, schema_subject="s")
    assert refused_for_a_rule(db, kafka, framed_table, KEY, key_format=format, key_schema_subject="s")

    registry.default_rules = ENCRYPTING
    assert refused_for_a_rule(db, kafka, framed_table, format=format, schema_subject="new")


@pytest.mark.parametrize(
    "rules",
    [
        {"encodingRules": [ENCRYPT | {"type": "ENCRYPT_PAYLOAD"}]},
        {"migrationRules": [ENCRYPT | {"type": "JSONATA", "mode": "UPGRADE"}]},
        {"domainRules": [ENCRYPT | {"disabled": True}]},
        {"domainRules": [ENCRYPT | {"kind": "CONDITION"}]},
        {"laterRules": [{"name": "hide"}]},
    ],
)
def test_only_conditions_are_passed_over(db, kafka, registry, framed_table, rules):
    registry.add("s", ROW, ruleSet=rules)
    assert refused_for_a_rule(db, kafka, framed_table, format="avro", schema_subject="s")


def test_tags_and_conditions_alone_do_not_stop_a_write(db, kafka, registry, framed_table):
    tagged = ROW | {"fields": [{"name": "a", "type": "string", "confluent:tags": ["PII"]}]}
    registry.add("s", tagged, ruleSet={"domainRules": [CONDITION], "migrationRules": None, "enableAt": "ALL"})
    t = framed_table("a text", kafka.topic(1), format="avro", schema_subject="s")
    db.run(f"INSERT INTO {t} VALUES ('x')")
    assert db.column(f"TABLE {t}") == ["x"]


def test_a_tables_own_schema_or_a_reference_is_no_way_round(db, kafka, registry, framed_table):
    own = {"format": "avro", "avro_schema": json.dumps(ROW)}
    registry.add("s", record("p.Part", a="string"), ruleSet=ENCRYPTING)
    assert refused_for_a_rule(db, kafka, framed_table, **own, schema_subject="s")
    assert refused_for_a_rule(
        db, kafka, framed_table, KEY, key_avro_schema=json.dumps(ROW), key_schema_subject="s"
    )
    assert len(registry.schemas) == 1

    registry.add("whole", record(a="p.Part"), references=[{"subject": "s", "version": 1}])
    assert refused_for_a_rule(db, kafka, framed_table, format="avro", schema_subject="whole")

    # The node that is asked hears of the new schema late.
    late = [NO_SCHEMA] * 4
    registry.default_rules = ENCRYPTING
    registry.fault = lambda path, _: "/ids/" in path and late and late.pop()
    assert refused_for_a_rule(db, kafka, framed_table, **own, schema_subject="new")


def test_an_encrypted_field_reads_as_its_ciphertext(db, kafka, registry, framed_table):
    topic = kafka.topic(1, [framed(registry.add("s", ROW, ruleSet=ENCRYPTING), b"\x08AQID")])
    assert db.column(f"TABLE {framed_table('a text', topic, format='avro')}") == ["AQID"]


def read_json(registry, kafka, topic, field=MessageField.VALUE):
    """As Confluent's deserializer does, which also validates."""
    read = JSONDeserializer(None, schema_registry_client=SchemaRegistryClient({"url": registry.url}))
    return [read(getattr(m, field)(), SerializationContext(topic, field)) for m in kafka.consume(topic)]


def test_every_type_keeps_to_a_derived_json_schema(db, kafka, registry, framed_table):
    db.run(f"CREATE TYPE pair AS (x int, y text); CREATE TABLE everything ({ALL_TYPES})")
    db.run(f"INSERT INTO everything VALUES {ALL_ROWS}")
    topic = kafka.topic(1)
    t = framed_table(ALL_TYPES, topic, schema_subject="s")
    assert 'field "n" does not keep' in db.error(f"INSERT INTO {t} SELECT * FROM everything WHERE id = 1")

    db.run("UPDATE everything SET n = 1.5, f4 = 0.1, f8 = 1e300 WHERE id < 3")
    db.run(f"INSERT INTO {t} SELECT * FROM everything")
    query = "SELECT r::text FROM {} r ORDER BY id"
    assert db.column(query.format(t)) == db.column(query.format("everything"))
    assert sorted(row["id"] for row in read_json(registry, kafka, topic)) == [1, 2, 3]
    (entry,) = registry.schemas
    jsonschema.Draft7Validator.check_schema(json.loads(entry["schema"]))


def test_column_options_shape_a_derived_json_schema(db, kafka, registry, framed_table):
    topic = kafka.topic(1)
    columns = """at timestamptz OPTIONS (epoch 's', path '$.a["b c"]'),
        n numeric(4, 2) OPTIONS (decimal 'base64'), d date OPTIONS (time_format 'DD.MM.YYYY'),
        j jsonb OPTIONS (decode 'json')"""
    t = framed_table(columns, topic, schema_subject="s")
    db.run(f"INSERT INTO {t} VALUES ('1970-01-01 00:00:01.5+00', 0.01, '2026-01-02', '[1]')")
    assert read_json(registry, kafka, topic) == [
        {"a": {"b c": 1.5}, "n": "AQ==", "d": "02.01.2026", "j": "[1]"}
    ]


def test_a_derived_json_schema_allows_the_text_of_null_if(db, kafka, registry, framed_table):
    topic = kafka.topic(1)
    t = framed_table("n int OPTIONS (null_if 'N/A')", topic, schema_subject="s")
    db.run(f"INSERT INTO {t} VALUES (NULL)")
    assert read_json(registry, kafka, topic) == [{"n": "N/A"}]


def test_columns_take_the_case_of_a_json_schemas_properties(db, kafka, registry, framed_table):
    properties = {"orderId": {"type": "integer"}, "Note": {}, "to": {"properties": {"ZIP": {}}}}
    registry.add("s", {"properties": properties | {"doc": properties["to"]}}, schemaType="JSON")
    topic = kafka.topic(1)
    columns = """orderId numeric, note text, "Note" text, zip int OPTIONS (path '$.to.zip'), doc jsonb"""
    t = framed_table(columns, topic, schema_subject="s")
    db.run(f"""INSERT INTO {t} VALUES (1, 'a', 'b', 2, '{{"zip": 3}}')""")
    assert read_json(registry, kafka, topic) == [
        {"orderId": 1, "note": "a", "Note": "b", "to": {"ZIP": 2}, "doc": {"zip": 3}}
    ]
    assert '"orderId"' in db.error(f"INSERT INTO {t} (orderId) VALUES (0.5)")


def test_a_json_key_is_framed_only_with_its_own_subject(db, kafka, registry, framed_table):
    text = registry.add("text", {"type": "string"}, schemaType="JSON")
    for columns, options, key in [
        (KEY, {"schema_subject": "v"}, b'{"a":"k"}'),
        (KEY, {"key_schema_subject": "k"}, framed(3, b'{"a":"k"}')),
        (
            "a text OPTIONS (origin 'key', path '$'), v int",
            {"key_schema_subject": "text"},
            framed(text, b'"k"'),
        ),
    ]:
        topic = kafka.topic(1)
        t = framed_table(columns, topic, **options)
        db.run(f"INSERT INTO {t} VALUES ('k', 1)")
        assert kafka.consume(topic)[0].key() == key
        assert db.rows(f"TABLE {t}") == [("k", 1)]
    assert read_json(registry, kafka, topic, MessageField.KEY) == ["k"]


def test_a_null_that_the_schema_forbids_is_left_out(db, kafka, registry, framed_table):
    address = {"type": "object", "properties": {"zip": {"type": "string"}, "city": {"maxLength": 4}}}
    schema = {
        "definitions": {"address": address},
        "properties": {
            "id": {"type": "integer"},
            "note": {"type": ["string", "null"]},
            "to": {"oneOf": [{"type": "null"}, {"$ref": "#/definitions/address"}]},
        },
        "required": ["id"],
        "additionalProperties": False,
    }
    registry.add("s", schema, schemaType="JSON")
    topic = kafka.topic(1)
    columns = """id int, note text, more int,
        zip text OPTIONS (path '$.to.zip'), city text OPTIONS (path '$.to.city')"""
    t = framed_table(columns, topic, schema_subject="s")
    for values, cause in [
        ("(note) VALUES ('x')", 'field "id" has no value'),
        ("(id, more) VALUES (1, 2)", 'field "more" is not among'),
        ("(id, city) VALUES (1, 'Paris')", 'field "city" does not keep to the schema\'s "maxLength"'),
    ]:
        assert cause in db.error(f"INSERT INTO {t} {values}")
    db.run(f"INSERT INTO {t} (id, city) VALUES (1, %s)", 'ü"\n\\')
    assert read_json(registry, kafka, topic) == [{"id": 1, "note": None, "to": {"city": 'ü"\n\\'}}]


def test_json_schemas_that_cannot_be_used(db, kafka, registry, framed_table, table):
    twice = {"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}
    for n, (schema, cause) in enumerate(
        [(twice, "too many choices"), ("{", "not valid"), ("1", "not valid")]
    ):
        registry.add(str(n), schema, schemaType="JSON")
        assert cause in db.error(
            f"INSERT INTO {framed_table('a int', kafka.topic(1), schema_subject=str(n))} VALUES (1)"
        )
    assert "needs a schema registry" in db.error(
        f"INSERT INTO {table('a int', kafka.topic(1), schema_subject='s')} VALUES (1)"
    )


SCALARS = [None, True, False, 0, 1, 2.0, 2.5, -1, "", "a", 'é"', "abc"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]
BOUNDS = [
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
]


def random_value(rng, depth=2):
    if depth == 0 or rng.random() < 0.5:
        return rng.choice(SCALARS)
    members = {name: random_value(rng, depth - 1) for name in rng.sample("abc", rng.randint(0, 3))}
    return rng.choice([members, list(members.values())])


def random_schema(rng, depth=3):
    if depth == 0:
        return rng.choice([True, True, False, {"$ref": "#/definitions/short"}])

    def inner():
        return random_schema(rng, depth - 1)

    keywords = {
        "type": lambda: rng.choice([rng.choice(TYPES), rng.sample(TYPES, 4)]),
        rng.choice(["enum", "const"]): lambda: rng.sample(SCALARS, 6),
        rng.choice(BOUNDS): lambda: rng.randint(0, 2),
        "required": lambda: rng.sample("abc", 1),
        "properties": lambda: {name: inner() for name in rng.sample("abc", 2)},
        rng.choice(["items", "additionalProperties"]): inner,
        rng.choice(["allOf", "anyOf"]): lambda: [inner(), inner()],
    }
    schema = {name: keywords[name]() for name in rng.sample(sorted(keywords), 2)}
    return schema | ({"const": rng.choice(SCALARS)} if "const" in schema else {})


def test_random_json_schemas_agree_with_a_validator(db, kafka, registry, framed_table):
    rng = random.Random(1)
    t = framed_table("a jsonb", kafka.topic(1), schema_subject="s")
    verdicts = []
    for _ in range(25):
        schema = {
            "definitions": {"short": {"maxLength": 1}},
            "properties": {"a": {"items": random_schema(rng)}},
        }
        registry.add("s", schema, schemaType="JSON")
        is_valid = jsonschema.Draft7Validator(schema).is_valid
        values = [random_value(rng) for _ in range(40)]
        bad = [value for value in values if not is_valid({"a": [value]})]
        good = [value for value in values if is_valid({"a": [value]})]
        db.run(f"INSERT INTO {t} VALUES (%s)", json.dumps(good))
        for value in rng.sample(bad, min(len(bad), 3)):
            assert db.error(f"INSERT INTO {t} VALUES (%s)", json.dumps([value])).sqlstate == "22000"
        verdicts.append(bool(good and bad))
    assert sum(verdicts) > 15
