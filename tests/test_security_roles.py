"""What a database role may do with a server, and what is kept from it."""

import psycopg
import pytest

from support import unique
from support.session import options_clause

pytestmark = pytest.mark.xdist_group("secure")

DENIED = "42501"


class Account:
    """A role, mapped to the Kafka user of that name, and a table over that user's topic."""

    def __init__(self, workspace, secure, server, user):
        self.role = workspace.role()
        self.topic = secure.topic(user)
        self.table = workspace.table("n int", self.topic, server)
        workspace.db.run(
            f"CREATE USER MAPPING FOR {self.role} SERVER {server} {options_clause(secure.credentials(user))};"
            f"GRANT USAGE ON FOREIGN SERVER {server} TO {self.role}; GRANT ALL ON {self.table} TO PUBLIC"
        )


@pytest.fixture
def locked_server(workspace, secure):
    return workspace.server(**secure.options("SASL_SSL", "PLAIN") | {"mapping": None})


@pytest.fixture
def alice(workspace, secure, locked_server):
    return Account(workspace, secure, locked_server, "alice")


@pytest.fixture
def bob(workspace, secure, locked_server):
    return Account(workspace, secure, locked_server, "bob")


def test_roles_in_one_session_never_borrow_rights(db, secure, locked_server, alice, bob):
    for account in (alice, bob):
        db.run(f"PREPARE read_{account.table} AS SELECT count(*) FROM {account.table}")
    for turn in range(2):
        for own, other in ((alice, bob), (bob, alice)):
            db.run(f"SET ROLE {own.role}")
            db.run(f"INSERT INTO {own.table} VALUES (4)")
            assert db.value(f"EXECUTE read_{own.table}") == 4 + turn
            visible = db.column("SELECT topic FROM kafka.topic_info(%s)", locked_server)
            assert (own.topic in visible, other.topic in visible) == (True, False)
            for statement in (
                f"EXECUTE read_{other.table}",
                f"INSERT INTO {other.table} VALUES (5)",
                f"SELECT * FROM kafka.peek('{locked_server}', '{other.topic}')",
            ):
                error = db.error(statement)
                assert (error.sqlstate, "authorization failed" in error) == (DENIED, True), error
    assert [sum(secure.client.ends(account.topic)) for account in (alice, bob)] == [5, 5]


def test_view_uses_its_owners_mapping(workspace, alice, bob):
    workspace.connect(user=alice.role).run(
        f"CREATE VIEW shared AS SELECT n FROM {alice.table}; GRANT SELECT ON shared TO {bob.role}"
    )
    session = workspace.connect(user=bob.role)
    assert session.value(f"SELECT count(*) FROM shared JOIN {bob.table} USING (n)") == 3
    assert session.error(f"SELECT n FROM {alice.table}").sqlstate == DENIED


def test_mapping_overrides_the_servers_credentials(workspace, db, secure):
    options = secure.options("SASL_SSL", "PLAIN") | secure.credentials("alice") | {"mapping": {}}
    server = workspace.server(**options)
    bob = Account(workspace, secure, server, "bob")
    alices = workspace.table("n int", secure.topic("alice"), server)
    assert db.value(f"SELECT count(*) FROM {alices}") == 3
    assert db.error(f"SELECT n FROM {bob.table}").sqlstate == DENIED
    assert workspace.connect(user=bob.role).value(f"SELECT count(*) FROM {bob.table}") == 3


def test_cached_clients_see_changes_at_once(workspace, db, secure, locked_server, alice):
    session = workspace.connect(user=alice.role)
    statements = (
        f"SELECT n FROM {alice.table}",
        f"INSERT INTO {alice.table} VALUES (4)",
        f"SELECT * FROM kafka.topic_info('{locked_server}')",
    )
    mapping = f"USER MAPPING FOR {alice.role} SERVER {locked_server}"
    for target, option, good, bad, cause in (
        (mapping, "sasl_password", secure.passwords["alice"], "wrong", "Invalid username or password"),
        (
            f"SERVER {locked_server}",
            "ssl_ca_location",
            secure.authority.certificate,
            secure.stranger.certificate,
            "certificate",
        ),
    ):
        for statement in statements:
            session.run(statement)
        db.run(f"ALTER {target} OPTIONS (SET {option} %s)", str(bad))
        for statement in statements:
            assert cause in session.error(statement)
        db.run(f"ALTER {target} OPTIONS (SET {option} %s)", str(good))
    for statement in statements:
        session.run(statement)
    db.run(f"DROP {mapping}")
    for statement in statements:
        assert "user mapping not found" in session.error(statement)


