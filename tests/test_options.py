"""Options, user mappings and system columns."""

import pytest

from support import unique
from support.client import Message
from support.loads import ids, numbered
from support.session import options_clause

CERTIFICATE = "-----BEGIN CERTIFICATE-----\npublic\n-----END CERTIFICATE-----\n"
KEY = "-----BEGIN PRIVATE KEY-----\nsecret\n-----END PRIVATE KEY-----\n"


def table_error(db, server, **options):
    return db.error(f"CREATE FOREIGN TABLE f (id int) SERVER {server} {options_clause(options)}")


def server_error(db, **options):
    return db.error(f"CREATE SERVER {unique('s')} FOREIGN DATA WRAPPER kafka_fdw {options_clause(options)}")


def test_a_typo_gets_the_nearest_option_and_the_valid_ones(db, server):
    error = table_error(db, server, topic="t", end_ofset="latest")
    assert error.sqlstate == "HV00D"
    assert 'Perhaps you meant "end_offset"' in error.hint and "batch_size" in error.hint
    assert "brokers" not in error.hint


def test_an_option_on_the_wrong_level_is_pointed_to_its_own(db, server):
    assert "belongs on the server" in table_error(db, server, topic="t", brokers="h:1")
    assert "belongs on the foreign table" in server_error(db, brokers="h:1", topic="t")
    error = db.error(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server} OPTIONS (brokers 'h:1')")
    assert "sasl_username" in error.hint


def test_bad_table_options(db, server):
    csv = {"format": "csv"}
    for options, expected in [
        ({"topic": None}, '"topic" is required'),
        ({"topic": "a b"}, "up to 249"),
        ({"format": "jsno"}, 'meant "json"'),
        ({"batch_size": 0}, "from 1 to"),
        ({"batch_size": "10x"}, "from 1 to"),
        ({"batch_timeout_ms": 2**31}, "from 1 to"),
        ({"error_limit": -1}, "from 0 to"),
        ({"start_offset": "newest"}, "earliest, latest"),
        ({"start_offset": "1790811115"}, "not a timestamp"),
        ({"offset_storage": "kafka"}, '"consumer_group" is required'),
        ({"consumer_group": ""}, "must not be empty"),
        ({"transactional": "maybe"}, "true, false"),
        ({"transactional": True, "idempotent": False}, "needs idempotent 'true'"),
        ({"rdkafka.partitioner": "modulo"}, "fnv1a_random"),
        ({"rdkafka.partitioner": "random"}, "fnv1a_random"),
        ({"rdkafka.debug": "everything"}, '"debug"'),
        ({"csv_delimiter": ";"}, "needs format 'csv'"),
        (csv | {"csv_delimiter": "\\t"}, "one character"),
        (csv | {"csv_delimiter": '"'}, "must differ"),
        (csv | {"csv_escape": ","}, "must differ"),
        (csv | {"csv_null": "a,b"}, "csv_null"),
        ({"rdkafka.linger.ms": "soon"}, "linger.ms"),
        ({"rdkafka.acks": "0"}, "tuning properties"),
    ]:
        assert expected in table_error(db, server, **{"topic": "t"} | options), options


def test_bad_server_options(db):
    many = ",".join(f"{name}=1" for name in "abcdefghijklmnopq")
    for options, expected in [
        ({"brokers": None}, '"brokers" is required'),
        ({"brokers": "SSL://h:1"}, "security_protocol"),
        ({"brokers": "h:99999"}, "host1:9092"),
        ({"brokers": "h:1,"}, "host1:9092"),
        ({"connect_timeout_ms": 0}, "from 1 to"),
        ({"security_protocol": "TLS"}, "SASL_SSL"),
        ({"security_protocol": "sasl_ssl"}, '"sasl_mechanism" is required'),
        ({"schema_registry_url": "file:///x"}, "http://"),
        ({"ssl_verify_hostname": "maybe"}, "true, false"),
        ({"ssl_ca_pem": "/etc/ca.pem"}, "not its path"),
        ({"ssl_ca_pem": CERTIFICATE.replace("\n", " ")}, "line breaks"),
        ({"ssl_ca_pem": CERTIFICATE + KEY}, "must not hold a private key"),
        ({"ssl_ca_pem": CERTIFICATE, "ssl_ca_location": "f"}, "used together"),
        ({"ssl_keystore_location": "f", "ssl_cert_location": "f"}, "used together"),
        ({"ssl_keystore_location": "f", "ssl_key_location": "f"}, "used together"),
        ({"ssl_keystore_location": "f"}, "needs ssl_key_password"),
        ({"oauth_token_file": "f", "oauth_token_url": "http://h/"}, "used together"),
        ({"oauth_token_file": "f", "oauth_scope": "s"}, "used together"),
        ({"sasl_mechanism": "OAUTHBEARER"}, 'or "oauth_token_file" is required'),
        ({"oauth_extensions": "a=1,"}, "extension 2 needs a name"),
        ({"oauth_extensions": "extension_a=1"}, "letters only"),
        ({"oauth_extensions": "a"}, "no value"),
        ({"oauth_extensions": "a=1,a=2"}, "repeats"),
        ({"oauth_extensions": "auth=Bearer x"}, "the token's"),
        ({"oauth_extensions": "a=1\x01auth=x"}, "printable ASCII"),
        ({"oauth_extensions": many}, "more than 16"),
    ]:
        assert expected in server_error(db, **{"brokers": "h:1"} | options), options


