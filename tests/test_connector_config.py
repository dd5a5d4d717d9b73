"""A sink's keys, native or a JDBC sink's, and the names that they give tables and columns."""

import functools
import hashlib
import json
import random
import re

import psycopg
import pytest

from sandboxlib.system import wait_until
from support import unique
from support.client import Message
from support.connectors import request

pytestmark = pytest.mark.xdist_group("connector_config")

DEBEZIUM = "io.debezium.connector.jdbc.JdbcSinkConnector"
CONFLUENT = "io.confluent.connect.jdbc.JdbcSinkConnector"
JSON = "org.apache.kafka.connect.json.JsonConverter"
UNWRAP = {"transforms": "u", "transforms.u.type": "io.debezium.transforms.ExtractNewRecordState"}
KEYED = {"insert.mode": "upsert", "primary.key.mode": "record_key", "delete.enabled": True}
SECRETS = {
    "connection.url": "jdbc:postgresql://db/shop?password=hunter2",
    "connection.password": "hunter2",
    "hibernate.connection.password": "hunter2",
    "value.converter.basic.auth.user.info": "me:hunter2",
    "value.converter.schema.registry.url": "http://me:hunter2@registry",
    "consumer.override.sasl.jaas.config": 'password="hunter2"',
}


@pytest.fixture
def workspace(worker_workspace):
    return worker_workspace


@pytest.fixture
def db(ordinary_db):
    return ordinary_db


@pytest.fixture
def problems(db, server):
    def validate(kind, settings):
        config = {"connector.class": kind, "name": "n", "server": server, "topics": "t", "auto.create": True}
        return db.value("SELECT kafka.validate_connector(%s)", json.dumps(config | settings))

    return validate


@pytest.fixture
def load(db, server):
    """load(class, settings) runs a new sink to its topics' ends, and returns its name."""

    def run(kind, settings):
        name = unique("sink")
        config = {"connector.class": kind, "server": server, "auto.create": True} | settings
        db.run("SELECT kafka.create_connector(%s, %s)", name, json.dumps(config))
        while db.value("SELECT kafka.run_connector(%s)", name):
            pass
        return name

    return run


def tables(db, schema=None):
    """{name: columns}"""
    query = """SELECT relname, array_agg(attname::text ORDER BY attnum)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
        WHERE nspname = coalesce(%s, current_schema) AND relkind = 'r' AND attnum > 0 GROUP BY 1"""
    return dict(db.rows(query, schema))


def hashed(stem, whole):
    return f"{stem}_{hashlib.md5(whole.encode()).hexdigest()[:8]}"


def routers(*routes):
    settings = {"transforms": ", ".join(f"r{n}" for n in range(len(routes)))}
    for n, (regex, replacement) in enumerate(routes):
        settings[f"transforms.r{n}.type"] = "org.apache.kafka.connect.transforms.RegexRouter"
        settings |= {f"transforms.r{n}.regex": regex, f"transforms.r{n}.replacement": replacement}
    return settings


def assert_refused(problems, kind, cases):
    for settings, key, words in cases:
        found = problems(kind, settings)
        assert [*found] == [key] and found[key].startswith(f'"{key}" ') and words in found[key], found


