"""What can be read from declarations: the commands with their flags, and the Python exports."""

import dataclasses
import enum
import inspect
import re
import sys
from unittest import mock

import click

import elman
from tests.surface.tools import run


def commands():
    with mock.patch.object(click.Command, "main", autospec=True) as started:
        run("")
    return list(_command(started.call_args.args[0], "elman", None))


def _command(command, name, parent):
    context = click.Context(command, parent, name, **command.context_settings)
    yield f"\n{context.command_path}"
    parameters = command.get_params(context)
    yield from (_parameter(one) for one in parameters if isinstance(one, click.Argument))
    yield from sorted(_parameter(one) for one in parameters if isinstance(one, click.Option))
    if isinstance(command, click.Group):
        for child in sorted(command.list_commands(context)):
            yield from _command(command.get_command(context, child), child, context)


def _parameter(parameter):
    info = parameter.to_info_dict()
    kind, default = info["type"], info["default"]
    if isinstance(parameter, click.Argument):
        name = (parameter.metavar or parameter.name.upper()).strip("[].")
    else:
        name = ", ".join(sorted(info["opts"] + info["secondary_opts"], key=len, reverse=True))
    facts = [
        "flag" if info.get("is_flag") else _value_type(kind, parameter),
        info["required"] and "required",
        info["multiple"] and "may repeat",
        info["nargs"] != 1 and f"nargs={info['nargs']}",
        default is not None and default is not False and f"default={default}",
        info["envvar"] and f"env={info['envvar']}",
        info.get("hidden") and "hidden",
        *(kind.get(limit) is not None and f"{limit}={kind[limit]}" for limit in ("min", "max")),
    ]
    return f"  {name}: {', '.join(filter(None, facts))}"


def _value_type(kind, parameter):
    if "choices" in kind:
        return "|".join(kind["choices"])
    if kind["param_type"] in ("String", "Int", "IntRange", "Path", "File"):
        return kind["param_type"].lower().removesuffix("range")
    return (parameter.metavar or "value").lower()  # the name of a parsing function is internal


def python():
    lines = []
    for name in elman.__all__:
        export = getattr(elman, name)
        lines += ["", *(_class(name, export) if inspect.isclass(export) else [_function(name, export)])]
    return lines


def _class(name, cls):
    bases = [
        base.__name__
        for base in cls.__mro__[1:-1]
        if base.__name__ in elman.__all__ or base.__module__ in ("builtins", "enum")
    ]
    yield f"class {name}({', '.join(bases)})"
    if issubclass(cls, enum.Enum):
        yield from (f"  {member.name} = {member.value!r}" for member in cls)
        return
    if fields := _fields(cls):
        yield f"  {'frozen ' * cls.__dataclass_params__.frozen}dataclass: {', '.join(fields)}"
    for member, value in inspect.getmembers(cls):
        is_public = not member.startswith("_") or member in ("__init__", "__aenter__", "__aexit__")
        if is_public and (inspect.isfunction(value) or inspect.ismethod(value)):
            yield f"  {_function(member, value, of_dataclass=bool(fields))}"
        elif is_public and member not in fields and not hasattr(Exception, member):
            yield f"  property {member}"


def _fields(cls):
    return [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def _attributes(cls):
    return sorted({*_fields(cls), *(name for name in dir(cls) if not name.startswith("_"))})


def _function(name, function, of_dataclass=False):
    signature = inspect.signature(function, eval_str=True)
    parameters = [_without_internals(one, of_dataclass) for one in signature.parameters.values()]
    returns = _type(signature.return_annotation, with_fields=True)
    signature = signature.replace(parameters=parameters, return_annotation=returns)
    return f"{'async ' * inspect.iscoroutinefunction(function)}def {name}{signature}"


class _Text(str):
    """Stands in a signature without quotes."""

    __repr__ = str.__str__


def _without_internals(parameter, with_fields):
    default = parameter.default
    if inspect.isfunction(default) or inspect.isbuiltin(default):
        default = _Text("<function>")
    return parameter.replace(annotation=_type(parameter.annotation, with_fields), default=default)


def _type(annotation, with_fields):
    """Without module paths. A type of elman's that is not exported is shown by its attributes, or as `_`."""

    def short(found):
        module, _, name = found[0].rpartition(".")
        if not module.startswith("elman.") or name in elman.__all__:
            return name
        cls = getattr(sys.modules[module], name)
        return f"{{{', '.join(_attributes(cls))}}}" if with_fields and _fields(cls) else "_"

    if annotation is inspect.Signature.empty:
        return annotation
    return _Text(re.sub(r"\w+(\.\w+)+", short, inspect.formatannotation(annotation)))
