"""What outside programs rely on, as sets of facts that can be compared between releases.

A fact is a path such as `POST /jobs > request > model > type: string`. One with ` ! ` in it is a
demand on the caller: it may be dropped, but not added to something that already existed.
"""

import importlib
import inspect
import json
from enum import EnumType
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer

import fagtb
from service.app import create_app
from service.cli import app
from service.platform.settings import Settings

_DEMAND = " ! "
_BOUNDS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "pattern"),
)


def breaks(old, new):
    """What a program that was written against the old facts could trip over."""
    paths = [fact.partition(_DEMAND)[0].split(" > ") for fact in old]
    existed = {" > ".join(path[:end]) for path in paths for end in range(1, len(path) + 1)}
    gone = (fact for fact in old - new if _DEMAND not in fact)
    demands = (f for f in new - old if _DEMAND in f and f.partition(_DEMAND)[0] in existed)
    return sorted([*(f"gone: {fact}" for fact in gone), *(f"new: {fact}" for fact in demands)])


def snapshot_folders():
    """The first release's, and a numbered one within it for each later release."""
    first = Path(__file__).parent / "snapshots"
    return [first, *sorted(filter(Path.is_dir, first.iterdir()))]


def openapi_document():
    return create_app(Settings()).openapi()


def http_facts(document):
    facts = set()

    def describe(schema, path, is_request, within=(), is_choice=False):
        facts.add(path)
        if name := schema.get("$ref", "").rpartition("/")[2]:
            if name not in within:
                named = document["components"]["schemas"][name]
                describe(named, path, is_request, (*within, name), is_choice)
            return
        facts.update(f"{path} > {k}: {schema[k]}" for k in ("type", "const") if k in schema)
        facts.update(f"{path} > value: {value}" for value in schema.get("enum", ()))
        # What one of several choices requires is no demand on those who take another.
        owner = f"{path} > as {within[-1]}" if is_choice and within else path
        for name in schema.get("required", ()):
            facts.add(f"{owner}{_DEMAND}{name}" if is_request else f"{path} > {name} > always")
        if is_request:
            facts.update(f"{path}{_DEMAND}{k}: {schema[k]}" for k in _BOUNDS if k in schema)
            facts.update([f"{path} > default: {schema['default']}"] if "default" in schema else [])
            facts.update([f"{path}{_DEMAND}listed values"] if "enum" in schema else [])
        children = [(f" > {name}", child) for name, child in schema.get("properties", {}).items()]
        children += [(f" > {k}", schema.get(k)) for k in ("items", "additionalProperties")]
        children += [(f" > {at}", child) for at, child in enumerate(schema.get("prefixItems", ()))]
        children += [("", c) for k in ("anyOf", "oneOf", "allOf") for c in schema.get(k, ())]
        for step, child in children:
            if isinstance(child, dict):
                describe(child, path + step, is_request, within, is_choice=not step)

    for route, operations in document["paths"].items():
        for method, operation in operations.items():
            path = f"{method.upper()} {route}"
            facts.add(f"{path} > id: {operation['operationId']}")
            for parameter in operation.get("parameters", ()):
                name = f"{parameter['in']} {parameter['name']}"
                describe(parameter["schema"], f"{path} > {name}", True)
                facts.update([f"{path}{_DEMAND}{name}"] if parameter.get("required") else [])
            bodies = {"request": operation.get("requestBody", {}), **operation["responses"]}
            facts.update([f"{path}{_DEMAND}a body"] if bodies["request"].get("required") else [])
            for name, body in bodies.items():
                facts.add(f"{path} > {name}")
                for media, content in body.get("content", {}).items():
                    describe(
                        content.get("schema", {}), f"{path} > {name} > {media}", name == "request"
                    )
    return facts


def python_facts():
    datasets = importlib.import_module("fagtb.datasets")
    public = {f"fagtb.{name}": getattr(fagtb, name) for name in fagtb.__all__}
    public |= {f"fagtb.datasets.{n}": v for n, v in vars(datasets).items() if n.startswith("make_")}
    return {fact for path, value in public.items() for fact in object_facts(path, value)}


def object_facts(path, value):
    yield path
    if inspect.isclass(value):
        bases = (base.__name__ for base in value.__mro__[1:] if issubclass(base, Exception))
        yield from (f"{path} > is a {base}" for base in bases)
        for name, member in inspect.getmembers(value):
            function = getattr(member, "fget", member)
            ours = (getattr(function, "__module__", None) or "").startswith("fagtb")
            if ours and (name == "__init__" or not name.startswith("_")):
                yield from object_facts(f"{path} > {name}", member)
    elif callable(value):
        for position, parameter in enumerate(inspect.signature(value).parameters.values()):
            own = f"{path} > {parameter.name}"
            yield own
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD:
                yield f"{own} > position: {position}"
            if parameter.default is not parameter.empty:
                yield f"{own} > default: {parameter.default!r}"
            elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                yield f"{path}{_DEMAND}{parameter.name}"


def command_facts():
    settings = (
        f"FAGTB_{name.upper()} > default: {json.dumps(field.default, default=str)}"
        for name, field in Settings.model_fields.items()
    )
    return {*settings, *_command_facts("fagtb", typer.main.get_command(app))}


def _command_facts(path, command):
    yield path
    positions = (f"argument {at}" for at in range(len(command.params)))
    for parameter in command.params:
        is_option = parameter.opts[0].startswith("-")
        names = [*parameter.opts, *parameter.secondary_opts] if is_option else [next(positions)]
        if parameter.required:
            yield f"{path}{_DEMAND}{names[0]}"
        traits = [f"value: {choice}" for choice in _choices(parameter.type_descriptor.annotation)]
        default = getattr(parameter.default, "value", parameter.default)
        traits += [] if parameter.required else [f"default: {default}"]
        traits += [f"variable: {parameter.envvar}"] if parameter.envvar else []
        traits += [trait for trait in ("multiple", "is_flag") if getattr(parameter, trait, False)]
        for name in names:
            yield f"{path} > {name}"
            yield from (f"{path} > {name} > {trait}" for trait in traits)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command_facts(f"{path} > {name}", subcommand)


def _choices(annotation):
    if isinstance(annotation, EnumType):
        return [member.value for member in annotation]
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return [choice for part in get_args(annotation) for choice in _choices(part)]
