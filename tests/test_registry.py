"""Schema registries: Apicurio with Confluent's serializers, and a stand-in for faults."""

import json
import time
import uuid

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    record_subject_name_strategy,
    topic_record_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from sandboxlib.registry import SchemaRegistry
from sandboxlib.system import HOST, free_port
from support import unique
from support.certificates import Authority
from support.client import Message
from support.registry import FakeKarapace, FakeRegistry, framed
from support.schemas import ProtoFile, check_round_trip, record

ROW = record(a="int")
real = pytest.mark.xdist_group("apicurio")


@pytest.fixture(scope="module")
def apicurio(sandbox):
    server = SchemaRegistry(sandbox.scratch("registry"))
    server.start()
    yield server
    server.kill()


@pytest.fixture
def real_server(workspace, kafka, apicurio):
    return workspace.server(kafka.bootstrap, schema_registry_url=apicurio.url, connect_timeout_ms=60000)


def context(topic):
    return SerializationContext(topic, MessageField.VALUE)


@real
def test_three_versions_of_a_schema_load_whole(db, kafka, workspace, apicurio, real_server):
    client = SchemaRegistryClient({"url": apicurio.url})
    topic = kafka.topic(3)
    for schema, value in [
        (record(id="int", old="string"), {"id": 1, "old": "x"}),
        (record(new="double", id="long", old=["null", "string"]), {"id": 2, "new": 0.5, "old": None}),
        (record(id="long", new="double"), {"id": 2**40, "new": 1.0}),
    ]:
        kafka.produce(topic, [AvroSerializer(client, json.dumps(schema))(value, context(topic))])
    expected = [(1, None, "x"), (2, 0.5, None), (2**40, 1.0, None)]
    db.run(db.value("SELECT kafka.infer_table(%s, %s)", real_server, topic))
    assert db.rows(f'SELECT id, "new", "old" FROM "{topic}" ORDER BY id') == expected

    t = workspace.table('id int, "new" real', topic, real_server, format="avro")
    db.run(f"INSERT INTO {t} VALUES (4, 0.25)")
    read = [AvroDeserializer(client)(message.value(), context(topic)) for message in kafka.consume(topic)]
    assert {"id": 4, "new": 0.25} in read


@real
def test_references_are_followed(db, kafka, workspace, apicurio, real_server):
    client = SchemaRegistryClient({"url": apicurio.url})
    topic, subject = kafka.topic(1), unique("part")
    client.register_schema(subject, Schema(json.dumps(record("p.Part", x="int")), "AVRO"))
    schema = Schema(json.dumps(record(part="p.Part")), "AVRO", [SchemaReference("p.Part", subject, 1)])
    kafka.produce(topic, [AvroSerializer(client, schema)({"part": {"x": 5}}, context(topic))])
    t = workspace.table("x int OPTIONS (path '$.part.x')", topic, real_server, format="avro")
    assert db.column(f"SELECT x FROM {t}") == [5]


@real
@pytest.mark.parametrize("format", ["avro", "protobuf"])
def test_a_derived_schema_is_registered_once_and_reads_back(
    db, kafka, workspace, apicurio, real_server, format
):
    topic = kafka.topic(3)
    check_round_trip(db, lambda columns: workspace.table(columns, topic, real_server, format=format))
    (prefix,) = {message.value()[:5] for message in kafka.consume(topic)}
    client = SchemaRegistryClient({"url": apicurio.url})
    text = client.get_latest_version(f"{topic}-value").schema.schema_str
    values = [message.value() for message in kafka.consume(topic)]
    if format == "avro":
        ids = [AvroDeserializer(client)(value, context(topic))["id"] for value in values]
    else:
        row = ProtoFile(text)["kafka_fdw.Row"]
        ids = [row.FromString(value.removeprefix(prefix + b"\0")).id for value in values]
    assert sorted(ids) == [1, 2, 3]


