"""`command_config`, and what else other Kafka clients write."""

import pytest

from elman.config.connection import Connection
from elman.config.display import by_key
from elman.config.load import load_config
from elman.config.problems import ConfigError
from elman.logins import login

SECURITY = "org.apache.kafka.common.security"
PLAIN, SCRAM = f"{SECURITY}.plain.PlainLoginModule", f"{SECURITY}.scram.ScramLoginModule"
SASL = "security.protocol=SASL_SSL\n"
ALICE = f'{SASL}sasl.jaas.config={PLAIN} required username="alice" password="hunter2";\n'
KRB5 = f"{SASL}sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required"
IAM = "software.amazon.msk.auth.iam"
NAMING = "[kafka]\ncommand_config=client.properties\n"


def load(site, text, own="", **options):
    site.write("client.properties", text)
    return site.load(NAMING + own, **options)


def problem(site, text):
    site.write("client.properties", text)
    return site.problem(NAMING)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_java_file_is_read_by_javas_rules(site, encoding):
    text = (
        "# comment\r\n! comment\r\nbootstrap.servers = old:1\r\n"
        "bootstrap.servers: SASL_SSL://k:9093/, l:9093 \r\n"
        "security.protocol SASL_SSL\r\nsasl.mechanism=SCRAM-SHA-512\r\nacks=all\r\nretention.ms_max=1h\r\n"
        f'sasl.jaas.config={SCRAM} required \\\r\n   username="\\u017eofie" \\\r\n'
        '   password="a\\\\"b ${c} #d";\r\n'
        "producer.sasl.mechanism=GSSAPI\r\nschema.registry.ssl.keystore.location=x\r\n"
        "ssl.protocol=TLSv1.3\r\nssl.truststore.location=\r\nsasl.kerberos.service.name=kafka\r\n"
        "sasl.login.refresh.buffer.seconds=9\r\n"
    )
    config = load(site, text.encode(encoding))
    assert config.connection == Connection(
        ("k:9093", "l:9093"), "SASL_SSL", "SCRAM-SHA-512", "žofie", 'a"b ${c} #d'
    )
    assert (config.warnings, config.policy_hash) == ((), site.load("[kafka]").policy_hash)
    assert config.origin("kafka", "sasl_password") == "client.properties:9"
    assert site.folder / "client.properties" in config.watched.paths


def test_in_a_librdkafka_file_a_backslash_is_a_backslash(site):
    text = f"metadata.broker.list=k:9093\n{SASL}sasl.mechanisms=PLAIN\n"
    text += "sasl.password=a\\n\\u\\\nsasl.username=u\n"
    connection = load(site, f"{text}ssl.ca.location={site.folder}\nkcat.offset=end").connection
    assert (connection.sasl_username, connection.sasl_password) == ("u", "a\\n\\u\\")
    assert connection.ssl_cafile == site.folder