def test_functions_need_usage_on_the_server(workspace, db, kafka, server, group):
    topic = kafka.topic(1, ["{}"])
    arguments = {
        "check": (),
        "_check_host": (),
        "_check_hosts": (),
        "topic_info": (),
        "consumer_groups": (),
        "peek": (topic,),
        "_peek": (topic, 1),
        "_offsets": (group, topic, []),
        "infer_table": (topic,),
        "consumer_lag": (group, topic),
        "offsets_info": (group, topic),
        "time_lag": (group, topic),
        "_time_lag": (group, topic, []),
        "create_topic": (topic, 1),
        "set_offset": (group, topic, 0, 1),
        "reset_offsets": (group, topic, "latest"),
    }
    role = workspace.role()
    # Taken from the catalog, so that a new function cannot be forgotten here.
    functions = db.column(
        "SELECT DISTINCT proname FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace"
        " WHERE nspname = 'kafka' AND proargnames[1] = 'server'"
        " AND has_function_privilege(%s, p.oid, 'EXECUTE')",
        role,
    )
    assert len(functions) >= 7
    calls = [
        (f"SELECT * FROM kafka.{name}(%s{', %s' * len(arguments[name])})", server, *arguments[name])
        for name in functions
    ]
    session = workspace.connect(user=role)
    for call in calls:
        error = session.error(*call)
        assert (error.sqlstate, server in error.message) == (DENIED, True), error
    assert kafka.committed(group, topic) == {}

    db.run(f"GRANT USAGE ON FOREIGN SERVER {server} TO {role}")
    for call in calls:
        session.run(*call)
    db.run(f"REVOKE USAGE ON FOREIGN SERVER {server} FROM {role}")
    for call in calls:
        assert session.error(*call).sqlstate == DENIED


@pytest.fixture
def owner(workspace, db, server):
    """The session of an ordinary role that owns the server."""
    role = workspace.role()
    db.run(f"ALTER SERVER {server} OWNER TO {role}")
    return workspace.connect(user=role)


def test_ordinary_owner_can_set_harmless_options(db, kafka, server, table, owner):
    owner.run(
        f"""ALTER SERVER {server} OPTIONS (ADD connect_timeout_ms '9000', ADD "rdkafka.client.id" 'mine')"""
    )
    assert db.column(f"SELECT n FROM {table('n int', kafka.topic(1, [{'n': 1}]))}") == [1]


@pytest.mark.parametrize(
    "option",
    [
        "ssl_ca_location",
        "ssl_cert_location",
        "ssl_key_location",
        "ssl_crl_location",
        "ssl_keystore_location",
        "ssl_verify_hostname",
        "schema_registry_ca_location",
        "sasl_kerberos_keytab",
        "sasl_kerberos_principal",
        "sasl_mechanism",
        "oauth_token_url",
        "oauth_token_file",
    ],
)
def test_ordinary_owner_cannot_use_the_servers_files_or_identity(secure, server, owner, option):
    special = {
        "sasl_mechanism": "gssapi",
        "ssl_verify_hostname": "off",
        "sasl_kerberos_principal": "alice",
        "oauth_token_url": secure.tokens.url,
    }
    value = special.get(option, str(secure.authority.certificate))
    error = owner.error(f"ALTER SERVER {server} OPTIONS (ADD {option} %s)", value)
    assert (error.sqlstate, option in error, "superuser" in error) == (DENIED, True, True), error


def test_ordinary_owner_cannot_redirect_what_a_superuser_set(workspace, db, kafka, secure):
    role = workspace.role()
    owner = workspace.connect(user=role)
    for options in (
        secure.options("MTLS"),
        secure.keystore_options(),
        {"ssl_crl_location": "f"},
        {"oauth_token_file": "f"},
        {"ssl_verify_hostname": False},
        {"rdkafka.debug": "broker"},
    ):
        server = workspace.server(**{"brokers": secure.cluster.bootstrap} | options)
        db.run(f"ALTER SERVER {server} OWNER TO {role}")
        for change in (f"SET brokers '{kafka.bootstrap}'", "ADD oauth_extensions 'a=b'"):
            assert owner.error(f"ALTER SERVER {server} OPTIONS ({change})").sqlstate == DENIED, options


def test_sasl_never_defaults_to_the_servers_kerberos_identity(db, server, owner):
    change = f"ALTER SERVER {server} OPTIONS (ADD security_protocol 'SASL_PLAINTEXT')"
    assert "sasl_mechanism" in owner.error(f"{change}; SELECT * FROM kafka.topic_info('{server}')")


def test_token_url_cannot_name_a_file(db, secure, server):
    error = db.error(
        f"ALTER SERVER {server} OPTIONS (ADD oauth_token_url %s)", secure.authority.certificate.as_uri()
    )
    assert "http" in error