def test_confluents_protobuf_serializers(db, kafka, registry, framed_table):
    file = ProtoFile(
        'syntax = "proto3"; import "part.proto"; message Other {} message Row { p.Part part = 1; }',
        part='syntax = "proto3"; package p; message Part { sint32 x = 1; }',
    )
    row, topic = file["Row"], kafka.topic(1)
    serialize = ProtobufSerializer(row, SchemaRegistryClient({"url": registry.url}))
    kafka.produce(topic, [serialize(row(part={"x": -5}), context(topic))])
    t = framed_table("x int OPTIONS (path '$.part.x')", topic, format="protobuf", protobuf_message="Row")
    assert db.column(f"SELECT x FROM {t}") == [-5]
    db.run(f"INSERT INTO {t} VALUES (9)")
    assert ProtobufDeserializer(row)(kafka.consume(topic)[1].value(), context(topic)) == row(part={"x": 9})


def test_a_message_or_key_of_bytes_has_no_length(db, kafka, registry, framed_table):
    topic, values = kafka.topic(1), [b"\2a", b"", b"\xff" * 200]
    serialize = AvroSerializer(SchemaRegistryClient({"url": registry.url}), '"bytes"')
    as_key = SerializationContext(topic, MessageField.KEY)
    sent = [(serialize(value, context(topic)), serialize(value, as_key)) for value in values]
    kafka.produce(topic, [Message(value, key=key) for value, key in sent])
    columns = "value bytea, k bytea OPTIONS (origin 'key', path '$')"
    for reader in '["null", "bytes"]', None:
        t = framed_table(columns, topic, format="avro", avro_reader_schema=reader)
        assert db.rows(f"TABLE {t}") == [(value, value) for value in values]
    db.run(f"INSERT INTO {t} TABLE {t}")
    assert sorted((message.value(), message.key()) for message in kafka.consume(topic)) == sorted(sent * 2)


@real
@pytest.mark.parametrize("strategy", [record_subject_name_strategy, topic_record_subject_name_strategy])
def test_subjects_of_other_strategies(db, kafka, workspace, apicurio, real_server, strategy):
    client, topic = SchemaRegistryClient({"url": apicurio.url}), kafka.topic(1)
    serialize = AvroSerializer(client, json.dumps(ROW), conf={"subject.name.strategy": strategy})
    kafka.produce(topic, [serialize({"a": 5}, context(topic))])
    assert db.column(f"TABLE {workspace.table('a int', topic, real_server, format='avro')}") == [5]


@real
def test_confluents_json_deserializer_reads_by_a_derived_schema(db, kafka, workspace, apicurio, real_server):
    topic = kafka.topic(3)
    t = workspace.table(
        "id int, n numeric, at date, doc jsonb", topic, real_server, schema_subject=f"{topic}-value"
    )
    db.run(f"INSERT INTO {t} VALUES (1, 2.5, '2026-01-02', '[1]'), (2, NULL, NULL, NULL)")
    read = JSONDeserializer(None, schema_registry_client=SchemaRegistryClient({"url": apicurio.url}))
    assert {row["id"]: row for row in (read(m.value(), context(topic)) for m in kafka.consume(topic))} == {
        1: {"id": 1, "n": 2.5, "at": "2026-01-02", "doc": [1]},
        2: {"id": 2, "n": None, "at": None, "doc": None},
    }


def test_karapaces_protobuf_schemas_with_maps_and_options(db, kafka, workspace):
    file = ProtoFile(
        """syntax = "proto3"; import "google/protobuf/descriptor.proto";
        message Row { map<string, string> tags = 1 [(meta) = { tags: ["a}", "b"] }]; reserved 2 to 9; }
        message Meta { repeated string tags = 1; }
        extend google.protobuf.FieldOptions { Meta meta = 1088; }"""
    )
    with FakeKarapace() as registry:
        schema_id = registry.add("s", file.text, schemaType="PROTOBUF")
        topic = kafka.topic(1, [framed(schema_id, b"\0" + file["Row"](tags={"k": "v"}).SerializeToString())])
        server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
        assert db.column(f"TABLE {workspace.table('tags jsonb', topic, server, format='protobuf')}") == [
            {"k": "v"}
        ]


def test_a_header_may_name_the_schema(db, kafka, registry, framed_table):
    guid = uuid.UUID(int=registry.add("s", ROW))
    topic = kafka.topic(1, [Message(b"\x0e", headers=[("__value_schema_id", b"\1" + guid.bytes)])])
    assert db.column(f"SELECT a FROM {framed_table('a int', topic, format='avro')}") == [7]


