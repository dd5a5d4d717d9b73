"""Kafka Connect's wrapper, Debezium's events and their logical types."""

import json

import pytest

from support.envelopes import CONNECT, DECIMAL, debezium_type, event, struct, wrapped
from support.schemas import record, to_avro

VARIABLE_DECIMAL = {"type": "struct", "name": "io.debezium.data.VariableScaleDecimal"}
BITS = debezium_type("bytes", "data.Bits", length="12")
ZONED = debezium_type("string", "time.ZonedTimestamp")
JSON = debezium_type("string", "data.Json")
POINT = debezium_type("struct", "data.geometry.Point") | struct(x={"type": "double"}, wkb={"type": "bytes"})


def test_auto_unwraps_only_connects_wrapper(read):
    messages = [
        wrapped({"type": "int32"}, 1),
        {"payload": {"v": 2}, "schema": None},
        {"v": 3, "payload": {"v": 9}},
        {"v": 4, "schema": {}, "payload": {"v": 9}},
        {"schema": "public", "payload": {"v": 9}},
        {"schema": {}, "payload": None},
        [wrapped({}, 5), {"v": 6}],
    ]
    assert read.column("v int", messages) == ["1", "2", "3", "4", None, None, "5", "6"]


def test_the_wrapper_stays_if_the_table_wants_it(read):
    read.load("v int", [wrapped({}, 1)])
    assert read.column("v int", None, envelope="none") == [None]
    assert read.column("v int, schema jsonb", None, "v") == [None]
    assert read.rows("v int, payload jsonb", None) == [(None, '{"v": 1}')]
    assert read.column("n int OPTIONS (path '$.payload.v')", None) == ["1"]


def test_logical_types(read):
    def time(name):
        return {"type": "int64", "name": "io.debezium.time." + name}

    cases = [
        (DECIMAL, "+DE=", "numeric(10,2)", "-19.99"),
        (DECIMAL, "1234", "numeric", "-26588.24"),
        (DECIMAL, "1234", "float8", "-26588.24"),
        (DECIMAL, "B88=", "text", "19.99"),
        (DECIMAL, 19.99, "numeric", "19.99"),
        (VARIABLE_DECIMAL, {"scale": 3, "value": "B88="}, "numeric", "1.999"),
        ({"type": "array", "items": DECIMAL}, ["1234", None], "numeric[]", "{-26588.24,NULL}"),
        (struct(amount=DECIMAL), {"amount": "B88="}, "jsonb", '{"amount": 19.99}'),
        (struct(amount=DECIMAL), {"amount": "B88="}, "json", '{"amount":19.99}'),
        ({"type": "bytes"}, "AP8=", "bytea", "\\x00ff"),
        ({"type": "string"}, "1234", "numeric", "1234"),
        ({"name": CONNECT + "Date"}, 19675, "date", "2023-11-14"),
        ({"name": CONNECT + "Time"}, 3723004, "time", "01:02:03.004"),
        ({"name": CONNECT + "Timestamp"}, -1500, "timestamptz", "1969-12-31 23:59:58.5+00"),
        ({"name": CONNECT + "Timestamp"}, 1700000000123, "bigint", "1700000000123"),
        (time("Date"), -1, "text", "1969-12-31"),
        (time("Time"), 1, "time", "00:00:00.001"),
        (time("MicroTime"), 86400000000, "time", "24:00:00"),
        (time("NanoTime"), 1999, "time", "00:00:00.000002"),
        (time("Timestamp"), 1700000000123, "timestamp", "2023-11-14 22:13:20.123"),
        (time("MicroTimestamp"), 1700000000123456, "timestamp", "2023-11-14 22:13:20.123456"),
        (time("MicroTimestamp"), 9223372036825200000, "timestamp", "infinity"),
        (time("NanoTimestamp"), 1700000000123456001, "timestamptz", "2023-11-14 22:13:20.123456+00"),
        (time("MicroDuration"), 90000000, "interval", "00:01:30"),
        (time("ZonedTimestamp"), "2023-11-14T22:13:20.5+03:00", "timestamptz", "2023-11-14 19:13:20.5+00"),
        (time("ZonedTime"), "10:15:30Z", "timetz", "10:15:30+00"),
        ({"type": "string", "name": "io.debezium.data.Json"}, '{"a":"b"}', "jsonb", '{"a": "b"}'),
    ]
    schemas, values, kinds, expected = zip(*cases, strict=True)
    names = [f"c{i}" for i in range(len(cases))]
    row = struct(**dict(zip(names, schemas, strict=True)))
    payload = dict(zip(names, values, strict=True))
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))

    assert read.rows(columns, [{"schema": row, "payload": payload}]) == [expected]
    change = {"schema": struct(after=row), "payload": {"op": "r", "after": payload}}
    assert read.rows(columns, [change], envelope="debezium") == [expected]


