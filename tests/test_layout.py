"""The rules of docs/architecture.md that import-linter does not hold."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

from colstore.formats.registry import format_names

ROOT = Path(__file__).parents[1]
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text()
    )
    for path in (ROOT / "colstore").rglob("*.py")
}


def imports(tree):
    """Those inside functions and for type checking too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                submodule = f"{node.module}.{alias.name}"
                yield submodule if submodule in TREES else node.module


def test_no_files_import_each_other_in_a_circle():
    graph = {name: set(imports(tree)) & TREES.keys() - {name} for name, tree in TREES.items()}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(TREES)


def test_no_folder_has_over_25_modules():
    counts = Counter(path.parent for path in (ROOT / "colstore").rglob("*.py"))
    assert {folder.name: count for folder, count in counts.items() if count > 25} == {}


def test_only_formats_knows_a_format_by_name():
    names = set(format_names())
    # This one asks Polars for an expression as "json".
    exempt = ("colstore.formats", "colstore.integrations.polars_source")
    found = [
        f"{module}:{node.lineno}"
        for module, tree in TREES.items()
        if not module.startswith(exempt)
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in names
    ]
    assert found == []
