"""The same configurations and events, given to Debezium's real JDBC sink and to ours, leave equal tables."""

import base64
import contextlib
import json
import random
import re
import uuid
from pathlib import Path

import pytest

from sandboxlib.connect import KafkaConnect
from sandboxlib.database import DATABASE, USER, Database
from sandboxlib.installation import Installation, find_pg_config
from sandboxlib.system import HOST, REPO, wait_until
from support import unique
from support.client import Message
from support.session import Session

pytestmark = pytest.mark.xdist_group("connector_jdbc")

POM = Path(__file__).parent / "java" / "jdbc-sink-pom.xml"
JSON = "org.apache.kafka.connect.json.JsonConverter"
CONNECT, TIME, DATA = "org.apache.kafka.connect.data.", "io.debezium.time.", "io.debezium.data."


def encoded(data):
    return base64.b64encode(data).decode()


def unscaled(rng):
    return encoded(rng.randrange(-(10**9), 10**9).to_bytes(5, signed=True))


def clock(rng):
    return f"{rng.randrange(24):02}:{rng.randrange(60):02}:{rng.randrange(60):02}"


def below(limit):
    return lambda rng: rng.randrange(limit)


def signed(bits):
    return lambda rng: rng.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1))


def struct(fields, **more):
    return {"type": "struct", "fields": [{"field": name} | field for name, field in fields.items()], **more}


def named(kind, name, **more):
    return {"type": kind, "name": name, **more}


# Each field is named as the manual names its type: (its schema, a function that makes a value).
TYPES = {
    "int8": ({"type": "int8"}, signed(8)),
    "int16": ({"type": "int16"}, signed(16)),
    "int32": ({"type": "int32"}, signed(32)),
    "int64": ({"type": "int64"}, signed(64)),
    "float32": ({"type": "float"}, lambda rng: rng.randrange(1000) / 8),
    "float64": ({"type": "double"}, lambda rng: rng.randrange(10**9) / 1000),
    "boolean": ({"type": "boolean"}, lambda rng: rng.random() < 0.5),
    "string": ({"type": "string"}, lambda rng: "".join(rng.choices("a'\"\\\n é😀", k=rng.randrange(6)))),
    "bytes": ({"type": "bytes"}, lambda rng: encoded(rng.randbytes(rng.randrange(9)))),
    "array": ({"type": "array", "items": {"type": "int32"}}, lambda rng: rng.sample(range(99), 2)),
    "Decimal": (
        named("bytes", CONNECT + "Decimal", parameters={"scale": "2", "connect.decimal.precision": "12"}),
        unscaled,
    ),
    "VariableScaleDecimal": (
        struct({"scale": {"type": "int32"}, "value": {"type": "bytes"}}, name=DATA + "VariableScaleDecimal"),
        lambda rng: {"scale": rng.randrange(4), "value": unscaled(rng)},
    ),
    "Date": (named("int32", TIME + "Date"), below(30000)),
    "MicroTime": (named("int64", TIME + "MicroTime"), below(86400 * 10**6)),
    "Timestamp": (named("int64", TIME + "Timestamp"), below(2 * 10**12)),
    "MicroTimestamp": (named("int64", TIME + "MicroTimestamp"), below(2 * 10**15)),
    "ZonedTimestamp": (
        named("string", TIME + "ZonedTimestamp"),
        lambda rng: f"2026-03-29T{clock(rng)}.123456Z",
    ),
    "ZonedTime": (named("string", TIME + "ZonedTime"), lambda rng: f"{clock(rng)}Z"),
    "MicroDuration": (named("int64", TIME + "MicroDuration"), lambda rng: rng.randrange(80000) * 10**6),
    "Uuid": (named("string", DATA + "Uuid"), lambda rng: str(uuid.UUID(bytes=rng.randbytes(16)))),
    "Json": (named("string", DATA + "Json"), lambda rng: json.dumps({"a": [rng.randrange(9), None]})),
    "Enum": (named("string", DATA + "Enum", parameters={"allowed": "a,b"}), lambda rng: rng.choice("ab")),
    "Xml": (named("string", DATA + "Xml"), lambda rng: f"<a>{rng.randrange(9)}</a>"),
}
ORDERS = {"OrderId": ({"type": "int32"}, below(25))}, {f"of_{name}": kind for name, kind in TYPES.items()}
LINES = (
    {
        "Day": (named("int32", TIME + "Date"), below(4)),
        "code": ({"type": "string"}, lambda rng: rng.choice("aAb")),
    },
    {"Amount": TYPES["Decimal"], "Note": TYPES["string"]},
)
ADDED = {"Added": TYPES["int64"], "Rated": ({"type": "int32", "default": 7, "optional": False}, below(5))}


