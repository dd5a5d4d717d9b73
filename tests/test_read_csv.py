"""CSV messages to rows."""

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
