"""Write the reference pages of the library and the command from the code: `make reference`.

Griffe reads the source, which keeps the names of type aliases and the docstrings of fields.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import griffe
import typer
from typer.cli import get_docs_for_click

from citycast.cli.main import app

DOCS = Path(__file__).parent
MODULES = ("citycast", "citycast.people", "citycast.flows", "citycast.places", "citycast.simulate")
NOTE = "This page is generated from the code by `make reference`; do not edit it by hand."
WIDTH = 120
STARS = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def commands_page() -> str:
    command = typer.main.get_command(app)
    text = get_docs_for_click(obj=command, ctx=typer.Context(command), name="citycast", title="Commands")
    title, rest = text.strip().split("\n", 1)
    return f"{title}\n\n{NOTE}\n{rest}\n"


def python_page() -> str:
    loader = griffe.GriffeLoader(search_paths=[DOCS.parent / "src"], allow_inspection=False)
    loader.load("citycast")
    modules = loader.modules_collection
    public = {
        module: {f"{module}.{name}": _resolved(modules[module][name]) for name in sorted(modules[module].exports)}
        for module in MODULES
    }
    exported = {member.path: member for members in public.values() for member in members.values()}
    others = _other_types(exported)
    classes = {member.path: member for member in others if member.is_class}

    parts = ["# Python reference", NOTE]
    for module, members in public.items():
        parts.append(f"- `{module}`: " + ", ".join(_link(name, member) for name, member in members.items()))
    parts.append("- [Options and results](#options-and-results), [other types](#other-types)")
    for module, members in public.items():
        parts += [f"## `{module}`", _doc(modules[module])]
        parts += [_section(name, member) for name, member in members.items()]
    parts += ["## Options and results", "A function with `**name: Unpack[X]` takes each field of `X` as a keyword."]
    parts += [_section(path, member) for path, member in classes.items()]
    aliases = [_field(member) for member in others if not member.is_class]
    parts += ["## Other types", "\n".join(aliases)]
    return "\n\n".join(filter(None, parts)) + "\n"


PAGES = {DOCS / "reference/commands.md": commands_page, DOCS / "reference/python.md": python_page}


def _other_types(exported: dict[str, griffe.Object]) -> list[griffe.Object]:
    """What users meet without importing it: the results of the functions, groups of options, and type aliases."""
    found: dict[str, griffe.Object] = {}

    def visit(annotation: griffe.Expr | str | None, scope: griffe.Object, *, is_result: bool = False) -> None:
        for member in _named_in(annotation, scope):
            is_alias = member.is_attribute and str(member.annotation) == "TypeAlias"
            if member.path in exported or member.path in found:
                continue
            if is_alias or (member.is_class and (is_result or _is_options(member))):
                found[member.path] = member
                if is_alias:
                    visit(member.value, member)
                elif _is_options(member):
                    for field in _members(member):
                        visit(field.annotation, field)

    for function in (member for member in exported.values() if member.is_function):
        for form in (function, *(function.overloads or ())):
            visit(form.returns, function, is_result=True)
        for parameter in function.parameters:
            visit(parameter.annotation, function)
    return sorted(found.values(), key=lambda member: (member.name, member.path))


def _named_in(annotation: griffe.Expr | str | None, scope: griffe.Object) -> Iterator[griffe.Object]:
    for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ():
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("citycast."):
            yield _resolved(scope.modules_collection[part.canonical_path])


def _is_options(cls: griffe.Class) -> bool:
    return any(str(base) == "TypedDict" for each in (cls, *cls.mro()) for base in each.bases)


def _resolved(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if member.is_alias else member


def _members(cls: griffe.Class) -> list[griffe.Object]:
    """Inherited ones first, as a dataclass orders its fields."""
    members = {name: member for each in (*reversed(cls.mro()), cls) for name, member in each.members.items()}
    return [member for name, member in members.items() if not name.startswith("_") and not member.is_alias]


def _section(name: str, member: griffe.Object) -> str:
    title = f"### {_title(name, member)}"
    if member.is_function:
        return "\n\n".join(filter(None, [title, f"```python\n{_signature(member, WIDTH)}\n```", _doc(member)]))
    members = "\n".join(_method(each) if each.is_function else _field(each) for each in _members(member))
    return "\n\n".join(filter(None, [title, _doc(member), members]))


def _signature(function: griffe.Function, width: float = float("inf")) -> str:
    # The running function's defaults are values, where the source has the names of constants.
    running, words = inspect.signature(griffe.dynamic_import(function.path)).parameters, []
    for parameter in function.parameters:
        if parameter.name in ("self", "cls"):
            continue
        if parameter.kind is griffe.ParameterKind.keyword_only and not any(word[0] == "*" for word in words):
            words.append("*")
        stars = STARS.get(parameter.kind, "")
        default = "" if stars or parameter.default is None else f" = {running[parameter.name].default!r}"
        words.append(f"{stars}{parameter.name}: {parameter.annotation}{default}")
    returns = " | ".join(dict.fromkeys(str(form.returns) for form in function.overloads or [function]))
    line = f"{function.name}({', '.join(words)}) -> {returns}"
    if len(line) <= width:
        return line
    return f"{function.name}(\n" + "".join(f"    {word},\n" for word in words) + f") -> {returns}"


def _method(method: griffe.Function) -> str:
    return _item(_signature(method), method)


def _field(field: griffe.Attribute) -> str:
    if str(field.annotation) == "TypeAlias":
        return _item(f"{field.name} = {field.value}", field, f" (in `{field.path.split('.')[1]}`)")
    annotation = f": {field.annotation}" if field.annotation else ""
    has_default = "dataclass" in field.parent.labels and isinstance(field.value, str | griffe.ExprTuple)
    return _item(field.name + annotation + (f" = {field.value}" if has_default else ""), field)


def _item(code: str, member: griffe.Object, remark: str = "") -> str:
    return f"- `{code}`{remark}" + (f"<br>\n{textwrap.indent(_doc(member), '  ')}" if member.docstring else "")


def _doc(member: griffe.Object) -> str:
    return member.docstring.value if member.docstring else ""


def _title(name: str, member: griffe.Object) -> str:
    """The word "class" also keeps the anchors of `Forecast` and `forecast` apart."""
    return ("class " if member.is_class else "") + f"`{name}`"


def _link(name: str, member: griffe.Object) -> str:
    anchor = re.sub(r"[`.]", "", _title(name, member)).replace(" ", "-").lower()
    return f"[`{member.name}`](#{anchor})"


if __name__ == "__main__":
    for path, page in PAGES.items():
        path.write_text(page(), encoding="utf-8")
