"""Protobuf, checked against Google's."""

import base64
import importlib
import random
from decimal import Decimal

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field

from support.registry import framed
from support.schemas import ProtoFile, exact_json, varint

INTEGERS = [
    "int32",
    "int64",
    "uint32",
    "uint64",
    "sint32",
    "sint64",
    "fixed32",
    "fixed64",
    "sfixed32",
    "sfixed64",
]
SCALARS = [*INTEGERS, "bool", "string", "bytes", "float", "double", "Colour"]
HEADS = ['syntax = "proto2";', 'syntax = "proto3";', 'edition = "2023";']
LABELS = [["optional", "repeated"], ["", "optional", "repeated"], ["", "repeated"]]


def random_field(r, dialect, number, types):
    kind, label = r.choice(types), r.choice(LABELS[dialect])
    if r.random() < 0.15:
        return f"map<{r.choice([*INTEGERS, 'bool', 'string'])}, {kind}> f{number} = {number};"
    if r.random() < 0.15:
        return f"oneof o{number} {{ {kind} f{number} = {number}; string g{number} = {number + 1}; }}"
    if dialect == 0 and r.random() < 0.1:
        return f"{label} group G{number} = {number} {{ optional {kind} inner = 1; }}"
    option = ""
    if dialect < 2 and label == "repeated" and kind in INTEGERS:
        option = r.choice(["", "[packed = true]", "[deprecated = true, packed = false]"])
    elif dialect == 2 and kind not in SCALARS:
        option = r.choice(["", "[features.message_encoding = DELIMITED]"])
    elif dialect == 2 and not label:
        option = r.choice(["", "[features.field_presence = IMPLICIT]"])
    return f"{label} {kind} f{number} = {number} {option}; // a comment; {{"


def random_file(r):
    dialect = r.randrange(3)
    types = [*SCALARS, *["Row", "Part", ".a.b.Part"] * 2]
    lines = [HEADS[dialect], "package a.b;"]
    for name in ("Row", "Part"):
        numbers = r.sample([*range(1, 30, 2), 5001, 2**29 - 3], r.randint(4, 9))
        lines += [f"message {name} {{ /* }} */", *(random_field(r, dialect, n, types) for n in numbers), "}"]
    return ProtoFile("\n".join([*lines, "enum Colour { NONE = 0; RED = 0x10; DARK = -1; }"]))


def random_scalar(r, field):
    bits = r.choice([3, 31])
    return {
        Field.CPPTYPE_INT32: r.randrange(-(2**bits), 2**bits),
        Field.CPPTYPE_INT64: r.randrange(-(2 ** (2 * bits + 1)), 2 ** (2 * bits + 1)),
        Field.CPPTYPE_UINT32: r.getrandbits(bits + 1),
        Field.CPPTYPE_UINT64: r.getrandbits(2 * bits + 2),
        Field.CPPTYPE_DOUBLE: r.uniform(-1, 1) * 10.0 ** r.randrange(-30, 30),
        Field.CPPTYPE_FLOAT: r.randrange(-999, 999) / 8,
        Field.CPPTYPE_BOOL: r.random() < 0.5,
        Field.CPPTYPE_ENUM: r.choice([0, 16, -1]),
        Field.CPPTYPE_STRING: r.randbytes(bits)
        if field.type == Field.TYPE_BYTES
        else 'é"' * r.choice([0, 1, 90]),
    }[field.cpp_type]


def map_parts(field):
    is_map = field.message_type and field.message_type.GetOptions().map_entry
    return field.message_type.fields if is_map else None


def fill(r, message, depth=0):
    message.SetInParent()
    for field in message.DESCRIPTOR.fields:
        target = getattr(message, field.name)
        for _ in range(r.randrange(4 - depth)):
            if parts := map_parts(field):
                key = random_scalar(r, parts[0])
                if parts[1].message_type:
                    fill(r, target[key], depth + 1)
                else:
                    target[key] = random_scalar(r, parts[1])
            elif field.message_type:
                fill(r, target.add() if field.is_repeated else target, depth + 1)
            elif field.is_repeated:
                target.append(random_scalar(r, field))
            else:
                setattr(message, field.name, random_scalar(r, field))
    return message


def value_json(field, value):
    if field.message_type:
        return message_json(value)
    if field.enum_type:
        return field.enum_type.values_by_number[value].name
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    return Decimal(repr(value)) if isinstance(value, float) else value