def test_bad_native_keys(problems):
    pair = {"topics": None, "server": None, "foreign.table": "f", "table.name": "t"}
    cases = [
        ({"topics": None, "server": None}, "foreign.table", "unless topics or topics.regex"),
        ({"foreign.table": "f"}, "foreign.table", "cannot be given with topics"),
        ({"topics.regex": "t"}, "topics.regex", "cannot be given with topics"),
        ({"topics": []}, "topics", "must name a topic"),
        ({"topics": ["a", "a"]}, "topics", "twice"),
        ({"topics": "a,,b"}, "topics", "ASCII letters"),
        ({"topics": ["a,b"]}, "topics", "ASCII letters"),
        (pair | {"server": "s"}, "server", "not with foreign.table"),
        (pair | {"reader.format": "csv"}, "reader.format", "not with foreign.table"),
        (pair | {"table.name.format": "t"}, "table.name.format", "not with foreign.table"),
        ({"table.name": "t", "table.name.format": "t"}, "table.name", "table.name.format"),
        ({"table.name.format": "${schema}.t"}, "table.name.format", "unknown placeholder"),
        ({"table.name.format": "a.b.${topic}"}, "table.name.format", "a schema's and a table's"),
        ({"table.name.format": "a."}, "table.name.format", "a schema's and a table's"),
        ({"table.name.format": '"${topic}'}, "table.name.format", "a schema's and a table's"),
        ({"table.name.format": "t; DROP TABLE t"}, "table.name.format", "double quotes"),
        ({"reader.topic": "t"}, "reader.topic", "use topics"),
        ({"reader.start_offset": "latest"}, "reader.start_offset", "offsets.initial"),
        ({"reader.error_action": "skip"}, "reader.error_action", "errors.tolerance"),
        ({"reader.compression": "zstd"}, "reader.compression", "for writing"),
        ({"reader.fromat": "csv"}, "reader.fromat", 'Perhaps you meant "format"'),
        ({"reader.format": "xml"}, "reader.format", "json, csv"),
        ({"reader.brokers": "b:1"}, "reader.brokers", "invalid option"),
        ({"reader.format": "json", "reader.csv_quote": "'"}, "reader.format", "needs format 'csv'"),
        ({"reader.csv_quote": ","}, "reader.csv_quote", "must differ"),
        ({"reader.rdkafka.ssl.key.location": "/k"}, "reader.rdkafka.ssl.key.location", "invalid option"),
        ({"reader.rdkafka.fetch.min.bytes": "x"}, "reader.rdkafka.fetch.min.bytes", "is not valid"),
        ({"insert.mode": "upsert"}, "pk.fields", "unless pk.mode is record_key"),
        ({"pk.mode": "kafka"}, "pk.mode", "record_value, record_key"),
        ({"version.field": "lsn"}, "version.field", "needs insert.mode upsert"),
        ({"delete.mode": "soft"}, "delete.mode", "needs delete.enabled"),
        ({"auto.create.storage": "ao"}, "auto.create.storage", "ao_row"),
        ({"unavailable.value.placeholder": ""}, "unavailable.value.placeholder", "empty"),
    ]
    assert_refused(problems, "sink", cases)
    assert problems("sink", {"reader.csv_delimiter": ";", "reader.rdkafka.fetch.min.bytes": 2}) == {}


def test_a_regex_must_mean_the_same_as_in_java(problems):
    def check(regex):
        return [*problems("sink", {"topics": None, "topics.regex": regex})]

    refused = r"a)(b (a *a \bt a++ (?<n>a) a(?i) \Qa\E \p{L} (a)\1 a{,2} \y ***=a a{999}  a" + "\\"
    classes = r"[[:alpha:]] [a&&b] [\w-z] [+-\d] [\W] []a] [a"
    assert [regex for regex in f"{refused} {classes}".split(" ") if check(regex) != ["topics.regex"]] == []
    allowed = r"(?i)none\.\w+ ^none[.](a|b)$ none(?!x).*? none[\w.-]{1,3} none[-\d]\++ none[^\]]"
    assert [regex for regex in allowed.split() if check(regex)] == []


def test_a_regex_takes_whole_names_and_no_internal_topic(db, kafka, load):
    stem = unique("s")
    for name in (f"{stem}.a", f"{stem}.B", f"{stem}.ax", f"x{stem}.a", f"__{stem}.a"):
        kafka.topic(1, [{"id": 1}], name=name)
    load("sink", {"topics.regex": rf"(?i)_*{stem}\.a|{stem}\.b"})
    assert {*tables(db)} == {f"{stem}_a", f"{stem}_B"}


def test_names_of_tables(db, kafka, workspace, load):
    stem, long = unique("s"), "x" * 60
    topics = [kafka.topic(1, [{"id": 1}], name=f"{stem}.{end}") for end in ("A-b", f"{long}1", f"{long}2")]
    load("sink", {"topics": topics, "table.name.format": f'{workspace.schema.upper()}.In"."""${{table}}'})
    cut = f'in."{long}'[:54]
    assert {*tables(db)} == {'in."A-b', hashed(cut, f'in."{long}1'), hashed(cut, f'in."{long}2')}

    load("sink", {"topics": ", ".join(topics), "table.name": '"All"'})
    load("sink", {"topics": topics, "table.name.format": "Every"})
    assert db.rows('SELECT (SELECT count(*) FROM "All"), (SELECT count(*) FROM every)') == [(3, 3)]