def test_each_message_is_read_by_its_own_schema(read):
    scales = [DECIMAL, {**DECIMAL, "parameters": {"scale": "3"}}, {"type": "string"}, DECIMAL]
    messages = [wrapped(schema, "1234") for schema in scales] + [{"v": "1234"}]
    assert read.column("v numeric", messages) == ["-26588.24", "-2658.824", "1234", "-26588.24", "1234"]


def test_a_value_that_does_not_fit_its_schema_counts_only_if_used(read):
    error = read.error("v numeric", [wrapped(DECIMAL, "19.99")])
    assert read.place(0, "v") in error.message
    assert read.select("count(*)") == [("1",)]


def test_debezium_events(read, db):
    messages = [
        {"op": "c", "before": None, "after": {"ID": 1, "op": "a", "payload": 1}},
        {"op": "u", "before": {"id": 1, "op": "a"}, "after": {"id": 1, "op": "b"}},
        {"op": "d", "before": {"id": 1}, "after": None},
        None,
        {"schema": None, "payload": None},
        {"schema": {}, "payload": {"op": "r", "after": {"id": 2}}},
        {"op": "t"},
    ]
    columns = "__op text, id int, op text, payload int"
    assert read.rows(columns, messages, "__op, id, op", envelope="debezium") == [
        ("c", "1", "a"),
        ("u", "1", "b"),
        ("d", "1", None),
        ("r", "2", None),
        ("t", None, None),
    ]
    assert not db.warnings
    operations = read.column(columns, None, "__op", envelope="debezium", tombstones="keep")
    assert operations == ["c", "u", "d", None, None, "r", "t"]


def test_what_is_not_an_event_is_malformed(read):
    messages = [{"v": 1}, {"op": "x", "after": {}}, {"op": "c", "after": None}, {"op": "u", "after": "x"}]
    for verdict in read.verdicts("v int", messages, envelope="debezium"):
        assert "malformed" in verdict
        assert "Debezium" in verdict


def test_a_decimal_without_a_schema_needs_the_users_word(read):
    messages = [event("1234"), event(12.5), event({"scale": 2, "value": "B88="}), event("1234", DECIMAL)]
    messages += [event("1234", {"type": "string"})]
    certain = ["12.50", "19.99", "-26588.24", "1234.00"]

    assert "decimal option" in read.error("v numeric(10,2)", messages, envelope="debezium").hint
    assert read.verdicts("v numeric(10,2)", None, envelope="debezium")[1:] == certain
    for spelling, first in (("text", "1234.00"), ("base64", "-26588.24")):
        column = f"v numeric(10,2) OPTIONS (decimal '{spelling}')"
        assert read.column(column, None, envelope="debezium") == [first, *certain]
    for kind in ("bigint", "float8"):
        assert "decimal option" in read.error(f"v {kind}", None, envelope="debezium").hint
    assert "scale" in read.error("v numeric OPTIONS (decimal 'base64')", None, envelope="debezium").message
    assert "decimal option" in read.error("v numeric[]", [event(["1234"])], envelope="debezium").hint


def test_a_decimal_has_no_larger_scale_than_a_column_can_declare(read):
    messages = [event({"scale": scale, "value": "AQ=="}) for scale in (1000, 1001, -1001)]
    largest, *refused = read.verdicts("v numeric", messages, envelope="debezium")
    assert largest == "0." + "0" * 999 + "1"
    assert ["too many digits" in verdict for verdict in refused] == [True, True]


def test_base64_decimals_in_flattened_events(read):
    verdicts = read.verdicts("v numeric(10,2) OPTIONS (decimal 'base64')", [{"v": "B88="}, {"v": "19.99"}])
    assert verdicts[0] == "19.99"
    assert "not base64" in verdicts[1]


