"""JSON messages to rows."""

import pytest

from support.client import Message

BOM = b"\xef\xbb\xbf"


def test_missing_keys_and_nulls_are_null_in_every_type(read):
    messages = ['{"z":[1,{"a":9}]}', '{"a":null,"b":null,"j":null,"k":null}', "{}", None, '{"a":1}']
    rows = read.rows("a int, b text, j json, k jsonb", messages)
    assert rows == [(None,) * 4] * 4 + [("1", None, None, None)]


def test_text_goes_to_the_input_function(read, db):
    db.run("CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN cents AS numeric(6,2) CHECK (VALUE > 0)")
    columns = (
        "n numeric, b bigint, i int, at timestamptz, ok bool, m mood, c cents, p char(3), ip inet, t text"
    )
    message = """{"n":31415926535897932384626433832.000000001,"b":9007199254740993,"i":" 42 ","unused":1e999,
        "at":"2026-10-01T03:00:00+03:00","ok":"yes","m":"high","c":1.005,"p":7,"ip":"10.0.0.1","t":1.50e0}"""
    numbers = ("31415926535897932384626433832.000000001", "9007199254740993", "42")
    others = ("2026-10-01 00:00:00+00", "t", "high", "1.01", "7  ", "10.0.0.1", "1.50e0")
    assert read.rows(columns, [message]) == [numbers + others]


def test_a_domain_judges_nulls_too(read, db):
    db.run("CREATE DOMAIN required AS int NOT NULL")
    error = read.error("id required", ['{"id":1}', "{}"])
    assert error.sqlstate == "23502"
    assert read.place(1, "id") in error.context
    assert read.select("count(*)") == [("2",)]


def test_json_columns_take_literals_and_text_takes_raw_json(read):
    values = ['""', '"\\u0416"', "7.0", "true", '{"b": 1.50,"a":"x\\ny"}', "[ ]"]
    columns = "v json, b jsonb OPTIONS (path '$.v'), t text OPTIONS (path '$.v')"
    as_json, as_jsonb, as_text = zip(*read.rows(columns, [f'{{"v": {v} }}' for v in values]), strict=True)
    assert list(as_json) == values
    assert as_jsonb == ('""', '"Ж"', "7.0", "true", '{"a": "x\\ny", "b": 1.50}', "[]")
    assert as_text == ("", "Ж", *values[2:])


def test_escapes(read):
    message = '{"\\u0069d":1,"v":"\\ud83d\\ude00 \\u0416\\t\\\\u0000\\/"}'
    assert read.rows("id int, v text", [message]) == [("1", "😀 Ж\t\\u0000/")]


def test_an_exact_key_beats_a_folded_one_and_the_last_wins(read):
    keys = ['"userId":1', '"userid":2,"USERID":0', '"USERID":0,"userid":3', '"userid":0,"userid":4']
    keys += ['"USERID":0,"UserId":5', '"userid":6,"userid":null']
    assert read.column("userid int", [f"{{{k}}}" for k in keys]) == ["1", "2", "3", "4", "5", None]
    assert read.rows('"имя" int, "Été" int', ['{"ИМЯ":1,"éTÉ":2}']) == [("1", "2")]


def test_keys_match_alike_whichever_columns_are_used(read):
    assert read.rows('e int, "E" int', ['{"E":1}', '{"e":2}']) == [(None, "1"), ("2", None)]
    assert read.select("e") == [(None,), ("2",)]
    assert read.select('"E"') == [("1",), (None,)]


def test_one_warning_when_no_key_matches(read, db):
    assert read.column("id int", ['{"ident":1,"имя":2}', '{"ident":1,"x":3}', None]) == [None] * 3
    (warning,) = db.warnings
    assert '"ident", "имя", "x"' in warning.message

    for columns in ("id int, x int", "__offset bigint", "doc jsonb OPTIONS (path '$')"):
        read.rows(columns, None)
        assert not db.warnings
    read.rows("id int", ['{"op":"c","after":{"id":1}}'])
    assert "debezium" in db.warnings[0].hint


def test_prefixes_are_passed_over(read):
    messages = [BOM + b'{"id":1}', b'\0\0\0\0{{"id":2}', b'\0\xff\xfe\0\n[{"id":3}]']
    assert read.column("id int", messages) == ["1", "2", "3"]


