"""The public surface as a set of lines, and the rule for removing one.

A release promises what its manual shows. For REST, commands and the catalogue that is everything,
since the manual refers to /docs, --help and the page of parameters. For Python and for environment
variables it is only the names that appear in docs/ and examples/.
"""

import re

import typer.main

from foray.cli import app as commands
from foray.settings import Settings
from tests.released import python_names
from tests.support.data import ROOT

ENTRY_POINT = r'entry-points\."(foray\.\w+)"'


def promised(api):
    """What this version promises, given a client for its REST."""
    pages = _manual()
    text = "\n".join(pages.values())
    names = {*re.findall(r"\bFORAY_[A-Z_]*[A-Z]\b", text)}
    names |= {f"entry point {group}" for group in re.findall(ENTRY_POINT, text)}
    unread = names - _names_read()
    assert not unread, f"the manual shows {unread}, which nothing reads"
    return _self_described(api) | names | python_names.shown(pages)


def lost(lines, api):
    """Those of a release's lines that this version no longer offers."""
    return set(lines) - _self_described(api) - _names_read() - python_names.offered(lines)


def unannounced(lost_lines, changelog, version):
    """The lost lines that the changelog does not name in its entries after `version`.

    An entry is a paragraph or an item of a list. It names a thing in backticks, and with it what
    the thing belongs to: `timeout` of `Client.wait`, `--size` of `foray launch`, `score` of
    `/runs`. What lay inside a thing that is named need not be listed.
    """
    text = changelog.read_text(encoding="utf-8") if changelog.exists() else ""
    later = re.split(rf"(?m)^#+ \[?{re.escape(version)}\b", text)[0]
    entries = [
        " ".join(re.findall(r"`([^`]+)`", entry)) for entry in re.split(r"\n\n|\n *[-*] ", later)
    ]
    named = {
        line
        for line in lost_lines
        if any(all(_mentions(entry, name) for name in _names_of(line)) for entry in entries)
    }
    insides = tuple(line + mark for line in named for mark in " .(")
    return {line for line in lost_lines - named if not line.startswith(insides)}


def _mentions(entry, name):
    return re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", entry.replace("/api/v1", ""))


def _names_of(line):
    """What it takes to name a line: its own name and that of what it belongs to."""
    first, *rest = line.split()
    if ":" in first:
        return re.findall(r"\w+", line.partition(":")[2])[-2:]
    if rest and rest[0].startswith("/"):
        path = re.sub(r"\{\w+_id\}", "{id}", rest[0].removeprefix("/api/v1"))
        if len(rest) == 1:
            return [first, path]
        # Routes under one prefix share their fields, so one entry serves for all of them.
        return ["/" + path.split("/")[1], rest[-1].rpartition(".")[2]]
    kinds = "algorithm", "environment", "family", "preset", "entry", "point"
    return [word for word in line.split() if word not in kinds][-2:]


def _manual():
    """Pages and examples by path. The page on architecture is about internals."""
    files = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.py")]
    return {
        file: file.read_text(encoding="utf-8") for file in files if file.name != "architecture.md"
    }


def _self_described(api):
    openapi = api.get(api.base_url.join("/openapi.json")).raise_for_status().json()
    return {*_rest(openapi), *_commands(typer.main.get_command(commands), "foray"), *_catalog(api)}


def _names_read():
    """The environment variables and groups of entry points that the source or Compose reads."""
    files = [file for part in ("backend", "worker") for file in (ROOT / part).rglob("*.py")]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    compose = (ROOT / "docker-compose.yml").read_text(encoding="utf-8")
    return {
        *(f"FORAY_{name.upper()}" for name in Settings.model_fields),
        *re.findall(r'(?<!field=)"(FORAY_\w+)"', source),
        *re.findall(r"\$\{(FORAY_\w+)", compose),
        *(f"entry point {group}" for group in re.findall(r'"(foray\.\w+)"', source)),
    }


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


def _catalog(api):
    for entry in api.get("/algorithms").json()["items"]:
        line = f"algorithm {entry['name']}"
        yield line
        yield from (f"{line} {name}" for name in entry["params_schema"]["properties"])
        yield from (f"{line} preset {name}" for name in entry["presets"])
    for entry in api.get("/environments").json()["items"]:
        yield f"environment {entry['name']}"
        names = entry["params_schema"]["properties"]
        yield from (f"environment family {entry['family']} {name}" for name in names)
