"""The same events as JSON, Avro and Protobuf, and the price of error_action 'keep'."""

import base64
import json

from ..measure import race
from ..report import Report
from ..rig import Data, Rig
from ..session import options
from ..workloads import EVENT

REGISTERED = "Avro through a registry"
# By SQL type: Avro's type, and the number of Protobuf's in descriptor.proto.
TYPES: dict[str, tuple[object, int]] = {
    "bigint": ("long", 3),
    "int": ("int", 5),
    "text": ("string", 9),
    "timestamptz": ({"type": "long", "logicalType": "timestamp-micros"}, 11),
    "numeric(12,2)": ({"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}, 9),
    "float8": ("double", 1),
    "bool": ("boolean", 8),
}


def _avro_schema() -> str:
    fields = [{"name": name, "type": TYPES[kind][0]} for name, kind, _ in EVENT.fields]
    return json.dumps({"type": "record", "name": "Event", "fields": fields})


def _field(number: int, value: int | bytes) -> bytes:
    """On Protobuf's wire, for integers below 128 and lengths below 16,384."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    return bytes([number << 3 | 2, len(value) & 127 | 128, len(value) >> 7]) + value


def _protobuf_descriptor() -> str:
    message = _field(1, b"Event")
    for number, (name, kind, _) in enumerate(EVENT.fields, 1):
        field = _field(1, name.encode()) + _field(3, number) + _field(4, 1) + _field(5, TYPES[kind][1])
        if kind == "timestamptz":
            field += _field(6, b".google.protobuf.Timestamp")
        message += _field(2, field)
    file = _field(1, b"event.proto") + _field(3, b"google/protobuf/timestamp.proto") + _field(4, message)
    return base64.b64encode(_field(1, file)).decode()


def _through_registry(rig: Rig, data: Data) -> str:
    """The session remembers the schema, so the registry is stopped before the race."""
    registry = rig.sandbox.registry
    registry.start()
    try:
        rig.db.run(
            "DROP SERVER IF EXISTS registered CASCADE;"
            "CREATE SERVER registered FOREIGN DATA WRAPPER kafka_fdw"
            f" {options({'brokers': rig.brokers, 'schema_registry_url': registry.url})};"
            "CREATE USER MAPPING FOR PUBLIC SERVER registered"
        )
        settings = {
            "topic": rig.empty_topic(),
            "format": "avro",
            "end_offset": "latest",
            "compression": "none",
        }
        table = rig.db.foreign_table(rig.name("registered"), EVENT.columns, "registered", **settings)
        # The bare messages' schema: one derived from the table would make each field a union.
        settings |= {"avro_schema": _avro_schema(), "schema_subject": f"{settings['topic']}-value"}
        writer = rig.db.foreign_table(rig.name("registering"), EVENT.columns, "registered", **settings)
        rig.db.run(f"INSERT INTO {writer} SELECT * FROM {data.table}")
        rig.verify(table, data)
    finally:
        registry.kill()
    return table


def run(rig: Rig, report: Report) -> None:
    data = rig.data(EVENT, 0.5)
    formats = {
        "JSON": {"format": "json"},
        "Avro": {"format": "avro", "avro_schema": _avro_schema()},
        "Protobuf": {
            "format": "protobuf",
            "protobuf_descriptor": _protobuf_descriptor(),
            "protobuf_message": "Event",
        },
    }
    topics = {name: rig.empty_topic() for name in formats}
    contenders = {}
    for name, settings in formats.items():
        table = rig.table(EVENT, topics[name], "", compression="none", **settings)
        rig.db.run(f"INSERT INTO {table} SELECT * FROM {data.table}")
        contenders[name] = rig.scan(table, data)
    contenders[REGISTERED] = rig.scan(_through_registry(rig, data), data)
    keeping = rig.table(EVENT, topics["JSON"], ", __error text", error_action="keep")
    contenders["JSON, keep"] = rig.scan(keeping, data)

    # The differences sought here are smaller than the noise of a few rounds.
    results = race(contenders, 5 * rig.rounds)
    report.race(f"Scan of events by format, medians of {5 * rig.rounds}", results)
    ratio = results[REGISTERED].relative_to(results["Avro"])
    report.at_most("scan of Avro through a registry: time against bare Avro", ratio, 1.1, headline=True)
    for name, limit in (("Avro", 1), ("Protobuf", 1), ("JSON, keep", 1.1)):
        report.at_most(
            f"scan of {name}: time against JSON", results[name].relative_to(results["JSON"]), limit
        )
