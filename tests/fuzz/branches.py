"""Coverage counters for the parsers that are plain Python, added to their source on import."""

import ast
import builtins
import itertools
from importlib.machinery import SourceFileLoader

COUNTERS = bytearray(1 << 14)
_GUIDED = ("colstore.formats", "colstore.sql", "colstore.types", "colstore.codecs")
_BRANCHING = (ast.FunctionDef, ast.If, ast.For, ast.While, ast.ExceptHandler, ast.match_case)
_numbers = itertools.count()


def instrument_imports():
    builtins.reached_branches = COUNTERS
    plain = SourceFileLoader.get_code

    def get_code(loader, name):
        if not name.startswith(_GUIDED):
            return plain(loader, name)
        tree = ast.parse(loader.get_data(loader.path))
        for node in [node for node in ast.walk(tree) if isinstance(node, _BRANCHING)]:
            for block in filter(None, (node.body, getattr(node, "orelse", None))):
                [mark] = ast.parse(f"reached_branches[{next(_numbers)}] = 1").body
                block.insert(0, ast.increment_lineno(mark, block[0].lineno - 1))
        return compile(tree, loader.path, "exec")

    SourceFileLoader.get_code = get_code
