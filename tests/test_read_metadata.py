"""System columns, headers, tombstones and format 'raw'."""

import json
import random

import pytest

from support.client import Message


def test_system_columns_are_no_part_of_the_payload(read):
    columns = "__offset bigint, __partition int, __timestamp bigint, __key text, __topic text, __value text"
    value = '{"__offset":7,"__key":"x","__op":"c"}'
    rows = read.rows(f"{columns}, __error text, __op text", [Message(value, "ключ", timestamp=1790812800123)])
    assert rows == [("0", "0", "1790812800123", "ключ", read.topic, value, None, "c")]
    assert read.column("__timestamp timestamptz", None) == ["2026-10-01 00:00:00.123+00"]


def test_keys_in_each_type(read):
    keys = ['{"id": 1}', None, b"", b"\0\0\0\x80", b'\0\0\0\0\x01"k"']
    read.load("id int", [Message("{}", key) for key in keys])
    assert read.column("__key bytea", None) == [
        "\\x7b226964223a20317d",
        None,
        "\\x",
        "\\x00000080",
        "\\x0000000001226b22",
    ]
    for kind in ("json", "jsonb"):
        first, missing, empty, binary, framed = read.verdicts(f"__key {kind}", None, "__key")
        assert (first, missing, framed) == ('{"id": 1}', None, '"k"')
        assert read.place(2, "__key") in empty
        assert read.place(3, "__key") in binary
    error = read.error("__key text, __offset bigint", None)
    assert read.place(3, "__key") in error.message
    assert "bytea" in error.hint
    assert len(read.select("__offset")) == len(keys)


@pytest.mark.parametrize("compression", ["none", "lz4"])
def test_no_header_is_missed_among_messages_without_any(db, kafka, table, compression):
    rng, topic = random.Random(compression), kafka.topic(1)
    values = [None, b"", b"\0", b"\0" * 40, b"\2a"]
    counts = rng.choices([0, 1, 2, 64], [30, 10, 5, 1], k=3000)
    messages = [
        Message(
            rng.choice(values),
            rng.choice(values),
            headers=[(f"{n}", rng.choice(values)) for n in range(count)],
        )
        for count in counts
    ]
    kafka.produce(topic, messages, producer=kafka.producer({"compression.type": compression}))
    source = table("__offset bigint, __headers jsonb", topic, format="raw")
    found = db.column(f"SELECT __headers FROM {source} ORDER BY __offset")
    assert [len(headers) for headers in found] == counts


def test_headers(read):
    headers = [("n", b"1"), ("bin", b"\xff\x00"), ("none", None), ("n", b"2"), ("имя", b""), ("nul", b"a\0")]
    columns = "n int OPTIONS (header 'n'), b bytea OPTIONS (header 'bin'), e text OPTIONS (header 'имя')"
    full, bare = read.rows(f"{columns}, __headers jsonb", [Message('{"n":9}', headers=headers), "{}"])
    assert full[:3] == ("2", "\\xff00", "")
    assert json.loads(full[3]) == [
        {"key": "n", "value": "1"},
        {"key": "bin", "base64": "/wA="},
        {"key": "none", "value": None},
        {"key": "n", "value": "2"},
        {"key": "имя", "value": ""},
        {"key": "nul", "base64": "YQA="},
    ]
    assert bare == (None, None, None, "[]")
    error = read.error("b text OPTIONS (header 'bin')", None)
    assert read.place(0, "b") in error.message


def test_tombstones(read):
    columns = "id int, __key text, __tombstone bool, __value text"
    messages = [Message("{}", "a"), Message(None, "a")]
    assert read.rows(columns, messages) == [(None, "a", "f", "{}"), (None, "a", "t", None)]
    assert read.column(columns, None, "__tombstone", tombstones="skip") == ["f"]


def test_raw_parses_nothing(read):
    rows = read.rows("__value bytea, __tombstone bool", [b"\xff{", b"", None, "[{},{}]"], format="raw")
    assert rows == [("\\xff7b", "f"), ("\\x", "f"), (None, "t"), ("\\x5b7b7d2c7b7d5d", "f")]


def test_columns_that_cannot_work_are_refused_even_if_unused(read):
    read.load("id int", [])
    for columns, options, complaint in [
        ("__offset int", {}, "must be of type bigint"),
        ("__partition bigint", {}, "must be of type integer"),
        ("__timestamp timestamp", {}, "bigint or timestamptz"),
        ("__key int", {}, "text, bytea, json or jsonb"),
        ("__headers text", {}, "jsonb"),
        ("__key text OPTIONS (path '$.a')", {}, "takes no options"),
        ("id int", {"format": "raw"}, "format 'raw'"),
        ("id int OPTIONS (path '$.a')", {"format": "csv"}, "by position"),
        ("id int OPTIONS (epoch 's')", {}, '"epoch" does not apply'),
        ("id text OPTIONS (decimal 'text')", {}, '"decimal" does not apply'),
    ]:
        assert complaint in read.error(columns, None, "count(*)", **options)
