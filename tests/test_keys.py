"""Columns with origin 'key', read and written."""

import datetime as dt
import json
import struct as binary
from decimal import Decimal

import pytest

from support.client import Message
from support.envelopes import DECIMAL, debezium_type, struct
from support.registry import framed
from support.schemas import ALL_ROWS, ALL_TYPES, ProtoFile, from_avro, logical, record, to_avro

KEY = "OPTIONS (origin 'key')"


def keyed(*keys):
    return [
        Message({"v": number}, key=json.dumps(key) if isinstance(key, dict) else key)
        for number, key in enumerate(keys)
    ]


def test_auto_takes_json_and_bare_text(read):
    keys = [
        {"k": "a", "other": 1},
        {"K": "b"},
        {"schema": struct(k={"type": "string"}), "payload": {"k": "c"}},
        {"schema": {"type": "int32"}, "payload": 4},
        {"schema": "public", "payload": 1, "k": "e"},
        framed(1, b'{"k":"f"}'),
        '"g\\u00e9"',
        " h\ti",
        "[1]",
        "",
        {"other": 1},
        {"schema": None, "payload": None},
        None,
    ]
    expected = ["a", "b", "c", "4", "e", "f", "gé", " h\ti", "[1]", "", None, None, None]
    assert read.column(f"k text {KEY}", keyed(*keys)) == expected


def test_a_key_converts_by_its_own_schema_and_the_columns_options(read):
    schema = struct(day=debezium_type("int32", "time.Date"), n=DECIMAL, b={"type": "bytes"})
    key = json.dumps(
        {"schema": schema, "payload": {"day": 19675, "n": "B88=", "b": "AP8=", "in": {"at": [86400]}}}
    )
    columns = f"""day date {KEY}, n numeric {KEY}, b bytea {KEY}, v int,
        at timestamp OPTIONS (origin 'key', path '$.in.at[0]', epoch 's')"""
    fields = ("2023-11-14", "19.99", "\\x00ff")
    assert read.rows(columns, [Message({"v": 1, "n": 5}, key=key), Message(None, key=key)]) == [
        (*fields, "1", "1970-01-02 00:00:00"),
        (*fields, None, "1970-01-02 00:00:00"),
    ]


@pytest.mark.parametrize("format", ["csv", "raw"])
def test_keys_beside_any_value(read, format):
    columns = f"k int OPTIONS (origin 'key', path '$.id'), {'v' if format == 'csv' else '__value'} text"
    assert read.rows(columns, [Message("x", key='{"id":3}')], format=format) == [("3", "x")]


def test_a_key_that_cannot_be_read_is_bad_only_if_needed(read, db):
    keys = ["Struct{k=1}", b"\0\0\0\1", b"\1\2\3\4", framed(1, b'"'), b"\xff", '{"k":', '"k']
    for verdict in read.verdicts(f"k text {KEY}", keyed(*keys), "k"):
        assert "key cannot be read" in verdict
        assert "key_format" in verdict
    assert len(read.column(f"k text {KEY}, v int", None, "v")) == len(keys)
    assert read.place(0) in db.error(f"SELECT k FROM {read.table}").message
    assert read.column(f"k text {KEY}", None, error_action="skip") == []
    assert "several columns" in read.error(f"a text {KEY}, b text {KEY}", keyed("x"))


def test_a_stated_format(read):
    assert read.column(f"k text {KEY}", keyed("Struct{k=1}", '"a"'), key_format="text") == [
        "Struct{k=1}",
        '"a"',
    ]
    assert read.column(f"k jsonb {KEY}", keyed("1", '"a"', "[1]"), key_format="json") == ["1", '"a"', "[1]"]
    numbers = [binary.pack(">h", -2), binary.pack(">i", 2**31 - 1), binary.pack(">q", -(2**63)), b"123"]
    *good, bad = read.verdicts(f"k bigint {KEY}", keyed(*numbers), "k", key_format="int")
    assert (good, "2, 4 or 8" in bad) == (["-2", str(2**31 - 1), str(-(2**63))], True)
    assert read.column(f"k int {KEY}", keyed(to_avro("long", 17)), key_avro_schema='"long"') == ["17"]
    assert "key_avro_schema" in read.error(f"k int {KEY}", None, key_format="avro").hint


def test_keys_by_the_registry(db, kafka, registry, framed_table):
    schema = record(k=logical("int", "date"))
    file = ProtoFile('syntax = "proto3"; message Key { string k = 1; }')
    avro, bare = registry.add("a", schema), registry.add("b", '"string"')
    proto = registry.add("c", file.text, schemaType="PROTOBUF")
    plain = registry.add("d", "{}", schemaType="JSON")
    messages = keyed(
        framed(avro, to_avro(schema, {"k": dt.date(2024, 3, 5)})),
        framed(bare, to_avro("string", "x" * 17)),
        framed(proto, b"\0" + file["Key"](k="p").SerializeToString()),
        framed(plain, b'{"k":"j"}'),
        "text",
    )
    messages.append(Message({}, key=b"\2h", headers=[("__key_schema_id", framed(bare, b""))]))
    topic = kafka.topic(1, messages)
    table = framed_table(f"k text {KEY}", topic)
    assert db.column(f"SELECT k FROM {table}") == ["2024-03-05", "x" * 17, "p", "j", "text", "h"]

    table = framed_table(f"k text {KEY}, __error text", topic, key_format="avro", error_action="keep")
    assert db.column(f"SELECT __error IS NULL FROM {table}") == [True, True, False, False, False, True]


