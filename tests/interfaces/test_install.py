"""The project as a newcomer gets it: built, installed elsewhere, and run outside the checkout."""

import doctest
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import attenpca as ap

ROOT = Path(__file__).parents[2]


def run(folder, *command, **environment):
    variables = {name: value for name, value in (os.environ | environment).items() if value}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree, uncommitted changes included."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("attenpca", "rbridge"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@attenpca.invalid")
    for command in (("init",), ("add", "."), ("commit", "-m", "Snapshot")):
        run(folder, *git, *command)
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_python_installs(repository, tmp_path, source):
    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(repository, sys.executable, "-m", "build", "--outdir", str(tmp_path))
        (target,) = map(str, tmp_path.glob("*.whl"))
    run(tmp_path, sys.executable, "-m", "pip", "install", "--no-deps", "--target", "site", target)
    code = "import attenpca as ap; x = ap.simulate.spiked(30, 9).x"
    code += "; print(ap.__file__, ap.fit_projector(x, 2))"
    if shutil.which("Rscript"):
        code += "; ap.rbridge.run('fit_projector(USArrests, 2, scale = TRUE)')"
    output = run(tmp_path, sys.executable, "-c", code, PYTHONPATH=str(tmp_path / "site"))
    assert output.startswith(str(tmp_path / "site")) and "21 candidates" in output
    assert "62.0%" in output or not shutil.which("Rscript")


@pytest.mark.needs_r
def test_r_installs_from_git_and_sets_up_its_own_python(repository, tmp_path):
    places = {"R_LIBS": str(tmp_path), "WORKON_HOME": str(tmp_path / "envs")}
    places |= {"RETICULATE_PYTHON": "", "VIRTUAL_ENV": ""}
    install = "remotes::install_git(commandArgs(TRUE), subdir = 'rbridge', dependencies = FALSE)"
    run(tmp_path, "Rscript", "-e", install, repository.as_uri(), **places)
    run(
        tmp_path,
        "Rscript",
        "-e",
        "attenpca::install_attenpca(commandArgs(TRUE))",
        sys.executable,
        **places,
    )
    example = re.search(r"```r\n(library.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    (tmp_path / "example.R").write_text(example + "cat(reticulate::py_exe())")
    output = run(tmp_path, "Rscript", "example.R", **places)
    assert "Proportion of Variance" in output and str(tmp_path / "envs") in output


@pytest.mark.needs_r
@pytest.mark.parametrize("source", ["checkout", "zip"])
def test_r_installs_without_symbolic_links(repository, tmp_path, source):
    if source == "zip":
        run(
            repository,
            "git",
            "archive",
            "--prefix=attenpca/",
            "-o",
            str(tmp_path / "attenpca.zip"),
            "HEAD",
        )
        install = "remotes::install_local('attenpca.zip', subdir = 'rbridge', dependencies = FALSE)"
        run(tmp_path, "Rscript", "-e", install, R_LIBS=str(tmp_path))
    else:
        run(tmp_path, "git", "clone", "-c", "core.symlinks=false", str(repository), "checkout")
        run(tmp_path, "R", "CMD", "INSTALL", "-l", ".", "checkout/rbridge")
    code = "attenpca::fit_projector(USArrests, 2, scale = TRUE)"
    assert "62.0%" in run(
        tmp_path, "Rscript", "-e", code, R_LIBS=str(tmp_path), RETICULATE_PYTHON=sys.executable
    )


def test_the_readmes_python_example(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    assert "attenpca fit" in run(tmp_path, sys.executable, "-c", example)


@pytest.mark.parametrize("name", ["demo", "quick_start", "wide_groups"])
def test_python_vignettes(tmp_path, name):
    assert "chosen from" in run(tmp_path, sys.executable, str(ROOT / "vignettes" / f"{name}.py"))


def modules():
    names = [found.name for found in pkgutil.walk_packages(ap.__path__, "attenpca.")]
    return [import_module(name) for name in names if name != "attenpca.rbridge"]


def test_docstring_examples():
    outcomes = [doctest.testmod(module) for module in modules()]
    assert sum(o.attempted for o in outcomes) > 10 and not any(o.failed for o in outcomes)


def test_imports_go_one_way():
    layers = ["runtime", "linalg", "data", "results", "gaps", "covariance", "selection"]
    layers += ["estimators", "theory", "inference"]
    for index, layer in enumerate(layers):
        files = list((ROOT / "attenpca" / layer).glob("*.py"))
        imported = {
            name for file in files for name in re.findall(r"from \.\.(\w*)", file.read_text())
        }
        assert files and imported <= set(layers[:index]), layer