def message_json(message):
    doc = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if parts := map_parts(field):
            doc[field.name] = {str(key).lower(): value_json(parts[1], value[key]) for key in value}
        elif field.is_repeated:
            doc[field.name] = [value_json(field, item) for item in value]
        elif not field.has_presence or message.HasField(field.name):
            doc[field.name] = value_json(field, value)
    return doc


def test_random_schemas_read_as_google_reads_them(db, kafka, registry, framed_table):
    messages, expected = [], []
    for seed in range(60):
        r = random.Random(seed)
        file = random_file(r)
        row = file["a.b.Row"]
        for spelling in (file.text, file.descriptor):
            schema_id = registry.add(f"s{seed}", spelling, schemaType="PROTOBUF")
            one, other = (fill(r, row()).SerializeToString() for _ in range(2))
            # Two messages in a row are one, merged.
            for data in (one, one + other, b""):
                messages.append(framed(schema_id, b"\0" + data))
                expected.append(
                    dict.fromkeys(row.DESCRIPTOR.fields_by_name) | message_json(row.FromString(data))
                )
    topic = kafka.topic(1, messages)
    t = framed_table("doc jsonb OPTIONS (path '$'), __offset bigint", topic, format="protobuf")
    docs = db.column(f"SELECT doc::text FROM {t} ORDER BY __offset")
    for doc, value in zip(docs, expected, strict=True):
        assert exact_json(doc) == value
    assert db.value(f"SELECT count(*) FROM {t}") == len(messages)


def test_random_schemas_are_written_as_google_reads_them(db, kafka, table):
    source, target, expected = kafka.topic(1), kafka.topic(1), []
    for seed in range(15):
        r = random.Random(seed)
        file = random_file(r)
        rows = [fill(r, file["a.b.Row"]()) for _ in range(8)]
        kafka.produce(source, [row.SerializeToString() for row in rows])
        columns = "".join(f"{name} jsonb, " for name in rows[0].DESCRIPTOR.fields_by_name)
        options = {"format": "protobuf", "protobuf_descriptor": file.descriptor_set}
        reader = table(columns + "__offset bigint", source, **options)
        writer = table(columns + "__key text", target, **options)
        db.run(f"INSERT INTO {writer} SELECT * FROM {reader} WHERE __offset >= {len(expected)}")
        expected += rows
    written = sorted(kafka.consume(target), key=lambda message: int(message.key()))
    for message, row in zip(written, expected, strict=True):
        assert type(row).FromString(message.value()) == row


def test_well_known_types(db, kafka, registry, framed_table):
    imports = (
        "protobuf/timestamp protobuf/duration protobuf/wrappers protobuf/struct type/date type/timeofday"
    )
    file = ProtoFile(
        'syntax = "proto3";'
        + "".join(f'import "google/{name}.proto";' for name in imports.split())
        + """message Row {
            google.protobuf.Timestamp at = 1; google.protobuf.Duration span = 2;
            google.protobuf.Int64Value zero = 3; google.protobuf.StringValue unset = 4;
            google.protobuf.Struct doc = 5; google.type.Date day = 6; google.type.TimeOfDay clock = 7;
        }"""
    )
    row = file["Row"](
        at={"seconds": -1, "nanos": 5000},
        span={"seconds": -90, "nanos": -500_000_000},
        zero={},
        day={"year": 2024, "month": 2, "day": 29},
        clock={"hours": 1, "minutes": 2, "seconds": 3},
    )
    row.doc.update({"a": [1.5, None, {"b": True}], "c": "d"})
    topic = kafka.topic(1)
    schema_id = registry.add(f"{topic}-value", file.text, schemaType="PROTOBUF")
    kafka.produce(topic, [framed(schema_id, b"\0" + row.SerializeToString())])
    columns = "at timestamptz, span interval, zero bigint, unset text, doc jsonb, day date, clock time"
    t = framed_table(columns, topic, format="protobuf")
    assert db.value(f"SELECT r::text FROM {t} r") == (
        '("1969-12-31 23:59:59.000005+00",-00:01:30.5,0,,'
        '"{""a"": [1.5, null, {""b"": true}], ""c"": ""d""}",2024-02-29,01:02:03)'
    )
    db.run(f"INSERT INTO {t} SELECT * FROM {t}")
    assert file["Row"].FromString(kafka.consume(topic)[1].value()[6:]) == row


