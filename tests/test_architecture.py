"""Imports run one way, and the public names are the promised ones."""

import ast
import graphlib
import importlib
import inspect
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import sklearn_sglove

PACKAGE = Path(sklearn_sglove.__file__).parent
# Every part may also import the private modules and parts at the top, which import none of these.
MAY_IMPORT = {
    "cooccurrence": set(),
    "embedding": {"cooccurrence"},
    "pairs": set(),
    "metrics": {"cooccurrence", "embedding"},
    "linking": {"pairs", "metrics"},
    "datasets": {"pairs"},
    "io": {"cooccurrence", "embedding"},
    "plot": {"embedding", "io"},
    "_precompile": {"cooccurrence", "embedding", "linking", "pairs", "metrics", "io"},
    "_spacy": {"io", "linking"},
    "_cli": {
        "cooccurrence",
        "embedding",
        "linking",
        "pairs",
        "metrics",
        "datasets",
        "io",
        "_precompile",
    },
    "__main__": {"_cli"},
}
PUBLIC = ["sklearn_sglove", *(f"sklearn_sglove.{part}" for part in MAY_IMPORT if part[0] != "_")]


@cache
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


def test_a_part_imports_no_private_module_of_another():
    offences = [
        f"{module} imports {name}"
        for module, imports in import_graph().items()
        for name in imports
        if name.startswith("sklearn_sglove.")
        and any(is_private(step) for step in name.split(".")[2:])
        and name.split(".")[:2] != module.split(".")[:2]
    ]
    assert sorted(offences) == []


def is_private(name):
    return name.startswith("_") and not name.endswith("__")


def names_in(path):
    """Yield the attributes that a file uses, and the full names of what it imports."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) != "self":
            yield node.attr
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_examples_use_only_public_names(surface):
    ours = {
        word
        for path in PACKAGE.rglob("*.py")
        for word in re.findall(r"(?:def |class |self\.)(_\w+)", path.read_text(encoding="utf-8"))
    } | {path.stem for path in PACKAGE.rglob("_*")}
    # The script that trains the scorer is a part of it, and no example to follow.
    folder = Path(__file__).parents[1] / "examples"
    examples = [path for path in folder.rglob("*.py") if path.parent.name != "scorer"]
    assert examples
    offences = {
        f"{path.name} uses {name}"
        for path in examples
        for name in names_in(path)
        if (name in ours and is_private(name))
        or (name.startswith("sklearn_sglove.") and name not in surface)
    }
    assert sorted(offences) == []


def test_private_scikit_learn_modules_are_imported_in_one_place():
    users = {
        module
        for module, imports in import_graph().items()
        if any(name.startswith("sklearn.") and "._" in name for name in imports)
    }
    assert users == {"sklearn_sglove._sklearn"}


def modules_after(code):
    program = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    return set(subprocess.check_output([sys.executable, "-c", program], text=True).split())


@pytest.mark.parametrize(
    ("code", "unneeded"),
    [
        ("import sklearn_sglove", {"numpy"}),
        ("from sklearn_sglove._cli import main; main(['--help'])", {"numpy"}),
        (
            "from sklearn_sglove import SimplerGloVe",
            {"sklearn_sglove.linking", "sklearn_sglove.io"},
        ),
    ],
)
def test_only_what_is_needed_is_imported(code, unneeded):
    assert not modules_after(code) & unneeded


def test_no_optional_dependency_is_imported_with_the_package():
    loaded = modules_after("from sklearn_sglove import *")
    assert "sklearn_sglove.plot" in loaded
    assert not loaded & {"matplotlib", "gensim", "distributed", "polars"}


def test_rows_are_read_with_no_frame_library_installed():
    # scikit-learn imports pandas wherever it can, and pandas imports pyarrow.
    program = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None)\n"
        "from sklearn_sglove._tables import Table, factorize\n"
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