class Source:
    """Writes the change events of a table, as Debezium's connector for PostgreSQL does."""

    def __init__(self, kafka, topic, table, seed):
        self.kafka, self.topic, self.rng = kafka, kafka.topic(1, name=topic), random.Random(seed)
        self.key, self.others = table
        self.rows = {}

    def event(self, op, before=None, after=None):
        fields = {name: schema for name, (schema, _) in self.key.items()}
        key = (before or after) and json.dumps(
            {"schema": struct(fields), "payload": {name: (before or after)[name] for name in self.key}}
        )
        fields |= {name: {"optional": True} | schema for name, (schema, _) in self.others.items()}
        row = struct(fields, optional=True, name=f"{self.topic}.Value")
        source = struct({"connector": {"type": "string"}, "table": {"type": "string"}})
        parts = {"before": row, "after": row, "source": source, "op": {"type": "string"}}
        payload = {"before": before, "after": after, "op": op}
        payload["source"] = {"connector": "postgresql", "table": self.topic.rpartition(".")[2]}
        return Message({"schema": struct(parts, name=f"{self.topic}.Envelope"), "payload": payload}, key)

    def _row(self, key):
        return key | {
            name: None if schema.get("optional", True) and self.rng.random() < 0.2 else make(self.rng)
            for name, (schema, make) in self.others.items()
        }

    def change(self, count):
        messages = []
        for _ in range(count):
            key = {name: make(self.rng) for name, (_, make) in self.key.items()}
            exists = self.rows.pop(str(key), False)
            if exists and self.rng.random() < 0.4:
                delete = self.event("d", before=self._row(key))
                messages += [delete, Message(None, delete.key)][: self.rng.randint(1, 2)]
            else:
                messages.append(self.event("u" if exists else "c", after=self._row(key)))
                self.rows[str(key)] = True
        self.kafka.produce(self.topic, messages)

    def truncate(self):
        self.rows.clear()
        self.kafka.produce(self.topic, [self.event("t")])


class FlatSource(Source):
    """Writes rows. A delete is one that has __deleted "true", or else a tombstone."""

    marks = True

    def event(self, op, before=None, after=None):
        message = super().event(op, before, after)
        if op == "d" and not self.marks:
            return Message(None, message.key)
        row = message.value["schema"]["fields"][0]
        flags = {"__deleted": str(op == "d").lower(), "__op": op} if self.marks else {}
        fields = row["fields"] + [{"field": name, "type": "string", "optional": True} for name in flags]
        schema = {"type": "struct", "name": row["name"], "fields": fields}
        return Message({"schema": schema, "payload": (before or after) | flags}, message.key)


MIRROR = {
    "insert.mode": "upsert",
    "primary.key.mode": "record_key",
    "delete.enabled": "true",
    "truncate.enabled": "true",
}
UNWRAP = {"transforms": "unwrap", "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState"}
ROUTE = {
    "transforms": "route",
    "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
    "transforms.route.regex": r"([^.]+)\.([^.]+)\.(.*)",
    "transforms.route.replacement": "$3.Of.$2",
}
CASES = {
    "mirror": MIRROR,
    "quoted": MIRROR | ROUTE | {"quote.identifiers": "true", "field.exclude.list": "Note,of_Xml"},
    "unwrapped": MIRROR | UNWRAP | ROUTE | {"transforms": "unwrap,route"},
    "undeleted": MIRROR | UNWRAP | {"transforms.unwrap.delete.tombstone.handling.mode": "drop"},
    "appended": {"field.include.list": "OrderId,code,Amount,of_string"},
    "keyed": {"primary.key.mode": "record_key", "insert.mode": "upsert", "primary.key.fields": "code"},
    "by_value": {
        "insert.mode": "upsert",
        "primary.key.mode": "record_value",
        "primary.key.fields": "OrderId",
    },
}


def columns(db, schema):
    """{table: {column: (type, is NOT NULL, default)}}"""
    query = """SELECT relname, attname, format_type(atttypid, atttypmod), attnotnull,
            pg_get_expr(adbin, adrelid)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
            LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE nspname = %s AND relkind = 'r' AND attnum > 0 AND NOT attisdropped ORDER BY attnum"""
    tables = {}
    for table, column, *rest in db.rows(query, schema):
        tables.setdefault(table, {})[column] = tuple(rest)
    return tables


def portable(kind):
    """Greenplum may be built without XML."""
    return "text" if kind == "xml" else kind