COMMON_FILES = [
    *(
        f"google.type.{name}"
        for name in [
            "calendar_period",
            "color",
            "datetime",
            "dayofweek",
            "expr",
            "fraction",
            "interval",
            "latlng",
            "localized_text",
            "money",
            "month",
            "phone_number",
            "postal_address",
            "quaternion",
        ]
    ),
    *(f"google.protobuf.{name}" for name in ("api", "source_context", "type")),
]


def test_built_in_types_read_as_googles_own_definitions_do(db, kafka, registry, table, framed_table):
    files = [importlib.import_module(f"{name}_pb2").DESCRIPTOR for name in COMMON_FILES]
    types = [
        t for file in files for t in (*file.message_types_by_name.values(), *file.enum_types_by_name.values())
    ]
    file = ProtoFile(
        'syntax = "proto3";'
        + "".join(f'import "{file.name}";' for file in files)
        + "message Row {"
        + "".join(f"repeated {t.full_name} f{n} = {n};" for n, t in enumerate(types, 1))
        + "}"
    )

    def fill_all(message, number):
        """Sets every field; as the number grows, each of a oneof and of an enum gets its turn."""
        fields = [*message.DESCRIPTOR.fields]
        for field in fields[::-1] if number % 2 else fields:
            target = getattr(message, field.name)
            if field.message_type:
                fill_all(target.add() if field.is_repeated else target, number)
                continue
            value = {Field.TYPE_STRING: field.name, Field.TYPE_BYTES: b"b", Field.TYPE_BOOL: True}.get(
                field.type, number if field.enum_type else field.number
            )
            target.append(value) if field.is_repeated else setattr(message, field.name, value)
        return message

    rows = [fill_all(file["Row"](), number).SerializeToString() for number in range(20)]
    schema_id = registry.add("s", file.text, schemaType="PROTOBUF")
    columns = "doc jsonb OPTIONS (path '$'), __offset bigint"
    built_in = framed_table(
        columns, kafka.topic(1, [framed(schema_id, b"\0" + r) for r in rows]), format="protobuf"
    )
    defined = table(columns, kafka.topic(1, rows), format="protobuf", protobuf_descriptor=file.descriptor_set)
    docs = db.column(f"SELECT doc FROM {built_in} ORDER BY __offset")
    assert docs == db.column(f"SELECT doc FROM {defined} ORDER BY __offset")
    assert docs[12][f"f{[t.name for t in types].index('Month') + 1}"] == ["DECEMBER"]


def test_a_schemas_own_common_type_wins(db, kafka, registry, framed_table):
    text = """syntax = "proto3"; message Row { google.type.Color c = 1; } package google.type;
        message Color { string name = 1; }"""
    schema_id = registry.add("s", text, schemaType="PROTOBUF")
    topic = kafka.topic(1, [framed(schema_id, b"\0\x0a\5\x0a\3red")])
    t = framed_table("c jsonb, name text OPTIONS (origin 'schema')", topic, format="protobuf")
    assert db.rows(f"SELECT * FROM {t}") == [({"name": "red"}, "google.type.Row")]


def test_an_enum_is_its_name_or_its_number(db, kafka, table):
    file = ProtoFile(
        'syntax = "proto3"; message Row { E a = 1; repeated E r = 2; }'
        " enum E { NONE = 0; RED = 70000; DARK = -1; }"
    )
    rows = [file["Row"](a=-1, r=[70000, 0, 5]), file["Row"]()]
    topic = kafka.topic(1, [row.SerializeToString() for row in rows])
    options = {"format": "protobuf", "protobuf_descriptor": file.descriptor_set}
    names, numbers = table("a text, r text[]", topic, **options), table("a int, r bigint[]", topic, **options)
    assert db.rows(f"SELECT * FROM {names} ORDER BY 1") == [("DARK", ["RED", "NONE", "5"]), ("NONE", [])]
    assert db.rows(f"SELECT * FROM {numbers} ORDER BY 1") == [(-1, [70000, 0, 5]), (0, [])]
    assert "out of range" in db.error(f"SELECT * FROM {table('r smallint[]', topic, **options)}")
    db.run(f"INSERT INTO {numbers} SELECT * FROM {numbers} WHERE a < 0")
    assert file["Row"].FromString(kafka.consume(topic)[2].value()) == rows[0]