def test_several_records_share_their_metadata(read):
    messages = [Message('{"id":1}\r\n\n{"v":"x"}\n', key="k"), "[]", '[{"id":3},\n{"id":4}]']
    rows = read.rows("id int, v text, __offset bigint, __key text", messages)
    assert rows == [
        ("1", None, "0", "k"),
        (None, "x", "0", "k"),
        ("3", None, "2", None),
        ("4", None, "2", None),
    ]


def test_a_message_of_many_records_into_a_wide_table(read):
    columns = ", ".join(f"c{i} int" for i in range(300)) + ", __value text, __error text"
    message = "[" + ",".join(['{"c7":1}'] * 50_000) + "]"
    assert read.rows(columns, [message], "sum(c7), count(__error)", error_action="keep") == [("50000", "0")]


def test_dropped_columns(read, db):
    read.load("a int, b int, c int", ['{"a":1,"b":"x","c":3}'])
    db.run(f"ALTER FOREIGN TABLE {read.table} DROP COLUMN b")
    assert read.select("*") == [("1", "3")]


def test_paths(read):
    paths = ["$.user.address.city", "$.items[1].sku", '$["odd.key"][0]', "$.items[0]", "$.user.ADDRESS", "$"]
    columns = ", ".join(f"c{i} text OPTIONS (path '{path}')" for i, path in enumerate(paths))
    full = '{"user":{"address":{"city":"Омск"}},"items":[{"sku":"a"},{"sku":"b"}],"odd.key":[5]}'
    hollow = '{"user":null,"items":[],"odd.key":{"0":1},"c0":"x"}'
    assert read.rows(columns, [full, hollow, None]) == [
        ("Омск", "b", "5", '{"sku":"a"}', None, full),
        (None,) * 5 + (hollow,),
        (None,) * 6,
    ]


def test_a_path_takes_no_key_from_another_column(read):
    columns = "e text, at int OPTIONS (path '$.E')"
    assert read.rows(columns, ['{"E":1,"e":"x"}', '{"E":2}', '{"e":"y"}']) == [
        ("x", "1"),
        ("2", "2"),
        ("y", None),
    ]
    assert read.select("e") == [("x",), ("2",), ("y",)]


@pytest.mark.parametrize(
    ("declaration", "cases"),
    [
        (
            "timestamptz OPTIONS (epoch 'ms')",
            {
                "1700000000123": "2023-11-14 22:13:20.123+00",
                '"1700000000123"': "2023-11-14 22:13:20.123+00",
                "-1500": "1969-12-31 23:59:58.5+00",
                "20231114": "1970-01-01 05:37:11.114+00",
                '"2023-11-14T00:00:00Z"': "2023-11-14 00:00:00+00",
                "1e30": "out of range",
            },
        ),
        ("timestamp OPTIONS (epoch 's')", {"1.7000000001234567e9": "22:13:20.123457", "1e12": "33658-09-27"}),
        ("timestamp(0) OPTIONS (epoch 'us')", {"1700000000600000": "2023-11-14 22:13:21"}),
        ("timestamptz OPTIONS (epoch 'ns')", {"1700000000123456789": "2023-11-14 22:13:20.123457+00"}),
        (
            "date OPTIONS (epoch 'days')",
            {"19675": "2023-11-14", "-1": "1969-12-31", "-719163": "0001-12-31 BC"},
        ),
        ("date[] OPTIONS (epoch 's')", {"[-1,86400]": "{1969-12-31,1970-01-02}"}),
        ("time OPTIONS (epoch 'us')", {"3723000004": "01:02:03.000004"}),
        ("interval OPTIONS (epoch 'ms')", {"90500": "00:01:30.5"}),
    ],
)
def test_epoch(read, declaration, cases):
    verdicts = read.verdicts(f"v {declaration}", [f'{{"v":{value}}}' for value in cases])
    for verdict, expected in zip(verdicts, cases.values(), strict=True):
        assert expected in verdict


def test_an_epoch_is_the_same_moment_in_every_zone(read, db):
    db.run("SET timezone = 'Asia/Omsk'")
    columns = ", ".join(
        f"v_{t} {t} OPTIONS (path '$.v', epoch 's')" for t in ("timestamptz", "timestamp", "date")
    )
    assert read.rows(columns, ['{"v":1700000000}']) == [
        ("2023-11-15 04:13:20+06", "2023-11-14 22:13:20", "2023-11-14")
    ]