def test_names_of_columns(db, kafka, load):
    long = "я" * 40
    names = {"Id": "Id", "__mine": "__mine", long: hashed("я" * 27, long), "": hashed("", "")}
    names |= {name: hashed(name.lstrip("_"), name) for name in ("xmin", "oid", "__offset", "__sink.x")}
    topic = kafka.topic(1, [{name: n for n, name in enumerate(names)}])
    load("sink", {"topics": topic, "table.name": "t"})
    assert db.value("SELECT to_json(t) FROM t") == {name: n for n, name in enumerate(names.values())}


def test_bad_keys_of_debeziums_sink(problems):
    mode = "transforms.u.delete.tombstone.handling.mode"
    cases = [
        ({"topics": ""}, "topics", "must name a topic"),
        ({"nonsense": "x"}, "nonsense", "is unknown"),
        ({"fields.whitelist": "a"}, "fields.whitelist", "is unknown"),
        ({"pk.fields": "id"}, "pk.fields", "primary.key.fields"),
        ({"insert.mode": "update"}, "insert.mode", "insert or upsert"),
        ({"insert.mode": "upsert"}, "primary.key.mode", "record_key or record_value"),
        (KEYED | {"primary.key.mode": "kafka"}, "primary.key.mode", "record_key or record_value"),
        (KEYED | {"primary.key.mode": "record_value"}, "primary.key.fields", "is required"),
        (KEYED | {"primary.key.fields": "id,ID"}, "primary.key.fields", "twice"),
        ({"schema.evolution": "none"}, "schema.evolution", "at odds with auto.create"),
        ({"use.time.zone": "Europe/Paris"}, "use.time.zone", "UTC"),
        ({"collection.name.format": "${source.table}"}, "collection.name.format", "${table}"),
        ({"table.name.format": "a..b"}, "table.name.format", "a table's name"),
        ({"column.naming.strategy": "my.Own"}, "column.naming.strategy", "field's name"),
        ({"field.include.list": "t:a"}, "field.include.list", "a connector for that topic"),
        ({"field.include.list": "a", "field.exclude.list": "b"}, "field.exclude.list", "cannot be given"),
        ({"value.converter": "my.Own"}, "value.converter", "reader.format"),
        ({"value.converter": JSON, "reader.format": "csv"}, "value.converter", "at odds with reader.format"),
        (KEYED | {"key.converter": "my.Own"}, "key.converter", "reader.key_format"),
        ({"consumer.override.isolation.level": "x"}, "consumer.override.isolation.level", "read_committed"),
        ({"consumer.override.group.id": "g"}, "consumer.override.group.id", "set_connector_offsets"),
        ({"consumer.override.auto.offset.reset": "latest"}, "consumer.override.auto.offset.reset", "initial"),
        ({"transforms": "u", "transforms.u.type": "my.Own"}, "transforms.u.type", "RegexRouter"),
        (UNWRAP | {"transforms.u.add.fields": "op"}, "transforms.u.add.fields", "not supported"),
        (UNWRAP | {"transforms.u.predicate": "p"}, "transforms.u.predicate", "not supported"),
        (UNWRAP | {mode: "rewrite"}, mode, "delete.mode soft"),
        (UNWRAP | KEYED | {"transforms.u.drop.tombstones": True}, "transforms.u.drop.tombstones", "versions"),
        (routers(("(.*?)b", "$1")), "transforms.r0.regex", "other text than in Java"),
        (routers(("(a|ab).*", "$1")), "transforms.r0.regex", "other text than in Java"),
        (routers(("(.*)", "$2")), "transforms.r0.replacement", "groups that the regex has"),
        (routers(("(.*)", '"$1"')), "transforms.r0.replacement", "a topic's characters"),
    ]
    assert_refused(problems, DEBEZIUM, cases)


