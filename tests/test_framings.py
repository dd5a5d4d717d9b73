"""A message in a framing that we do not read is named, with its cure."""

import base64
import bz2
import gzip
import io
import json
import lzma
import pickle
import uuid
import zipfile
import zlib

import fastavro

from support.client import Message
from support.connectors import heap_only
from support.schemas import record

ROW = {"id": 1, "v": "a"}
TEXT = json.dumps(ROW).encode()
GLUE = b"\3\0" + uuid.UUID(int=2**127).bytes


def zipped():
    with zipfile.ZipFile(out := io.BytesIO(), "w") as archive:
        archive.writestr("row.json", TEXT)
    return out.getvalue()


def container():
    fastavro.writer(out := io.BytesIO(), record(id="int", v="string"), [ROW])
    return out.getvalue()


# A message, its name, and some of its cure
BINARY = [
    (gzip.compress(TEXT), "gzip", "compression.type"),
    (zlib.compress(TEXT), "zlib", "compression.type"),
    (bz2.compress(TEXT), "bzip2", "compression.type"),
    (lzma.compress(TEXT), "xz", "compression.type"),
    (zipped(), "zip", "compression.type"),
    (b"\x28\xb5\x2f\xfd\x20\x13\x99\0\0" + TEXT, "zstd", "compression.type"),
    (b"\x04\x22\x4d\x18\x60\x40\x82" + TEXT, "lz4", "compression.type"),
    (b"\x82SNAPPY\0\0\0\0\1" + TEXT, "snappy", "compression.type"),
    (GLUE + TEXT, "Glue", "Confluent-compatible"),
    (b"\0" + (7).to_bytes(8) + TEXT, "Apicurio", "as-confluent"),
    (b"\xac\xed\0\5t\0\1a", "Java serialization", "send JSON"),
    (pickle.dumps(ROW), "pickle", "send JSON"),
    (b"\x82\xa2id\1\xa1v\xa1a", "MessagePack", "send JSON"),
    (b"\xa2\x62id\1\x61v\x61a", "CBOR", "send JSON"),
    (b"\x0d\0\0\0\x10id\0\1\0\0\0\0", "BSON", "send JSON"),
    (container(), "Avro container", "format 'avro'"),
    (b"\xc3\1" + bytes(8) + b"\2\2a", "single-object", "avro_schema"),
    (TEXT.decode().encode("utf-32"), "UTF-32", "UTF-8"),
    *[(TEXT.decode().encode(codec), "UTF-16", "UTF-8") for codec in ("utf-16", "utf-16-le", "utf-16-be")],
]
TEXTUAL = [
    (json.dumps(TEXT.decode()), "double-encoded", "#>>"),
    (base64.b64encode(TEXT), "base64", "decode("),
    (str(ROW), "Python", "json.dumps"),
    ("Struct{id=1,v=a}", "Kafka Connect", "JsonConverter"),
    ("<row id='1'/>\n", "XML", "xpath"),
]


def test_kept_rows_name_the_framing_and_the_cure(read):
    for options, cases in (
        ({}, BINARY + TEXTUAL),
        ({"format": "csv"}, BINARY),
        ({"encoding": "LATIN1"}, BINARY),
    ):
        verdicts = read.verdicts("id int, v text", [case[0] for case in cases], **options)
        for verdict, (_, name, cure) in zip(verdicts, cases, strict=True):
            assert name in verdict
            assert cure in verdict


def test_so_do_errors_and_warnings(read, db):
    error = read.error("id int", [BINARY[0][0]])
    assert ("gzip" in error.message, "compression.type" in error.hint) == (True, True)
    assert read.rows("id int", None, error_action="skip") == []
    assert ("gzip" in db.warnings[0].message, db.warnings[0].hint) == (True, error.hint)
    assert "UTF-16" in read.error("id int, v text", ["1,a".encode("utf-16-le")], format="csv").hint


def test_under_a_registry_and_in_a_key(workspace, kafka, registry, db, read):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
    topic = kafka.topic(1, [GLUE + b"\2", b"\0" + (7).to_bytes(8) + b"\2", gzip.compress(b"\2")])
    table = workspace.table("id int, __error text", topic, server, format="avro", error_action="keep")
    errors = db.column(f"SELECT __error FROM {table}")
    assert all(name in error for name, error in zip(("Glue", "Apicurio", "gzip"), errors, strict=True))
    assert "Glue" in read.error("id int OPTIONS (origin 'key')", [Message("{}", GLUE + b"\2")]).message


def test_the_cure_for_double_encoding_works(read):
    cure = "(__value::jsonb #>> '{}')::jsonb"
    assert cure in read.error("id int", [TEXTUAL[0][0]]).hint
    assert read.column("__value text", None, f"{cure} ->> 'v'", format="raw") == ["a"]


def test_json_that_is_no_object_has_a_cure(read):
    messages = ["42", '"a"', "[1,2]"]
    assert ["format 'raw'" in each for each in read.verdicts("v int", messages)] == [True] * 3
    assert read.column("__value text", None, "__value::jsonb", format="raw") == ["42", '"a"', "[1, 2]"]


def test_plain_mistakes_are_not_taken_for_framings(read):
    messages = ['"{a}",1,2', "<a>,1,b", "x^2,1,2", "BZh,1,2", b"\0\0\0\0\7\2"]
    assert not any("looks like" in v for v in read.verdicts("v text, n int", messages, format="csv"))


@heap_only
def test_in_sinks_and_inference(db, kafka, server, table, sink):
    topic = kafka.topic(1, [gzip.compress(TEXT, mtime=0)])
    connector = sink(table("id int", topic), "id int")
    assert "compression.type" in connector.error("run_connector").hint
    connector.alter(errors_tolerance="all")
    connector.run()
    assert connector.dead_letters("error ~ 'gzip.*compression.type'") == [(True,)]

    assert "gzip" in sink(None, None, server=server, topics=topic).error("run_connector")
    assert "format 'raw'" in db.value("SELECT kafka.infer_table(%s, %s)", server, topic)
    assert ["gzip" in notice and "compression.type" in notice.hint for notice in db.notices] == [True]
    db.run("SELECT kafka.infer_table(%s, %s)", server, kafka.topic(1, [str(ROW)]))
    assert ["json.dumps" in notice.hint for notice in db.notices] == [True]