def test_a_registry_that_is_down_makes_no_key_bad(db, kafka, registry, framed_table):
    topic = kafka.topic(1, keyed(framed(registry.add("a", '"long"'), b"\2")))
    table = framed_table(f"k int {KEY}, __error text", topic, error_action="keep")
    registry.close()
    assert "registry" in db.error(f"SELECT * FROM {table}").message


@pytest.mark.parametrize(
    ("columns", "values", "options", "key"),
    [
        (f"a int {KEY}, b text {KEY}", "1, NULL", {}, b'{"a":1,"b":null}'),
        (f"a int {KEY}, b text {KEY}", "NULL, NULL", {}, None),
        ("a int OPTIONS (origin 'key', path '$.x.y')", "1", {"format": "csv"}, b'{"x":{"y":1}}'),
        ("a text OPTIONS (origin 'key', path '$')", "'x'", {}, b'"x"'),
        (f"a date {KEY}", "'2024-03-05'", {"key_format": "text"}, b"2024-03-05"),
        (f"a text {KEY}", "''", {"key_format": "text"}, b""),
        (f"a int {KEY}", "-2", {"key_format": "int"}, binary.pack(">i", -2)),
        (f"a bigint {KEY}", "258", {"key_format": "int"}, binary.pack(">q", 258)),
        (f"a int {KEY}", "3", {"key_avro_schema": '"long"'}, b"\6"),
        (f"a int {KEY}", "3", {"key_avro_schema": json.dumps(record(a="long"))}, b"\6"),
    ],
)
def test_insert_builds_the_key(read, db, kafka, columns, values, options, key):
    table = read.load(f"{columns}, v int", [], **options)
    written = db.rows(f"INSERT INTO {table} VALUES ({values}, 7) RETURNING *")
    (message,) = kafka.consume(read.topic)
    assert (message.key(), message.value()) == (key, b"7" if "format" in options else b'{"v":7}')
    assert db.rows(f"SELECT * FROM {table}") == written


@pytest.mark.parametrize("format", ["json", "avro", "protobuf"])
def test_keys_of_all_types_read_back_equal(db, kafka, framed_table, format):
    db.run("CREATE TYPE pair AS (x int, y text)")
    db.run(f"CREATE TABLE everything ({ALL_TYPES}); INSERT INTO everything VALUES {ALL_ROWS}")
    columns = [f"{column} {KEY}" for column in ALL_TYPES.replace("30, 4", "30;4").split(",")]
    table = framed_table(", ".join(columns).replace(";", ","), kafka.topic(1), key_format=format)
    db.run(f"INSERT INTO {table} SELECT * FROM everything")
    query = "SELECT r::text FROM {} r ORDER BY id"
    assert db.column(query.format(table)) == db.column(query.format("everything"))


@pytest.mark.parametrize("subject", [None, "shared-key"])
def test_an_avro_table_registers_its_keys_schema(db, kafka, registry, framed_table, subject):
    topic = kafka.topic(1)
    options = {"key_schema_subject": subject} if subject else {}
    table = framed_table(f"n numeric(5, 2) {KEY}, v int, __tombstone bool", topic, format="avro", **options)
    db.run(f"INSERT INTO {table} VALUES (1.5, NULL, true)")
    (message,) = kafka.consume(topic)
    assert list(registry.subjects) == [subject or f"{topic}-key"]
    schema = json.loads(registry.schemas[0]["schema"])
    assert (from_avro(schema, message.key()[5:]), message.value()) == ({"n": Decimal("1.50")}, None)


@pytest.mark.parametrize(
    ("columns", "options", "error"),
    [
        (f"a int {KEY}, b int {KEY}", {"key_format": "text"}, "a single column"),
        (f"a text {KEY}, b int", {"key_format": "int"}, "bigint"),
        (f"a int {KEY}, __key text", {}, "both a __key"),
        (f"a int {KEY}, b int", {"key_avro_schema": '"boolean"'}, "in its key"),
        ("a int, b int", {"envelope": "maxwell"}, "envelope 'maxwell'"),
    ],
)
def test_a_key_that_cannot_be_written_is_refused(read, db, columns, options, error):
    assert error in db.error(f"INSERT INTO {read.load(columns, [], **options)} VALUES ('5', '6')").message


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ("key_format 'json', key_avro_schema '\"long\"'", "needs key_format 'avro'"),
        ("key_format 'text', key_schema_subject 's'", "needs key_format 'avro', 'protobuf' or 'json'"),
        ("key_avro_schema '\"lang\"'", 'option "key_avro_schema" is not valid'),
    ],
)
def test_key_options_are_checked_at_once(db, server, options, error):
    assert (
        error in db.error(f"CREATE FOREIGN TABLE t () SERVER {server} OPTIONS (topic 't', {options})").message
    )
