import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[1]

PROGRAM = """
import numpy as np, shutil
import aliquot as aq
from aliquot import te, topi

assert not any(map(shutil.which, ["cc", "gcc", "clang", "as", "ld"]))
x = te.placeholder([1, 8, 64, 64], "int8", "x")
array = np.random.default_rng(0).integers(-128, 128, x.shape, np.int8)
result = aq.build(te.create_prim_func([x, topi.nn.upsampling(x, 2, 2)]))(array)
assert (result == array.repeat(2, 2).repeat(2, 3)).all()
assert (aq.resize(np.full((30, 40, 3), 200, np.uint8), (7, 9), "bicubic") == 200).all()
print(aq.__file__, aq.__version__)
"""


def run(*arguments, **options):
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_wheel_installed_elsewhere_runs_with_no_c_compiler(tmp_path):
    project, installed = tmp_path / "project", tmp_path / "installed"
    shutil.copytree(ROOT / "src", project / "src", ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, project)
    run("-m", "build", "--wheel", "--no-isolation", project)
    (wheel,) = (project / "dist").glob("*-py3-none-any.whl")
    run("-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", installed, wheel)
    shutil.rmtree(project)
    assert (installed / "aliquot/py.typed").exists()

    # -S skips the hook of the editable install, so nothing that the wheel lacks can be found in the source tree.
    paths = ":".join([str(installed), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")])
    environment = {"PATH": str(tmp_path), "HOME": str(tmp_path / "home"), "PYTHONPATH": paths}
    location, version = run("-S", "-c", PROGRAM, env=environment, cwd=tmp_path).split()
    assert Path(location).is_relative_to(installed)
    assert wheel.name.startswith(f"aliquot-{version}-")
    assert list((tmp_path / "home").rglob("aliquot/*.kernel"))