def test_a_unit_is_never_guessed(read):
    numbers = [
        "1790811115",
        '"1790811115"',
        '" 1790811115 "',
        "1700000000123",
        "261001",
        "2026.123",
        "0",
        "-5",
    ]
    read.load("v text", [f'{{"v":{number}}}' for number in [*numbers, "20261001", '"20261001"']])
    for kind in ("date", "timestamp", "timestamptz"):
        *refused, bare, quoted = read.verdicts(f"v {kind}", None)
        assert all("epoch" in verdict for verdict in refused)
        assert bare[:10] == quoted[:10] == "2026-10-01"
    error = read.error("v timestamptz", None)
    assert read.place(0, "v") in error.message
    assert "epoch" in error.hint


def test_arrays(read):
    messages = [
        '{"n":[1,null,"3"],"t":["a,b","NULL",{"k": 1}],"j":[[1],"s",null],"d":[1.005]}',
        '{"n":[],"t":"{x}","j":[],"d":"{1}"}',
        '{"n":[[1,2],[3,4]],"t":[["a"],["b"]]}',
    ]
    assert read.rows("n int[], t text[], j jsonb[], d numeric(4,2)[]", messages) == [
        ("{1,NULL,3}", '{"a,b","NULL","{\\"k\\": 1}"}', '{[1],"\\"s\\"",NULL}', "{1.01}"),
        ("{}", "{x}", "{}", "{1.00}"),
        ("{{1,2},{3,4}}", "{{a},{b}}", None, None),
    ]


def test_arrays_that_sql_cannot_hold(read):
    values = ["[[1,2],[3]]", "[[1],2]", "[[1],null]", "[1,[2]]", "[[[[[[[1]]]]]]]", '["x"]', "1"]
    verdicts = read.verdicts("v int[]", [f'{{"v":{value}}}' for value in values])
    for offset, verdict in enumerate(verdicts):
        assert read.place(offset, "v") in verdict


def test_composites(read, db):
    db.run("""CREATE TYPE part AS (gone int, sku varchar(3), sizes int[]);
        ALTER TYPE part DROP ATTRIBUTE gone;
        CREATE TYPE kit AS (name text, parts part[], extra jsonb)""")
    messages = ['{"v":{"NAME":"k","parts":[{"sku":"a","sizes":[1],"z":0},null,{}],"extra":"s"}}']
    messages += ['{"v":{}}', '{"v":"(x,,)"}', '{"v":{"parts":[{"sku":"long"}]}}']
    *good, bad = read.verdicts("v kit", messages, "to_json(v)")
    assert good == [
        '{"name":"k","parts":[{"sku":"a","sizes":[1]},null,{"sku":null,"sizes":null}],"extra":"s"}',
        '{"name":null,"parts":null,"extra":null}',
        '{"name":"x","parts":null,"extra":null}',
    ]
    assert "too long" in bad


def test_nul_chars(read):
    columns = "v text, j jsonb, k json OPTIONS (path '$.j'), id int"
    message = '{"v":"x\\u0000y","j":{"a\\u0000":"\\u0000\\\\u0000"},"id":1}'
    for column in ("v", "j"):
        error = read.error(columns, [message], column)
        assert read.place(0, column) in error.message
        assert "nul_chars" in error.hint
    assert read.select("id") == [("1",)]
    for action, mark in (("strip", ""), ("replace", "\ufffd")):
        (row,) = read.rows(columns, None, nul_chars=action)
        assert row == (
            f"x{mark}y",
            f'{{"a{mark}": "{mark}\\\\u0000"}}',
            f'{{"a{mark}":"{mark}\\\\u0000"}}',
            "1",
        )


def test_half_a_surrogate_pair_counts_only_where_it_is_used(read):
    message = '{"id":1,"v":"\\ud83d","j":{"\\ude00":1},"\\ud800":2}'
    for column in ("v", "j"):
        error = read.error("id int, v text, j jsonb", [message], column, error_action="skip")
        assert read.place(0, column) in error.message
    assert read.select("id") == [("1",)]