def test_other_types_without_a_schema(read):
    change = {"op": "c", "after": {"b": "AQID", "t": 123456, "i": 5000000}}
    assert read.column("b bytea, t time, i interval", [change], "b", envelope="debezium") == ["\\x010203"]
    for column in ("t time", "i interval"):
        assert "epoch" in read.error(column, None, envelope="debezium").hint


def test_a_huge_schema_takes_no_quadratic_time(read):
    schema = ",".join(["{}"] * 150_000)
    payload = ",".join(['"v":1'] * 80_000)
    assert read.column("v int", [f'{{"schema":{{"fields":[{schema}]}},"payload":{{{payload}}}}}']) == ["1"]


def test_wrappers_around_no_row(read):
    assert "payload" in read.error("a int", [{"schema": {"type": "int32"}, "payload": 1}])
    assert "needs format" in read.error("a int", None, format="csv", envelope="debezium")
    assert read.rows("a int, __op text", [{"op": "t"}], envelope="debezium") == [(None, "t")]


def timed(name, base="int64"):
    return debezium_type(base, "time." + name)


def test_debeziums_rarer_types(read, db):
    cases = [
        (BITS, "AgE=", "bit(12)", "000100000010"),
        (BITS, "Ag==", "varbit", "000000000010"),
        (BITS, "", "text", "000000000000"),
        (BITS, "AgE=", "int", "258"),
        (BITS, "AgE=", "bytea", "\\x0201"),
        (debezium_type("bytes", "data.Bits", length="64"), "//////////8=", "numeric", str(2**64 - 1)),
        ({"type": "boolean"}, True, "bit(1)", "1"),
        (ZONED, "2024-03-05T01:30:00+03:00", "timestamp", "2024-03-04 22:30:00"),
        (ZONED, "2024-03-05T01:30:00.000000500+03:00", "date", "2024-03-04"),
        (ZONED, "2024-03-05T01:30:00.126+03:00", "timestamp(2)", "2024-03-04 22:30:00.13"),
        (ZONED, "2024-03-05T01:30+03:00", "timestamp", "2024-03-04 22:30:00"),
        (ZONED, "2024-03-05T01:30:00+03:00", "text", "2024-03-05T01:30:00+03:00"),
        (ZONED, "-0043-03-15T12:00:00Z", "timestamp", "0044-03-15 12:00:00 BC"),
        (ZONED, "0000-01-01T00:00:00Z", "date", "0001-01-01 BC"),
        (ZONED, "+10000-01-01T00:00:00Z", "timestamp", "10000-01-01 00:00:00"),
        (ZONED, "-infinity", "timestamp", "-infinity"),
        ({"type": "string"}, "2024-03-05T01:30:00+03:00", "timestamp", "2024-03-05 01:30:00"),
        (timed("IsoDate", "string"), "2024-03-05Z", "date", "2024-03-05"),
        (timed("IsoDate", "string"), "-5877611-06-21Z", "date", "infinity"),
        (timed("IsoTime", "string"), "01:02:03.5Z", "time", "01:02:03.5"),
        (timed("IsoTimestamp", "string"), "2024-03-05T01:30:00Z", "timestamp", "2024-03-05 01:30:00"),
        (timed("IsoTimestamp", "string"), "+294247-01-10T04:00:25.2Z", "timestamp", "infinity"),
        (timed("Interval", "string"), "P1Y-2M3DT-4H5M6.78S", "interval", "10 mons 3 days -03:54:53.22"),
        (timed("Date", "int32"), -2147472691, "date", "-infinity"),
        (timed("Timestamp"), 9223372036825200, "timestamp", "infinity"),
        (timed("NanoTimestamp"), -(2**63), "timestamp", "-infinity"),
        (timed("MicroTime"), -3020399_500000, "interval", "-838:59:59.5"),
        (timed("Year", "int32"), 2024, "smallint", "2024"),
        (debezium_type("string", "data.EnumSet"), "a,b", "text", "a,b"),
        (debezium_type("array", "data.FloatVector") | {"items": {}}, [1.5, 2], "real[]", "{1.5,2}"),
        (POINT, {"x": 1.5, "y": -2, "wkb": "AQI="}, "point", "(1.5,-2)"),
        ({"type": "string"}, "NAN", "numeric", "NaN"),
        ({"type": "string"}, "NEGATIVE_INFINITY", "float8", "-Infinity"),
        ({"type": "double"}, "NaN", "float8", "NaN"),
    ]
    schemas, values, kinds, expected = zip(*cases, strict=True)
    names = [f"c{i}" for i in range(len(cases))]
    row = struct(**dict(zip(names, schemas, strict=True)))
    flat = {"schema": row, "payload": dict(zip(names, values, strict=True))}
    columns = ", ".join(f"{name} {kind}" for name, kind in zip(names, kinds, strict=True))
    db.run("SET timezone = 'America/New_York'")
    assert read.rows(columns, [flat], envelope="debezium_flat") == [expected]


