import pytest

from elman.config.connection import Connection
from elman.config.display import by_key

SECRET = "hunter2-hunter2-xyz"
SASL = "[kafka]\nsecurity_protocol=SASL_SSL\nsasl_username=u\n"


@pytest.mark.parametrize(
    "keys",
    [
        "security_protocol sasl_mechanism sasl_username sasl_password ssl_cafile ssl_certfile "
        "ssl_keyfile ssl_key_password ssl_check_hostname",
        "security_protocol sasl_mechanism sasl_plain_username sasl_plain_password ssl_cafile "
        "ssl_certfile ssl_keyfile ssl_password ssl_check_hostname",
        "security.protocol sasl.mechanisms sasl.username sasl.password ssl.ca.location "
        "ssl.certificate.location ssl.key.location ssl.key.password ssl.endpoint.identification.algorithm",
    ],
)
def test_each_client_librarys_names_give_the_same_connection(site, keys):
    ca, certificate, key = (site.write(name, "x") for name in ("ca.pem", "c.pem", "k.pem"))
    values = ["sasl_ssl", "scram-sha-512", "u", SECRET, "ca.pem", certificate, "k.pem", SECRET, "none"]
    config = site.load("[kafka]\n" + "".join(f"{k}={v}\n" for k, v in zip(keys.split(), values, strict=True)))
    assert config.connection == Connection(
        ("localhost:9092",),
        "SASL_SSL",
        "SCRAM-SHA-512",
        "u",
        SECRET,
        None,
        ca,
        certificate,
        key,
        SECRET,
        False,
    )
    assert by_key(config)["kafka.sasl_password"] == "<redacted>"
    assert SECRET not in f"{config!r} {by_key(config)}"


@pytest.mark.parametrize(
    ("line", "file", "origin"),
    [
        ("sasl_password_file=pw", "pw", "elman.conf:4"),
        ("sasl_password_file=pw", "credentials/pw", "elman.conf:4"),
        ("", "credentials/sasl_password", "credential sasl_password"),
    ],
)
def test_a_password_comes_from_a_file_or_a_systemd_credential(site, line, file, origin):
    path = site.write(file, f"{SECRET}\r\n")
    config = site.load(SASL + line, environ={"CREDENTIALS_DIRECTORY": str(site.folder / "credentials")})
    assert (config.connection.sasl_password, config.origin("kafka", "sasl_password")) == (SECRET, origin)
    assert path in config.watched.paths


def test_a_later_password_replaces_an_earlier_password_file(site):
    config = site.load(
        SASL + "sasl_password_file=gone", environ={"ELMAN_KAFKA__SASL_PASSWORD": f"{SECRET}\n"}
    )
    assert config.connection.sasl_password == SECRET


def test_oauthbearer_keeps_the_path_of_its_token(site):
    token = site.write("jwt", "a.b.c")
    text = "[kafka]\nsecurity_protocol=SASL_PLAINTEXT\nsasl_mechanism=OAUTHBEARER\nsasl_token_file=jwt"
    assert site.load(text).connection.sasl_token_file == token


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("[kafka]\nsasl_password=x", "security_protocol is PLAINTEXT (default)"),
        ("[kafka]\nssl_cafile=one", "set it to SSL or SASL_SSL"),
        ("[kafka]\nsecurity_protocol=SSL\nssl_keyfile=one", "set ssl_certfile"),
        ("[kafka]\nsecurity_protocol=SSL\nssl_cafile=gone.pem", "gone.pem is missing"),
        ("[kafka]\nsecurity_protocol=TLS\nssl_cafile=one", "not one of PLAINTEXT, SSL"),
        ("[kafka]\nsecurity_protocol=SASL_SSL\nsasl_mechanism=OAUTHBEARER", "needs sasl_token_file"),
        (SASL, "needs sasl_password or sasl_password_file"),
        (SASL + "sasl_mechanism=NTLM", "not one of AWS_MSK_IAM, GSSAPI, OAUTHBEARER, PLAIN"),
        (SASL + "sasl_mechanism=GSSAPI", "set it to PLAIN or SCRAM"),
        (SASL + "sasl_password=x\nsasl_password_file=one", "both set"),
        (SASL + "sasl_password=x\nsasl_token_file=one", "set it to OAUTHBEARER"),
        (SASL + "sasl_password_file=blank", "the file is empty"),
        ("[admin]\nadmin_address=:8950", "set admin_remote=yes"),
        ("[admin]\nadmin_address=10.0.0.1:8950\nadmin_remote=yes", "needs a token"),
        ("[admin]\nmetrics_address=:8950", "choose another"),
        ("[admin]\nmetrics_address=9100", "port with no host"),
        ("[token:a]\nfile=one", "needs role=read or role=write"),
        ("[token:a]\nrole=read", "needs file=PATH"),
        ("[token:a]\nrole=read\nfile=blank", "the file is empty"),
        ("[token:a]\nrole=read\nfile=short", "16 or more"),
        ("[token:a]\nrole=read\nfile=one\n[token:b]\nrole=write\nfile=one", "also that of [token:a]"),
    ],
)
def test_incoherent_security_settings_get_one_error(site, content, expected):
    for name, text in {"one": SECRET, "blank": "\n", "short": "abc"}.items():
        site.write(name, text)
    assert expected in site.problem(content)


def test_remote_access_reads_its_tokens_and_addresses(site):
    site.write("ci", f"{SECRET}\n")
    text = (
        "[admin]\nadmin_address=[::]:0\nadmin_remote=yes\nmetrics_address=:9100\nallowed_hosts=Elman.lan:80\n"
    )
    config = site.load(text + "[token:ci]\nrole=write\nfile=ci")
    admin = config.admin
    assert (str(admin.admin_address), str(admin.metrics_address)) == ("[::]:0", "0.0.0.0:9100")
    assert admin.allowed_hosts == ("elman.lan",)
    assert [(token.name, token.role, token.secret) for token in admin.tokens] == [("ci", "write", SECRET)]
    assert SECRET not in f"{config!r} {by_key(config)}"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.conf", f"sasl_password={SECRET}"),
        ("a.conf", f"[kafka]\nsasl_password {SECRET}"),
        ("a.conf", f"[kafka]\nsasl_pasword={SECRET}"),
        ("a.conf", f"[kafka]\nsasl_mechanism=PLAIN\n  {SECRET}"),
        ("a.conf", f"[kafka]\nsasl_mechanism=PLAIN sasl_password={SECRET}"),
        ("a.conf", f"[kafka]\nbootstrap_servers=u:{SECRET}@k:9092"),
        ("a.conf", f"{SASL}sasl_password=a${{{SECRET}}}"),
        ("a.conf", f"{SASL}sasl_password=${{PW:-{SECRET}}}"),
        ("a.conf", f"{SASL}sasl_password_file={SECRET}"),
        ("a.conf", f"{SASL}sasl_password_file={SECRET}.9"),
        ("a.conf", f"[token:a]\n{SECRET}=="),
        ("a.yaml", f"kafka:\n  sasl_password: *{SECRET}"),
        ("a.yaml", f"kafka:\n  sasl_password: !{SECRET}"),
        ("a.yaml", f'kafka:\n  sasl_password: "{SECRET}'),
        ("a.yaml", f"kafka:\n  sasl_password: {{{SECRET}}}"),
        ("a.yaml", f"kafka:\n  sasl_password:{SECRET}: x\n  sasl_mechanism: PLAIN"),
    ],
)
def test_no_error_quotes_a_secret(site, name, content):
    assert "hunter2" not in " ".join(site.problems(content, name))