def test_unsafe_properties_are_refused_even_to_a_superuser(db, server, table):
    loads_code = "plugin.library.paths ssl.engine.location ssl.providers sasl.kerberos.kinit.cmd"
    uses_files = (
        "ssl.ca.location ssl.key.location ssl.keystore.location sasl.kerberos.keytab offset.store.path"
    )
    redirects = "bootstrap.servers sasl.oauthbearer.token.endpoint.url test.mock.num.brokers"
    weakens = "security.protocol sasl.mechanism enable.ssl.certificate.verification"
    weakens += " ssl.endpoint.identification.algorithm"
    loses_rows = "acks enable.idempotence enable.auto.commit auto.offset.reset isolation.level group.id"
    targets = (f"SERVER {server}", f"FOREIGN TABLE {table('n int', 'any')}")
    for name in f"{loads_code} {uses_files} {redirects} {weakens} {loses_rows}".split():
        for target in targets:
            error = db.error(f"""ALTER {target} OPTIONS (ADD "rdkafka.{name}" '1')""")
            assert (name in error.message, "linger.ms" in error) == (True, True), error


def test_no_secret_is_logged_or_shown(workspace, db, sandbox, secure):
    wrong, canary = unique("wrong"), unique("canary")
    logins = [secure.options("MTLS"), secure.options("MTLS") | {"ssl_key_password": wrong}]
    for mechanism in ("PLAIN", "SCRAM-SHA-512", "OAUTHBEARER"):
        options = secure.options("SASL_SSL", mechanism)
        logins += [options, options | {"mapping": {"sasl_username": "alice", "sasl_password": wrong}}]
    logins.append(secure.options("SASL_SSL", "PLAIN") | secure.credentials("alice") | {"mapping": {}})

    jwt, expired = secure.issuer.token("alice", 3600), secure.issuer.token("alice", -1)
    for listener, token in (
        ("SASL_SSL", jwt),
        ("SASL_SSL", expired),
        ("SASL_SSL", f"Bearer {jwt}"),
        ("MANAGED", secure.opaque_token("alice")),
        ("MANAGED", secure.opaque_token("alice", -1)),
    ):
        file = secure.folder / unique("file")
        file.write_text(token)
        logins.append(secure.token_options(listener, file))
    inline, store = secure.inline_options(), secure.keystore_options()
    cut_key = inline["mapping"]["ssl_key_pem"][:170]
    logins += [inline, inline | {"mapping": inline["mapping"] | {"ssl_key_pem": cut_key}}]
    logins += [store, store | {"ssl_key_password": wrong}]

    role = workspace.role()
    for setting in (
        "log_min_messages = debug5",
        "client_min_messages = debug5",
        "log_error_verbosity = verbose",
        "log_statement = 'all'",
        "debug_print_parse = on",
        "debug_print_plan = on",
    ):
        db.run(f"ALTER ROLE {role} SET {setting}")
    logs = {server.log: server.log.stat().st_size for server in sandbox.database.servers}
    session = workspace.connect(user=role)
    # Idle clients would fill the log.
    session.run("SET kafka_fdw.idle_timeout = 0")

    topic = secure.topic()
    shown, successes = [], 0
    for options in logins:
        server = workspace.server(**options, **{"rdkafka.debug": "all"})
        table = workspace.table(
            "n int", topic, server, offset_storage="kafka", consumer_group=unique("alice")
        )
        db.run(f"GRANT USAGE ON FOREIGN SERVER {server} TO {role}; GRANT ALL ON {table} TO {role}")
        for statement in (
            f"SELECT n AS {canary} FROM {table}",
            f"EXPLAIN (ANALYZE, VERBOSE) INSERT INTO {table} SELECT n FROM {table}",
            f"SELECT * FROM kafka.topic_info('{server}')",
        ):
            try:
                shown += session.rows(statement)
                successes += 1
            except psycopg.Error as error:
                shown.append(error)
            shown += session.notices
    assert 24 <= successes <= 27

    texts = {"the client": "\n".join(map(str, shown))}
    texts |= {log: log.read_bytes()[start:].decode(errors="replace") for log, start in logs.items()}
    secrets = (wrong, secure.key_password, secure.passwords["alice"].split()[0], *secure.tokens.tokens)
    secrets += (secure.token_secret, jwt[-40:], expired[-40:], cut_key.splitlines()[1])
    for place, text in texts.items():
        assert canary in text, f"{place} was not verbose"
        assert ("sasl.password = [redacted]" in text) == (place != "the client"), place
        assert not [secret for secret in secrets if secret in text], place
