"""Inline PEM, keystores, revocation lists, token files and extensions, against the locked-down broker."""

import json
import os

import pytest

from sandboxlib.system import wait_until
from support import unique
from support.certificates import split_pem
from support.connectors import Connector
from support.loads import in_background
from support.logins import Logins
from support.oauth import TokenEndpoint
from support.secure import EXTENSIONS

pytestmark = pytest.mark.xdist_group("secure")


@pytest.fixture
def logins(workspace, secure):
    return Logins(workspace, secure)


@pytest.fixture
def file(secure):
    return secure.folder / unique("file")


def replace(file, text):
    new = file.with_suffix(".new")
    new.write_text(text)
    new.rename(file)


def test_inline_pem(logins, secure):
    options = secure.inline_options()
    logins.assert_accepted(options)

    encrypted = options | {"mapping": split_pem(secure.certificates["alice"])}
    bundle = secure.stranger.certificate.read_text() + options["ssl_ca_pem"]
    logins.assert_accepted(encrypted | {"ssl_key_password": secure.key_password, "ssl_ca_pem": bundle})
    for password in ("wrong", None):
        logins.assert_refused(encrypted | {"ssl_key_password": password}, "ssl_key_pem.*ssl_key_password")


def test_inline_pem_that_is_wrong(logins, secure):
    options = secure.inline_options()
    own, strangers = options["mapping"], split_pem(secure.stranger.issue("alice"))
    for change, cause in [
        ({"ssl_ca_pem": secure.stranger.certificate.read_text()}, "(?s)unknown authority.*ssl_ca_pem"),
        ({"ssl_ca_pem": options["ssl_ca_pem"][:200]}, "ssl_ca_pem to the whole"),
        ({"mapping": strangers}, "authority that it trusts.*ssl_cert_pem"),
        ({"mapping": own | {"ssl_cert_pem": own["ssl_cert_pem"][:200]}}, "ssl_cert_pem to the whole"),
        ({"mapping": own | {"ssl_key_pem": strangers["ssl_key_pem"]}}, "whole key of ssl_cert_pem"),
        ({"ssl_key_location": secure.certificates["bob"]}, "ssl_key_pem. cannot be used together"),
        ({"ssl_cert_location": secure.certificates["bob"]}, "ssl_cert_pem. cannot be used together"),
        ({"ssl_keystore_location": "f", "ssl_key_password": "p"}, "ssl_key_pem. cannot be used together"),
    ]:
        logins.assert_refused(options | change, cause)


def test_an_ordinary_owner_logs_in_with_inline_pem_and_each_mapping_counts(workspace, db, secure):
    server, role = workspace.server(**secure.inline_options() | {"mapping": None}), workspace.role()
    table = workspace.table("n int", secure.topic("alice"), server)
    db.run(f"ALTER SERVER {server} OWNER TO {role}; GRANT ALL ON {table} TO {role}")
    owner = workspace.connect(user=role)
    alice, bob = (secure.inline_options(user)["mapping"].values() for user in ("alice", "bob"))
    mapping = f"USER MAPPING FOR {role} SERVER {server} OPTIONS"

    owner.run(f"CREATE {mapping} (ssl_cert_pem %s, ssl_key_pem %s)", *alice)
    assert owner.value(f"SELECT count(*) FROM {table}") == 3
    owner.run(f"ALTER {mapping} (SET ssl_cert_pem %s, SET ssl_key_pem %s)", *bob)
    assert "authorization failed" in owner.error(f"SELECT n FROM {table}")
    owner.run(f"ALTER SERVER {server} OPTIONS (SET ssl_ca_pem %s)", secure.stranger.certificate.read_text())
    assert "unknown authority" in owner.error(f"SELECT n FROM {table}")


def test_keystore(logins, secure):
    options = secure.keystore_options()
    logins.assert_accepted(options)
    for change in ({"ssl_key_password": "wrong"}, {"ssl_keystore_location": secure.certificates["alice"]}):
        logins.assert_refused(options | change, "PKCS#12 file with a key.*ssl_key_password")


def test_revocation_list(logins, secure, file):
    options = secure.options("SSL") | {"ssl_crl_location": file}
    file.write_text(secure.authority.revocation_list(secure.certificates["bob"]))
    logins.assert_accepted(options)
    for text, cause in [
        (secure.authority.revocation_list(secure.broker_certificate), "been revoked"),
        (secure.authority.revocation_list(days=-1), "(?s)list has expired.*ssl_crl_location"),
        (secure.stranger.revocation_list(), "(?s)no revocation list from its authority.*ssl_crl_location"),
        ("nonsense", "ssl_crl_location to a PEM file"),
    ]:
        file.write_text(text)
        logins.assert_refused(options, cause)


def test_a_new_revocation_is_seen_by_the_next_statement(workspace, db, secure, file):
    file.write_text(secure.authority.revocation_list())
    server = workspace.server(**secure.options("SSL"), ssl_crl_location=file)
    select = f"SELECT count(*) FROM {workspace.table('n int', secure.topic(), server)}"
    assert db.value(select) == 3
    replace(file, secure.authority.revocation_list(secure.broker_certificate))
    assert "been revoked" in db.error(select)


