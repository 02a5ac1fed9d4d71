"""`make demo`, on a photo of the user's own."""

import pytest
from PIL import Image
from support.tensors import noise

from examples import demo


@pytest.mark.slow
def test_the_demo_shows_its_four_parts_and_writes_the_photo(tmp_path, capsys):
    Image.fromarray(noise((40, 60, 3), "uint8")).save(tmp_path / "in.png")
    demo.main(tmp_path / "in.png", tmp_path / "out.png")
    printed = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "tir.reads([x[i0_1, i1_1, i2_1 // 2, i3_1 // 2]])" in printed
    assert "as written 3600 KiB, each pixel computed 1.0 times" in printed
    assert "and rolling_buffer 20 KiB, each pixel computed 1.0 times" in printed
    assert "TVM T.reads(doubled[v_i0, v_i1, 0:60, 0:60])" in printed
    assert "Aliquot T.reads(doubled[v_i0, v_i1, v_i2 * 2 // 3, v_i3 * 2 // 3])" in printed
    assert "So compute_at shrinks the producer from [1, 3, 60, 60] to [1, 1, 1, 60]." in printed
    assert any(line.startswith('Aliquot, like="pillow"') and line.endswith("x Pillow's bytes") for line in printed)
    with Image.open(tmp_path / "out.png") as written:
        assert written.size == (24, 16)
