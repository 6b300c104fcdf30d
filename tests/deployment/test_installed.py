"""prowess installed outside its checkout, in an environment that borrows only its libraries."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def call(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "PYSPARK_PYTHON")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is not a git checkout")
    call("git", "clone", CHECKOUT, folder := tmp_path_factory.mktemp("clone"))
    return folder


def install(requirement, folder):
    """The files that the new environment's packages consist of."""
    venv.create(folder, symlinks=True)
    [packages] = folder.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    call(
        folder / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "-I",
        requirement,
    )
    found = (path for name in ("pipeline", "training") for path in (packages / name).rglob("*") if path.is_file())
    return {str(path.relative_to(packages)) for path in found}


def test_a_wheel_and_a_git_url_install_every_file_and_the_demo_runs_to_its_report(clone, tmp_path):
    tracked = call("git", "ls-files", "pipeline", "training", "sql", "dags", cwd=clone).split()
    expected = {f"pipeline/{name}" if name.startswith(("sql/", "dags/")) else name for name in tracked}
    assert install(f"git+{clone.as_uri()}", tmp_path / "from-git") == expected
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, clone)
    assert install(next(tmp_path.glob("*.whl")), tmp_path / "from-wheel") == expected

    shutil.rmtree(clone)
    if (java := Path(sys.prefix, "java")).exists():
        (tmp_path / "from-wheel/java").symlink_to(java)
    output = call(tmp_path / "from-wheel/bin/prowess", "demo", cwd=tmp_path)
    assert "h-ATT-BiRNN" in output
    assert str(report := tmp_path / "prowess-demo/reports/report.html") in output
    assert report.stat().st_size > 100_000