def test_bad_keys_of_confluents_sink(problems):
    cases = [
        ({"primary.key.mode": "record_key"}, "primary.key.mode", "is unknown"),
        ({"insert.mode": "upsert", "pk.fields": "id"}, "pk.mode", "record_key or record_value"),
        ({"db.timezone": "CET"}, "db.timezone", "UTC"),
        ({"timestamp.fields.list": "at"}, "timestamp.fields.list", "epoch"),
        ({"auto.evolve": "yes"}, "auto.evolve", "true, false"),
    ]
    assert_refused(problems, CONFLUENT, cases)


def test_an_accepted_router_captures_what_java_would(db, problems):
    """Python's engine, like Java's, takes the first way in which a name matches."""
    rng = random.Random(1)
    atoms = ["a", "b", ".", r"\.", "[ab]", "[^.]", "(a|b)", "(ab|b)", "(a|ab)", "(?:ba|a)"]
    names = ["".join(rng.choices("ab.", k=rng.randint(1, 6))) for _ in range(150)]

    def run():
        repeats = ["", "", "", "*", "*", "+", "?", "{1,2}", "*?"]
        return "".join(rng.choice(atoms) + rng.choice(repeats) for _ in range(rng.randint(1, 2)))

    accepted = 0
    for regex in (f"({run()}){run()}({run()})" for _ in range(400)):
        # With no topics, a configuration whose router is accepted goes no further.
        if "transforms.r0.regex" in problems(DEBEZIUM, routers((regex, "$1-$2")) | {"topics": ""}):
            continue
        accepted += 1
        query = r"SELECT regexp_replace(name, %s, '\1-\2') FROM unnest(%s::text[]) name"
        wanted = [
            re.sub(regex, r"\1-\2", name, count=1) if re.fullmatch(regex, name) else name for name in names
        ]
        assert db.column(query, f"^(?:{regex})$", names) == wanted, regex
    assert accepted > 40


def test_routers_are_chained_and_may_join_topics(db, kafka, load):
    stem = unique("s")
    topics = [kafka.topic(1, [{"id": 1}], name=f"{stem}.{end}") for end in ("eu.Sales", "us.Sales", "other")]
    load(DEBEZIUM, {"topics": topics} | routers((r".*\.(eu|us)\.(.*)", "all.$2"), ("all.*", r"$0\_1")))
    assert {*tables(db)} == {"all_sales_1", f"{stem}_other"}
    assert db.value("SELECT count(*) FROM all_sales_1") == 2


def test_confluents_names_and_whitelist(db, kafka, workspace, load):
    rows = [Message({"Name": "a", "Other": 1}, json.dumps({"Id": n})) for n in (1, 2)]
    topic = kafka.topic(1, [*rows, Message(None, '{"Id": 2}')], name=f"{workspace.schema}.Orders")
    settings = {"topics": topic, "insert.mode": "upsert", "pk.mode": "record_key", "delete.enabled": True}
    load(CONFLUENT, settings | {"fields.whitelist": "Name"})
    assert db.rows('SELECT to_json(t) FROM "Orders" t') == [({"Id": 1, "Name": "a"},)]
    load(CONFLUENT, settings | {"quote.sql.identifiers": "never", "pk.fields": "Id"})
    assert db.rows("SELECT to_json(t) FROM orders t") == [({"id": 1, "name": "a", "other": 1},)]


@pytest.mark.parametrize(
    ("converter", "key", "wanted"),
    [
        ("storage.StringConverter", '{"a": 1}', '{"a": 1}'),
        ("converters.IntegerConverter", (-2).to_bytes(4, signed=True), -2),
        ("converters.LongConverter", (2**40).to_bytes(8), 2**40),
        ("json.JsonConverter", '{"schema": {"type": "int32"}, "payload": 5}', 5),
    ],
)
def test_a_bare_key_is_read_as_its_converter_would(db, kafka, load, converter, key, wanted):
    topic = kafka.topic(1, [Message({"n": n}, key) for n in (1, 2)])
    settings = {"topics": topic, "key.converter": f"org.apache.kafka.connect.{converter}"}
    load(CONFLUENT, settings | {"insert.mode": "upsert", "pk.mode": "record_key", "pk.fields": "k"})
    assert db.rows(f"SELECT k, n FROM {topic}") == [(wanted, 2)]