def content(db, schema, prefix, types):
    """{table: rows}, each value as text, after a cast to the type that the real sink chose."""
    db.run("SET TimeZone = 'UTC'")
    tables = {}
    for table, found in columns(db, schema).items():
        if table.startswith(prefix):
            names = sorted(found)
            kinds = {name: column[0] for name, column in (found | types.get(table, {})).items()}
            kinds = {name: "jsonb" if kind == "json" else portable(kind) for name, kind in kinds.items()}
            values = ", ".join(f'"{name}"::{kinds[name]}::text' for name in names)
            rows = db.rows(f'SELECT {values} FROM {schema}."{table}"')
            tables[table] = sorted((dict(zip(names, row, strict=True)) for row in rows), key=str)
    return tables


def copy_tables(real, db, prefix):
    for table, found in columns(real, "public").items():
        if table.startswith(prefix):
            definitions = ", ".join(
                f'"{name}" {portable(kind)} {"NOT NULL" * required} {f"DEFAULT {default}" if default else ""}'
                for name, (kind, required, default) in found.items()
            )
            query = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = %s::regclass"
            key = real.value(f"{query} AND contype = 'p'", table)
            db.run(f"CREATE TABLE {table} ({definitions}, {key})")
            for row in content(real, "public", table, {})[table]:
                names = ", ".join(f'"{name}"' for name in row)
                db.run(
                    f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(row))})", *row.values()
                )


class Sinks:
    """Gives each configuration to the real sink, which writes to a PostgreSQL of its own, and to ours."""

    def __init__(self, connect, real, kafka, db, server):
        self.connect, self.real, self.kafka, self.db, self.server = connect, real, kafka, db, server
        self.stem = unique("shop")
        self.configs, self.topics, self.ours = {}, {}, []

    def ask(self, method, case, part, body=None):
        status, answer = self.connect.request(method, f"/connectors/{self.stem}-{case}/{part}", body)
        assert status < 300, answer
        return answer

    def start_real(self, case, sources, settings):
        self.topics[case] = [source.topic for source in sources]
        self.configs[case] = settings | {
            "connector.class": "io.debezium.connector.jdbc.JdbcSinkConnector",
            "connection.url": f"jdbc:postgresql://{HOST}:{self.real.connection.info.port}/{DATABASE}",
            "connection.username": USER,
            "connection.password": "unused",
            "connection.pool.min_size": "1",
            "connection.pool.max_size": "2",
            "topics.regex": "|".join(map(re.escape, self.topics[case])),
            "table.name.format" if case == "appended" else "collection.name.format": f"{case}_${{topic}}",
            "schema.evolution": "basic",
            "key.converter": JSON,
            "value.converter": JSON,
            "batch.size": "50",
        }
        self.connect.add(f"{self.stem}-{case}", self.configs[case])

    def start_ours(self, case, suffix="-ours"):
        """With no suffix it has the real one's group."""
        name, config = f"{self.stem}-{case}{suffix}", self.configs[case] | {"server": self.server}
        self.db.run("SELECT kafka.create_connector(%s, %s)", name, json.dumps(config))
        self.ours.append(name)

    def wait_for_real(self, case):
        def is_done():
            tasks = self.ask("GET", case, "status")["tasks"]
            assert [task.get("trace") for task in tasks if task["state"] == "FAILED"] == []
            return all(
                self.kafka.committed(f"connect-{self.stem}-{case}", topic) == {0: self.kafka.ends(topic)[0]}
                for topic in self.topics[case]
            )

        wait_until(is_done, f"the real sink {case}", 120)

    def run_ours(self):
        for name in self.ours:
            while self.db.value("SELECT kafka.run_connector(%s)", name):
                assert self.db.warnings == []
            assert self.db.warnings == []

    def contents(self, case):
        """The real sink's and ours."""
        self.wait_for_real(case)
        types = columns(self.real, "public")
        schema = self.db.value("SELECT current_schema")
        return content(self.real, "public", case, types), content(self.db, schema, case, types)

    def assert_equal(self, case):
        theirs, ours = self.contents(case)
        assert len(theirs) == len(self.topics[case]) and all(len(rows) > 2 for rows in theirs.values())
        assert sorted(ours) == sorted(theirs)
        for table, rows in theirs.items():
            assert ours[table] == rows, table


@pytest.fixture(scope="module")
def real_sink(sandbox):
    with contextlib.ExitStack() as stack:
        connect = KafkaConnect(sandbox.scratch("connect"))
        connect.launch(sandbox.kafka.bootstrap, pom=POM)
        stack.callback(connect.kill)
        folder = sandbox.scratch("target")
        database = Database.create(folder, Installation.create(folder / "root", find_pg_config("postgres")))
        stack.callback(database.stop)
        yield connect, stack.enter_context(contextlib.closing(Session(port=database.coordinator.port)))


