"""CSV messages to rows."""

import csv
import io
import random

import pytest

from support.connectors import heap_only

COLUMNS = "id int, v text"


def test_line_ends_quotes_and_nulls(read):
    messages = [
        "1,a",
        "2,b\r\n",
        "3,",
        '4,""',
        '5,"x\ny ""q"""',
        b'\xef\xbb\xbf"6","f"',
        '7,5" disk',
        '8, "a,b"',
    ]
    values = ["a", "b", None, "", 'x\ny "q"', "f", '5" disk', "a,b"]
    assert read.rows(COLUMNS, messages, format="csv") == [(str(i + 1), v) for i, v in enumerate(values)]


def test_fields_go_to_payload_columns_by_position(read, db):
    columns = "__offset bigint, a int, gone int, h text OPTIONS (header 'h'), j jsonb, n int[]"
    read.load(columns, ['\n1,"{""k"": [1]}","{1,2}"\n\n2,null,\n', None], format="csv")
    db.run(f"ALTER FOREIGN TABLE {read.table} DROP COLUMN gone")
    assert read.select("__offset, a, j, n") == [
        ("0", "1", '{"k": [1]}', "{1,2}"),
        ("0", "2", "null", None),
        ("1", None, None, None),
    ]


def test_header_delimiter_quote_and_escape(read):
    messages = ["id;v\r\n1;'a;\\'b\\\\'\r\n\r\n2;c\\d\r\n", "id;v\n"]
    options = {"csv_header": True, "csv_delimiter": ";", "csv_quote": "'", "csv_escape": "\\"}
    assert read.rows(COLUMNS, messages, format="csv", **options) == [("1", "a;'b\\"), ("2", "c\\d")]


def test_multibyte_delimiter_and_quote(read):
    rows = read.rows(COLUMNS, ["1¦§¦§§©§", "2¦¢"], format="csv", csv_delimiter="¦", csv_quote="§")
    assert rows == [("1", "¦§©"), ("2", "¢")]


def test_csv_null(read):
    rows = read.rows(COLUMNS, ["\\N,\\N", '1,"\\N"', "2,"], format="csv", csv_null="\\N")
    assert rows == [(None, None), ("1", "\\N"), ("2", "")]


def test_with_one_column_a_blank_line_is_a_row(read):
    assert read.column("v text", ["a\n\nb\n", "\r\n", '""'], format="csv") == ["a", None, "b", None, ""]


def test_malformed_messages_name_their_cause(read, db):
    causes = {
        "1,a,b": "3 fields where the table has 2",
        "1,a\n2": "1 field where",
        '1,"a': "never closed",
        '1,"a"b': "after a closing quote",
        "1,a\r2,b": "carriage return",
        "": "empty",
        b"1,\xcf\xf0": "UTF-8",
        "1;a": "csv_delimiter ';'",
        '{"id":1}': "format 'json'",
    }
    assert read.rows(COLUMNS, [*causes, "9,z"], "count(*)", format="csv", error_action="skip") == [("1",)]
    for offset, (warning, cause) in enumerate(zip(db.warnings, causes.values(), strict=True)):
        assert read.place(offset) in warning.message
        assert cause in warning


def test_a_zero_byte_never_truncates(read):
    assert "nul_chars" in read.error(COLUMNS, ["1,x\0y", '2,"x\0y"'], format="csv").hint
    assert read.select("id") == [("1",), ("2",)]
    assert read.column(COLUMNS, None, "v", format="csv", nul_chars="strip") == ["xy", "xy"]


def test_numbers_as_times(read):
    assert "epoch" in read.error("at timestamptz", ["1700000000"], format="csv").hint
    assert read.column("at timestamptz OPTIONS (epoch 's')", None, format="csv") == ["2023-11-14 22:13:20+00"]


def test_a_header_with_the_columns_names_orders_each_messages_fields(read, db):
    messages = ["v,id\na,1\nb,2", "id,v\n3,c", '\ufeff\n"V", ID \r\nd,4\r\n', "v,id\ne,5", "x,y\n6,f"]
    rows = [(str(n + 1), v) for n, v in enumerate("abcdef")]
    assert read.rows(COLUMNS, messages, format="csv", csv_header=True) == rows
    assert read.select("v") == [row[1:] for row in rows]
    assert not db.warnings
    assert read.rows('"A" int, a int', ["a,A\n1,2"], format="csv", csv_header=True) == [("2", "1")]


