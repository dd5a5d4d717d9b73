"""Avro's container files and single objects, checked against fastavro."""

import json
import zlib

import pytest

from support.client import Message
from support.random_avro import RandomTypes
from support.registry import framed
from support.schemas import container, exact_json, record, single_object, to_avro, varint

ROW = record(id="long", v=["null", "string"])
SYNC = b"0123456789abcdef"
MB = 1024 * 1024


def rows(*ids):
    return [{"id": n, "v": f"v{n}"} for n in ids]


def sized(data):
    return varint(2 * len(data)) + data


def header(schema, codec=b"null"):
    text = schema if isinstance(schema, bytes) else json.dumps(schema).encode()
    return b"Obj\1\4" + b"".join(map(sized, (b"avro.codec", codec, b"avro.schema", text))) + b"\0" + SYNC


def block(count, data, sync=SYNC):
    return varint(2 * count) + sized(data) + sync


def deflated(data):
    return zlib.compress(data, wbits=-15)


def test_random_files_read_as_fastavro_wrote_them(db, kafka, table):
    """There are more schemas than a scan keeps, and the first ones come again."""
    messages, expected = [], []
    for seed in (*range(120), 0, 1):
        schema, make, parse = RandomTypes(seed).record(0)
        values = [make() for _ in range(seed % 7)]
        codec = "deflate" if seed % 2 else "null"
        messages.append(container(schema, values, codec=codec, sync_interval=[1, 500, 10**6][seed % 3]))
        expected += [(len(messages) - 1, parse, value) for value in values]
    t = table("doc jsonb OPTIONS (path '$'), __offset bigint", kafka.topic(1, messages), format="avro")
    found = db.rows(f"SELECT __offset, doc::text FROM {t}")
    for (offset, doc), (number, parse, value) in zip(found, expected, strict=True):
        assert (offset, parse(exact_json(doc))) == (number, value)


@pytest.mark.parametrize("others", ["bare", "framed"])
def test_files_among_other_messages(db, kafka, registry, table, framed_table, others):
    one = to_avro(ROW, rows(1)[0])
    newer = record("Newer", extra="double", id="int")
    topic = kafka.topic(
        1,
        [
            container(ROW, rows(2, 3)),
            one if others == "bare" else framed(registry.add("s", ROW), one),
            container(newer, [{"extra": 0.5, "id": 4}], codec="deflate", metadata={"by": "test"}),
        ],
    )
    columns = "id int, v text, name text OPTIONS (origin 'schema')"
    if others == "bare":
        t = table(columns, topic, format="avro", avro_schema=json.dumps(ROW))
    else:
        t = framed_table(columns, topic, format="avro")
        no_registry = table(columns, topic, format="avro", error_action="skip")
        assert "needs a schema registry" in db.error(f"SELECT * FROM {no_registry}")
    assert db.rows(f"SELECT * FROM {t} ORDER BY 1") == [
        *((n, f"v{n}", "Row") for n in (1, 2, 3)),
        (4, None, "Newer"),
    ]


def test_a_file_is_good_or_bad_as_a_whole(db, kafka, table):
    one = to_avro(ROW, rows(1)[0])
    good = header(ROW) + block(1, one)
    packed = header(ROW, b"deflate")
    nulls = record(a={"type": "array", "items": "null"})
    cases = [
        (good + block(1, one, SYNC[::-1]), "sync marker"),
        (good + block(1, one)[:-1], "runs past the end"),
        (good + block(2, one), "record 3, it is cut short"),
        (good + block(1, one * 2), "left over"),
        (good + block(0, one), "no records"),
        (good + b"\1" + sized(one) + SYNC, "negative"),
        (good + block(1, b"\2\2\2\xff"), "UTF-8"),
        (good + block(1, to_avro(ROW, rows(2**40)[0])), "out of range"),
        (header(ROW, b"snappy"), 'codec "snappy". Have the producer use'),
        (container(ROW, rows(1), codec="bzip2"), 'codec "bzip2"'),
        (header(b"{"), "schema is not valid"),
        (header(record(a="Missing")), '"Missing" is not defined'),
        (header(b'"\xff"'), "UTF-8"),
        (b"Obj\1\0" + SYNC, "no schema"),
        (b"Obj\1", "cut short"),
        (packed + block(1, b"\xff\xff"), "cannot be inflated"),
        (packed + block(1, deflated(one)[:-1]), "cannot be inflated"),
        (packed + block(1, deflated(bytes(MB))) * 65, "inflates to more than 64 MB"),
        (header(record()) + block(2**62, b""), "too many records"),
        (header(record()) + block(600_000, b"") * 2, "too many records"),
        (header(nulls) + block(300, (varint(2 * 900_000) + b"\0") * 300), "more than 200000000 values"),
        (header(nulls, b"deflate") + block(1, deflated(b"\x7e" * MB + b"\0")), "too many values"),
    ]
    topic = kafka.topic(1, [*(message for message, _ in cases), good])
    t = table("id int, v text, __error text, __offset bigint", topic, format="avro", error_action="keep")
    *bad, last = db.rows(f"SELECT id, __error FROM {t} ORDER BY __offset")
    for (found, error), (_, reason) in zip(bad, cases, strict=True):
        assert found is None
        assert reason in error
    assert last == (1, None)


