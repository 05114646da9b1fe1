import re
import shlex

import click
import pytest

from elman.cli.main import elman as root
from tests.topics.rigs import inline


def commands(command=root, path=()):
    yield path
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*path, name))


def parsed(words):
    """The path of the command that the words call. Raises UsageError if its options do not take them."""
    command, context, path = root, None, []
    while True:
        context = click.Context(command, parent=context)
        _, words, _ = command.make_parser(context).parse_args(words)
        if not isinstance(command, click.Group):
            return tuple(path)
        name, command, words = command.resolve_command(context, words)
        path.append(name)


@pytest.mark.parametrize("path", list(commands()), ids=" ".join)
def test_every_commands_help_has_an_example_that_parses(elman, path):
    _, heading, rest = inline(elman, *path, "--help").stdout.partition("Example")
    examples = [line.split("   ")[0] for line in re.findall(r"(?m)^ +(?:sudo (?:-u \w+ )?)?elman (.*)", rest)]
    assert heading and examples
    assert path in [parsed(shlex.split(example))[: len(path)] for example in examples]
