import numpy as np

from aliquot import te
from aliquot.ir.interpreter import interpret
from aliquot.resample.running_sum import running_sum


def test_it_equals_adding_step_by_step_to_the_last_bit():
    start, step, count = te.var("start", "float64"), te.var("step", "float64"), te.var("count")
    sums = te.compute((count,), running_sum(start, step, count, "sum"), "sums")
    func = te.create_prim_func([sums, start, step])
    rng = np.random.default_rng(0)
    for _ in range(300):
        length = int(rng.choice([1, 2, 3, 100, 5000]))
        # Steps of a few bits beside a last one make the additions tie; a far start rounds most of the step away.
        stride = float(
            rng.choice([rng.integers(1, 999) / rng.integers(1, 999), 1 + 2.0 ** -rng.integers(38, 53), 1e-9])
        )
        first = stride / 2 + float(
            rng.choice([0, 0, rng.uniform(0, 9), 2.0 ** rng.integers(30) - 3 * min(stride, 0.3)])
        )
        expected = np.cumsum([first] + [stride] * (length - 1))
        np.testing.assert_array_equal(interpret(func, start=first, step=stride, count=length), expected)