@pytest.mark.parametrize(
    ("text", "mechanism", "settings"),
    [
        (ALICE, "PLAIN", {"sasl_username": "alice", "sasl_password": "hunter2"}),
        (SASL, "GSSAPI", {"sasl_kerberos_service_name": "kafka"}),
        (
            f'{KRB5} useKeyTab=true keyTab="file" principal="a@R" serviceName="k";',
            "GSSAPI",
            {
                "sasl_kerberos_keytab": "FILE",
                "sasl_kerberos_principal": "a@R",
                "sasl_kerberos_service_name": "k",
            },
        ),
        (f'{KRB5} useTicketCache=true keyTab="unused";', "GSSAPI", {"sasl_kerberos_service_name": "kafka"}),
        (
            f"{SASL}sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=file://FILE",
            "OAUTHBEARER",
            {"sasl_token_file": "FILE"},
        ),
        (
            f"{SASL}sasl.mechanism=AWS_MSK_IAM\n"
            f'sasl.jaas.config={IAM}.IAMLoginModule required awsProfileName="p";\n'
            f"sasl.client.callback.handler.class={IAM}.IAMClientCallbackHandler",
            "AWS_MSK_IAM",
            {"sasl_aws_profile": "p", "sasl_aws_role_session_name": "elman"},
        ),
        (
            f"{SASL}sasl.mechanism=OAUTHBEARER\n"
            f"sasl.jaas.config={SECURITY}.OAuthBearerLoginModule required;\n"
            f"sasl.login.callback.handler.class={IAM}.IAMOAuthBearerLoginCallbackHandler",
            "AWS_MSK_IAM",
            {"sasl_aws_role_session_name": "elman"},
        ),
    ],
)
def test_each_kind_of_login_is_recognised(site, text, mechanism, settings):
    file = str(site.write("file", "x"))
    config = load(site, text.replace("FILE", file))
    assert (config.connection.sasl_mechanism, config.warnings) == (mechanism, ())
    assert config.connection.login_settings == {
        key: text.replace("FILE", file) for key, text in settings.items()
    }
    assert "hunter2" not in f"{config!r} {by_key(config)}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ssl.cipher.suites=X", "client.properties:1: elman cannot honour ssl.cipher.suites"),
        ("ssl.keystore.type=PKCS11", "cannot honour ssl.keystore.type"),
        ("ssl.key.pem=hunter2", "cannot honour ssl.key.pem; save the PEM text as a file"),
        ("enable.ssl.certificate.verification=false", "cannot honour enable.ssl.certificate.verification"),
        (
            "sasl.login.callback.handler.class=com.example.Own",
            "cannot honour sasl.login.callback.handler.class",
        ),
        ("security.protocl=SSL", "did you mean security.protocol?"),
        ("bootstrap.server=k:1", "did you mean bootstrap.servers?"),
        ("ssl.enabled.protocols=TLSv1", "speaks only TLSv1.2 and TLSv1.3"),
        ("config.providers=file\nssl.key.password=${file:/hunter2:k}", "cannot ask config.providers"),
        (
            f"{SASL}sasl.jaas.config=com.example.Own required;",
            "stand in for the login module com.example.Own",
        ),
        (
            ALICE.replace(";", " tokenauth=true;"),
            "client.properties:2: sasl.jaas.config: with PLAIN, elman cannot honour tokenauth",
        ),
        (ALICE.replace(PLAIN, SCRAM), "set sasl.mechanism to SCRAM-SHA-256 or SCRAM-SHA-512"),
        (ALICE.replace(";", ""), "does not end in a semicolon"),
        (ALICE.replace(' password="hunter2"', ""), "or password in sasl.jaas.config"),
        (f'{KRB5} keyTab="gone.keytab";', "gone.keytab is missing"),
        (
            f"{SASL}sasl.mechanism=AWS_MSK_IAM\nsasl_aws_access_key_id=i",
            "needs sasl_aws_secret_access_key too",
        ),
        ("a=1\nb=\\uhunter2", "client.properties:2: \\u needs four hex digits"),
        (ALICE.encode().replace(b"hunter2", b"hunter2\xe9"), "not UTF-8"),
        ("[kafka]\nsasl_password=hunter2", "name it with -c"),
        ('KafkaClient {\n  M required password="hunter2";\n};', "this is a JAAS file"),
        pytest.param("#" * (2**20 + 1), "larger than the limit", id="huge"),
    ],
)
def test_what_cannot_be_honoured_is_one_error_that_names_it(site, text, expected):
    found = problem(site, text)
    assert expected in found
    assert "hunter2" not in found


def test_keys_written_for_elman_override_the_file_of_command_config(site):
    site.write("ca.pem", "x")
    site.write("pw", "own")
    text = f"bootstrap.servers=theirs:1\n{ALICE}ssl.truststore.location=gone.jks"
    config = load(site, text, "bootstrap_servers=ours:1\nsasl_password_file=pw\nssl_cafile=ca.pem")
    expected = Connection(("ours:1",), "SASL_SSL", "PLAIN", "alice", "own", ssl_cafile=site.folder / "ca.pem")
    assert (config.connection, config.warnings) == (expected, ())


