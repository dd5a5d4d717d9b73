"""Whole numbers, NaN, null_if and decode, read and written; and the hints that name them."""

import base64
import json
import math
import random
from decimal import Decimal

import pytest

from support.client import Message
from support.connectors import UPSERT, event, heap_only
from support.schemas import from_avro, logical, record, to_avro


def in_v(*values):
    return [{"v": value} for value in values]


def avro(schema):
    return {"format": "avro", "avro_schema": json.dumps(schema)}


def b64(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def whole_or_none(number, bits):
    fits = math.isfinite(number) and number == int(number) and -(2 ** (bits - 1)) <= number < 2 ** (bits - 1)
    return str(int(number)) if fits else None


def integers(read, kind, messages, **options):
    """None stands for a value that is refused."""
    verdicts = read.verdicts(f"v {kind}", messages, **options)
    assert None not in verdicts
    return [None if verdict.startswith("unconvertible") else verdict for verdict in verdicts]


@pytest.mark.parametrize("bits", [16, 32, 64])
def test_exactly_whole_numbers_fit_integers(read, bits):
    rng = random.Random(bits)
    texts = []
    for _ in range(400):
        whole = rng.choice([2 ** (bits - 1) + rng.randint(-2, 1), rng.randrange(10 ** rng.randint(1, 20))])
        fraction = "0" * rng.choice([1, 2, 30]) + rng.choice(["", "", "", "1"])
        exponent = rng.choice(["", "", f"e{rng.randint(-3, 3)}", "E+1"])
        texts.append(f"{rng.choice(['', '-'])}{whole}.{fraction}{exponent}")
    expected = [whole_or_none(Decimal(text), bits) for text in texts]
    assert 40 < expected.count(None) < 360
    for messages, options in [
        ([f'{{"v":{text}}}' for text in texts], {}),
        (in_v(*texts), {}),
        (texts, {"format": "csv"}),
    ]:
        assert integers(read, f"int{bits // 8}", messages, **options) == expected


def test_floats_and_decimals_of_a_schema_fit_integers_exactly(read):
    doubles = [42.0, -0.0, 2.0**62, -(2.0**63), 2.0**63, 2.5, 1e-300, 1e300, math.nan, math.inf]
    decimals = [Decimal(text) for text in ("42.00", "-7", "0.5", "9223372036854775807.0")]
    for kind, values in ("double", doubles), (logical("bytes", "decimal", precision=45, scale=25), decimals):
        schema = record(v=kind)
        messages = [to_avro(schema, row) for row in in_v(*values)]
        assert integers(read, "bigint", messages, **avro(schema)) == [
            whole_or_none(value, 64) for value in values
        ]


def test_whole_numbers_inside_other_types(read, db):
    db.run("CREATE DOMAIN small AS int CHECK (VALUE < 9); CREATE TYPE pair AS (x small, gone int, y text)")
    db.run("ALTER TYPE pair DROP ATTRIBUTE gone")
    messages = [
        '{"a": [[1.0], [2e1]], "p": {"x": 3.0, "y": 1.0}, "d": 4.00}',
        {"a": "[0:1]={1.0,NULL}", "p": '(3.0,"a,b")'},
        {"a": "{}", "p": "(,)"},
    ]
    assert read.rows("a int[], p pair, d small", messages) == [
        ("{{1},{20}}", "(3,1.0)", "4"),
        ("[0:1]={1,NULL}", '(3,"a,b")', None),
        ("{}", "(,)", None),
    ]
    bad = read.verdicts("v pair", in_v("(9.0,)", "(2.5,)", "(1,2,3)"))
    assert ["check constraint" in bad[0], '"2.5"' in bad[1], "malformed record" in bad[2]] == [True] * 3


def test_huge_exponents(read):
    texts = ["1e999999999", "1e-999999999", "1e" + "9" * 5000, "0e999999999", "1" + "0" * 900 + "e-900"]
    messages = [f'{{"v":{text}}}' for text in texts]
    assert integers(read, "int", messages) == [None] * 3 + ["0", "1"]


def test_bare_nan_and_infinities_are_numbers(read):
    words = ["NaN", "Infinity", "-Infinity"]
    messages = [json.dumps({"v": float(word), "other": [float(word)]}) for word in words]
    for kind in "float8", "float4", "text":
        assert read.column(f"v {kind}", messages) == words
    for kind in "json", "jsonb":
        assert read.column(f"v {kind}", None) == [f'"{word}"' for word in words]
    assert read.verdicts("v numeric", None)[0] == "NaN"
    nan, infinity, _ = read.verdicts("v int", None)
    assert "null_if option to 'NaN'" in nan and "as float8" in infinity
    near_misses = ['{"v":nan}', '{"v":-NaN}', '{"v":Inf}', '{"v":NaNa}', '{"v":+Infinity}']
    assert all("malformed" in verdict for verdict in read.verdicts("v float8", near_misses))


def test_a_document_with_nan_is_valid_in_a_json_column(read):
    document = {"NaN": [math.nan, 'a\\" NaN\\', -math.inf], "b": {"Infinity": math.inf}}
    expected = {"NaN": ["NaN", 'a\\" NaN\\', "-Infinity"], "b": {"Infinity": "Infinity"}}
    columns = (
        "v json, b jsonb OPTIONS (path '$.v'), whole json OPTIONS (path '$'), t text OPTIONS (path '$.v')"
    )
    ((*found, text),) = read.rows(columns, in_v(document), "v::text::json, b, whole->'v', t")
    assert [json.loads(each, parse_constant=pytest.fail) for each in found] == [expected] * 3
    assert text == json.dumps(document)
    assert read.column("v float8[]", in_v([1, math.nan])) == ["{1,NaN}"]


@pytest.mark.parametrize(
    ("kind", "null_if", "values", "expected"),
    [
        ("int", "", ["", "1", None], [None, "1", None]),
        ("int", "-1", [-1, "-1", -1.0, -10], [None, None, None, "-10"]),
        ("text", "-1", ["-1", -1, "-1.0", " -1"], [None, None, "-1.0", " -1"]),
        ("text", "н/д", ["н/д", "Н/Д"], [None, "Н/Д"]),
        ("bigint", "NaN", [math.nan, 2.0], [None, "2"]),
        ("date", "0000-00-00", ["0000-00-00", "2024-03-05"], [None, "2024-03-05"]),
        ("jsonb", "", ["", [""]], [None, '[""]']),
        ("int[]", "", ["", [1, ""]], [None, "{1,NULL}"]),
        ("jsonb", "{}", [{}, []], [None, "[]"]),
    ],
)
def test_null_if(read, kind, null_if, values, expected):
    assert read.column(f"v {kind} OPTIONS (null_if '{null_if}')", in_v(*values)) == expected


def test_null_if_in_csv_headers_keys_and_domains(read, db):
    columns = """v int OPTIONS (null_if ''), h bytea OPTIONS (header 'h', null_if 'none'),
        k int OPTIONS (origin 'key', null_if '-')"""
    messages = [Message('""', "-", headers=[("h", b"none")]), Message("1", "2", headers=[("h", b"a")])]
    assert read.rows(columns, messages, format="csv") == [(None, None, None), ("1", "\\x61", "2")]
    db.run("CREATE DOMAIN needed AS int NOT NULL")
    assert "does not allow null" in read.error("v needed OPTIONS (null_if '')", in_v("")).message


def test_decode_json(read, db):
    db.run("CREATE TYPE pair AS (x int, y text)")
    for kind, text, expected in [
        ("jsonb", '{"a": [1, "{}"]}', '{"a": [1, "{}"]}'),
        ("json", '"[1]"', '"[1]"'),
        ("text[]", '["[1]", null]', "{[1],NULL}"),
        ("pair", '{"y": "\\"b\\"", "x": 1}', '(1,"""b""")'),
        ("text", '"a"', "a"),
        ("int", "null", None),
    ]:
        assert read.column(f"v {kind} OPTIONS (decode 'json')", in_v(text)) == [expected]
    verdicts = read.verdicts("v jsonb OPTIONS (decode 'json')", in_v({"a": 1}, "{a}", ""))
    assert verdicts[0] == '{"a": 1}' and "does not hold JSON" in verdicts[1] and "null_if" in verdicts[2]


@pytest.mark.parametrize(("decode", "encode"), [("json", str), ("base64", b64)])
def test_a_path_leads_through_encoded_strings(read, decode, encode):
    columns = ", ".join(
        f"{name} {kind} OPTIONS (path '$.v.{name}', decode '{decode}')"
        for name, kind in [("n", "int"), ("t", "text"), ("a", "text[]")]
    )
    document = encode(json.dumps({"n": 1, "t": "AQID", "a": ["AQID"]}))
    assert read.rows(columns, in_v(document, "", None)) == [("1", "AQID", "{AQID}")] + [(None,) * 3] * 2
    assert "does not hold JSON" in read.error(columns, in_v(encode("{oops"))).message
    columns = f"n int OPTIONS (origin 'key', path '$.v.n', decode '{decode}')"
    assert read.column(columns, [Message("{}", json.dumps({"v": document}))]) == ["1"]


def test_decode_bytes(read):
    data = bytes(range(230, 256)) * 3 + b"\0"
    url = base64.urlsafe_b64encode(data).decode().rstrip("=")
    for decode, texts in [
        ("base64", [b64(data), url, base64.encodebytes(data).decode()]),
        ("hex", [data.hex(), "0x" + data.hex().upper(), "\\x" + data.hex()]),
    ]:
        column = f"v bytea OPTIONS (decode '{decode}')"
        assert read.column(column, in_v(*texts, "")) == ["\\x" + data.hex()] * 3 + ["\\x"]
        assert all(f"not in {decode}" in each for each in read.verdicts(column, in_v("a", "a b!", "AQ=D")))
    for kind, value, expected in [
        ("text", b64("Омск"), "Омск"),
        ("jsonb", b64('{"a":1}'), '{"a": 1}'),
        ("uuid", b64(bytes(range(16))), "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ("text[]", [b64("a"), None], "{a,NULL}"),
        ("int[]", b64("[1,2]"), "{1,2}"),
    ]:
        assert read.column(f"v {kind} OPTIONS (decode 'base64')", in_v(value)) == [expected]
    assert "as bytea" in read.error("v text OPTIONS (decode 'hex')", in_v("ff")).hint
    header = [Message("{}", headers=[("h", b"0102")])]
    assert read.column("h bytea OPTIONS (header 'h', decode 'hex')", header) == ["\\x0102"]


def test_decode_leaves_bytes_that_a_schema_gave_and_overrides_a_guess(read):
    schema = {"type": "struct", "fields": [{"field": "v", "type": "bytes"}]}
    wrapped = [{"schema": schema, "payload": {"v": b64("AQID")}}]
    assert read.column("v bytea OPTIONS (decode 'base64')", wrapped) == ["\\x41514944"]
    assert read.column("v bytea OPTIONS (decode 'hex')", [event("c", v="0102")], envelope="debezium") == [
        "\\x0102"
    ]
    schema = record(v="bytes")
    messages = [to_avro(schema, {"v": b'{"a":1}'})]
    assert read.column("v jsonb OPTIONS (decode 'json')", messages, **avro(schema)) == ['{"a": 1}']


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("v int OPTIONS (decode 'base64')", "decimal option"),
        ("v numeric OPTIONS (decode 'json', decimal 'text')", "has the decimal option"),
        ("v interval OPTIONS (time_format 'HH24:MI')", "It is for dates"),
        ("v date OPTIONS (time_format 'YYYY', epoch 's')", "has the epoch option"),
        ("v date OPTIONS (time_format 'HH24:MI')", "has no year"),
        ("v time OPTIONS (time_format 'YYYY')", "has no hour"),
        ("__key text OPTIONS (null_if '')", "takes no options"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(read, column, words):
    error = read.error(column, [{}])
    assert words in f"{error.message} {error.detail}"


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        ("numeric", "1 234,5", "decimal comma"),
        ("float8", "", "null_if option to ''"),
        ("date", "N/A", "null_if option to 'N/A'"),
        ("int", 2.5, "as numeric"),
        ("int", 3e9, "as bigint"),
        ("int", {"a": 1}, "a path"),
        ("numeric(9,2)", "B88=", "decimal option"),
        ("timestamp", "5 марта 2024", "time_format"),
        ("time", 37800, "epoch option"),
        ("time", "10.30", "such as 'HH24.MI.SS'"),
        ("interval", 86400 * 10**9, "epoch option"),
        ("int[]", "[1, 2]", "decode option to 'json'"),
        ("pair", '{"x": 1}', "decode option to 'json'"),
        ("uuid", b64(bytes(16)), "decode option"),
    ],
)
def test_an_error_names_its_cure(read, db, kind, value, words):
    db.run("CREATE TYPE pair AS (x int)")
    assert words in read.error(f"v {kind}", in_v(value)).hint
    assert words in read.verdicts(f"v {kind}", None)[0]


OPTIONS = """id int, n int OPTIONS (null_if '-1'), e numeric OPTIONS (null_if ''),
    t text OPTIONS (null_if 'N/A'),
    b bytea OPTIONS (decode 'base64'), bs bytea[] OPTIONS (decode 'hex', null_if '-'),
    j jsonb OPTIONS (decode 'json'), p pair OPTIONS (decode 'base64'), a date[] OPTIONS (decode 'json',
    time_format 'DD.MM.YYYY'), at timestamptz OPTIONS (time_format 'DD.MM.YYYY HH24:MI OF', null_if ''),
    h uuid OPTIONS (header 'h', decode 'base64'), k bytea OPTIONS (origin 'key', decode 'hex')"""
FULL_ROW = """1, 2, 1.5, 'x', '\\x00ff', '{"\\\\x01",NULL}', '{"a": "[]"}', '(1,Ж)', '{2024-03-05,NULL}',
    '2024-03-05 10:30+03', '00010203-0405-0607-0809-0a0b0c0d0e0f', '\\x02'"""


@pytest.mark.parametrize("format", ["json", "csv", "avro", "protobuf"])
def test_what_is_written_reads_back_equal(read, db, kafka, server, registry, format):
    db.run(f"ALTER SERVER {server} OPTIONS (ADD schema_registry_url '{registry.url}')")
    db.run("CREATE TYPE pair AS (x int, y text)")
    table = read.load(OPTIONS, [], format=format)
    db.run(f"CREATE TABLE expected (LIKE {table}); INSERT INTO expected VALUES ({FULL_ROW})")
    db.run(f"INSERT INTO expected (id, bs) VALUES (2, '{{}}'); INSERT INTO {table} TABLE expected")
    query = "SELECT t::text FROM {} t ORDER BY id"
    assert db.rows(query.format(f"(TABLE {table})")) == db.rows(query.format("expected"))


def test_options_apply_in_reverse(read, db, kafka):
    db.run("CREATE TYPE pair AS (x int, y text)")
    table = read.load(OPTIONS, [])
    db.run(f"INSERT INTO {table} VALUES ({FULL_ROW}); INSERT INTO {table} (id) VALUES (2)")
    full, empty = kafka.consume(read.topic)
    assert list(json.loads(full.value()).values())[4:] == [
        "AP8=",
        ["01", "-"],
        '{"a": "[]"}',
        b64('{"x":1,"y":"Ж"}'),
        '["05.03.2024",null]',
        "05.03.2024 07:30 +00",
    ]
    assert (full.key(), full.headers()) == (b'{"k":"02"}', [("h", b64(bytes(range(16))).encode())])
    assert list(json.loads(empty.value()).values()) == [2, -1, "", "N/A", None, "-", None, None, None, ""]
    assert (empty.key(), empty.headers()) == (None, None)

    schema = record(n="int", e=["null", "int"])
    table = read.load("n int OPTIONS (null_if '-1'), e int OPTIONS (null_if '')", [], **avro(schema))
    db.run(f"INSERT INTO {table} VALUES (NULL, NULL)")
    assert from_avro(schema, kafka.consume(read.topic)[0].value()) == {"n": -1, "e": None}


@pytest.mark.parametrize(
    ("column", "value", "options", "words"),
    [
        ("numeric OPTIONS (null_if '-1')", "-1.0", {}, "as NULL"),
        ("text[] OPTIONS (null_if '')", '{a,""}', {}, "as NULL"),
        ("jsonb OPTIONS (null_if '')", '""', {}, "as NULL"),
        ("bytea OPTIONS (decode 'hex', null_if '00')", "\\x00", {"format": "csv"}, "as NULL"),
        ("timestamp OPTIONS (epoch 's', null_if '0')", "1970-01-01", {}, "as NULL"),
        ("int OPTIONS (path '$.a.b', decode 'json')", "1", {}, "cannot write column"),
        (
            "jsonb OPTIONS (path '$.a.b', decode 'json')",
            "1",
            {"format": "csv", "csv_header": "match"},
            "cannot write column",
        ),
        (
            "int OPTIONS (origin 'key', path '$.a', decode 'json')",
            "1",
            {"key_format": "text"},
            "cannot write column",
        ),
        ("date[] OPTIONS (time_format 'DD.MM.YYYY')", "{2024-03-05}", {"format": "csv"}, "SQL literal"),
        (
            "date OPTIONS (time_format 'YYYY-DD-MM')",
            "2024-03-05",
            avro(record(v=logical("int", "date"))),
            "not fit",
        ),
    ],
)
def test_what_would_not_read_back_is_refused(read, db, kafka, column, value, options, words):
    assert (
        words in db.error(f"INSERT INTO {read.load(f'v {column}', [], **options)} VALUES ('{value}')").message
    )
    assert kafka.ends(read.topic) == [0]


def test_a_sink_applies_the_options(db, kafka, table, sink):
    messages = [
        {"id": "01", "d": "05.03.2024", "n": ""},
        {"id": "", "d": "06.03.2024"},
        {"id": "02", "d": "31.02.2024"},
    ]
    columns = """id bytea OPTIONS (decode 'hex', null_if ''), d date OPTIONS (time_format 'DD.MM.YYYY'),
        n int OPTIONS (null_if '')"""
    source = table(columns, kafka.topic(1, messages))
    connector = sink(source, "id bytea, d date, n int", errors_tolerance="all", **UPSERT)
    connector.drain()
    assert db.column("SELECT t::text FROM t") == ['("\\\\x01",2024-03-05,)']
    assert len(connector.dead_letters()) == 2


def update(before, after):
    return {"op": "u", "before": before, "after": after}


@heap_only
@pytest.mark.parametrize(
    ("option", "null", "x"), [("null_if '-'", "-", "x"), ("decode 'json'", "null", '"x"')]
)
def test_a_key_that_an_option_makes_null_names_no_row(db, kafka, table, sink, option, null, x):
    messages = [
        Message(event("c", id=null, n=1), "k"),
        update({"id": null}, {"id": x, "n": 2}),
        update({"id": x}, {"id": null, "n": 3}),
        Message(event("d", id=null), json.dumps({"id": null})),
    ]
    source = table(f"id text OPTIONS ({option}), n int", kafka.topic(1, messages), envelope="debezium")
    connector = sink(source, "id text, n int", errors_tolerance="all", **UPSERT)
    connector.drain()
    assert db.rows("TABLE t") == [("x", 2)]
    assert connector.dead_letters('"offset", error ~ \'column "id"\'') == [(0, True), (2, True), (3, True)]


@heap_only
@pytest.mark.parametrize(("decode", "encode"), [("json", str), ("base64", b64)])
def test_a_sink_decodes_old_keys_and_message_keys_too(db, kafka, table, sink, decode, encode):
    a, b, c = ({"body": encode(json.dumps({"id": id}))} for id in "abc")
    messages = [event("c", **a), event("c", **c), update(a, b), Message(None, json.dumps(c))]
    column = f"id text OPTIONS (path '$.body.id', decode '{decode}')"
    sink(table(column, kafka.topic(1, messages), envelope="debezium"), "id text", **UPSERT).drain()
    assert db.column("TABLE t") == ["b"]


def test_publish_applies_the_options(read, db, kafka):
    table = read.load("d date OPTIONS (time_format 'DD.MM.YYYY'), n int OPTIONS (null_if '-1')", [])
    db.run("SELECT kafka.publish(%s, $$SELECT date '2024-03-05' AS d, NULL::int AS n$$)", table)
    assert [message.value() for message in kafka.consume(read.topic)] == [b'{"d":"05.03.2024","n":-1}']
    assert "as NULL" in db.error(f"SELECT kafka.publish('{table}', 'SELECT -1 AS n')").message
