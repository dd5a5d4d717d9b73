"""The encoding option, with Python's codecs as the model."""

import json

import pytest

from support.client import Message
from support.connectors import heap_only
from support.workspace import Workspace

# The second bytes of SJIS's "ソ表" and of BIG5's "功" are a backslash, and that of GBK's "東" is "|".
TEXTS = {
    "WIN1251": ("cp1251", "Омск №1, ё"),
    "koi8r": ("koi8-r", "Омск"),
    "windows-1252": ("cp1252", "€ “café”"),
    "LATIN1": ("latin-1", "naïve ÿ"),
    "SJIS": ("cp932", "ソ表"),
    "BIG5": ("big5", "功"),
    "GBK": ("gbk", "東"),
    "GB18030": ("gb18030", "東ß"),
}


def win(text):
    return text.encode("cp1251")


@pytest.mark.parametrize("encoding", TEXTS)
def test_json_and_csv_are_read_and_written(read, db, kafka, encoding):
    codec, text = TEXTS[encoding]
    row = json.dumps({"v": text, "n": 1}, ensure_ascii=False, separators=(",", ":"))
    for sent, options in ((row, {}), (f"{text}|1", {"format": "csv", "csv_delimiter": "|"})):
        message = Message(sent.encode(codec), text.encode(codec))
        read.load("v text, n int, __key text, __value text", [message], encoding=encoding, **options)
        db.run(f"INSERT INTO {read.table} VALUES (%s, 1, %s)", text, text)
        assert read.select("*") == [(text, "1", text, sent)] * 2
        written = kafka.consume(read.topic)[1]
        assert (written.value(), written.key()) == (message.value, message.key)


def test_names_records_prefixes_and_zero_bytes(read):
    messages = [win('{"ГОРОД":"а"}\n{"город":"б\\u00e9"}'), b"\0\0\0\x98\xff" + win('[{"город":"в"}]')]
    assert read.column("город text", messages, encoding="WIN1251") == ["а", "бé", "в"]
    options = {"format": "csv", "csv_header": "match", "csv_delimiter": "§", "nul_chars": "strip"}
    assert read.column("я text", [win("ю§я\n1§а\0б\0")], encoding="WIN1251", **options) == ["аб"]


def test_bytea_and_headers_are_left_alone(read, db, kafka):
    message = Message(win('{"v":"я"}'), b"\x98", headers=[("h", "я".encode())])
    columns = "v text, __key bytea, h text OPTIONS (header 'h'), __value bytea"
    read.load(columns, [message], encoding="WIN1251")
    db.run(f"INSERT INTO {read.table} VALUES ('я', %s, 'я')", b"\x98")
    assert db.rows(f"SELECT * FROM {read.table}") == [("я", b"\x98", "я", message.value)] * 2


def test_keys_with_fields(read, db, kafka):
    messages = [Message("{}", win(key)) for key in ('{"k":"а"}', "б")] + [Message("{}", b"\x98")]
    verdicts = read.verdicts("k text OPTIONS (origin 'key')", messages, "k", encoding="WIN1251")
    assert (verdicts[:2], "not WIN1251 text" in verdicts[2]) == (["а", "б"], True)

    cases = [("text", "auto", "'я'", win('{"k":"я"}')), ("text", "text", "'я'", win("я"))]
    for kind, key_format, value, key in [*cases, ("int", "int", "152", b"\0\0\0\x98")]:
        read.load(f"k {kind} OPTIONS (origin 'key')", [], encoding="WIN1251", key_format=key_format)
        db.run(f"INSERT INTO {read.table} VALUES ({value})")
        assert (kafka.consume(read.topic)[0].key(), read.select("k")) == (key, [(value.strip("'"),)])


def test_invalid_bytes_make_a_malformed_message(read, db):
    messages = [win('{"v":"да') + b"\x98" + win('нет"}'), win('{"v":"я"}')]
    error = read.error("v text", messages, "count(*)", encoding="WIN1251")
    assert (error.sqlstate, error.hint) == ("22021", "Check the table's encoding.")
    assert f"malformed message at {read.place(0)}: the text is not valid WIN1251" in error.message
    assert "after 8 of its 14 bytes" in error.detail

    assert read.column("v text", None, encoding="WIN1251", error_action="skip") == ["я"]
    assert "not valid WIN1251" in db.warnings[0]
    columns = "v text, __value text, __error text"
    kept, _ = read.rows(columns, None, encoding="WIN1251", error_action="keep")
    assert (kept[:2], "not valid WIN1251" in kept[2]) == ((None, '{"v":"да\ufffdнет"}'), True)

    cut_short = ["東".encode("gb18030")[:1], "😀".encode("gb18030")[:3]]
    assert all("not valid GB18030" in v for v in read.verdicts("v text", cut_short, encoding="GB18030"))


