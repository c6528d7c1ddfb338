"""Imports point down the layers, also those that are made at run time."""

import ast
import re
import subprocess
import sys

from support import ROOT

SOURCE = ROOT / "vidcheck"
LAYERS = [
    "child",
    "system errors options",
    "results",
    "sources media",
    "loaders",
    "checks.traits",
    "checks.compare",
    "checks.video checks.episodes checks.frame_folders checks.together checks.watched checks.__init__",
    "run",
    "curation",
    "reports",
    "commands",
    "cli pytest_plugin __main__ __init__",
]
HEIGHT = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
# At the top a name that is put together at run time can only point down, and `child` sees no other package.
MAY_IMPORT_BY_NAME = ("cli", "__init__", "child")


def unit_of(parts):
    """What has a layer: a package, or a part of `checks`, which spans several."""
    return ".".join(parts[:2]) if parts[0] == "checks" else parts[0]


def modules_named(tree):
    """In an import at any depth, or in a string, as for `python -c`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ("." * node.level + f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(r"\bvidcheck\.(?:checks\.)?\w+(?=[.:]\w)", node.value)


def breaches(package, source):
    tree = ast.parse(source)
    for module in modules_named(tree):
        top, *below = module.split(".")
        inner = unit_of(below or [""])
        if top == "vidcheck" and (package == "child" or HEIGHT.get(inner, 0) > HEIGHT[package]):
            yield module
        elif not top and package != "child":
            yield f"{module}, which is relative"
    called = (ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call))
    if package not in MAY_IMPORT_BY_NAME:
        yield from (name for name in called if name.endswith(("import_module", "__import__")))


def test_imports_point_down():
    for path in SOURCE.rglob("*.py"):
        package = unit_of(path.relative_to(SOURCE).with_suffix("").parts)
        assert list(breaches(package, path.read_text())) == [], path


def test_a_hidden_import_is_seen():
    sources = [
        "def f():\n from vidcheck import commands",
        "run('vidcheck.commands.fix.mending:mend')",
        "import_module(name)",
    ]
    assert all(list(breaches("run", source)) for source in sources)


def test_each_part_of_checks_has_its_own_layer():
    assert list(breaches("checks.video", "from vidcheck.checks.compare import pixels")) == []
    assert list(breaches("checks.traits", "from vidcheck.checks.compare import pixels"))


def test_the_child_needs_only_numpy_to_start():
    for path in (SOURCE / "child").rglob("*.py"):
        at_the_top = [
            node for node in ast.parse(path.read_text()).body if isinstance(node, ast.Import | ast.ImportFrom)
        ]
        tops = {module.partition(".")[0] for node in at_the_top for module in modules_named(node)}
        assert tops <= {"", "numpy", *sys.stdlib_module_names}, path


def test_only_the_workers_load_a_decoder():
    script = "import sys, vidcheck.cli.check, vidcheck.cli.report; print('av' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