def test_a_new_file_does_not_split_a_kafka_transaction(workspace, db, secure, file):
    """A second producer would fence the first, which has the same transactional id."""
    file.write_text(secure.authority.revocation_list())
    topic = secure.topic(messages=())
    server = workspace.server(**secure.options("SSL"), ssl_crl_location=file)
    db.run("CREATE TABLE outbox (id int); INSERT INTO outbox VALUES (1), (2)")
    settings = {"mode": "outbox", "incrementing_column_name": "id", "exactly_once_support": "required"}
    source = Connector(db, "source", workspace.table("id int", topic, server), "outbox", **settings)
    try:
        db.run("BEGIN")
        assert source.run() == 2
        replace(file, secure.authority.revocation_list())
        db.run("INSERT INTO outbox VALUES (3)")
        assert source.run() == 1
        db.run("COMMIT")
    finally:
        db.run("ROLLBACK")
        source.call("drop_connector")
    assert sorted(json.loads(message.value())["id"] for message in secure.client.consume(topic)) == [1, 2, 3]


def test_only_the_host_name_goes_unchecked(workspace, db, logins, secure):
    options = secure.options("MISNAMED") | {"ssl_verify_hostname": False}
    logins.assert_accepted(options)
    logins.assert_refused(options | {"ssl_ca_location": secure.stranger.certificate}, "unknown authority")

    server = workspace.server(**options)
    db.run("SELECT * FROM kafka.topic_info(%s)", server)
    db.run(f"ALTER SERVER {server} OPTIONS (SET ssl_verify_hostname 'true')")
    error = db.error("SELECT * FROM kafka.topic_info(%s)", server)
    assert "for another host" in error and "ssl_verify_hostname" in error.hint


@pytest.mark.parametrize("option", ["ssl_crl_location", "ssl_keystore_location", "oauth_token_file"])
def test_missing_file(logins, secure, file, option):
    options = secure.token_options("SASL_SSL", file) | {option: file, "ssl_key_password": "p"}
    logins.assert_refused(options, f"(?s){file.name}.*No such file.*{option}")


def test_token_file_with_a_jwt(logins, secure, file):
    options, token = secure.token_options("SASL_SSL", file), secure.issuer.token("alice", 3600)
    file.write_text(f" {token}\r\n")
    logins.assert_accepted(options)
    for text, cause in [
        ("\n", "is empty"),
        (token[:60], "only a part of a JWT"),
        (token[: token.rindex(".") + 1], "only a part of a JWT"),
        (token[:-40], "(?s)invalid_token.*cut short"),
        (secure.issuer.token("alice", -1), "token that has expired"),
        (f'{{"access_token": "{token}"}}', "other than one bare token"),
        (f"{token}\0", "other than one bare token"),
        ("a" * 65537, "larger than 65536 bytes"),
    ]:
        file.write_text(text)
        logins.assert_refused(options, f"{cause}(?s:.*)current token in oauth_token_file")
    file.unlink()
    os.mkfifo(file)
    logins.assert_refused(options, "not a regular file")


def test_opaque_token_with_extensions(logins, secure, file):
    options = secure.token_options("MANAGED", file)
    file.write_text(secure.opaque_token("alice"))
    logins.assert_accepted(options)
    for extensions in (None, "logicalCluster=lkc-1", EXTENSIONS.replace("lkc-1", "lkc-2")):
        logins.assert_refused(options | {"oauth_extensions": extensions}, "(?s)missing.*Set oauth_extensions")
    for text in (secure.opaque_token("alice", -1), "a" * 65536):
        file.write_text(text)
        logins.assert_refused(options, "(?s)invalid_token.*may have expired.*oauth_token_file")


def test_extensions_with_a_token_endpoint(logins, secure):
    with TokenEndpoint(secure.issuer, secure.passwords) as endpoint:
        endpoint.answer = lambda client, *_: (200, {"access_token": secure.opaque_token(client)})
        options = secure.options("MANAGED", "OAUTHBEARER") | {"oauth_token_url": endpoint.url}
        logins.assert_accepted(options | {"oauth_extensions": EXTENSIONS})
        logins.assert_refused(options, "(?s)logicalCluster.*Set oauth_extensions")


def test_a_running_statement_takes_up_each_new_token(workspace, db, secure, file):
    """The listener demands a login every two seconds, and the first token expires before the last row."""
    file.write_text(secure.issuer.token("alice", 6))
    topic = secure.topic(messages=())
    server = workspace.server(**secure.token_options("IMPATIENT", file))
    table = workspace.table("n int", topic, server, delivery_timeout_ms=30_000)
    rows = "SELECT n FROM generate_series(1, 9) n WHERE pg_sleep(1 + 0 * n) IS NOT NULL"
    publish = in_background(db.value, "SELECT kafka.publish(%s, %s)", table, rows)
    wait_until(lambda: sum(secure.client.ends(topic)) > 0, "the first message")
    replace(file, secure.issuer.token("alice", 3600))
    assert publish.result() == sum(secure.client.ends(topic)) == 9
