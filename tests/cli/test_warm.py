"""`aliquot warm`: a later process that is given the cache compiles nothing."""

import json

import pytest
from support.processes import run_python
from support.processors import QUICK

from aliquot.cli import main
from aliquot.codegen.llvm_targets import host_target
from aliquot.target import BASELINES


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "steps.py").write_text("import aliquot as aq\nscaled = aq.jit(lambda x, gain: x[::-1] * gain)\n")
    return tmp_path


def warm(*arguments):
    return run_python(f"from aliquot.cli import main; raise SystemExit(main(['warm', *{arguments}]))")


@pytest.mark.slow
def test_a_config_is_warmed_for_every_mode_and_form(folder):
    config = {"image_processor_type": "ViTImageProcessor", "size": 16, "do_convert_rgb": True, **QUICK}
    (folder / "config.json").write_text(json.dumps(config))
    assert "is warm" in warm("config.json")
    script = """
        import numpy as np, aliquot as aq
        from PIL import Image
        processor = aq.ImageProcessor.from_pretrained("config.json")
        for size in [(7, 900), (16, 16), (2500, 2000)]:
            processor([Image.new(mode, size) for mode in ("RGB", "RGBA", "L", "P", "CMYK")])
            processor([np.zeros((3, *size), "u1"), np.zeros((*size, 3), "u1"), np.zeros((*size, 3), "u1")[..., ::-1]])
        print(aq.cache_info().compiles)
    """
    assert run_python(script) == "0"


def test_a_function_is_warmed_for_another_target():
    target = BASELINES[host_target().architecture].name
    printed = warm("steps:scaled", "--input", "float32[H,W]", "--input", "0.5", "--target", target)
    assert f"ALIQUOT_TARGET={target}" in printed
    script = """
        import numpy as np, aliquot as aq, steps
        print(steps.scaled(np.ones((77, 5), "f4"), 3.0).sum(), aq.cache_info().compiles)
    """
    assert run_python(script, ALIQUOT_TARGET=target) == "1155.0 0"


@pytest.mark.slow
def test_the_target_need_not_run_here():
    target = {"x86_64": "sapphirerapids", "aarch64": "neoverse-v2"}[host_target().architecture]
    arguments = "steps:scaled", "--input", "float32[N]", "--input", "0.5", "--target", target
    assert [": 0 compiled" in warm(*arguments) for _ in range(2)] == [False, True]


def test_mistakes_are_named(folder, monkeypatch, capsys):
    other = "aarch64" if host_target().architecture == "x86_64" else "x86-64"
    assert main(["warm", "steps:scaled", "--target", other]) == 2
    assert "one architecture" in capsys.readouterr().err
    assert main(["warm", "math:sqrt"]) == 2
    assert "--input" in capsys.readouterr().err
    assert main(["warm", "math:pi"]) == 2
    assert "got float" in capsys.readouterr().err
    monkeypatch.setenv("ALIQUOT_CACHE_DIR", str(folder / "steps.py" / "cache"))
    assert main(["warm", "steps:scaled", "--input", "int8[4]", "--input", "2"]) == 1
    assert "ALIQUOT_CACHE_DIR" in capsys.readouterr().err