def test_the_flag_replaces_the_whole_login_and_keeps_the_policy(site):
    own = "[kafka]\nbootstrap_servers=k:1\nretention.ms_max=9d\nsecurity_protocol=SSL\nssl_certfile=root-only"
    flags = {"kafka.command_config": str(site.write("admin.properties", ALICE))}
    config = site.load(
        own + "\nssl_key_password=${UNSET}", flags=flags, environ={"ELMAN_KAFKA__SSL_CAFILE": "x"}
    )
    assert config.connection == Connection(("k:1",), "SASL_SSL", "PLAIN", "alice", "hunter2")
    assert str(config.policy.default.bounds.max) == "9d"

    site.write("admin.properties", "bootstrap.servers=theirs:1")
    assert load_config(flags=flags, environ={}).connection == Connection(("theirs:1",))
    chosen = site.load(own, flags=flags | {"kafka.bootstrap_servers": "flag:1"})
    assert (chosen.connection, chosen.warnings) == (Connection(("flag:1",)), ())


@pytest.mark.parametrize("key", ["bootstrap_servers=k:1", "command_config=daemon.properties"])
def test_the_flag_never_takes_the_policy_to_other_brokers(site, key):
    site.write("daemon.properties", f"bootstrap.servers=k:1\n{ALICE}")
    for text, is_warned_of in (("theirs:1", True), ("k:2,k:1", False), ("", False)):
        path = site.write("admin.properties", f"bootstrap.servers={text}\nsecurity.protocol=SSL")
        config = site.load(f"[kafka]\n{key}", flags={"kafka.command_config": str(path)})
        assert config.connection == Connection(("k:1",), "SSL")
        assert ["give them with -b" in warning for warning in config.warnings] == [True] * is_warned_of


def test_brokers_in_a_file_that_cannot_be_read_are_not_guessed(site):
    flags = {"kafka.command_config": str(site.write("admin.properties", ALICE))}
    with pytest.raises(ConfigError, match="its brokers are not known"):
        site.load("[kafka]\ncommand_config=root-only.properties", flags=flags)
    site.load("[kafka]\ncommand_config=root-only.properties", flags=flags | {"kafka.bootstrap_servers": "k"})


def test_the_last_line_wins_also_between_spellings(site):
    text = "bootstrap.servers=a:1\nmetadata.broker.list=b:1\nbootstrap.servers=a:1"
    assert load(site, text).connection.bootstrap_servers == ("a:1",)


def test_a_login_that_the_protocol_leaves_unused_is_a_warning(site):
    (warning,) = load(site, ALICE.replace(SASL, "")).warnings
    assert "sasl.jaas.config is ignored, since security_protocol is PLAINTEXT" in warning


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.conf",
            f"[kafka]\n{SASL}sasl.jaas.config={PLAIN} required username='u' password='a #b ;c' ; # note",
        ),
        (
            "a.conf",
            f'[kafka]\nsasl.jaas.config={PLAIN} required \\\nusername="u" \\\n password="a #b ;c";\n{SASL}',
        ),
        (
            "a.conf",
            f'[kafka]\nsasl.jaas.config={PLAIN} required\n  username="u"\n  password="${{PW}}";\n{SASL}',
        ),
        ("a.conf", f"[kafka]\n{SASL}sasl.jaas.config=\"{PLAIN} required username='u' password='a #b ;c';\""),
        (
            "a.yaml",
            "kafka:\n  security.protocol: SASL_SSL\n  sasl:\n    jaas:\n      config: >\n"
            f"        {PLAIN} required\n"
            '        username="u" password="a #b ;c";',
        ),
    ],
)
def test_a_jaas_line_in_the_kafka_section_gives_the_login(site, name, text):
    connection = site.load(text, name, environ={"PW": "a #b ;c"}).connection
    assert (connection.sasl_username, connection.sasl_password) == ("u", "a #b ;c")