def test_messages_without_a_usable_schema_are_bad(db, kafka, registry, framed_table):
    other = registry.add("s", "message A {}", schemaType="PROTOBUF")
    topic = kafka.topic(1, [framed(99, b""), framed(other, b"\0"), b"\2"])
    t = framed_table("__error text, __offset bigint", topic, format="avro", error_action="keep")
    missing, mismatched, bare = db.column(f"SELECT __error FROM {t} ORDER BY __offset")
    assert "the registry has no schema 99" in missing
    assert "is for format 'protobuf'" in mismatched
    assert "does not name its schema" in bare


@pytest.mark.parametrize("action", ["skip", "keep"])
def test_a_failing_registry_fails_the_query(db, kafka, workspace, registry, action):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url, connect_timeout_ms=1500)
    topic = kafka.topic(1, [framed(registry.add("s", ROW), b"\2")])
    t = workspace.table("a int, __error text", topic, server, format="avro", error_action=action)
    for fault, reason in [
        ((503, {"message": "Busy"}), "Busy"),
        ((404, b"<html>"), "Check schema_registry_url"),
        ((200, b"<html>"), "not one that a schema registry gives"),
        ("hang", "could not get an answer"),
        ((200, {"schema": "[1]"}), "the registry's schema 1 is not valid"),
    ]:
        registry.fault = lambda *_, fault=fault: fault
        assert reason in db.error(f"SELECT * FROM {t}")


def test_passing_faults_are_waited_out_and_schemas_cached(db, kafka, registry, framed_table):
    faults = [(408, {}), (429, {}), (500, {})]
    registry.fault = lambda *_: faults and faults.pop()
    topic = kafka.topic(1, [framed(registry.add("s", ROW), b"\2")] * 5)
    t = framed_table("a int", topic, format="avro", schema_subject="s")
    assert db.value(f"SELECT sum(a) FROM {t}") == 5
    assert registry.requests == ["/schemas/ids/1?subject=s"] * 4

    # A change to any server, even another test's, empties the cache.
    for _ in range(20):
        assert db.value(f"SELECT sum(a) FROM {t}") == 5
    assert len(registry.requests) < 4 + 20


def test_a_deleted_subject_can_still_be_referred_to(db, kafka, registry, framed_table):
    registry.add("part", record("p.Part", x="int"))
    whole = registry.add("s", record(part="p.Part"), references=[{"subject": "part", "version": 1}])
    registry.deleted |= {"part", "s"}
    t = framed_table("part jsonb", kafka.topic(1, [framed(whole, b"\2")]), format="avro")
    assert db.column(f"TABLE {t}") == [{"x": 1}]


def test_a_wait_can_be_cancelled(db, kafka, workspace, registry):
    registry.fault = lambda *_: "hang"
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url, connect_timeout_ms=60000)
    t = workspace.table("a int", kafka.topic(1, [framed(1, b"\2")]), server, format="avro")
    db.run("SET statement_timeout = '2s'")
    started = time.monotonic()
    assert db.error(f"SELECT * FROM {t}").sqlstate == "57014"
    assert time.monotonic() - started < 20


def test_tls_and_logins_and_that_users_share_no_cache(db, kafka, workspace, sandbox):
    authority = Authority(sandbox.scratch("tls"), "ca")
    with FakeRegistry(authority.issue("registry"), ("alice", "se:cr@t")) as registry:
        mapping = {"schema_registry_username": "alice", "schema_registry_password": "se:cr@t"}
        server = workspace.server(kafka.bootstrap, mapping, schema_registry_url=registry.url)
        topic = kafka.topic(1, [framed(registry.add("s", ROW), b"\2")])
        t, role = workspace.table("a int", topic, server, format="avro"), workspace.role()
        assert "schema_registry_ca_location" in db.error(f"SELECT * FROM {t}").hint

        db.run(f"ALTER SERVER {server} OPTIONS (schema_registry_ca_location %s)", str(authority.certificate))
        db.run(
            f"GRANT SELECT ON {t} TO {role}; CREATE USER MAPPING FOR {role} SERVER {server}"
            " OPTIONS (schema_registry_username 'bob', schema_registry_password 'hunter2')"
        )
        assert db.column(f"SELECT * FROM {t}") == [1]
        db.run(f"SET ROLE {role}")
        error = db.error(f"SELECT * FROM {t}")
        assert error.sqlstate == "28000"
        assert "hunter2" not in error
        assert "Basic" not in error


