from unittest import mock

import pytest
from aiohttp.test_utils import make_mocked_request

from elman.config.model import AdminSettings, Token
from elman.web.http.access import Authenticator, check_peer_and_host
from elman.web.http.errors import HttpError
from elman.web.http.limits import MAX_CLIENTS, Rate, RequestLimits, Throttle
from elman.web.routes import ROUTES
from tests.web.rigs import APART, READS, SECRETS, WRITES, Client, bearer, path_of, with_tokens


def request_from(peer, headers):
    transport = mock.Mock(get_extra_info={"peername": (peer, 1)}.get)
    return make_mocked_request("GET", "/admin/cluster", headers, transport=transport)


def test_a_read_token_sees_records_and_changes_nothing(api, witness, tenant):
    witness.produce(witness.create_topic(tenant), ["private"], ages=[0])
    viewer = api.using("viewer")
    assert viewer.get("/admin/cluster")["access"] == {"token": "viewer", "role": "read", "records": True}
    assert (
        viewer.get(f"/admin/topics/{tenant}/partitions/0/records")["items"][0]["value"]["data"] == "private"
    )
    for route in WRITES:
        assert "viewer may only read" in viewer.call(route.method, path_of(route, tenant), expect=403)
    viewer.patch(f"/admin/topics/{tenant}", {"configs": {"segment.ms": "1d"}}, expect=403)
    assert witness.overrides(tenant) == {}


def test_on_loopback_a_caller_without_a_token_reads_all_but_records(api):
    nobody = api.using(None)
    assert nobody.get("/admin/cluster")["access"] == {"token": None, "role": "read", "records": False}
    for route in (*WRITES, *(route for route in READS if route.shows_records)):
        assert "Authorization: Bearer" in nobody.call(route.method, path_of(route), expect=401)
    assert nobody.send("POST", "/admin/sweeps").headers["WWW-Authenticate"].startswith("Bearer")


def test_a_wrong_token_is_refused_even_where_none_is_needed(api):
    secret = SECRETS["ops"]
    for header in (f"Bearer {secret[:-1]}", f"Basic {secret}", secret, "Bearer", "Bearer \xff"):
        said = api.using(None, Authorization=header).get("/admin/cluster", expect=401)
        assert secret[:-1] not in said
    assert (
        api.using(None, Authorization=f"bearer  {secret} ").get("/admin/cluster")["access"]["token"] == "ops"
    )


@pytest.mark.parametrize(
    "host", ["other.example", "127.0.0.1.example", "localhost.example:80", "192.0.2.1", ""]
)
def test_a_host_that_is_not_the_nodes_own_is_refused(api, host):
    for path in ("/admin/cluster", "/admin/nope", "/"):
        assert "allowed_hosts" in api.using(Host=host).get(path, expect=403)
    assert api.using(None, Host=host).send("GET", "/health").status == 200


@pytest.mark.parametrize(
    "host", ["localhost:8950", "LOCALHOST", "[::1]:8950", "elman.example", "elman.example.:443"]
)
def test_loopback_and_the_allowed_hosts_are_accepted(api, host):
    assert api.using(Host=host).get("/admin/cluster")["nodeId"] == "main"


def test_a_page_of_another_origin_cannot_drive_the_api_even_with_a_token(api, witness, tenant):
    url = api.daemon.url
    origins = ("https://other.example", "null", "", f"{url}0", url.rpartition(":")[0], f"{url}.example")
    foreign = [api.using(Origin=origin) for origin in origins]
    foreign += [api.using(Sec_Fetch_Site=site) for site in ("cross-site", "same-site")]
    for page in foreign:
        assert "another site" in page.post("/admin/topics", {"name": tenant}, expect=403)
        assert "another site" in page.get("/admin/topics", expect=403)
    preflight = foreign[0].send("OPTIONS", "/admin/topics")
    assert (preflight.status, preflight.headers["Access-Control-Allow-Origin"]) == (403, None)
    assert tenant not in witness.topics()

    assert api.using(Origin="https://elman.example").get("/admin/cluster")["nodeId"] == "main"
    assert api.using(Origin=url, Sec_Fetch_Site="same-origin").post("/admin/topics", {"name": tenant})[
        "created"
    ]


