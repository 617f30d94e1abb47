import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


def pytest_runtest_setup(item):
    if item.get_closest_marker("needs_r") and not shutil.which("Rscript"):
        pytest.skip("R is not installed")


@pytest.fixture(scope="session")
def r_library(tmp_path_factory):
    library, source = tmp_path_factory.mktemp("library"), Path(__file__).parent.parent / "rbridge"
    subprocess.run(["R", "CMD", "INSTALL", "-l", library, source], check=True, capture_output=True)
    return str(library)