def test_names_that_differ_only_in_case_are_not_merged(db, kafka, load):
    topic = kafka.topic(1, [{"id": 1, "ID": 2}])
    with pytest.raises(psycopg.Error, match='would both go to column "id"'):
        load(DEBEZIUM, {"topics": topic})
    with pytest.raises(psycopg.Error, match="would merge topics"):
        load(DEBEZIUM, {"topics": "a.b, a.B"})


def test_confluents_sink_unwraps_only_with_the_transform(db, kafka, load):
    event = {"before": None, "after": {"id": 1}, "op": "c", "source": {"connector": "postgresql"}, "ts_ms": 1}
    topic = kafka.topic(1, [event])
    load(CONFLUENT, {"topics": topic, "table.name.format": "whole"})
    load(CONFLUENT, {"topics": topic, "table.name.format": "flat"} | UNWRAP)
    assert "op" in tables(db)["whole"] and tables(db)["flat"] == ["id"]


def test_a_jdbc_sink_goes_on_from_kafka_connects_offsets(db, kafka, server):
    name, topic = unique("sink"), kafka.topic(1, [{"id": n} for n in range(3)])
    consumer = kafka.consumer({"group.id": f"connect-{name}"})
    consumer.commit(message=kafka.consume(topic)[1], asynchronous=False)
    consumer.close()
    db.run("CREATE TABLE t (id int)")
    config = {"connector.class": DEBEZIUM, "server": server, "topics": topic, "table.name.format": "t"}
    db.run("SELECT kafka.create_connector(%s, %s)", name, json.dumps(config))
    assert db.value("SELECT kafka.run_connector(%s)", name) == 1
    assert db.column("SELECT id FROM t") == [2]


def test_what_was_written_is_stored_without_credentials(db, kafka, server, load):
    written = {"topics": kafka.topic(1, [{"id": n} for n in range(3)]), "batch.size": "1", "transforms": ""}
    written |= {"errors.log.enable": "true", "hibernate.c3p0.max_size": "9", "primary.key.fields": "unused"}
    name = load(DEBEZIUM, written | SECRETS)
    written |= {"connector.class": DEBEZIUM, "name": name, "server": server, "auto.create": "true"}
    status = db.rows("SELECT class, batches, config FROM kafka.connector_status WHERE name = %s", name)
    assert status == [("sink", 1, written)]

    bad = json.dumps(written | SECRETS | {"my.password": "hunter2"})
    error = db.error("SELECT kafka.alter_connector(%s, %s)", name, bad)
    assert "my.password" in error and "hunter2" not in error


def test_the_jdbc_classes_are_plugins(sandbox, db, workspace, server, start_worker):
    role = db.value("SELECT current_user")
    workspace.connect().run(f"ALTER ROLE {role} SET log_statement = 'all'")
    ask = functools.partial(request, start_worker("--trust-logins").address, login=f"{role}:")
    wait_until(lambda: ask("GET", "/health")[0] == 200, "a healthy worker")
    plugins = [(plugin["class"], plugin["type"]) for plugin in ask("GET", "/connector-plugins")[1]]
    assert plugins == [("sink", "sink"), ("source", "source"), (DEBEZIUM, "sink"), (CONFLUENT, "sink")]

    password, marker = unique("password"), unique("topic")
    for kind in (DEBEZIUM, CONFLUENT):
        path = f"/connector-plugins/{kind}/config"
        config = {key["name"]: key["default_value"] for key in ask("GET", path)[1]}
        config |= {"connector.class": kind, "server": server, "topics.regex": marker}
        config |= dict.fromkeys(SECRETS, password)
        answer = ask("PUT", f"{path}/validate", config)[1]
        assert (answer["name"], answer["error_count"]) == (kind, 0), answer
        answer = ask("PUT", f"{path}/validate", config | {"my.password": "hunter2"})[1]
        assert answer["error_count"] == 1 and not re.search(f"hunter2|{password}", json.dumps(answer))

        status, answer = ask("POST", "/connectors", {"name": kind, "config": config | {"name": kind}})
        assert (status, answer["type"], answer["config"]["connector.class"]) == (201, "sink", kind)

    folder = sandbox.database.coordinator.data
    logs = [*folder.parent.glob("server.log"), *folder.glob("*log/*.csv")]
    logged = "".join(log.read_text(errors="replace") for log in logs)
    assert marker in logged and password not in logged