def problems(db, server):
    return set(db.column("SELECT problem FROM kafka.check(%s)", server))


def test_a_check_tells_a_forbidden_id_from_a_forbidden_login(db, kafka, workspace, registry):
    server = workspace.server(kafka.bootstrap, schema_registry_url=registry.url)
    registry.fault = lambda path, _: (403, {}) if "/ids/" in path else (200, ["AVRO"])
    assert problems(db, server) == {None}
    registry.fault = lambda *_: (403, {})
    assert all("HTTP status 403" in problem for problem in problems(db, server))


def test_mutual_tls(db, kafka, workspace, sandbox):
    authority = Authority(sandbox.scratch("tls"), "ca")
    plain, locked = str(authority.issue("plain")), str(authority.issue("locked", password="hunter2"))
    with FakeRegistry(authority.issue("registry"), clients=authority.certificate) as registry:
        topic = kafka.topic(1, [framed(registry.add("s", ROW), b"\2")])

        def server(**options):
            trust = {
                "schema_registry_url": registry.url,
                "schema_registry_ca_location": str(authority.certificate),
            }
            return workspace.server(kafka.bootstrap, connect_timeout_ms=2000, **trust, **options)

        pair = {"schema_registry_cert_location": locked, "schema_registry_key_location": locked}
        for good in server(schema_registry_cert_location=plain), server(**pair, ssl_key_password="hunter2"):
            assert db.column(f"TABLE {workspace.table('a int', topic, good, format='avro')}") == [1]
            assert problems(db, good) == {None}
        for bad in server(), server(**pair), server(schema_registry_cert_location=plain + ".gone"):
            assert all("schema_registry_cert_location" in problem for problem in problems(db, bad))


def test_a_token_goes_to_the_registry_alone(db, kafka, workspace, registry):
    token = "eyJ.s3cret-_~+/="
    with FakeRegistry(login=token) as guarded:
        server = workspace.server(
            kafka.bootstrap, {"schema_registry_token": token}, schema_registry_url=guarded.url
        )
        topic = kafka.topic(1, [framed(guarded.add("s", ROW), b"\2")])
        t = workspace.table("a int", topic, server, format="avro")
        for fault in (307, {"location": registry.url}), (400, {"message": f"Bad header: {token}"}):
            guarded.fault = lambda *_, fault=fault: fault
            error = db.error(f"TABLE {t}")
            assert f"HTTP status {fault[0]}" in error
            assert "s3cret" not in error
        assert registry.requests == []

        guarded.fault = lambda *_: None
        assert db.column(f"TABLE {t}") == [1]
        assert problems(db, server) == {None}
        wrong = workspace.server(
            kafka.bootstrap, {"schema_registry_token": "s3cret"}, schema_registry_url=guarded.url
        )
        assert all("schema_registry_token" in p and "s3cret" not in p for p in problems(db, wrong))


def test_bad_logins_and_urls_are_refused_and_not_repeated(db, server, workspace):
    mapping = f"CREATE USER MAPPING FOR {workspace.role()} SERVER {server} OPTIONS"
    for statement, cause in [
        (f"{mapping} (schema_registry_token E's3cret\\r\\nX-Other:1')", "printable ASCII"),
        (f"{mapping} (schema_registry_token 's3cret', schema_registry_username 'a')", "conflicts with"),
        (f"ALTER SERVER {server} OPTIONS (schema_registry_url 'http://a,http://u:s3cret@b')", "credentials"),
        (f"ALTER SERVER {server} OPTIONS (schema_registry_url 'http://a,file:///s3cret')", "must begin"),
        (f"ALTER SERVER {server} OPTIONS (schema_registry_url 'http://a,')", "must begin"),
        (f"ALTER SERVER {server} OPTIONS (schema_registry_key_location 'k')", "needs schema_registry_cert"),
    ]:
        error = db.error(statement)
        assert cause in error
        assert "s3cret" not in error


