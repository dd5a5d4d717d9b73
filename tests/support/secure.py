"""A real broker that is locked down in every way that the extension supports."""

import time
from pathlib import Path

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography import x509

from sandboxlib.java import jars, run_java
from sandboxlib.kafka import KafkaCluster, needs_zookeeper
from sandboxlib.system import HOST
from support import unique
from support.certificates import Authority, keystore, split_pem
from support.client import TIMEOUT, Client
from support.kerberos import REALM, Kdc
from support.oauth import AUDIENCE, Issuer, TokenEndpoint

# Each may use the topics and groups whose names begin with its own, and read the "readonly" topics.
# The one called "reader" may write nothing.
USERS = ("alice", "bob", "brief", "reader")
# The life of the tickets of "brief", and of the tokens that a test asks to be short.
BRIEF_SECONDS = 6

LISTENERS = {
    "SSL": "SSL",
    "MTLS": "SSL",
    "MISNAMED": "SSL",  # its certificate is for another host
    "SASL_PLAINTEXT": "SASL_PLAINTEXT",
    "SASL_SSL": "SASL_SSL",
    "IMPATIENT": "SASL_PLAINTEXT",  # a login lasts two seconds
    "MANAGED": "SASL_SSL",  # takes opaque tokens, and demands EXTENSIONS
}
EXTENSIONS = "logicalCluster=lkc-1, identityPoolId = pool=1 a"
SCRAM = {"SCRAM-SHA-256": ScramMechanism.SCRAM_SHA_256, "SCRAM-SHA-512": ScramMechanism.SCRAM_SHA_512}
MECHANISMS = ("PLAIN", *SCRAM, "GSSAPI", "OAUTHBEARER")
MODULES = "org.apache.kafka.common.security"