def test_text_with_all_that_does_not_bear_on_the_wire(db, kafka, registry, framed_table):
    file = ProtoFile(
        """syntax = "proto3"; import public "google/protobuf/descriptor.proto";
        option java_package = "a" "b"; option (tags) = { doc: "};" more < doc: "x" > list: [1, -2] };
        message Row {
            reserved 5, 7 to max; reserved "old"; option deprecated = true;
            int32 a = 1 [(meta) = { doc: "],", more { list: [1, 2] } }, json_name = "A"];
            oneof o { option (choice).doc = 'x'; string package = 2 [(meta).doc = "y"]; }
        }
        package p.q;
        message Meta { string doc = 1; Meta more = 2; repeated int32 list = 3; }
        extend google.protobuf.FileOptions { Meta tags = 5000; }
        extend google.protobuf.FieldOptions { Meta meta = 5000; }
        extend google.protobuf.OneofOptions { Meta choice = 5000; }
        service S { rpc Get (Row) returns (stream Row) { option deprecated = true; }
            rpc Put (Row) returns (Row); };"""
    )
    schema_id = registry.add("s", file.text, schemaType="PROTOBUF")
    topic = kafka.topic(1, [framed(schema_id, b"\0" + file["p.q.Row"](a=1, package="x").SerializeToString())])
    t = framed_table("a int, package text, name text OPTIONS (origin 'schema')", topic, format="protobuf")
    assert db.rows(f"SELECT * FROM {t}") == [(1, "x", "p.q.Row")]


def test_text_whose_names_have_other_meanings(db, kafka, registry, framed_table):
    file = ProtoFile(
        """syntax = "proto3"; message Row { map<string, Item> Item = 1; Item first = 2; Mode mode = 3; }
        message Item { string name = 1; } enum Mode { optional = 0; required = 1; repeated = 2; }"""
    )
    row = {"Item": {"k": {"name": "a"}}, "first": {"name": "b"}, "mode": "required"}
    schema_id = registry.add("s", file.text, schemaType="PROTOBUF")
    topic = kafka.topic(1, [framed(schema_id, b"\0" + file["Row"](**row).SerializeToString())])
    t = framed_table("doc jsonb OPTIONS (path '$')", topic, format="protobuf")
    assert db.value(f"TABLE {t}") == row


@pytest.mark.parametrize(("head", "label"), [('edition = "2023";', ""), ("", "optional")])
def test_features_in_braces(db, kafka, registry, framed_table, head, label):
    """The second is how Confluent's registry prints a compiled file of an edition."""
    text = """{head} option features = {{ enum_type: OPEN, field_presence: IMPLICIT }};
        message Row {{
            {label} int32 zero = 1;
            {label} int32 unset = 2 [features = {{ field_presence: EXPLICIT }}, deprecated = true];
            {label} Row inner = 3 [features = {{ message_encoding: DELIMITED }}];
        }}"""
    compiled = ProtoFile(text.format(head=HEADS[2], label=""))
    schema_id = registry.add("s", text.format(head=head, label=label), schemaType="PROTOBUF")
    rows = [compiled["Row"](), compiled["Row"](zero=1, inner={"unset": 5})]
    topic = kafka.topic(1, [framed(schema_id, b"\0" + row.SerializeToString()) for row in rows])
    t = framed_table("zero int, unset int, x int OPTIONS (path '$.inner.unset')", topic, format="protobuf")
    assert db.rows(f"TABLE {t} ORDER BY 1") == [(0, None, None), (1, None, 5)]


def test_the_prefix_names_the_message(db, kafka, registry, framed_table):
    text = """syntax = "proto3"; package p; message A { int32 a = 1; } enum E { X = 0; }
        message B { message C { string b = 1; } message D { string a = 2; } }"""
    topic = kafka.topic(1)
    schema_id = registry.add(f"{topic}-value", text, schemaType="PROTOBUF")
    kafka.produce(topic, [framed(schema_id, b"\0\x08\7"), framed(schema_id, b"\2\4")])
    t = framed_table(
        "a text, __error text", topic, format="protobuf", protobuf_message="B.D", error_action="keep"
    )
    db.run(f"INSERT INTO {t} VALUES ('x')")
    assert kafka.consume(topic)[2].value() == framed(schema_id, b"\4\2\2\x12\1x")
    rows = db.rows(f"SELECT * FROM {t} ORDER BY a")
    assert rows[:2] == [("7", None), ("x", None)]
    assert "names no message" in rows[2][1]


