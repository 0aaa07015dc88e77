"""Reads names from a vendor's Python source without running it: registries, and the fields of config classes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

# By kind, the names that one release accepts. A kind that ends with a dot holds the keys of a mapping.
Names = dict[str, set[str]]
# vLLM's command line checks the choices within SkipValidation too.
_WRAPPERS = ("Literal", "Optional", "Union", "SkipValidation")


def texts_in(node: ast.AST) -> set[str]:
    return {each.value for each in ast.walk(node) if isinstance(each, ast.Constant) and isinstance(each.value, str)}


def files_with(root: Path, pattern: str, glob: str = "**/*.py") -> list[Path]:
    return [path for path in sorted(root.glob(glob)) if re.search(pattern.encode(), path.read_bytes())]


class Source:
    """Some files of one release, read as if they were one module."""

    def __init__(self, paths: Iterable[Path]) -> None:
        trees = [ast.parse(path.read_bytes()) for path in paths if path.is_file()]
        self.nodes = [node for tree in trees for node in ast.walk(tree)]
        self.classes = {node.name: node for node in self.nodes if isinstance(node, ast.ClassDef)}
        self.assigned: dict[str, ast.expr] = {}
        for node in self.nodes:
            if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value:
                target = node.targets[0] if isinstance(node, ast.Assign) else node.target
                if isinstance(target, ast.Name):
                    self.assigned.setdefault(target.id, node.value)

    def calls(self, function: str) -> Iterator[ast.Call]:
        calls = (node for node in self.nodes if isinstance(node, ast.Call))
        return (call for call in calls if re.search(f"(?:{function})$", ast.unparse(call.func)))

    def texts(self, node: ast.AST) -> set[str]:
        """Returns the texts in an expression, and in the constants that it names."""
        named = (self.assigned.get(each.id) for each in ast.walk(node) if isinstance(each, ast.Name))
        return texts_in(node).union(*(texts_in(value) for value in named if value))

    def registered(self, function: str) -> set[str]:
        """Returns the names that are given to a registering function, first or as `name`."""
        given = ([*call.args, *(k.value for k in call.keywords if k.arg == "name")] for call in self.calls(function))
        return {text for arguments in given if arguments for text in self.texts(arguments[0])}

    def keys_of(self, variable: str) -> set[str]:
        """Returns the keys of the dictionaries whose names match."""
        found = (value for name, value in self.assigned.items() if re.fullmatch(variable, name))
        keys = (key for value in found if isinstance(value, ast.Dict) for key in value.keys if key)
        return {text for key in keys for text in self.texts(key)}

    def fields(self, name: str) -> dict[str, ast.expr]:
        """Returns the annotation of each field of a class and of its bases."""
        if name not in self.classes:
            return {}
        bases, body = self.classes[name].bases, self.classes[name].body
        inherited = {field: hint for base in bases for field, hint in self.fields(ast.unparse(base)).items()}
        return inherited | {ast.unparse(n.target): n.annotation for n in body if isinstance(n, ast.AnnAssign)}

    def choices(self, hint: ast.expr) -> set[str] | None:
        """Returns the texts and numbers that a type hint allows, or None if it allows more than those and None."""
        if isinstance(hint, ast.Constant):
            return set() if hint.value is None else {str(hint.value)} if type(hint.value) in (str, int) else None
        if isinstance(hint, ast.Name):
            return self.choices(self.assigned[hint.id]) if hint.id in self.assigned else None
        if isinstance(hint, ast.Subscript) and ast.unparse(hint.value) in _WRAPPERS:
            return self.choices(hint.slice)
        parts = [hint.left, hint.right] if isinstance(hint, ast.BinOp) else getattr(hint, "elts", None)
        found = [self.choices(part) for part in parts or ()]
        return set().union(*filter(None, found)) if found and None not in found else None

    def config_class(self, hint: ast.expr) -> str | None:
        name = re.sub(r"Optional\[|\]| \| None|'", "", ast.unparse(hint))
        return name if name.endswith("Config") and self.fields(name) else None

    def settings(self, name: str, path: str) -> Names:
        """Returns the keys of a config class and of those within it, and the choices of each."""
        # A validator that runs first may take other keys, and other spellings of a value.
        methods = (node for node in self.classes[name].body if isinstance(node, ast.FunctionDef))
        early = [m for m in methods if any(texts_in(d) & {"before", "wrap"} for d in m.decorator_list)]
        loose = {text for method in early for text in texts_in(method) if text.isidentifier()}
        of_whole = (m for m in early if any("model_validator" in ast.unparse(d) for d in m.decorator_list))
        extra = {text for method in of_whole for line in method.body for text in texts_in(line)} & loose
        found = {f"{path}.": {field for field in self.fields(name) if not field.startswith("_")} | extra}
        for field, hint in self.fields(name).items():
            if (within := self.config_class(hint)) and within != name:
                found |= self.settings(within, f"{path}.{field}")
            elif field not in loose and (allowed := self.choices(hint)):
                found[f"{path}.{field}"] = allowed
        return found

    def checked_choices(self, name: str) -> Names:
        """Returns, by field of a class, the values of each check such as `if self.field not in (1, 2): raise`."""
        found: Names = {}
        for node in ast.walk(self.classes[name]):
            if isinstance(node, ast.If) and isinstance(node.test, ast.Compare) and isinstance(node.body[0], ast.Raise):
                field = re.fullmatch(r"self\.(\w+)", ast.unparse(node.test.left))
                allowed = self.choices(node.test.comparators[0])
                if field and allowed and isinstance(node.test.ops[0], ast.NotIn):
                    found[field[1]] = allowed
        return found
