"""Tasks that render: `#!py`, `template: py` and the renderers of the tree and of Salt."""

from __future__ import annotations

import io
import os

from . import dunders, imports, link, loader, own

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class InTemplates(loader.Functions):
    """`salt` as in Jinja, where `cmd.run` has a shell."""

    def find(self, name: str) -> Any:
        return loader.registries["modules"].find("cmd.shell" if name == "cmd.run" else name)


def globals_for(shown: str, variables: dict[str, Any]) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": os.path.basename(shown).partition(".")[0], "__file__": variables.get("tplpath", shown)}
    loader.furnish(names, "renderers")
    salt = InTemplates("modules")
    names.update(salt=salt, grains=dunders.grains, pillar=dunders.pillar, opts=dunders.opts, context=variables)
    names.update(variables, __env__=variables["saltenv"], __sls__=variables.get("sls"), tmplpath=names["__file__"])
    return names


def py(text: str, shown: str, variables: dict[str, Any]) -> Any:
    names = globals_for(shown, variables)
    given = dict(names)
    imports.run_tree_code(text.encode(), shown, names)
    # As in Salt, these beat the file's own globals.
    names.update(given)
    if "run" not in names:
        from .failures import Unavailable

        raise Unavailable("it has no function `run`")
    return names["run"]()


def template(language: str, text: str, shown: str, variables: dict[str, Any]) -> Any:
    if language == "py":
        rendered = py(text, shown, variables)
    else:
        import salt.utils.templates  # type: ignore[import-not-found]

        if language not in salt.utils.templates.TEMPLATE_REGISTRY:
            raise link.Halt("argument", f"neither salina nor Salt has the template language `{language}`")
        names = {key: value for key, value in globals_for(shown, variables).items() if not key.startswith("__")}
        answer = salt.utils.templates.TEMPLATE_REGISTRY[language](text, from_str=True, to_str=True, **names)
        if not answer["result"]:
            raise RuntimeError(answer["data"])
        rendered = answer["data"]
    if not isinstance(rendered, (str, bytes)):
        raise TypeError(f"a template has to give text, not {type(rendered).__name__}")
    return rendered.decode() if isinstance(rendered, bytes) else rendered


def step(renderer: str, options: str, given: Any, is_text: bool, shown: str, variables: dict[str, Any]) -> list[Any]:
    """One renderer of a pipeline. Gives its product, and whether that is text for the next one."""
    renderers = loader.registries["renderers"]
    if not (render := renderers.of_tree(f"{renderer}.render")) and renderer in ("py", "pyobjects"):
        from . import pyobjects

        product = {"py": py, "pyobjects": pyobjects.render}[renderer](given, shown, variables)
        return [product, isinstance(product, str)]
    render = render or renderers.require(f"{renderer}.render")
    context = {key: value for key, value in variables.items() if key not in ("saltenv", "sls")}
    named = {"renderers": Renderers(), "tmplpath": variables.get("tplpath", shown), "context": context}
    named.update({"argline": options} if options else {})
    product = render(io.StringIO(given) if is_text else given, variables["saltenv"], variables.get("sls", ""), **named)
    if hasattr(product, "read"):
        product.seek(0)
        product = product.read()
    return [product, isinstance(product, str)]


class Renderers(dict):  # type: ignore[type-arg]
    """For a renderer that calls others."""

    def __missing__(self, name: str) -> Any:
        def render(given: Any, saltenv: str = "base", sls: str = "", context: Any = None, **_: Any) -> Any:
            text = given if isinstance(given, str) else given.read()
            text = "\n" + text.partition("\n")[2] if text.startswith("#!") else text
            product = own.call("slsutil.renderer", string=text, default_renderer=name, saltenv=saltenv, context=context, sls=sls)
            return io.StringIO(product) if isinstance(product, str) else product

        return render