def test_hostile_messages_are_bad_whichever_columns_are_used(db, kafka, table):
    wide = " ".join(f"int32 w{n} = {n};" for n in range(1, 300))
    file = ProtoFile(
        f"""syntax = "proto3";
        message Row {{ Row a = 1; string s = 2; repeated Wide w = 3; repeated fixed32 f = 4; }}
        message Wide {{ {wide} }}"""
    )
    deep = b""
    for _ in range(3000):
        deep = b"\x0a" + varint(len(deep)) + deep
    cases = [
        (b"\x0a" + varint(2**62), "runs past the end"),
        (b"\x0a\2\x12\5hello", "runs past the end"),
        (b"\x0a\3\x12\1\xff", "UTF-8"),
        (b"\x22\3abc", "runs past the end"),
        (b"\x10\1", "wrong wire type"),
        (b"\0\0", "tag is not valid"),
        (b"\x2c", "group ends"),
        (b"\x2b" * 100_000, "nested more than 1000"),
        (deep, "nested more than 1000"),
        (b"\x1a\0" * 100_000, "too many values"),
    ]
    topic = kafka.topic(1, [body for body, _ in cases])
    options = {"format": "protobuf", "protobuf_descriptor": file.descriptor_set, "error_action": "keep"}
    for used in ("a jsonb, s text, w jsonb, f int[]", "other int"):
        t = table(f"{used}, __error text, __offset bigint", topic, **options)
        errors = db.column(f"SELECT __error FROM {t} ORDER BY __offset")
        for error, (_, reason) in zip(errors, cases, strict=True):
            assert reason in error


def test_a_map_entry_without_a_value_counts_its_default(db, kafka, table):
    wide = " ".join(f"int32 w{n} = {n};" for n in range(1, 300))
    file = ProtoFile(
        f'syntax = "proto3"; message Row {{ map<string, Wide> m = 1; }} message Wide {{ {wide} }}'
    )
    topic = kafka.topic(1, [b"\x0a\0" * 4000, b"\x0a\2\x12\0" * 2000])
    options = {"format": "protobuf", "protobuf_descriptor": file.descriptor_set, "error_action": "keep"}
    for used in ("m text", "other int"):
        t = table(f"{used}, __error text, __offset bigint", topic, **options)
        absent, present = db.column(f"SELECT __error FROM {t} ORDER BY __offset")
        assert "too many values" in str(absent)
        assert present is None


def test_what_would_not_read_back_equal_is_refused(db, kafka, table):
    file = ProtoFile(
        'syntax = "proto3";'
        "message Row { uint32 a = 1; repeated int32 r = 2; oneof o { int32 x = 3; int32 y = 4; } }"
    )
    topic = kafka.topic(1)
    for columns, values, reason in [
        ("a int", "NULL", "NULL would read back as zero"),
        ("a int", "-1", '-1 does not fit field "a" of type uint32'),
        ("r int[]", "'{1,NULL}'", "null does not fit"),
        ("x int, y int", "1, 2", "oneof"),
        ("z int", "1", 'no field "z"'),
    ]:
        t = table(columns, topic, format="protobuf", protobuf_descriptor=file.descriptor_set)
        assert reason in db.error(f"INSERT INTO {t} VALUES ({values})")
    assert kafka.ends(topic) == [0]


def test_a_bad_descriptor_fails_at_create_and_alter(db, table):
    file = ProtoFile(
        'syntax = "proto3"; import "part.proto"; message Row { Part p = 1; }',
        part='syntax = "proto3"; message Part {}',
    )
    alone = base64.b64decode(file.descriptor)
    t = table("p jsonb", "t", format="protobuf", protobuf_descriptor=file.descriptor_set)
    for change, value, reason in [
        ("SET protobuf_descriptor", "?", "not base64"),
        ("SET protobuf_descriptor", "Cv8=", "cut short"),
        ("SET protobuf_descriptor", base64.b64encode(b"\n" + varint(len(alone)) + alone).decode(), "Part"),
        ("ADD protobuf_message", "Rwo", "one of: Row"),
        ("ADD avro_schema", "{}", "needs format 'avro'"),
    ]:
        assert reason in db.error(f"ALTER FOREIGN TABLE {t} OPTIONS ({change} %s)", value)
    with pytest.raises(Exception, match="not base64"):
        table("p jsonb", "t", format="protobuf", protobuf_descriptor="?")
