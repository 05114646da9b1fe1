import pytest

from elman.config.watch import fingerprint


def test_includes_override_their_file_in_the_order_of_names(site):
    site.write("conf.d/20.yaml", "kafka: {retention.ms_max: 20d}")
    site.write("conf.d/10.conf", "[kafka]\nretention.ms_max=10d\nretention.ms_min=2d")
    config = site.load("[general]\ninclude=conf.d/* absent/*.conf\n[kafka]\nretention.ms_max=5d")
    assert str(config.policy.default.bounds) == "2d..20d, optimal 3d"
    assert [path.name for path in config.files] == ["elman.conf", "10.conf", "20.yaml"]
    assert config.origin("kafka", "retention.ms_max") == "20.yaml:1"


def test_an_include_may_use_variables_and_match_its_own_file(site):
    site.write("prod.conf", "[elman]\ngroup=prod")
    site.write("more/a b.ini", "[elman]\ndry_run=yes")
    config = site.load(
        "[general]\ninclude=\n ${THIS_DIR}/${STAGE}.conf\n *.conf\n more/a b.ini", environ={"STAGE": "prod"}
    )
    assert (config.elman.group, config.elman.dry_run, len(config.files)) == ("prod", True, 3)


@pytest.mark.parametrize(
    ("include", "expected"),
    [
        (
            "back.conf",
            "back.conf:2: include: the files include each other (elman.conf -> back.conf -> elman.conf)",
        ),
        ("gone.conf", "elman.conf:2: include: there is no file"),
        ("${SITE}", "${SITE} is not set"),
        ("zookeeper://zk/site.conf", "files only"),
        ("deep/0.conf", "limit of 8"),
        ("many/*", "limit of 100"),
    ],
)
def test_a_bad_include_gets_one_error(site, include, expected):
    site.write("back.conf", "[general]\ninclude=elman.conf")
    for number in range(101):
        site.write(f"deep/{number}.conf", f"[general]\ninclude={number + 1}.conf")
        site.write(f"many/{number}.conf", "")
    assert expected in site.problem(f"[general]\ninclude={include}")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("${PW}", "a${b}"),
        ("${passwords:kafka}", "x-a${b}"),
        ("p$PW$$;#%", "p$PW$$;#%"),
        ("$${PW}", "${PW}"),
        ('" a #b"', " a #b"),
    ],
)
def test_only_braced_references_expand(site, written, meant):
    text = "[passwords]\nkafka=x-${PW}\n[kafka]\nsecurity_protocol=SASL_SSL\nsasl_username=u\nsasl_password="
    assert site.load(text + written, environ={"PW": "a${b}"}).connection.sasl_password == meant


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("${GROUP}", "${GROUP} is not set"),
        ("${a:b}", "leads back to itself"),
        ("${GROUP:-x}", "only ${NAME}"),
        ("${a:x0}", "limit of 65,536"),
    ],
)
def test_a_reference_that_cannot_be_filled_is_an_error(site, value, expected):
    growing = "".join(f"x{n}={f'${{a:x{n + 1}}}' * 9}\n" for n in range(8))
    assert expected in site.problem(f"[a]\nb=${{elman:group}}\n{growing}x8=y\n[elman]\ngroup={value}")


def test_files_with_no_setting_are_listed_as_empty(site):
    blank = site.write("d/blank.yaml", "# nothing yet\n")
    site.write("d/other.conf", "[zookeeper]\nservers=zk")
    assert site.load("[general]\ninclude=d/*").empty_files == (blank,)


def test_the_fingerprint_follows_content_includes_secrets_and_swapped_links(site):
    site.write("v1/token", "a" * 16)
    site.write("v2/token", "b" * 16)
    link = site.folder / "data"
    link.symlink_to("v1")
    text = "[general]\ninclude=conf.d/*.conf\n[token:ci]\nrole=read\nfile=data/token\n"
    watched = site.load(text).watched
    seen = [fingerprint(watched)]
    site.write("elman.conf", text)
    assert fingerprint(watched) == seen[0]
    for change in (
        lambda: site.write("conf.d/new.conf", ""),
        lambda: site.write("conf.d/new.conf", "[elman]"),
        link.unlink,
        lambda: link.symlink_to("v2"),
        lambda: site.write("elman.conf", "[kafka]"),
        (site.folder / "elman.conf").unlink,
        (site.folder / "elman.conf").mkdir,
    ):
        change()
        seen.append(fingerprint(watched))
    assert len(set(seen)) == len(seen)
