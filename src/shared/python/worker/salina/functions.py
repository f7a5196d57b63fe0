"""Tasks that call a plug-in's function."""

from __future__ import annotations

from . import dunders, imports, link, loader, own, wire
from .signatures import Signature

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable


def offered(kind: str, module: str, names: list[str]) -> dict[str, str | None]:
    """For each of `names`: `None` if a plug-in has it, and else why none has."""
    functions = loader.registries[kind]

    def why_not(name: str) -> str | None:
        function = functions.find(name)
        return None if function and not isinstance(function, own.Function) else functions.missing_fun_string(name)

    return {name: why_not(f"{module}.{name}") for name in names}


def call(kind: str, name: str, positional: list[Any], named: dict[str, Any], caller: str) -> Any:
    function = loader.registries[kind].require(name)
    if isinstance(function, own.Function):
        answer = own.call(name, *positional, **named)
        return [answer, {}] if caller == "template" else answer
    signature = Signature(function)
    if caller == "job" and named.get("test") and not signature.heeds("test"):
        raise link.Halt("argument", "there is no argument `test`: this function has no preview")
    if caller == "older module.run":
        positional, named = fit(name, signature, named)
    signature.check(name, len(positional), named)
    if caller in ("template", "source"):
        return sharing(function, positional, named)
    return function(*positional, **named)


def fit(label: str, signature: Signature, named: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
    """The state's arguments are the function's, as far as it has them."""
    positional = []
    if signature.rest in named:
        signature.check(label, 0, {name: named[name] for name in signature.names if name in named})
        positional = [named.pop(name) for name in signature.plain if name in named] + list(named.pop(str(signature.rest)))
    for name in [name for name in named if name not in signature.names and not signature.takes_any]:
        link.send("log", 30, f"{label} has no argument `{name}`, so it is ignored")
        del named[name]
    return positional, named


def sharing(function: Callable[..., Any], positional: list[Any], named: dict[str, Any]) -> list[Any]:
    """The answer, and those of the arguments that the function changed in place, by position or name."""
    arguments: list[tuple[Any, Any]] = [*enumerate(positional), *named.items()]
    before = [(key, value, wire.encode(value)) for key, value in arguments if isinstance(value, (dict, list))]
    answer = function(*positional, **named)
    return [answer, {key: value for key, value, old in before if wire.encode(value) != old}]


def attribute(of: Any, name: str) -> list[Any]:
    """A list of the one value, or an empty one."""
    try:
        return [getattr(of, name)]
    except AttributeError:
        return []


def call_object(of: Any, positional: list[Any], named: dict[str, Any]) -> list[Any]:
    return sharing(of, positional, named)


def grains() -> dict[str, Any]:
    found: dict[str, Any] = {}
    candidates = {candidate[0]: candidate for each in loader.near.get("grains", {}).values() for candidate in each}
    for plug_in in (loader.load(candidates[dotted]) for dotted in sorted(candidates)):
        for _, function in sorted(plug_in.functions.items() if plug_in.names else ()):
            signature = Signature(function)
            # Salt calls a public helper too, and goes on when that fails for want of arguments.
            if set(signature.required) - {"grains", "proxy"}:
                continue
            known: dict[str, Callable[[], Any]] = {"grains": lambda: {**dunders.grains, **found}, "proxy": dict}
            answer = function(**{name: known[name]() for name in known if name in signature.names})
            if isinstance(answer, dict):
                found.update(answer)
    return found


def docs(path: str) -> dict[str, str]:
    """The docstrings in a file of the tree, which is read and not run."""
    import ast

    shown, _, source = imports.tree_files.get(path) or (path, None, None)
    imports.tree_code.add(shown)
    aliases, texts = {}, {}
    for node in ast.parse(link.ask("tree file", path) if source is None else source, shown).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            texts[node.name] = ast.get_docstring(node) or ""
        elif isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == "__func_alias__":
            aliases = ast.literal_eval(node.value)
    return {aliases.get(name, name): text for name, text in texts.items()}


def tops(name: str) -> Any:
    opts = dunders.Opts(dunders.opts)
    return loader.registries["tops"].require(f"{name}.top")(opts=opts, grains=dunders.grains)
