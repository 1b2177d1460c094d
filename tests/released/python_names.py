"""The Python names that the manual shows, as lines such as ``foray:Client.wait(timeout)``.

A line starts at a name that the manual imports or spells out, and goes on as a program would. So
``foray:Client.start_run().finish`` promises the method, and not the name of its class.
"""

import inspect
import re
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib import import_module
from pkgutil import resolve_name
from types import UnionType
from typing import get_args

from pydantic import BaseModel

PACKAGE = r"foray(?:_worker)?(?:\.\w+)*"
PASSED_TO_PLUG_INS = {
    "foray_worker.agents.base:Agent": {"(context)": "foray_worker.agents.base:Context"},
    "foray.catalog:EnvironmentEntry": {".factory(task)": "foray.catalog.resolve:ResolvedTask"},
}
"""The types of arguments that no signature states."""


def shown(pages):
    """The lines of the manual, given as its texts by path."""
    return _in_code(pages) | {line for text in pages.values() for line in _in_reference(text)}


def offered(lines):
    """All that can be reached today from the starts of those lines."""
    found = set()
    for start in re.findall(rf"(?m)^{PACKAGE}:\w+$", "\n".join(lines)):
        with suppress(ImportError, AttributeError):
            found.update(_lines(start))
    return found


def _in_code(pages):
    """A member counts if it appears as code on a page that names the line's start."""
    codes = [_code(path, text) for path, text in pages.items()]
    words = defaultdict(set)
    for start in {start for code in codes for start in _starts(code)}:
        for page in (set(re.findall(r"\w+", code)) for code in codes):
            if start.partition(":")[2] in page:
                words[start] |= page
    return {
        line
        for start in words
        for line in _lines(start)
        if words[start].issuperset(re.findall(r"\w+", line.partition(":")[2]))
    }


def _in_reference(text):
    """What Sphinx's directives put on a page. Each takes the indented lines below it as options."""
    module = None
    for directive, name, options in re.findall(r"(?m)^\.\. (\w+):: (\S+)((?:\n+ .*)*)", text):
        if directive == "currentmodule":
            module = name
        elif directive == "automodule":
            for member in _own(import_module(name)):
                yield from _documented(f"{name}:{member}", ":members:")
        elif directive in ("autoclass", "autoexception", "autofunction", "autodata"):
            yield from _documented(f"{module}:{name}", options)


def _documented(start, options):
    """A name and its members, with their arguments, but not what those take or give in turn."""

    def listed(option):
        return set(re.findall(r"\w+", " ".join(re.findall(rf"{option}(.*)", options))))

    chosen, added = listed(":members:"), listed("autoattribute::")
    takes_all = ":members:" in options and not chosen
    for line in _lines(start):
        if direct := re.fullmatch(r"(?:\.(\w+))?(?:\(\w+\))?", line.removeprefix(start)):
            member = direct[1]
            by_default = takes_all and member not in listed(":exclude-members:")
            if member is None or member in chosen | added or by_default:
                yield line


def _code(path, text):
    if path.suffix == ".py":
        return re.sub(r'(?s)""".*?"""|"[^"\n]*"|#[^\n]*', "", text)
    spans = re.findall(r"(?s)```python\n(.*?)```|```.*?```|`([^`]+)`", text)
    return "\n".join(block or inline for block, inline in spans)


def _starts(code):
    for module, names in re.findall(rf"from ({PACKAGE}) import (\([^)]*\)|.*)", code):
        yield from (f"{module}:{name}" for name in re.findall(r"(?<!as )\b(?!as\b)\w+", names))
    # A page that spells out one name of a module may give others of it bare.
    bare = {line for line in code.splitlines() if line.isidentifier()}
    for dotted in re.findall(rf"(?<![\w/.-])(?<!from ){PACKAGE}", code):
        module, names = _split(dotted)
        if names and hasattr(module, names[0]):
            yield from (f"{module.__name__}:{name}" for name in {names[0], *bare & _own(module)})


def _split(dotted):
    """The longest start of a dotted name that is a module, and the remaining parts."""
    parts = dotted.split(".")
    for end in range(len(parts), 0, -1):
        with suppress(ModuleNotFoundError):
            return import_module(".".join(parts[:end])), parts[end:]
    raise ModuleNotFoundError(dotted)


def _own(module):
    """What a module exports, or else what it defines."""
    defined = [
        name
        for name, value in vars(module).items()
        if (value.__module__ == module.__name__ if callable(value) else name.isupper())
    ]
    return {name for name in getattr(module, "__all__", defined) if not name.startswith("_")}


def _lines(start):
    value = resolve_name(start)
    yield start
    if inspect.isfunction(value):
        yield from _signature(start, value, ())
    elif _is_ours(value):
        if issubclass(value, BaseModel):
            yield from (f"{start}.{name}" for name in value.model_fields)
        elif inspect.isfunction(value.__init__):
            names = _named_parameters(value)
            yield from (f"{start}({name})" for name in names if name not in _fields(value))
        yield from _members(start, value, ())
    for suffix, name in PASSED_TO_PLUG_INS.get(start, {}).items():
        yield from _members(start + suffix, resolve_name(name), ())


def _signature(path, function, seen):
    for name, parameter in _named_parameters(function).items():
        yield f"{path}({name})"
        yield from _members(f"{path}({name})", parameter.annotation, seen)
    yield from _members(f"{path}()", inspect.signature(function).return_annotation, seen)


def _named_parameters(function):
    return {
        name: parameter
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self" and not str(parameter).startswith("*")
    }


def _members(path, kind, seen):
    """The fields of the client's answers are not among them: REST's lines hold those."""
    if isinstance(kind, UnionType):
        for option in get_args(kind):
            yield from _members(path, option, seen)
    if not _is_ours(kind) or kind in seen:
        return
    fields = _fields(kind)
    yield from (f"{path}.{name}" for name in fields)
    for base in filter(_is_ours, kind.__mro__):
        for name, member in vars(base).items():
            if name.startswith("_") or name in fields:
                continue
            if isinstance(member, property) or inspect.isfunction(member):
                yield f"{path}.{name}"
            if inspect.isfunction(member):
                yield from _signature(f"{path}.{name}", member, (*seen, kind))


@cache
def _fields(kind):
    """Those of a data class or a named tuple, and the attributes that methods assign."""
    source = "".join(inspect.getsource(base) for base in filter(_is_ours, kind.__mro__))
    assigned = re.findall(r"self\.([a-z]\w*)(?::[^=\n]+)? = ", source)
    return {*getattr(kind, "__dataclass_fields__", ()), *getattr(kind, "_fields", ()), *assigned}


def _is_ours(kind):
    return inspect.isclass(kind) and kind.__module__.startswith("foray")