@pytest.mark.parametrize("fault", ["hang", (503, {})])
def test_urls_are_tried_in_turn_and_a_dead_one_only_once(db, kafka, workspace, registry, fault):
    closed = f"http://{HOST}:{free_port()}"
    with FakeRegistry() as dead:
        dead.fault = lambda *_: fault
        urls = f"{closed}, {dead.url}/ ,{registry.url}"
        server = workspace.server(kafka.bootstrap, schema_registry_url=urls, connect_timeout_ms=3000)
        topic = kafka.topic(1, [framed(registry.add("s", record(f"R{n}", a="int")), b"\2") for n in range(5)])
        assert db.column(f"TABLE {workspace.table('a int', topic, server, format='avro')}") == [1] * 5
        assert len(dead.requests) == 1

    db.run(f"ALTER SERVER {server} OPTIONS (SET schema_registry_url '{registry.url},{closed}')")
    assert all(closed in problem for problem in problems(db, server))


def test_a_subject_stays_text_and_a_lost_race_takes_the_winners_schema(db, kafka, registry, framed_table):
    subject = 'a/../b?c#"é %41'

    def lose(_, body):
        return body and registry.add(subject, record(b=["null", "int"], a="long")) and (409, {})

    registry.fault = lose
    topic = kafka.topic(1)
    t = framed_table("a int", topic, format="avro", schema_subject=subject)
    db.run(f"INSERT INTO {t} SELECT 1 FROM generate_series(1, 30)")
    assert list(registry.subjects) == [subject]
    assert {message.value() for message in kafka.consume(topic)} == {framed(1, b"\0\2")}


def test_a_tables_own_schema_is_registered_under_its_subject(db, kafka, registry, framed_table):
    topic = kafka.topic(1)
    t = framed_table("a int", topic, format="avro", avro_schema=json.dumps(ROW), schema_subject="s")
    db.run(f"INSERT INTO {t} VALUES (1)")
    assert registry.schemas == [{"schema": json.dumps(ROW)}]
    assert kafka.consume(topic)[0].value() == framed(1, b"\2")


def test_references_that_circle_lack_or_never_end(db, kafka, registry, framed_table):
    def refusal(schema_id):
        t = framed_table("a int", kafka.topic(1, [framed(schema_id, b"\2")]), format="avro")
        return db.error(f"TABLE {t}")

    def refer(subject, to):
        return registry.add(subject, ROW, references=[{"subject": to, "version": 1}])

    circle = framed_table("a int", kafka.topic(1, [framed(refer("self", "self"), b"\2")]), format="avro")
    assert db.column(f"TABLE {circle}") == [1]
    assert "HTTP status 404" in refusal(refer("widow", "gone"))
    chain = [refer(f"link{n}", f"link{n + 1}") for n in range(202)]
    assert "more than 200 others" in refusal(chain[0])


def test_more_schemas_than_a_scan_keeps(db, kafka, registry, framed_table):
    registry.schemas = [{"schema": json.dumps(ROW)}] * 1100
    topic = kafka.topic(1, [framed(n, b"\2") for n in (*range(1, 1101), 1)])
    assert db.value(f"SELECT sum(a) FROM {framed_table('a int', topic, format='avro')}") == 1101


def test_why_a_row_gets_no_schema(db, kafka, registry, table, framed_table):
    registry.add("taken", ROW)
    registry.fault = lambda path, body: body and "refused" in path and (422, {"message": "Invalid schema"})
    cases = {
        "needs a schema registry": table("a int", kafka.topic(), format="avro"),
        "has an index": framed_table("a int OPTIONS (path '$.b[0]')", kafka.topic(), format="avro"),
        "not a valid name": framed_table('"a b" int', kafka.topic(), format="protobuf"),
        "is for format 'avro'": framed_table(
            "a int", kafka.topic(), format="protobuf", schema_subject="taken"
        ),
        "Invalid schema": framed_table("a int", kafka.topic(), format="avro", schema_subject="refused"),
    }
    for cause, t in cases.items():
        assert cause in db.error(f"INSERT INTO {t} VALUES (1)")


def test_inference_says_why_it_found_no_columns(db, kafka, server):
    for messages, cause in ([], "has no messages"), ([framed(1, b"\xff\x01")], "need a schema registry"):
        assert "format 'raw'" in db.value(
            "SELECT kafka.infer_table(%s, %s)", server, kafka.topic(1, messages)
        )
        assert cause in db.notices[-1]
