VALID = """\
    [kafka]
    bootstrap_servers=a,b:9093
    retention.ms_max=unlimited
    security_protocol=SASL_SSL
    sasl_username=elman
    sasl_password=hunter2
    [rule:audit]
    topics=events.[ab]*
    min=2d
    """


def test_check_sums_up_a_valid_configuration(elman):
    result = elman("config", "check", "-c", elman.config(VALID), expect=0)
    assert result.stdout.startswith("The configuration is valid.")
    assert "2d..unlimited, optimal 3d, for events.[ab]*" in result.stdout
    assert result.stderr == ""


def test_check_lists_every_error_and_exits_2(elman):
    path = elman.config("[kafka]\nretention.ms_mx=9d\nretention.ms_min=2\n")
    result = elman("-c", path, "config", "check", "--json", expect=2)
    messages = [item["message"] for item in result.json["items"]]
    assert result.json["valid"] is False
    assert [message[:12] for message in messages] == ["elman.conf:2", "elman.conf:3"]
    assert result.stderr.splitlines() == [f"error: {message}" for message in messages]


def test_a_warning_does_not_fail_the_check(elman):
    result = elman("-c", elman.config("[kafka:sanity]\n"), "config", "check", "--json", expect=0)
    assert (result.json["valid"], [item["level"] for item in result.json["items"]]) == (True, ["warning"])


def test_show_prints_values_with_their_origins_and_no_secret(elman):
    result = elman("-c", elman.config(VALID), "config", "show", "-b", "c", expect=0)
    rows = [line.split() for line in result.stdout.splitlines()]
    assert ["kafka", "bootstrap_servers", "-b", "c:9092"] in rows
    assert ["kafka", "sasl_password", "elman.conf:6", "<redacted>"] in rows
    assert ["rule:audit", "max", "elman.conf:3", "unlimited"] in rows


def test_show_gives_scripts_the_policy_in_milliseconds(elman):
    result = elman("-c", elman.config(VALID), "config", "show", "--json", expect=0)
    assert result.json["bootstrapServers"] == ["a:9092", "b:9093"]
    assert result.json["policy"] == {"mode": "reset", "minMs": 86400000, "optimalMs": 259200000, "maxMs": -1}
    assert result.json["rules"][0]["minMs"] == 172800000
    assert "hunter2" not in result.stdout
