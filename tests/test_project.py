import ast
import doctest
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import symverify as sv

ROOT = Path(__file__).parent.parent
LAYERS = """
    limits errors verdicts forms guard report_data utils syntax algebra extraction symbols grading checker comat risk
    render tables pipeline problems metrics evaluation rewards tools math_verify harnesses inference metamath programs
    cli __main__
""".split()
"""Each layer may import only from those before it."""
LAYERS_BY_LIBRARY = {
    "dspy": {"programs", "cli"},
    "torch": {"inference", "metamath"},
    "transformers": {"inference", "metamath"},
}


def get_module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(("symverify",) * (parts[0] == "programs") + parts)


MODULE_PATHS = {
    get_module_name(path).removesuffix(".__init__"): path
    for directory in ("symverify", "programs")
    for path in (ROOT / directory).rglob("*.py")
}


def iter_imports(path):
    """Yield the absolute name of everything that `path` imports, inside functions and for type checking too."""
    package = get_module_name(path).rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_module_belongs_to_a_layer():
    assert {name.split(".")[1] for name in MODULE_PATHS if "." in name} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    allowed_layers = {*LAYERS[: LAYERS.index(layer) + 1], "__version__"}
    for name, path in MODULE_PATHS.items():
        if name.split(".")[1:2] == [layer]:
            imports = [imported_name.split(".") for imported_name in iter_imports(path)]
            assert {parts[1] for parts in imports if parts[0] == "symverify"} <= allowed_layers, path
            assert all(layer in LAYERS_BY_LIBRARY.get(parts[0], {layer}) for parts in imports), path


def test_modules_have_no_import_cycle():
    dependencies = {
        name: {target if target in MODULE_PATHS else target.rpartition(".")[0] for target in iter_imports(path)}
        - {name}
        for name, path in MODULE_PATHS.items()
    }
    assert "symverify.syntax.nodes" in dependencies["symverify.syntax.parser"]
    TopologicalSorter(dependencies).prepare()


def test_ordinary_calls_import_no_heavy_library():
    script = "import sys, symverify; symverify.verify('2x = 4, x = 2', gold=2); print({'sympy', 'z3'} & {*sys.modules})"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("page", ["README.md", *(f"docs/{name}.md" for name in ("api", "grading", "risk", "comat"))])
def test_the_examples_in_the_docs(page):
    text = (ROOT / page).read_text("utf-8").replace("```", "")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {"sv": sv}, page, page, 0))
    assert (result.failed, bool(result.attempted)) == (0, True)


def test_every_code_is_documented():
    catalogue = (ROOT / "docs/codes.md").read_text("utf-8")
    assert [code for code in sv.Code if f"`{code}`" not in catalogue] == []


def test_every_link_in_the_docs_leads_somewhere():
    def list_anchors(path):
        headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken_links = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in list_anchors(target)):
                broken_links.append((page.name, file, anchor))
    assert broken_links == []
