"""The public surface as a set of lines. A later version may add lines, but must lose none."""

import importlib
import inspect

import typer.main
from pydantic import BaseModel

from foray.catalog import algorithms, environments
from foray.cli import app as commands
from foray.settings import Settings

MODULES = ["foray", "foray.client", "foray.catalog", "foray.records", "foray_worker.playback"]
MODULES += ["foray.errors", "foray_worker.agents.base"]


def surface(openapi):
    return {*_rest(openapi), *_commands(typer.main.get_command(commands), "foray"), *_names()}


def _rest(openapi):
    for path, methods in openapi["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route
            yield from (f"{route} {p['in']} {p['name']}" for p in operation.get("parameters", []))
            parts = {"body": operation.get("requestBody", {}), **operation["responses"]}
            for name, part in parts.items():
                if name == "body" or name.startswith("2"):
                    for content in part.get("content", {}).values():
                        yield from _fields(content.get("schema", {}), f"{route} {name} ", openapi)


def _fields(schema, prefix, openapi):
    if "$ref" in schema:
        schema = openapi["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for name, field in schema.get("properties", {}).items():
        yield f"{prefix}.{name}"
        yield from _fields(field, f"{prefix}.{name}", openapi)
    for inner in [
        *schema.get("anyOf", []),
        schema.get("items"),
        schema.get("additionalProperties"),
    ]:
        if isinstance(inner, dict):
            yield from _fields(inner, prefix, openapi)


def _commands(command, path):
    yield path
    for option in command.params:
        yield from (f"{path} {flag}" for flag in option.opts if flag.startswith("-"))
    for name, inner in getattr(command, "commands", {}).items():
        yield from _commands(inner, f"{path} {name}")


def _names():
    yield from (f"FORAY_{name.upper()}" for name in Settings.model_fields)
    for entry in algorithms.entries():
        yield from (f"algorithm {entry.name} {name}" for name in entry.params.model_fields)
        yield from (f"algorithm {entry.name} preset {name}" for name in entry.presets)
    for entry in environments.entries():
        yield f"environment {entry.name}"
        yield from (f"environment family {entry.family} {n}" for n in entry.params.model_fields)
    for module in map(importlib.import_module, MODULES):
        own = [n for n, v in vars(module).items() if _is_class_of(v, module)]
        for name in getattr(module, "__all__", own):
            yield from _callable(getattr(module, name), f"{module.__name__}.{name}")


def _is_class_of(value, module):
    return inspect.isclass(value) and value.__module__ == module.__name__


def _callable(value, path):
    yield path
    if inspect.isfunction(value):
        names = inspect.signature(value).parameters
        yield from (f"{path}({name})" for name in names if name not in ("self", "cls"))
    elif inspect.isclass(value) and value.__module__.startswith("foray"):
        if issubclass(value, BaseModel):
            yield from (f"{path}.{name}" for name in value.model_fields)
        for name, member in vars(value).items():
            if name == "__init__" or not name.startswith(("_", "model_")):
                yield from _callable(member, f"{path}.{name}")
