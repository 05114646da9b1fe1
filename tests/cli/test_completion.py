import subprocess

import pytest


def offered(elman, line):
    """What bash is offered after the line, and what else was printed."""
    words = {"COMP_WORDS": line, "COMP_CWORD": line.count(" ")}
    result = elman(env={"_ELMAN_COMPLETE": "bash_complete", **words}, expect=0)
    return [each.partition(",")[2] for each in result.stdout.split()], result.stderr


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_gets_its_script(elman, shell):
    script = elman(env={"_ELMAN_COMPLETE": f"{shell}_source"}, expect=0).stdout
    assert f"_ELMAN_COMPLETE={shell}_complete" in script
    if shell == "bash":
        subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_commands_and_topic_names_are_completed(elman, kafka, tenant):
    topics = kafka.witness.create_topics([f"{tenant}.a", f"{tenant}.b"])
    assert offered(elman, "elman topic config re") == (["reset"], "")
    assert offered(elman, f"elman -b {kafka.bootstrap} topic describe {tenant}") == (topics, "")


def test_completion_is_silent_when_kafka_is_or_the_configuration_is_bad(elman, kafka):
    kafka.proxy.cut(close=False)
    assert offered(elman, f"elman -b {kafka.proxy.bootstrap} topic describe e") == ([], "")
    assert offered(elman, "elman -c missing.conf topic describe e") == ([], "")
