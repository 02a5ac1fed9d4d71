"""A processor travels as its settings. tests/peers sends it to a DataLoader's workers and a Dask cluster."""

import pickle

from support.processors import QUICK, assert_same_inputs, noise, ours

IMAGES = [noise(20 + n, 50 - 2 * n, 3) for n in range(12)]
PROCESSOR = ours("Detr", size=16, max_size=30, **QUICK)


def test_a_processor_and_its_result_pickle_small():
    payload = pickle.dumps(PROCESSOR)
    inputs = pickle.loads(pickle.dumps(pickle.loads(payload)(IMAGES)))

    assert len(payload) < 1000
    assert_same_inputs(inputs, PROCESSOR(IMAGES))
    assert inputs.pixel_mask is inputs["pixel_mask"]