def test_tokens_and_admin_remote_follow_the_configuration(elman, kafka, witness, tenant):
    witness.produce(witness.create_topic(tenant), ["private"], ages=[0])
    daemon = elman.start("-b", kafka.bootstrap, "-c", elman.config(APART), interval="1h").wait_ready()
    nobody = Client(daemon, None)

    # With no token configured
    for route in ROUTES:
        if route in WRITES or route.shows_records:
            assert "none is configured" in nobody.call(route.method, path_of(route, tenant), expect=403)
        elif route.path.endswith("/ending"):
            assert "no exemption" in nobody.get(path_of(route), expect=404)
        else:
            assert "private" not in str(nobody.get(path_of(route, tenant, "apart")))

    # With admin_remote, on loopback too
    with_tokens(elman, APART + "[admin]\nadmin_remote=yes")
    assert daemon.stop() == 0
    daemon = elman.start("-b", kafka.bootstrap, "-c", "elman.conf", interval="1h").wait_ready()
    nobody, ops = Client(daemon, None), Client(daemon)
    for method, path in (*((route.method, path_of(route)) for route in ROUTES), ("GET", "/admin/nope")):
        assert "every request needs a token" in nobody.call(method, path, expect=401)
    assert {daemon.get(path).status for path in ("/health", "/live", "/ready", "/metrics", "/")} == {200}
    assert ops.using(Host="192.0.2.1:8950").get("/admin/cluster")["nodeId"] == "apart"
    ops.using(Host="other.example").get("/admin/cluster", expect=403)

    # A new secret in the token's file
    elman.config("a-new-secret-0123456789", "eager.token").chmod(0o600)
    ops.post("/admin/reload")
    assert ops.using("a-new-secret-0123456789").get("/admin/cluster")["access"]["token"] == "eager"
    ops.using("eager").get("/admin/cluster", expect=401)

    # Failed logins
    wrong = ops.using("wrong")
    statuses = [
        wrong.send("GET", "/admin/cluster").status for _ in range(2 * RequestLimits().failed_logins.burst)
    ]
    assert (set(statuses[:9]), statuses[-1]) == ({401}, 429)
    assert "failed logins" in ops.using("viewer").get("/admin/cluster", expect=429)
    assert ops.get("/admin/cluster")["access"]["token"] == "ops"  # it has been used from here before

    kept = daemon.log + str(elman.audit())
    assert [secret for secret in (*SECRETS.values(), "a-new-secret") if secret in kept] == []


@pytest.mark.parametrize(
    ("peer", "allowed"), [("192.0.2.7", False), ("::1", True), ("::ffff:127.0.0.1", True)]
)
def test_only_loopback_gets_in_unless_admin_remote_is_on(peer, allowed):
    request = request_from(peer, {"Host": "localhost", "X-Forwarded-For": "127.0.0.1"})
    check_peer_and_host(request, AdminSettings(admin_remote=True))
    if allowed:
        check_peer_and_host(request, AdminSettings())
    else:
        with pytest.raises(HttpError, match="admin_remote is off"):
            check_peer_and_host(request, AdminSettings())


def test_having_known_a_tokens_old_secret_does_not_lift_the_limit_for_its_new_one():
    logins = Authenticator(Rate(1, 1))

    def status(given, configured):
        settings = AdminSettings(tokens=(Token("ops", "write", configured),))
        try:
            logins.identify(request_from("192.0.2.7", bearer(given)), settings)
        except HttpError as refusal:
            return refusal.status
        return 200

    assert [status("old", "old"), status("a", "new"), status("b", "new")] == [200, 401, 429]
    assert status("new", "new") == 429


def test_a_throttle_refills_with_time_and_keeps_a_bounded_number_of_clients():
    now = 0
    throttle = Throttle("writes", Rate(2, 6), lambda: now)
    throttle.count("a")
    throttle.count("a")
    with pytest.raises(HttpError, match="Try again in 10s"):
        throttle.count("a")
    now = 10
    throttle.count("a")
    with pytest.raises(HttpError):
        throttle.count("a")
    for client in range(2 * MAX_CLIENTS):
        throttle.count(str(client))
    assert len(throttle) == MAX_CLIENTS
