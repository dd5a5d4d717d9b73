"""Every way of logging in to a locked-down broker, and what is said when one fails."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandboxlib.system import HOST, free_port, wait_until
from support import unique
from support.kerberos import REALM
from support.logins import Logins, assert_fails_at_once, statements
from support.oauth import TokenEndpoint
from support.secure import BRIEF_SECONDS, MECHANISMS, SCRAM

pytestmark = pytest.mark.xdist_group("secure")

LOGINS = [("SSL", None), ("MTLS", None)] + [
    (listener, mechanism) for listener in ("SASL_PLAINTEXT", "SASL_SSL") for mechanism in MECHANISMS
]
SCRAM_ON_KAFKA_4 = (2, 6, 1)


@pytest.fixture
def patient_server(workspace, secure):
    return Logins(workspace, secure).patient_server


@pytest.fixture
def assert_refused(workspace, secure):
    return Logins(workspace, secure).assert_refused


@pytest.fixture
def read(workspace, secure):
    return Logins(workspace, secure).read


@pytest.mark.parametrize(("listener", "mechanism"), LOGINS)
def test_reads_writes_and_functions(
    workspace, db, secure, assert_refused, librdkafka_version, listener, mechanism
):
    options = secure.options(listener, mechanism)
    if mechanism in SCRAM and librdkafka_version < SCRAM_ON_KAFKA_4 and secure.cluster.is_at_least(4):
        assert_refused(options, r"librdkafka 2\.6\.1")
        return
    topic, group = secure.topic(), unique("alice")
    server = workspace.server(**options)
    table = workspace.table("n int", topic, server, offset_storage="kafka", consumer_group=group)
    transactional = workspace.table("n int", topic, server, transactional=True)

    db.run(f"INSERT INTO {table} SELECT generate_series(4, 30)")
    assert db.column(f"SELECT n FROM {table} ORDER BY n") == list(range(1, 31))
    assert db.warnings == []
    assert sum(secure.client.committed(group, topic).values()) == 30
    assert db.value("SELECT sum(lag) FROM kafka.consumer_lag(%s, %s, %s)", server, group, topic) == 0
    assert db.value("SELECT count(*) FROM kafka.topic_info(%s) WHERE topic = %s", server, topic) == 3
    assert db.value("SELECT count(*) FROM kafka.peek(%s, %s, 5)", server, topic) == 5
    db.run("SELECT * FROM kafka.reset_offsets(%s, %s, %s, 'earliest')", server, group, topic)
    assert secure.client.committed(group, topic) == {0: 0, 1: 0, 2: 0}
    db.run(f"INSERT INTO {transactional} VALUES (31)")
    assert len(secure.client.consume(topic)) == 31


@pytest.mark.parametrize("mechanism", ["PLAIN", *SCRAM])
def test_wrong_password(secure, assert_refused, mechanism):
    mapping = {"sasl_username": "alice", "sasl_password": secure.passwords["bob"]}
    assert_refused(
        secure.options("SASL_SSL", mechanism) | {"mapping": mapping}, "invalid (username|credentials)"
    )


def test_mechanism_that_the_listener_lacks(secure, assert_refused):
    assert_refused(secure.options("IMPATIENT", "PLAIN"), "supported mechanisms: GSSAPI,OAUTHBEARER")


def test_unknown_authority(secure, assert_refused):
    options = secure.options("SSL") | {"ssl_ca_location": secure.stranger.certificate}
    assert_refused(options, "(?s)unknown authority.*ssl_ca_location")


def test_wrong_host_name(secure, assert_refused):
    assert_refused(secure.options("MISNAMED"), "for another host")


def test_client_certificate_missing(secure, assert_refused):
    options = secure.options("SSL") | {"brokers": secure.cluster.listeners["MTLS"]}
    assert_refused(options, "ssl_cert_location")


def test_client_certificate_from_a_stranger(secure, assert_refused):
    file = secure.stranger.issue("alice")
    assert_refused(
        secure.options("MTLS") | {"ssl_cert_location": file, "ssl_key_location": file}, "certificate"
    )


@pytest.mark.parametrize("password", ["wrong", None])
def test_key_password_wrong_or_missing(secure, assert_refused, password):
    assert_refused(secure.options("MTLS") | {"ssl_key_password": password}, "ssl_key_password")


@pytest.mark.parametrize(
    "option", ["ssl_ca_location", "ssl_cert_location", "ssl_key_location", "sasl_kerberos_keytab"]
)
@pytest.mark.parametrize("cause", ["No such file", "Permission denied"])
def test_unreadable_file(secure, assert_refused, option, cause):
    file = secure.folder / unique("file")
    if cause == "Permission denied":
        file.touch(mode=0)
    options = secure.options("MTLS") if option.startswith("ssl") else secure.options("SASL_SSL", "GSSAPI")
    assert_refused(options | {option: file}, f"(?s){file.name}.*{cause}.*{option}")


@pytest.mark.parametrize(("listener", "mechanism"), [("SSL", None), ("SASL_PLAINTEXT", "PLAIN")])
def test_secure_protocol_against_a_plain_port(secure, assert_refused, listener, mechanism):
    options = secure.options(listener, mechanism) | {"brokers": secure.cluster.bootstrap}
    assert_refused(options, "security_protocol")


@pytest.mark.parametrize("listener", ["SSL", "SASL_PLAINTEXT"])
def test_plain_protocol_against_a_secure_port(workspace, db, secure, listener):
    """The broker only hangs up, as one that is restarting would, so this takes the whole timeout."""
    server = workspace.server(secure.cluster.listeners[listener], connect_timeout_ms=500)
    assert "security_protocol" in db.error("SELECT * FROM kafka.topic_info(%s)", server).hint


def test_denied_topic(workspace, db, secure, patient_server):
    topic = secure.topic("bob")
    server = patient_server(secure.options("SASL_SSL", "PLAIN"))
    table = workspace.table("n int", topic, server, batch_timeout_ms=60_000)
    for statement in statements(server, table, topic, "alice"):
        error = assert_fails_at_once(db, statement, "topic authorization failed")
        assert (error.sqlstate, topic in error) == ("42501", True)


def test_denied_write(workspace, db, secure, patient_server):
    topic = secure.topic("readonly")
    table = workspace.table("n int", topic, patient_server(secure.options("SASL_SSL", "PLAIN")))
    assert_fails_at_once(db, f"INSERT INTO {table} VALUES (4)", "topic authorization failed")
    assert db.column(f"SELECT n FROM {table} ORDER BY n") == [1, 2, 3]


@pytest.mark.parametrize("storage", ["kafka", "table"])
def test_denied_group(workspace, db, secure, patient_server, storage):
    topic, group = secure.topic(), unique("bob")
    server = patient_server(secure.options("SASL_SSL", "PLAIN"))
    table = workspace.table("n int", topic, server, offset_storage=storage, consumer_group=group)
    for statement in (
        f"SELECT n FROM {table}",
        f"SELECT * FROM kafka.consumer_lag('{server}', '{group}', '{topic}')",
        f"SELECT kafka.set_offset('{server}', '{group}', '{topic}', 0, 1)",
    ):
        error = assert_fails_at_once(db, statement, "group authorization failed")
        assert (error.sqlstate, group in error) == ("42501", True)


def test_reading_without_positions_needs_no_group(workspace, db, secure):
    server = workspace.server(**secure.options("SASL_SSL", "PLAIN"))
    table = workspace.table("n int", secure.topic(), server, end_offset="none", batch_timeout_ms=2000)
    assert db.column(f"SELECT n FROM {table} ORDER BY n") == [1, 2, 3]
    assert db.warnings == []


@pytest.mark.parametrize("mechanism", ["GSSAPI", "OAUTHBEARER"])
def test_credentials_are_renewed(workspace, db, secure, mechanism):
    """The listener demands a new login every two seconds, so expired credentials cannot go unnoticed."""
    with (
        TokenEndpoint(secure.issuer, secure.passwords, BRIEF_SECONDS) as endpoint,
        ThreadPoolExecutor() as pool,
    ):
        options = secure.options("IMPATIENT", mechanism, "brief")
        if mechanism == "OAUTHBEARER":
            options["oauth_token_url"] = endpoint.url
        server = workspace.server(**options)
        topic, idle_topic = secure.topic("brief"), secure.topic("brief")
        table = workspace.table(
            "n int", topic, server, end_offset="none", batch_timeout_ms=(BRIEF_SECONDS + 8) * 1000
        )
        idle_table = workspace.table("n int", idle_topic, server)
        db.run(f"INSERT INTO {idle_table} SELECT n + 3 FROM {idle_table}")

        scan = pool.submit(workspace.connect().column, f"SELECT n FROM {table} ORDER BY n")
        time.sleep(BRIEF_SECONDS + 4)
        secure.client.produce(topic, [{"n": 4}, {"n": 5}, {"n": 6}])

        db.run(f"INSERT INTO {idle_table} SELECT n + 6 FROM {idle_table}")
        assert db.column(f"SELECT n FROM {idle_table} ORDER BY n") == list(range(1, 13))
        assert scan.result() == [1, 2, 3, 4, 5, 6]


def test_kerberos_principals_stay_apart_in_one_session(workspace, db, secure):
    servers = {
        user: workspace.server(**secure.options("SASL_SSL", "GSSAPI", user)) for user in ("alice", "bob")
    }
    topics = {user: secure.topic(user) for user in servers}
    alices, bobs = (workspace.table("n int", topics[user], servers[user]) for user in servers)
    assert db.value(f"SELECT count(*) FROM {alices} JOIN {bobs} USING (n)") == 3
    for user, other in (("alice", "bob"), ("bob", "alice")):
        table = workspace.table("n int", topics[other], servers[user])
        assert db.error(f"INSERT INTO {table} VALUES (4)").sqlstate == "42501"


def test_kerberos_principal_defaults_to_the_keytabs(secure, read):
    assert read(secure.options("SASL_SSL", "GSSAPI", "bob") | {"sasl_kerberos_principal": None}, "bob") == [
        1,
        2,
        3,
    ]


def test_kerberos_without_a_keytab_uses_the_servers_ticket(secure, read, assert_refused):
    options = secure.options("SASL_SSL", "GSSAPI") | {
        "sasl_kerberos_keytab": None,
        "sasl_kerberos_principal": None,
    }
    assert read(secure.options("SASL_SSL", "GSSAPI")) == [1, 2, 3]
    assert_refused(options, "sasl_kerberos_keytab")
    secure.kdc.run("kinit", "-k", "-t", secure.keytabs["alice"], "alice")
    try:
        assert read(options) == [1, 2, 3]
    finally:
        secure.kdc.run("kdestroy")


def test_kerberos_principal_that_the_keytab_lacks(secure, assert_refused):
    options = secure.options("SASL_SSL", "GSSAPI") | {"sasl_kerberos_keytab": secure.keytabs["bob"]}
    assert_refused(options, f"no suitable keys for alice@{REALM}")


def test_kerberos_service_unknown(secure, assert_refused):
    options = secure.options("SASL_SSL", "GSSAPI") | {"sasl_kerberos_service_name": "nonesuch"}
    assert_refused(options, "not found in Kerberos database")


@pytest.mark.parametrize("option", ["sasl_kerberos_principal", "sasl_kerberos_keytab"])
def test_kerberos_options_reach_no_shell(secure, assert_refused, option):
    trace = secure.kdc.folder / unique("trace")
    assert_refused(secure.options("SASL_SSL", "GSSAPI") | {option: f'x"$(touch {trace})"'}, "kerberos")
    assert not trace.exists()


@pytest.fixture
def endpoint(secure):
    with TokenEndpoint(secure.issuer, secure.passwords) as endpoint:
        yield endpoint


@pytest.fixture
def oauth(secure, endpoint):
    return secure.options("SASL_SSL", "OAUTHBEARER") | {"oauth_token_url": endpoint.url}


def test_oauth_scope_is_sent_as_text(read, endpoint, oauth):
    assert read(oauth | {"oauth_scope": "read write&a=b"}) == [1, 2, 3]
    assert endpoint.requests[0] == {"grant_type": "client_credentials", "scope": "read write&a=b"}


def test_oauth_over_https(secure, read, assert_refused, oauth):
    with TokenEndpoint(secure.issuer, secure.passwords, certificate=secure.authority.issue("idp")) as trusted:
        assert read(oauth | {"oauth_token_url": trusted.url}) == [1, 2, 3]
    with TokenEndpoint(
        secure.issuer, secure.passwords, certificate=secure.stranger.issue("idp")
    ) as untrusted:
        assert_refused(oauth | {"oauth_token_url": untrusted.url}, "certificate")
        assert untrusted.requests == []


def test_oauth_wrong_secret(assert_refused, oauth):
    assert_refused(oauth | {"mapping": {"sasl_username": "alice", "sasl_password": "x"}}, "invalid_client")


def test_oauth_endpoint_down(assert_refused, oauth):
    assert_refused(
        oauth | {"oauth_token_url": f"http://{HOST}:{free_port()}/token"}, "(?s)connect.*oauth_token_url"
    )


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (503, b"", "503"),
        (200, b"<html>", "access_token"),
        (200, {"access_token": 5}, "access_token"),
        (200, b" " * 2_000_000, "larger than"),
        (200, {"access_token": "not.a.jwt"}, "invalid_token"),
    ],
    ids=["unavailable", "not JSON", "no token", "huge", "token refused"],
)
def test_oauth_bad_answer(assert_refused, endpoint, oauth, status, body, cause):
    endpoint.answer = lambda *_: (status, body)
    assert_refused(oauth, cause)


def test_oauth_wait_is_bounded_and_can_be_cancelled(workspace, db, endpoint, oauth):
    release = threading.Event()
    endpoint.answer = lambda *_: release.wait(60) and (503, b"")
    try:
        hasty = workspace.server(**oauth, connect_timeout_ms=300)
        assert_fails_at_once(db, f"SELECT * FROM kafka.topic_info('{hasty}')", "timed out")

        endpoint.requests.clear()
        patient = workspace.server(**oauth, connect_timeout_ms=60_000)
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(db.error, "SELECT * FROM kafka.topic_info(%s)", patient)
            wait_until(lambda: endpoint.requests, "the token request", 30)
            db.cancel()
            assert outcome.result(8).sqlstate == "57014"
    finally:
        release.set()