class SecureKafka:
    """Its PLAINTEXT listener, which self.client uses, has every right."""

    def __init__(self, sandbox, stack):
        self.folder = sandbox.scratch("secure")
        self._version = sandbox.kafka.version
        self._checks_jwts = sandbox.kafka.is_at_least(3, 4)
        # The first part is unique, for searching logs; the rest needs quoting almost everywhere.
        self.passwords = {user: unique("pw") + " '%+&:$;" for user in USERS}
        self.key_password = unique("keypw")
        self.authority = Authority(self.folder, "ca")
        self.stranger = Authority(self.folder, "stranger")
        self.certificates = {user: self.authority.issue(user, password=self.key_password) for user in USERS}
        self.broker_certificate = self.authority.issue("broker")
        self.token_secret = unique("token").replace("_", "")
        self.issuer = Issuer()
        self.tokens = stack.enter_context(TokenEndpoint(self.issuer, self.passwords))

        self.kdc = Kdc(self.folder / "kdc")
        self.keytabs = {
            user: self.kdc.add_principal(user, BRIEF_SECONDS if user == "brief" else 3600) for user in USERS
        }
        stack.callback(self.kdc.kill)
        self.kdc.start()
        (sandbox.database.folder / "krb5.conf").write_text(self.kdc.configuration.read_text())

        self.cluster = self._create_cluster()
        stack.callback(self.cluster.kill)
        self.cluster.start()
        self.client = Client(self.cluster.bootstrap)
        self._add_scram_users()
        self._grant_rights()
        # Otherwise the first test would be warned that the groups' coordinator is still loading.
        self.client.committed("warm-up", self.client.topic())

    def _create_cluster(self):
        key_set = self.folder / "jwks.json"
        key_set.write_text(self.issuer.key_set())
        service = f"kafka/{HOST}"
        users = " ".join(f'user_{user}="{password}"' for user, password in self.passwords.items())
        logins = {
            "plain": f"{MODULES}.plain.PlainLoginModule required {users};",
            "scram-sha-256": f"{MODULES}.scram.ScramLoginModule required;",
            "scram-sha-512": f"{MODULES}.scram.ScramLoginModule required;",
            "oauthbearer": f"{MODULES}.oauthbearer.OAuthBearerLoginModule required;",
            "gssapi": "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true"
            f' isInitiator=false keyTab="{self.kdc.add_principal(service)}" principal="{service}@{REALM}";',
        }
        properties = {
            "authorizer.class.name": "kafka.security.authorizer.AclAuthorizer"
            if needs_zookeeper(self._version)
            else "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": keystore(self.broker_certificate, self.key_password),
            "ssl.keystore.password": self.key_password,
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
            "listener.name.mtls.ssl.client.auth": "required",
            "listener.name.misnamed.ssl.keystore.location": keystore(
                self.authority.issue("misnamed", x509.DNSName("another.test")), self.key_password
            ),
            "sasl.enabled.mechanisms": ",".join(MECHANISMS),
            "listener.name.impatient.sasl.enabled.mechanisms": "GSSAPI,OAUTHBEARER",
            "listener.name.impatient.connections.max.reauth.ms": 2000,
            "sasl.kerberos.service.name": "kafka",
            "sasl.oauthbearer.jwks.endpoint.url": key_set.as_uri(),
            "sasl.oauthbearer.expected.audience": AUDIENCE,
            # Kafka 4.1's default checks no signature.
            "sasl.oauthbearer.jwt.validator.class": f"{MODULES}.oauthbearer.BrokerJwtValidator",
            "sasl.oauthbearer.clock.skew.seconds": 0,
        }
        for listener in (name for name, protocol in LISTENERS.items() if protocol.startswith("SASL")):
            prefix = f"listener.name.{listener.lower()}"
            properties |= {f"{prefix}.{name}.sasl.jaas.config": login for name, login in logins.items()}
            if self._checks_jwts:
                properties[f"{prefix}.oauthbearer.sasl.server.callback.handler.class"] = (
                    f"{MODULES}.oauthbearer.OAuthBearerValidatorCallbackHandler"
                )
        classes = self.folder / "classes"
        run_java(
            "com.sun.tools.javac.Main", "-d", classes, Path(__file__).parents[1] / "java/ManagedService.java"
        )
        properties["listener.name.managed.oauthbearer.sasl.server.callback.handler.class"] = "ManagedService"
        properties["listener.name.managed.sasl.enabled.mechanisms"] = "OAUTHBEARER"
        jvm_options = [
            "-cp",
            f"{jars(kafka_version=self._version)}/*:{classes}",
            f"-Djava.security.krb5.conf={self.kdc.configuration}",
            f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={key_set.as_uri()}",
        ]
        return KafkaCluster.create(
            self.folder / "kafka", properties=properties, listeners=LISTENERS, jvm_options=jvm_options
        )

    def _add_scram_users(self):
        # One request may name a user only once.
        for mechanism in SCRAM.values():
            credentials = [
                UserScramCredentialUpsertion(user, ScramCredentialInfo(mechanism, 4096), password.encode())
                for user, password in self.passwords.items()
            ]
            for future in self.client.admin.alter_user_scram_credentials(credentials).values():
                future.result(TIMEOUT)

    def _grant_rights(self):
        prefixed, literal = ResourcePatternType.PREFIXED, ResourcePatternType.LITERAL
        bindings = [
            AclBinding(kind, name, pattern, f"User:{user}", "*", operation, AclPermissionType.ALLOW)
            for user in USERS
            for kind, name, pattern, operation in (
                (ResourceType.TOPIC, user, prefixed, AclOperation.READ),
                (ResourceType.TOPIC, user, prefixed, AclOperation.WRITE),
                (ResourceType.TOPIC, "readonly", prefixed, AclOperation.READ),
                (ResourceType.GROUP, user, prefixed, AclOperation.READ),
                (ResourceType.TRANSACTIONAL_ID, "*", literal, AclOperation.WRITE),
            )
            if (user, operation) != ("reader", AclOperation.WRITE)
        ]
        for future in self.client.admin.create_acls(bindings).values():
            future.result(TIMEOUT)

    def topic(self, prefix="alice", messages=({"n": 1}, {"n": 2}, {"n": 3})):
        """One partition, and by default one message, for each segment."""
        return self.client.topic(3, messages, name=unique(prefix))

    def credentials(self, user):
        return {"sasl_username": user, "sasl_password": self.passwords[user]}

    def _skip_without_jwts(self, listener):
        if listener != "MANAGED" and not self._checks_jwts:
            pytest.skip("NOT TESTED: this Kafka cannot check a JWT; use 3.4 or later")

    def options(self, listener, mechanism=None, user="alice"):
        """The arguments of Workspace.server() that log the user in."""
        options = {"brokers": self.cluster.listeners[listener], "security_protocol": LISTENERS[listener]}
        if LISTENERS[listener].endswith("SSL"):
            options["ssl_ca_location"] = self.authority.certificate
        if listener == "MTLS":
            options["ssl_cert_location"] = options["ssl_key_location"] = self.certificates[user]
            options["ssl_key_password"] = self.key_password
        if mechanism == "GSSAPI":
            options["sasl_kerberos_principal"] = f"{user}@{REALM}"
            options["sasl_kerberos_keytab"] = self.keytabs[user]
        elif mechanism:
            options["mapping"] = self.credentials(user)
        if mechanism == "OAUTHBEARER":
            self._skip_without_jwts(listener)
            options["oauth_token_url"] = self.tokens.url
        return options | {"sasl_mechanism": mechanism}

    def inline_options(self, user="alice"):
        """For mutual TLS without a file."""
        return self.options("SSL") | {
            "brokers": self.cluster.listeners["MTLS"],
            "ssl_ca_location": None,
            "ssl_ca_pem": self.authority.certificate.read_text(),
            "mapping": split_pem(self.authority.issue(user, file_name=unique(user))),
        }

    def keystore_options(self):
        file = keystore(self.authority.issue("alice", file_name=unique("alice")), self.key_password)
        return self.options("MTLS") | {
            "ssl_cert_location": None,
            "ssl_key_location": None,
            "ssl_keystore_location": file,
        }

    def token_options(self, listener, file):
        self._skip_without_jwts(listener)
        extensions = EXTENSIONS if listener == "MANAGED" else None
        return self.options(listener) | {
            "sasl_mechanism": "OAUTHBEARER",
            "oauth_token_file": file,
            "oauth_extensions": extensions,
        }

    def opaque_token(self, user, seconds=3600):
        return f"{self.token_secret}_{user}_{int(time.time()) + seconds}"
