"""ACLs as (resource, name, operation), the way that `secured.grant` takes them."""

import itertools
import re
import shlex

from tests.deploy.documents import quoted, table


def least_acls():
    return {
        (resource.lower(), name, _snake(operation))
        for resource, names, operations, *_ in table("secured-clusters.md", "The least ACLs")
        for name in quoted(names)
        for operation in quoted(operations)
    }


def acls_of(command):
    """What a line with the arguments of kafka-acls would grant."""
    words = shlex.split(command)
    pairs = list(itertools.pairwise(words))
    star = "*" if ("--resource-pattern-type", "prefixed") in pairs else ""
    operations = [_snake(value) for option, value in pairs if option == "--operation"]
    places = [(option[2:], value + star) for option, value in pairs if option in ("--topic", "--group")]
    return {(*place, operation) for place in places for operation in operations}


def grant(secured, acls, user="elman"):
    for place in {acl[:2] for acl in acls}:
        secured.grant(user, *place, *(acl[2] for acl in acls if acl[:2] == place))


def _snake(operation):
    return re.sub(r"\B(?=[A-Z])", "_", operation).lower()