@pytest.mark.parametrize(
    "theirs",
    [
        "sasl.jaas.config=com.example.Own required;",
        "ssl.truststore.location=gone.jks",
        "sasl.kerberos.keytab=gone",
        "sasl.oauthbearer.client.id=x",
        "ssl.cipher.suites=X",
        "ssl.keystore.locaton=x",
    ],
)
def test_another_programs_security_key_beside_a_whole_login_only_warns(site, theirs):
    site.write("ca.pem", "x")
    own = f"[kafka]\n{SASL}sasl_username=u\nsasl_password=p\nssl_cafile=ca.pem\n"
    config = site.load(own + theirs)
    assert config.connection == site.load(own).connection
    (warning,) = config.warnings
    assert f"{theirs.partition('=')[0]} is ignored" in warning


@pytest.mark.parametrize(
    ("name", "text", "environ"),
    [
        ("a.conf", "[kafka]\nsecurity.protocol=SSL\nssl.endpoint.identification.algorithm=", {}),
        ("a.yaml", "kafka:\n  security.protocol: SSL\n  ssl.endpoint.identification.algorithm:", {}),
        (
            "a.conf",
            "[kafka]\nsecurity.protocol=SSL",
            {"ELMAN_KAFKA__SSL_ENDPOINT_IDENTIFICATION_ALGORITHM": ""},
        ),
        ("a.conf", NAMING, {}),
    ],
)
def test_an_empty_algorithm_turns_the_host_name_check_off_with_a_warning(site, name, text, environ):
    site.write("client.properties", "security.protocol=SSL\nssl.endpoint.identification.algorithm=")
    config = site.load(text, name, environ=environ)
    (warning,) = config.warnings
    assert (config.connection.ssl_check_hostname, "host names are not checked" in warning) == (False, True)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("[kafka]\nsecurity_protocol=SSL\nssl_check_hostname=", "it is empty; write yes or no"),
        (
            "[kafka]\nsasl_oauth_client_secret=x",
            "this would be ignored, since security_protocol is PLAINTEXT",
        ),
        ("[kafka]\ncomand_config=x", "did you mean command_config?"),
        ("[elman]\ncommand_config=x", "it belongs in [kafka]"),
        ("[kafka]\ncommand_config=gone.properties", "gone.properties is missing"),
        ("bootstrap.servers=k:1", "name a client.properties with --command-config"),
        ("[kafka]\nbootstrap_servers=http://k:1/", "write an address as host:port"),
        ("[kafka]\nbootstrap_servers=k:2181/kafka", "write an address as host:port"),
    ],
)
def test_a_slip_in_elmans_own_file_is_explained(site, text, expected):
    assert expected in site.problem(text)


@pytest.mark.parametrize(("mechanism", "extra"), [("GSSAPI", "kerberos"), ("AWS_MSK_IAM", "msk")])
def test_a_missing_extra_says_how_to_install_it(site, monkeypatch, mechanism, extra):
    monkeypatch.setattr(login, "find_spec", lambda module: None)
    assert f"pip install 'elman[{extra}]'" in site.problem(f"[kafka]\n{SASL}sasl_mechanism={mechanism}")


@pytest.mark.parametrize("written", ["plaintext://k:9092/", "k:9092/", "INTERNAL://k:9092", "[SSL://k/]"])
def test_an_address_may_have_a_listeners_name_and_a_slash(site, written):
    assert site.load(f"[kafka]\nbootstrap_servers={written}").connection.bootstrap_servers == ("k:9092",)


@pytest.mark.parametrize("text", ["", "# nothing\n", "acks=all\n"])
def test_a_file_that_gives_elman_nothing_is_pointed_out(site, text):
    assert load(site, text).warnings == ("client.properties: the file names no broker and no login",)