@pytest.mark.parametrize(
    ("schema", "value", "kind", "cure"),
    [
        (timed("MicroTime"), -3600_000000, "time", "interval"),
        (timed("MicroTime"), 25 * 3600_000000, "time", "interval"),
        (timed("StructuredDuration", "struct"), {"days": 1}, "interval", "time.precision.mode"),
        (debezium_type("bytes", "data.Bits", length=str(2**31 - 1)), "Aw==", "varbit", "bytea"),
        (BITS, "ABA=", "bit(12)", "longer"),
        (POINT, {"x": 1, "y": 2, "wkb": "AQI="}, "bytea", ".wkb"),
        (None, "AgE=", "varbit", "bit(n)"),
        (None, 19675, "date", "schemas.enable=true"),
        (None, "B88=", "numeric", "schemas.enable=true"),
    ],
)
def test_what_would_be_misread_is_refused(read, schema, value, kind, cure):
    (verdict,) = read.verdicts(f"v {kind}", [event(value, schema)], envelope="debezium")
    assert "unconvertible" in verdict
    assert cure in verdict


def test_rarer_types_without_a_schema(read):
    after = {"b": "AgE=", "z": "2024-03-05T01:30:00+03:00", "d": -2147472692, "t": 9223372036825200000}
    columns = "b bit(16), z timestamp, d date OPTIONS (epoch 'days'), t timestamp OPTIONS (epoch 'us')"
    assert read.rows(columns, [{"op": "c", "after": after}], envelope="debezium") == [
        ("0000000100000010", "2024-03-04 22:30:00", "infinity", "infinity")
    ]


def test_logical_types_in_avro(read):
    def named(base, name, **parameters):
        return {"type": base, "connect.name": "io.debezium." + name, "connect.parameters": parameters}

    schema = record(
        b=named("bytes", "data.Bits", length="9"),
        z=named("string", "time.ZonedTimestamp"),
        j=named("string", "data.Json"),
    )
    message = to_avro(schema, {"b": b"\1\1", "z": "2024-03-05T01:30:00+03:00", "j": '{"a": [7]}'})
    columns = "b varbit, z date, a int OPTIONS (path '$.j.a[0]')"
    rows = read.rows(columns, [message], format="avro", avro_schema=json.dumps(schema))
    assert rows == [("100000001", "2024-03-04", "7")]


def test_hstore(read, db):
    if not db.value("SELECT count(*) FROM pg_available_extensions WHERE name = 'hstore'"):
        pytest.skip("hstore is not installed")
    pairs = {'a"=>': "b\\", "n": None}
    messages = [event(json.dumps(pairs), JSON), event(json.dumps(pairs)), event(pairs), event("k=>v")]
    db.run("BEGIN; CREATE EXTENSION hstore")
    found = read.column("v hstore", messages, "hstore_to_json(v)", envelope="debezium")
    db.run("ROLLBACK")
    assert [json.loads(text) for text in found] == [pairs, pairs, pairs, {"k": "v"}]


def test_a_string_that_holds_a_document(read):
    document = '{"price": "12.50"}'
    messages = [event(document, JSON), event(document), event(document, {"type": "string"}), event("[x")]
    columns = "v jsonb, j json OPTIONS (path '$.v'), price numeric OPTIONS (path '$.v.price')"
    assert read.rows(columns, messages, envelope="debezium") == [
        (document, document, "12.50"),
        (document, document, "12.50"),
        (json.dumps(document), json.dumps(document), None),
        ('"[x"', '"[x"', None),
    ]
    assert read.rows(columns, [{"v": document}]) == [(json.dumps(document), json.dumps(document), None)]
