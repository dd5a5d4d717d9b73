"""Avro and Protobuf through fastavro and Google's protobuf."""

import base64
import importlib.resources
import io
import json
import tempfile
from decimal import Decimal
from pathlib import Path

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.type import date_pb2
from grpc_tools import protoc


def record(name="Row", /, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def logical(base, name, **more):
    return {"type": base, "logicalType": name, **more}


def to_avro(schema, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return out.getvalue()


def from_avro(schema, data):
    source = io.BytesIO(data)
    value = fastavro.schemaless_reader(source, schema)
    assert source.read() == b""
    return value


def container(schema, records, **options):
    out = io.BytesIO()
    fastavro.writer(out, schema, records, **options)
    return out.getvalue()


def single_object(schema, value):
    form = fastavro.schema.to_parsing_canonical_form(schema)
    return (
        b"\xc3\x01" + bytes.fromhex(fastavro.schema.fingerprint(form, "CRC-64-AVRO")) + to_avro(schema, value)
    )


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def exact_json(text):
    return json.loads(text, parse_float=Decimal)


class ProtoFile:
    """A compiled .proto file; file["pkg.Name"] is a message's class."""

    def __init__(self, text, **imports):
        self.text = text
        known = (importlib.resources.files("grpc_tools") / "_proto", Path(date_pb2.__file__).parents[2])
        with tempfile.TemporaryDirectory() as folder:
            for name, source in {"main": text, **imports}.items():
                Path(folder, f"{name}.proto").write_text(source)
            options = [f"-I{path}" for path in (folder, *known)] + ["--include_imports", f"-o{folder}/set"]
            assert protoc.main(["protoc", *options, "main.proto"]) == 0, text
            compiled = Path(folder, "set").read_bytes()
        files = descriptor_pb2.FileDescriptorSet.FromString(compiled).file
        self.descriptor_set = base64.encodebytes(compiled).decode()
        self.descriptor = base64.b64encode(files[-1].SerializeToString()).decode()
        self._pool = descriptor_pool.DescriptorPool()
        for file in files:
            self._pool.Add(file)

    def __getitem__(self, name):
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))


# A column of each common type, and rows with the edges of each.
ALL_TYPES = """id int, b boolean, i2 smallint, i8 bigint, f4 real, f8 double precision, n numeric,
    n2 numeric(30, 4), t text, c char(3), bin bytea, u uuid, d date, tm time, ts timestamp, tz timestamptz,
    iv interval, ip inet, j jsonb, ints int[], texts text[], docs jsonb[], p pair, ps pair[]"""
ALL_ROWS = r"""
    (1, true, -32768, -9223372036854775808, 0.1, 1e-300, 'NaN', -12345678901234567890123456.7891, 'ü "x" \',
     'a', '\x00ff', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '0001-01-01', '23:59:59.999999',
     '1969-12-31 23:59:59.000001', '9999-12-31 23:59:59+00', '-1 year 2 days 00:00:00.000003', '10.0.0.0/8',
     '{"a": [1.10, null, 12345678901234567890123]}', '{1,NULL,-3}', '{NULL,"",a}',
     ARRAY['"s"', NULL, '[1]']::jsonb[],
     (1, 'x'), ARRAY[(NULL, 'y'), NULL]::pair[]),
    (2, false, 0, 0, 'Infinity', 'NaN', 0.000000000000000000001, 0, '', '', '', NULL, '2026-02-28', '00:00',
     '1970-01-01', '1970-01-01 00:00+00', '0', NULL, '"text"', '{}', '{}', '{}', (NULL, NULL), '{}'),
    (3, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
     NULL, NULL, NULL, NULL, NULL, NULL)"""


def check_round_trip(db, foreign_table):
    """foreign_table(columns) makes the table; all types must read back from it as they were written."""
    db.run("CREATE TYPE pair AS (x int, y text)")
    db.run(f"CREATE TABLE everything ({ALL_TYPES}); INSERT INTO everything VALUES {ALL_ROWS}")
    t = foreign_table(ALL_TYPES)
    db.run(f"INSERT INTO {t} SELECT * FROM everything")
    query = "SELECT r::text FROM {} r ORDER BY id"
    assert db.column(query.format(t)) == db.column(query.format("everything"))