@pytest.mark.parametrize(
    ("header", "warns"), [("b,a,x", True), ("a,x,c", False), ("a,a,c", False), ("b", True)]
)
def test_any_other_header_leaves_them_by_position(read, db, header, warns):
    rows = read.rows("a int, b int, c int", [f"{header}\n1,2,3"] * 2, format="csv", csv_header=True)
    assert rows == [("1", "2", "3")] * 2
    assert [read.place(0) in w and "'match'" in w.hint for w in db.warnings] == [True] * warns


def test_match_agrees_with_pythons_dict_reader(read):
    chance, names, messages = random.Random(1), ["a", "b", "c c", "x", "y,"], []
    for _ in range(200):
        header = chance.sample(names, chance.randint(3, 5))
        lines = [
            [chance.choice(["1", "é", 'q"', "l\n,"]) for _ in header] for _ in range(chance.randint(0, 3))
        ]
        text = io.StringIO()
        csv.writer(text, quoting=chance.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(
            [header, *lines]
        )
        messages += [text.getvalue()] * chance.randint(1, 2)
    rows = [tuple(map(row.get, names[:3])) for text in messages for row in csv.DictReader(io.StringIO(text))]
    columns = """a text, b text, c text OPTIONS (path '$["c c"]')"""
    assert read.rows(columns, messages, format="csv", csv_header="MATCH") == rows
    assert read.select("c") == [row[2:] for row in rows]


def test_what_match_refuses_or_warns_of(read, db):
    causes = {
        "id,v,v\n1,a,b": 'names column "v" twice',
        "id,v,x\n1,a": "2 fields where the header has 3",
        "1,a\n": "no header",
        "id;v\n1;a": "csv_delimiter ';'",
        "Report,\n,\nid,v\n1,a": "no title",
    }
    good = ["V,v,V,x,x\n1,exact,2,3,4\n\n", "id,v"]
    verdicts = read.verdicts(COLUMNS, [*causes, *good], format="csv", csv_header="match")
    assert [cause in v for cause, v in zip(causes.values(), verdicts[:5], strict=True)] == [True] * 5
    assert (verdicts[5:], db.warnings) == (["exact"], [])

    assert read.rows(COLUMNS, ["x,y\n1,v"], format="csv", csv_header="match") == [(None, None)]
    assert ["matches a column" in warning for warning in db.warnings] == [True]
    assert read.column("v text", ["id,v\n\n1,a", "v\n\nb"], format="csv", csv_header="match") == [
        "a",
        None,
        "b",
    ]


def test_each_spelling_of_csv_header_writes_what_it_reads(read, db, kafka):
    spellings = {"on": True, "1": True, "Y": True, "match": True, "off": False, "0": False, "f": False}
    read.load(COLUMNS, [])
    for spelling in spellings:
        db.run(f"INSERT INTO {read.load(COLUMNS, None, format='csv', csv_header=spelling)} VALUES (1, 'a')")
    assert [m.value() for m in kafka.consume(read.topic)] == [
        b"id,v\n" * on + b"1,a" for on in spellings.values()
    ]
    assert "match" in db.error(f"ALTER FOREIGN TABLE {read.table} OPTIONS (SET csv_header 'names')").hint


def test_a_header_that_the_table_does_not_expect_is_named(read, db):
    assert "csv_header" in read.error(COLUMNS, ['"ID",v\n1,a'], format="csv").hint
    assert "csv_header" in read.verdicts(COLUMNS, None, format="csv")[0]
    assert len(read.rows("id text, v text", None, format="csv")) == 2
    assert ["csv_header" in warning.hint for warning in db.warnings] == [True]
    assert "no title" in read.error(COLUMNS, ["sep=,\nid,v\n1,a"], format="csv", csv_header=True).hint
    assert "'match'" in read.error(COLUMNS, ["id,v,x\n1,a,b"], format="csv", csv_header=True).hint


@heap_only
def test_a_sink_lists_the_fields_that_match_passes_over(db, kafka, table, sink):
    topic = kafka.topic(1, ["v,x,id\na,0,1\nb,0,2", "y,id\n0,3", "4,no header"])
    connector = sink(table(COLUMNS, topic, format="csv", csv_header="match"), COLUMNS, errors_tolerance="all")
    assert connector.run() == 3
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "a"), (2, "b"), (3, None)]
    assert sorted(connector.status("ignored_fields")) == ["x", "y"]


@heap_only
def test_a_sink_infers_match_from_headers_that_differ(db, kafka, server, sink):
    topic = kafka.topic(1, ["id,xmin\n1,a", "xmin,n,id\nb,7,2"])
    assert sink(None, None, server=server, topics=topic, auto_create=True).run() == 2
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "a", None), (2, "b", 7)]
