import random
import subprocess
from pathlib import Path

import pytest

from elman.demo.jars import DEFAULT_VERSION
from elman.logins.jaas import parse_jaas
from tests.rigs.programs import require, require_kafka

VALUES = [
    ('"a b"', "a b"),
    ("'it\\'s'", "it's"),
    ("'a\\tb'", "a\tb"),  # A shell keeps this backslash.
    ('"a\\zb"', "azb"),
    ('"\\101\\477"', "A'7"),
    ('"a;b=c/d #e"', "a;b=c/d #e"),
    ('"${x}"', "${x}"),
    ("p4$$-w.rd", "p4$$-w.rd"),
    ('""', ""),
    ('/* note */ "žluť" // note\n', "žluť"),
]
PIECES = [
    *"\"'\\;=/* \n\t#a7.-_$@né€\x85",
    "/*",
    "*/",
    "//",
    '\\"',
    "\\0",
    "\\18",
    ' k="v"',
    " k=v",
    " k = 'v' ",
]


@pytest.mark.parametrize(("written", "value"), VALUES)
def test_a_value_is_read_as_java_reads_it(written, value):
    assert parse_jaas(f"a.Module required password={written};").options == {"password": value}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('password="hunter2";', "does not begin with a login module"),
        ('a.Module required password="hunter2"', "does not end in a semicolon"),
        ('a.Module required password="hunter2;', "is a quote left open"),
        ('a.Module required password="hun"hunter2";', "option 2 has no value"),
        ("a.Module required keyTab=/etc/hunter2;", "option 1 has no value"),
        ("a.Module required password=2hunter2;", "quotes are missing"),
        ("a.Module required; hunter2 required;", "exactly one login module"),
    ],
)
def test_a_broken_line_is_explained_and_not_quoted(line, cause):
    with pytest.raises(ValueError, match=cause) as caught:
        parse_jaas(line)
    assert "hunter2" not in str(caught.value)


def test_kafkas_own_parser_reads_thousands_of_odd_lines_the_same(jars, tmp_path):
    chance = random.Random(1)
    lines = [f"a.Module required password={written};" for written, _ in VALUES]
    for _ in range(5000):
        noise = "".join(chance.choices(PIECES, k=chance.randint(0, 6)))
        shape = chance.choice(
            ['M required p="{}";', "M Optional p='{}';", "M required p={};", "M required{};"]
        )
        lines.append(shape.format(noise))
    (tmp_path / "lines").write_text("".join(f"{line.encode().hex()}\n" for line in lines))
    java = [require("java"), "-XX:TieredStopAtLevel=1", "-cp", f"{require_kafka(DEFAULT_VERSION)}/*"]
    source = Path(__file__).with_name("Jaas.java")
    done = subprocess.run([*java, source, tmp_path / "lines"], capture_output=True, text=True, check=True)

    def ours(line):
        try:
            login = parse_jaas(line)
        except ValueError:
            return {"refused"}
        pairs = (f"{name.encode().hex()}={value.encode().hex()}" for name, value in login.options.items())
        return {login.module.encode().hex(), *pairs}

    theirs = [set(answer.split()) for answer in done.stdout.splitlines()]
    assert [line for line, answer in zip(lines, theirs, strict=True) if ours(line) != answer] == []
    assert 1000 < theirs.count({"refused"}) < 4000
