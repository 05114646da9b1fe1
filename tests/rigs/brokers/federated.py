"""A secured broker whose users are known to a KDC and to an OAuth server, which start and end with it."""

from tests.rigs.brokers import issuer
from tests.rigs.brokers.kdc import REALM, Kdc
from tests.rigs.brokers.secured import SecuredKafka

_OAUTH = "org.apache.kafka.common.security.oauthbearer"


class FederatedKafka(SecuredKafka):
    """Its KRB listener is advertised as `localhost`, since that is the host in its principal."""

    listeners = (*SecuredKafka.listeners, ("KRB", "SASL_PLAINTEXT"), ("OA", "SASL_PLAINTEXT"))
    kdc = issuer = None

    @property
    def kerberos_address(self):
        return self.address(1, "KRB").replace("127.0.0.1", "localhost")

    def tidy(self):
        self.kdc.thaw()
        self.issuer.reset()
        super().tidy()

    def stop(self):
        for part in (self.kdc, self.issuer):
            if part:
                part.close()
        self.kdc = self.issuer = None
        super().stop()

    def _java_options(self, jars):
        self.kdc, self.issuer = Kdc(self.folder / "kdc"), issuer.Issuer()
        return [
            *super()._java_options(jars),
            f"-Djava.security.krb5.conf={self.kdc.config}",
            f"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={self.issuer.keys_url}",
        ]

    def _properties(self, broker):
        properties, keytab = super()._properties(broker), self.kdc.keytab("kafka/localhost")
        advertised = properties["advertised.listeners"].replace(self.address(1, "KRB"), self.kerberos_address)
        oauth = "listener.name.oa"
        return properties | {
            "advertised.listeners": advertised,
            "sasl.kerberos.service.name": "kafka",
            "sasl.kerberos.principal.to.local.rules": f"RULE:[1:$1@$0](.*@{REALM})s/@.*//,RULE:[2:$1](elman)",
            "listener.name.krb.sasl.enabled.mechanisms": "GSSAPI",
            "listener.name.krb.gssapi.sasl.jaas.config": (
                "com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true "
                f'keyTab="{keytab}" principal="kafka/localhost@{REALM}";'
            ),
            f"{oauth}.sasl.enabled.mechanisms": "OAUTHBEARER",
            f"{oauth}.oauthbearer.sasl.jaas.config": f"{_OAUTH}.OAuthBearerLoginModule required;",
            f"{oauth}.oauthbearer.sasl.server.callback.handler.class": (
                f"{_OAUTH}.OAuthBearerValidatorCallbackHandler"
            ),
            f"{oauth}.sasl.oauthbearer.jwks.endpoint.url": self.issuer.keys_url,
            f"{oauth}.sasl.oauthbearer.expected.audience": "kafka",
            f"{oauth}.sasl.oauthbearer.expected.issuer": issuer.NAME,
        }