def test_a_file_may_inflate_right_up_to_the_limit(db, kafka, table):
    schema = record(a={"type": "fixed", "name": "F", "size": MB})
    topic = kafka.topic(1, [header(schema, b"deflate") + block(2, deflated(b"a" * MB + b"b" * MB)) * 32])
    t = table("a bytea", topic, format="avro")
    assert db.rows(f"SELECT get_byte(a, {MB - 1}), count(*) FROM {t} GROUP BY 1 ORDER BY 1") == [
        (97, 32),
        (98, 32),
    ]


def test_a_bare_message_may_begin_with_either_mark(db, kafka, table):
    schema = record(a="long", b="long", c="long", d="long", e="string")
    values = [(-40, 49, 53, -1, "avro.schema"), (-98, 1, 2, 3, "long enough")]
    messages = [to_avro(schema, dict(zip("abcde", value, strict=True))) for value in values]
    assert (messages[0][:4], messages[1][:2]) == (b"Obj\1", b"\xc3\1")
    t = table(
        "a int, b int, c int, d int, e text",
        kafka.topic(1, messages),
        format="avro",
        avro_schema=json.dumps(schema),
    )
    assert db.rows(f"SELECT * FROM {t} ORDER BY 1 DESC") == values


def test_fingerprints_are_fastavros(db, kafka, table):
    node = record(
        "Node", next=["null", "Node"], kind={"type": "enum", "name": "x.K", "symbols": ["A"]}, again="x.K"
    )
    cases = [
        (node | {"namespace": "a.b", "doc": "é", "aliases": ["N"]}, {"next": None, "kind": "A", "again": "A"})
    ]
    for seed in range(25):
        schema, make, _ = RandomTypes(seed).record(0)
        cases.append((schema, make()))
    topic = kafka.topic(1, [single_object(schema, value) for schema, value in cases])
    columns = "doc jsonb OPTIONS (path '$'), __offset bigint"
    for offset, (schema, value) in enumerate(cases):
        t = table(columns, topic, format="avro", avro_schema=json.dumps(schema, indent=1))
        assert db.value(f"SELECT doc FROM {t} WHERE __offset = {offset}").keys() == value.keys()


def test_another_fingerprint_is_named(db, kafka, table):
    swapped = single_object(record(other="long", v=["null", "string"]), {"other": 1, "v": None})
    own = single_object(ROW, rows(1)[0])
    topic = kafka.topic(1, [swapped])
    error = db.error(f"SELECT * FROM {table('id int', topic, format='avro', avro_schema=json.dumps(ROW))}")
    assert f"fingerprint {swapped[2:10].hex()}, and that of avro_schema is {own[2:10].hex()}" in error
    assert "there is no avro_schema" in db.error(f"SELECT * FROM {table('id int', topic, format='avro')}")


def test_skip_does_not_pass_over_a_topic_for_want_of_a_schema(db, kafka, table, group):
    (row,) = rows(1)
    topic = kafka.topic(2, [Message(m, partition=0) for m in (to_avro(ROW, row), single_object(ROW, row))])
    options = {"error_action": "skip", "offset_storage": "table", "consumer_group": group}
    t = table("id bigint, __offset bigint", topic, format="avro", **options)
    assert "avro_schema" in db.error(f"TABLE {t}").hint

    # Among container files they are strays.
    kafka.produce(topic, [Message(container(ROW, rows(2)), partition=1)])
    assert db.rows(f"TABLE {t}") == [(2, 0)]
