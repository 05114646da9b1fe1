"""One broker with an authorizer, and a listener for each way to log in."""

import base64
import dataclasses
import json
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AdminClient,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from elman.config.connection import Connection
from tests.rigs.brokers.certificates import Authority
from tests.rigs.brokers.kafka import Kafka
from tests.rigs.topic_witness import results
from tests.rigs.waiting import wait_until

SUPER_USER = "admin"
USERS = (SUPER_USER, "elman", "alice", "bob", "carol")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")
LOGINS = ("TLS", "MTLS", *MECHANISMS)

_MODULES = "org.apache.kafka.common.security"


class SecuredKafka(Kafka):
    """`admin` may do anything, as may `.bootstrap` and plain TLS. The other `USERS` start with no ACL."""

    listeners = (
        *Kafka.listeners,
        *(("TLS", "SSL"), ("MTLS", "SSL"), ("SASL", "SASL_PLAINTEXT"), ("SASLTLS", "SASL_SSL")),
    )

    @staticmethod
    def password(user):
        return f"secret-of-{user}"

    @staticmethod
    def token(user, *, lifetime=3600):
        """An unsigned JWT that expires in `lifetime` seconds, which may be negative."""
        now = int(time.time())
        parts = {"alg": "none"}, {"sub": user, "iat": min(now, now + lifetime) - 60, "exp": now + lifetime}
        encoded = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in parts]
        return ".".join([*encoded, ""])

    def connection(self, login="SCRAM-SHA-512", user="elman", *, tls=True, **changes):
        """A `Connection` for one of `LOGINS`. `tls=False` is SASL in the clear; `changes` replace fields."""
        listener = login if login in ("TLS", "MTLS") else "SASLTLS" if tls else "SASL"
        fields = {"security_protocol": dict(self.listeners)[listener]}
        if listener != "SASL":
            fields["ssl_cafile"] = self.authority.file
        if login == "MTLS":
            fields["ssl_certfile"], fields["ssl_keyfile"] = self.authority.issue(user)
        elif login == "OAUTHBEARER":
            token_file = self.folder / f"token-{time.time_ns()}"
            token_file.write_text(self.token(user))
            fields |= {"sasl_mechanism": login, "sasl_token_file": token_file}
        elif login != "TLS":
            fields |= {"sasl_mechanism": login, "sasl_username": user, "sasl_password": self.password(user)}
        return Connection(**{"bootstrap_servers": (self.address(1, listener),), **fields, **changes})

    def ini(self, *arguments, **changes):
        """The same as `connection`, as the text of a `[kafka]` section."""
        connection = self.connection(*arguments, **changes)
        fields = dataclasses.asdict(connection) | {"bootstrap_servers": connection.bootstrap_servers[0]}
        del fields["ssl_protocols"], fields["sasl_options"]
        if connection.ssl_check_hostname:
            del fields["ssl_check_hostname"]
        if not connection.security_protocol.startswith("SASL"):
            del fields["sasl_mechanism"]
        return "[kafka]\n" + "".join(f"{key}={value}\n" for key, value in fields.items() if value is not None)

    def client(self, login="SCRAM-SHA-512", user="elman"):
        """confluent-kafka's admin client, logged in that way."""
        connection = self.connection(login, user)
        settings = {
            "bootstrap.servers": connection.bootstrap_servers[0],
            "security.protocol": connection.security_protocol,
            "sasl.mechanism": login if login in MECHANISMS else None,
            "sasl.username": connection.sasl_username,
            "sasl.password": connection.sasl_password,
            "ssl.ca.location": connection.ssl_cafile,
            "ssl.certificate.location": connection.ssl_certfile,
            "ssl.key.location": connection.ssl_keyfile,
        }
        settings = self.witness.settings | {key: str(value) for key, value in settings.items() if value}
        if login == "OAUTHBEARER":
            settings["oauth_cb"] = lambda _: (self.token(user), time.time() + 3600, user)
        client = AdminClient(settings)
        client.poll(0)
        return client

    def grant(self, user, resource, name, *operations, deny=False):
        """Such as `grant("elman", "topic", "events.*", "describe", "alter_configs")`.

        `resource` is topic, group, cluster or transactional_id. A name that ends in `*` is a prefix, and
        `*` alone is everything. The cluster's name is ignored.
        """
        bindings = [AclBinding(*_acl(user, resource, name, each, deny)) for each in operations]
        results(self.witness.admin.create_acls(bindings))
        wait_until(lambda: set(bindings) <= set(self.acls()))

    def revoke(self, user, resource, name, *operations, deny=False):
        self._delete_acls([AclBindingFilter(*_acl(user, resource, name, each, deny)) for each in operations])

    def revoke_all(self):
        self._delete_acls([_everything()])

    def acls(self):
        return self.witness.admin.describe_acls(_everything()).result()

    def tidy(self):
        super().tidy()
        self.revoke_all()

    def _delete_acls(self, filters):
        deleted = {acl for acls in results(self.witness.admin.delete_acls(filters)).values() for acl in acls}
        wait_until(lambda: not deleted & set(self.acls()))

    def _start(self, jars):
        super()._start(jars)
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            kind = ScramCredentialInfo(mechanism, 4096)
            users = [UserScramCredentialUpsertion(user, kind, self.password(user).encode()) for user in USERS]
            results(self.witness.admin.alter_user_scram_credentials(users))
        wait_until(lambda: self._can_log_in(USERS[-1]))

    def _can_log_in(self, user):
        try:
            return self.client("SCRAM-SHA-512", user).list_topics(timeout=2).brokers
        except KafkaException:
            return False

    def _properties(self, broker):
        self.authority = Authority(self.folder, "trusted")
        self.stranger = Authority(self.folder, "stranger")
        """An authority that the broker does not trust, and that did not sign the broker's certificate."""
        certificate, key = self.authority.issue("broker")
        keystore = self.folder / "broker.pem"
        keystore.write_bytes(key.read_bytes() + certificate.read_bytes())
        passwords = " ".join(f'user_{user}="{self.password(user)}"' for user in USERS)
        modules = {
            "plain": f"plain.PlainLoginModule required {passwords}",
            "scram-sha-256": "scram.ScramLoginModule required",
            "scram-sha-512": "scram.ScramLoginModule required",
            "oauthbearer": 'oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b"',
        }
        authorizer = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
        if self.zookeeper_mode:
            authorizer = "kafka.security.authorizer.AclAuthorizer"
        return super()._properties(broker) | {
            "authorizer.class.name": authorizer,
            "super.users": f"User:ANONYMOUS;User:{SUPER_USER}",
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": str(keystore),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": str(self.authority.file),
            "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/,DEFAULT",
            "listener.name.mtls.ssl.client.auth": "required",
            "sasl.enabled.mechanisms": ",".join(MECHANISMS),
            "num.network.threads": "1",
            **{
                f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"{_MODULES}.{module};"
                for listener in ("sasl", "sasltls")
                for mechanism, module in modules.items()
            },
        }


def _acl(user, resource, name, operation, deny):
    if resource == "cluster":
        resource, name = "broker", "kafka-cluster"  # librdkafka's word for it
    pattern = "literal"
    if name != "*" and name.endswith("*"):
        pattern, name = "prefixed", name[:-1]
    return resource, name, pattern, f"User:{user}", "*", operation, "deny" if deny else "allow"


def _everything():
    return AclBindingFilter("any", None, "any", None, None, "any", "any")