@pytest.fixture
def sinks(real_sink, kafka, ordinary_db, server):
    sinks = Sinks(*real_sink, kafka, ordinary_db, server)
    yield sinks
    for name in sinks.ours:
        ordinary_db.run("SELECT kafka.drop_connector(%s)", name)
    for case in sinks.configs:
        sinks.ask("DELETE", case, "")


@pytest.fixture
def sources(kafka, sinks):
    made = [
        Source(kafka, f"{sinks.stem}.public.Orders", ORDERS, 1),
        Source(kafka, f"{sinks.stem}.Sales.lines", LINES, 2),
    ]
    for source in made:
        source.change(80)
    return made


def go_on(sources):
    """More changes, after a truncate and around new columns."""
    sources[-1].truncate()
    for source in sources:
        source.change(10)
        source.others = source.others | ADDED
        source.change(10)


def test_change_events_leave_equal_tables(sinks, sources):
    for case, settings in CASES.items():
        sinks.start_real(case, {"by_value": sources[:1], "keyed": sources[1:]}.get(case, sources), settings)
        sinks.start_ours(case)
    sinks.run_ours()
    go_on(sources)
    sinks.run_ours()
    for case in CASES:
        sinks.assert_equal(case)

    table = f"mirror_{sinks.stem}_public_orders"
    theirs = columns(sinks.real, "public")[table]
    ours = columns(sinks.db, sinks.db.value("SELECT current_schema"))[table]
    page = (REPO / "docs" / "kafka-connect.md").read_text().partition("### Column types")[2]
    assert re.findall(r"^\| (\w+) \| `(.*)` \| `(.*)` \|$", page, re.MULTILINE) == [
        (name, theirs[column][0], ours[column][0])
        for name, column in ((name, f"of_{name.lower()}") for name in TYPES)
        if theirs[column][0] != ours[column][0]
    ]
    assert (theirs["rated"], ours["rated"]) == (("integer", True, "7"), ("integer", False, None))


def test_flat_rows_leave_equal_tables(kafka, sinks):
    """The rows are those of a source that has ExtractNewRecordState, in its two usual modes."""
    marked = FlatSource(kafka, f"{sinks.stem}.marked", LINES, 3)
    plain = FlatSource(kafka, f"{sinks.stem}.plain", LINES, 4)
    plain.marks = False
    cases = {
        "marks": (marked, MIRROR | {"delete.enabled": "false"}),
        "log": (marked, {}),
        "tombstones": (plain, MIRROR),
    }
    marked.change(80)
    plain.change(80)
    for case, (source, settings) in cases.items():
        sinks.start_real(case, [source], settings)
        sinks.start_ours(case)
    sinks.run_ours()
    for case in cases:
        sinks.assert_equal(case)


def test_ours_takes_over_the_real_sinks_tables_and_offsets(sinks, sources):
    case = "taken_over"
    sinks.start_real(case, sources, MIRROR)
    sinks.wait_for_real(case)
    sinks.ask("PUT", case, "stop")
    wait_until(lambda: not sinks.ask("GET", case, "status")["tasks"], "the real sink's stop")
    offsets = sinks.ask("GET", case, "offsets")
    copy_tables(sinks.real, sinks.db, case)

    sinks.start_ours(case, suffix="")
    go_on(sources)
    sinks.run_ours()
    read = sinks.db.value("SELECT messages FROM kafka.connector_status WHERE name = %s", *sinks.ours)
    assert 40 < read < 80

    # Ours has moved the group's offsets, and the real one is to read the same messages.
    sinks.ask("PATCH", case, "offsets", offsets)
    sinks.ask("PUT", case, "resume")
    sinks.assert_equal(case)


def test_the_differences_that_the_manual_lists(kafka, sinks):
    fields = {"big": TYPES["string"], "rank": ({"type": "int32", "default": 7}, None), "n": TYPES["int32"]}
    source = Source(kafka, f"{sinks.stem}.t", ({"id": TYPES["int32"]}, fields), 5)
    row = {"id": 1, "big": "kept", "rank": None, "n": 1}
    kafka.produce(source.topic, [source.event("c", after=row)])
    sinks.start_real("differing", [source], MIRROR)
    sinks.start_ours("differing")
    sinks.wait_for_real("differing")
    sinks.run_ours()

    source.others = fields | {"n": TYPES["int64"]}
    kafka.produce(source.topic, [source.event("u", after=row | {"big": "__debezium_unavailable_value"})])
    sinks.wait_for_real("differing")
    sinks.run_ours()
    query = f"SELECT big, rank, pg_typeof(n)::text FROM differing_{sinks.stem}_t"
    assert sinks.real.rows(query) == [("__debezium_unavailable_value", 7, "integer")]
    assert sinks.db.rows(query) == [("kept", None, "bigint")]