def test_a_wrong_encoding_names_the_option(read):
    assert "set the table's encoding" in read.error("v text", [win('{"v":"я"}')]).hint
    assert "valid UTF-8" in read.error("v text", ['{"v":"И"}'], encoding="WIN1251").hint


@pytest.mark.parametrize(("encoding", "lacking"), [("WIN1251", "é"), ("SJIS", "¥")])
def test_a_character_that_the_encoding_lacks_is_not_written(read, db, kafka, encoding, lacking):
    """The server itself would write the yen sign as a backslash."""
    table = read.load("v text, __key text", [], encoding=encoding)
    error = db.error(f"INSERT INTO {table} VALUES (%s)", f"я{lacking}")
    assert (error.sqlstate, f'{encoding} has no character "{lacking}"' in error.message) == ("22P05", True)
    assert "in its key" in db.error(f"INSERT INTO {table} VALUES ('', %s)", lacking)
    assert kafka.consume(read.topic) == []


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("encoding 'UTF-16'", "invalid value"),
        ("encoding 'SQL_ASCII'", "invalid value"),
        ("encoding 'MULE_INTERNAL'", "invalid value"),
        ("encoding 'LATIN1', format 'avro'", "needs format"),
        ("encoding 'LATIN1', format 'raw'", "needs format"),
        ("encoding 'LATIN1', schema_subject 's'", "a subject"),
    ],
)
def test_the_option_is_checked_at_once(db, server, options, cause):
    assert cause in db.error(f"CREATE FOREIGN TABLE f () SERVER {server} OPTIONS (topic 't', {options})")


def test_in_a_database_of_another_encoding(kafka, win1251_database):
    with Workspace(dbname=win1251_database) as workspace:
        db, server = workspace.db, workspace.server(kafka.bootstrap)
        topic = kafka.topic(1, [line.encode("koi8-r") for line in ("б,а\n1,Омск", "б,а\n2,╬")])
        options = {"format": "csv", "csv_header": True, "encoding": "KOI8R", "error_action": "keep"}
        table = workspace.table("а text, б int, __error text", topic, server, **options)
        db.run(f"INSERT INTO {table} VALUES ('ё', 3)")
        rows = db.rows(f"SELECT а, б, __error ~ 'no equivalent' FROM {table}")
        assert rows == [("Омск", 1, None), (None, None, True), ("ё", 3, None)]
        assert kafka.consume(topic)[2].value() == "а,б\nё,3".encode("koi8-r")
        assert '"№"' in db.error(f"INSERT INTO {table} VALUES ('№')")


@heap_only
def test_dead_letters_are_replayed_in_the_mended_encoding(ordinary_db, kafka, table, sink):
    db, messages = ordinary_db, [Message(win('{"v":"я"}'), win("ю")), Message(b'{"v":"\x98"}', "k")]
    source = table("v text, __key text", kafka.topic(1, messages))
    connector = sink(source, "v text, __key text", errors_tolerance="all")
    assert connector.run() == 2
    letters = connector.dead_letters("value, error ~ 'set the table''s encoding'")
    assert letters == [(message.value, True) for message in messages]

    db.run(f"ALTER FOREIGN TABLE {source} OPTIONS (ADD encoding 'WIN1251')")
    assert connector.call("replay_dead_letters") == 1
    assert db.rows("SELECT * FROM t") == [("я", "ю")]
    assert connector.dead_letters("value, error ~ 'not valid WIN1251'") == letters[1:]


@heap_only
@pytest.mark.parametrize("message", ['{"город":"Омск","n":1}', "город;n\nОмск;1"])
def test_a_sink_infers_all_but_the_encoding(ordinary_db, kafka, server, sink, message):
    connector = sink(None, None, server=server, topics=kafka.topic(1, [win(message)]), auto_create=True)
    assert "reader.encoding" in connector.error("run_connector").hint
    connector.alter(**{"reader.encoding": "WIN1251"})
    assert connector.run() == 1
    assert ordinary_db.rows("SELECT город, n FROM t") == [("Омск", 1)]


@pytest.mark.postgres
def test_in_parallel_workers(db, kafka, table):
    topic = kafka.topic(4, [win("v\nя"), b"v\n\x98"] * 500)
    options = {"format": "csv", "csv_header": "match", "encoding": "WIN1251", "error_action": "skip"}
    name = table("v text", topic, **options)
    db.run(f"ANALYZE {name}; SET min_parallel_table_scan_size = 0; SET parallel_leader_participation = off")
    db.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
    query = f"SELECT v, count(*) FROM {name} GROUP BY v"
    assert "Parallel Foreign Scan" in str(db.rows(f"EXPLAIN {query}"))
    assert db.rows(query) == [("я", 500)]
