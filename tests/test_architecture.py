"""Imports run one way, and the public names are the promised ones."""

import ast
import graphlib
import importlib
import inspect
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_sglove

PACKAGE = Path(sklearn_sglove.__file__).parent
# Every part may also import the private modules at the top, which import no part.
MAY_IMPORT = {
    "cooccurrence": set(),
    "embedding": {"cooccurrence"},
    "pairs": set(),
    "metrics": set(),
    "linking": {"pairs", "metrics"},
    "datasets": {"pairs"},
    "io": {"cooccurrence", "embedding"},
    "plot": {"embedding"},
    "_cli": {"cooccurrence", "embedding", "linking", "pairs", "metrics", "datasets", "io"},
    "__main__": {"_cli"},
}
PUBLIC = ["sklearn_sglove", *(f"sklearn_sglove.{part}" for part in MAY_IMPORT if part[0] != "_")]


def import_graph():
    trees = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"):
        ast.parse(path.read_text(encoding="utf-8"))
        for path in PACKAGE.rglob("*.py")
    }  # fmt: skip
    graph = {name: set() for name in trees}
    for name, tree in trees.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                graph[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                full = (f"{node.module}.{alias.name}" for alias in node.names)
                graph[name] |= {module if module in trees else node.module for module in full}
    return graph


def test_imports_run_one_way():
    graph = import_graph()
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(graph)
    for module in graph.keys() - {"sklearn_sglove"}:
        part = module.split(".")[1]
        used = {name.split(".")[1] for name in graph[module] if name.startswith("sklearn_sglove.")}
        assert used & MAY_IMPORT.keys() <= MAY_IMPORT.get(part, set()) | {part}, module


def test_private_scikit_learn_modules_are_imported_in_one_place():
    users = {
        module
        for module, imports in import_graph().items()
        if any(name.startswith("sklearn.") and "._" in name for name in imports)
    }
    assert users == {"sklearn_sglove._sklearn"}


def test_no_optional_dependency_is_imported_with_the_package():
    program = "import sys, sklearn_sglove; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "sklearn_sglove.plot" in loaded
    assert not loaded & {"matplotlib", "gensim", "distributed", "polars"}


def test_rows_are_read_with_no_frame_library_installed():
    # scikit-learn imports pandas wherever it can, and pandas imports pyarrow.
    program = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None)\n"
        "from sklearn_sglove._frames import Table, factorize\n"
        "print(len(Table.read(((1, 2),))), factorize(range(5, 7))[1])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "1 [5, 6]\n"


def test_the_public_modules_are_these():
    assert {name for name in import_graph() if "._" not in name} == set(PUBLIC)


def public_surface():
    for module in map(importlib.import_module, PUBLIC):
        for name in module.__all__:
            value = getattr(module, name)
            yield f"{module.__name__}.{name}", value
            for base in getattr(value, "__mro__", ()):
                for key, member in vars(base).items():
                    function = member.fget if isinstance(member, property) else member
                    is_ours = str(getattr(function, "__module__", "")).startswith("sklearn_sglove")
                    if key[0] != "_" and is_ours:
                        yield f"{module.__name__}.{name}.{key}", getattr(value, key)


@pytest.fixture(scope="module")
def surface():
    return dict(public_surface())


def test_every_public_name_is_documented(surface):
    assert [name for name, value in surface.items() if not inspect.getdoc(value)] == []


def test_the_public_names_are_the_promised_ones(surface):
    """A name may be added to the list, and never removed."""
    promised = (Path(__file__).parent / "stored" / "public_names.txt").read_text().split()
    assert sorted(surface) == promised