def test_errors_in_options_repeat_no_secret(db, server):
    for options, expected in [
        ({"ssl_key_pem": KEY}, "need each other"),
        ({"ssl_cert_pem": CERTIFICATE}, "need each other"),
        ({"ssl_cert_pem": CERTIFICATE, "ssl_key_pem": "secret"}, "a private key in PEM format"),
        ({"ssl_cert_pem": KEY + CERTIFICATE, "ssl_key_pem": KEY}, "must not hold a private key"),
        ({"ssl_key": KEY}, "ssl_key_pem"),
        ({"ssl_key_password": "secret"}, "belongs on the server"),
        ({"schema_registry_token": "secret\r\nHost: h"}, "schema_registry_token"),
        ({"schema_registry_token": "secret", "schema_registry_username": "u"}, "schema_registry_token"),
    ]:
        error = db.error(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server} {options_clause(options)}")
        assert expected in error and "secret" not in error, error
    for name in ("ssl_key_pem", "schema_registry_token"):
        error = server_error(db, brokers="h:1", **{name: KEY})
        assert "belongs on the user mapping" in error and "secret" not in error


def test_alter_and_column_options_are_checked(db, table):
    t = table("id int", "t")
    assert "none, latest" in db.error(f"ALTER FOREIGN TABLE {t} OPTIONS (SET end_offset 'x')")
    assert "days, s, ms" in db.error(f"ALTER FOREIGN TABLE {t} ALTER id OPTIONS (epoch 'weeks')")
    assert "$.a.b[0]" in db.error(f"ALTER FOREIGN TABLE {t} ALTER id OPTIONS (path '$.a[')")


def test_keywords_ignore_case_and_a_large_batch_size_is_cut(db, kafka, table, group):
    options = {"format": "JSON", "end_offset": "Latest", "start_offset": "EARLIEST", "offset_storage": "GP"}
    topic = kafka.topic(1, numbered(0, 3))
    t = table("id int", topic, consumer_group=group, batch_size=10**9, **options)
    assert ids(db, t) == [0, 1, 2]
    assert kafka.committed(group, topic) == {0: 3}


def test_a_full_definition_with_mpp_execute_serves_both_databases(db, workspace):
    server = workspace.server(
        "broker1:9093, [::1]:9093",
        mapping={"sasl_username": "u", "sasl_password": "p"},
        connect_timeout_ms=15000,
        offset_fetch_timeout_ms=30000,
        security_protocol="SASL_SSL",
        sasl_mechanism="SCRAM-SHA-256",
        ssl_ca_location="/etc/ca.pem",
    )
    t = workspace.table(
        "id int, payload jsonb, __offset bigint, __partition int",
        "events",
        server,
        batch_size=5000,
        consumer_group="etl",
        offset_storage="kafka",
        mpp_execute="all segments",
    )
    assert "Kafka Topic: events" in "\n".join(db.column(f"EXPLAIN SELECT * FROM {t}"))


@pytest.mark.parametrize("place", ["master", "any"])
def test_mpp_execute_elsewhere_than_on_the_segments(db, kafka, table, segments, place):
    t = table("id int", kafka.topic(1, numbered(0, 1)), mpp_execute=place)
    if not segments:
        assert ids(db, t) == [0]
        return
    assert "all segments" in db.error(f"SELECT * FROM {t}").hint
    assert "all segments" in db.error(f"INSERT INTO {t} VALUES (1)").hint


def test_sasl_credentials_are_required_at_first_use(db, workspace, kafka):
    server = workspace.server(kafka.bootstrap, security_protocol="SASL_PLAINTEXT", sasl_mechanism="PLAIN")
    assert "sasl_password" in db.error(f"SELECT * FROM {workspace.table('id int', 't', server)}")


def test_a_mapping_is_needed_and_a_view_uses_its_owners(db, workspace, kafka):
    server = workspace.server(kafka.bootstrap, mapping=None)
    t = workspace.table("id int", kafka.topic(1, numbered(0, 1)), server)
    role = workspace.role()
    db.run(f"CREATE USER MAPPING FOR CURRENT_USER SERVER {server}")
    db.run(f"CREATE VIEW v AS SELECT * FROM {t}; GRANT SELECT, INSERT ON v, {t} TO {role}")
    user = workspace.connect(user=role)
    assert "user mapping not found" in user.error(f"SELECT * FROM {t}")
    assert "user mapping not found" in user.error(f"INSERT INTO {t} VALUES (1)")
    user.run("INSERT INTO v VALUES (1)")
    assert ids(user, "v") == [0, 1]


def test_alter_server_is_seen_at_once(db, kafka, server, table, mock):
    topic = kafka.topic(1, numbered(0, 2))
    t = table("id int", topic)
    db.run(f"PREPARE p AS SELECT id FROM {t}")
    assert len(db.rows("EXECUTE p")) == 2
    mock.create_topic(topic)
    db.run(f"ALTER SERVER {server} OPTIONS (SET brokers %s)", mock.bootstrap)
    assert db.rows("EXECUTE p") == []


def test_system_columns(db, kafka, table):
    topic = kafka.topic(2, [Message({"id": 1, "__offset": 9}, key="k", partition=1, timestamp=1234)])
    t = table("id int, __offset bigint, __partition int, __timestamp bigint, __key text, __topic text", topic)
    assert db.rows(f"SELECT * FROM {t}") == [(1, 0, 1, 1234, "k", topic)]


def test_a_system_column_of_the_wrong_type(db, table):
    error = db.error(f"SELECT id FROM {table('id int, __offset text', 't')}")
    assert "__offset" in error and "bigint" in error


def test_credentials_in_a_url_are_refused_and_not_repeated(db):
    error = server_error(db, brokers="h:1", schema_registry_url="http://ann:secret@h/")
    assert "user mapping" in error.hint and "secret" not in error
