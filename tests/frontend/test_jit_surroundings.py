"""What a jitted function reads besides its arguments: when that changes, when it is random, and when it is gone."""

import collections
import dataclasses
import functools
import gc
import logging
import random
import types
import weakref

import numpy as np
import pytest
from support.jitting import interpreting  # noqa: F401

import aliquot as aq
from aliquot.errors import RecompileWarning

pytestmark = [pytest.mark.usefixtures("interpreting"), pytest.mark.filterwarnings("error")]

GAIN = 1


def global_gain():
    return GAIN


class Scaler:
    def __init__(self):
        self.gain, self.options = 1, {"gain": 1, "owner": self}

    @aq.jit
    def apply(self, x):
        return x * self.gain * self.options["owner"].option

    @property
    def option(self):
        return self.options.get("gain")

    def __call__(self, x):
        return x * self.option


class Backed(dict):
    def __missing__(self, key):
        return self.get("default", 1)


class Parent:
    gain = 1

    def __call__(self, x):
        return x * self.gain


class Child(Parent):
    def __call__(self, x):
        return super().__call__(x) + 0


@dataclasses.dataclass(slots=True)
class Slotted:
    gain: int = 1


def changing(how, monkeypatch):
    """A jitted function that multiplies by 1, and what makes that 3."""
    scaler, slotted, gain, settings = Scaler(), Slotted(), 1, types.ModuleType("settings")
    table, gains, extra, settings.gain = np.ones(1), [1], {}, 1

    queue, flags, child, nested = collections.deque([1]), {"quiet"}, Child(), {"a": {"gain": 1}}

    backed, box = Backed(), types.SimpleNamespace(size=1)

    def size_of(x):
        return x.size

    def make_loud():
        nested["a"]["loud"] = True

    def rebind():
        nonlocal gain
        gain = 3

    def set_global():
        monkeypatch.setitem(globals(), "GAIN", 3)

    inner = aq.jit(lambda x: x * global_gain())
    return {
        "self.gain": (scaler.apply, lambda: setattr(scaler, "gain", 3)),
        "self.options['gain']": (aq.jit(scaler), lambda: scaler.options.update(gain=3)),
        "GAIN": (aq.jit(lambda x: inner(x)), set_global),
        "gain": (aq.jit(lambda x: x * gain), rebind),
        "settings.gain": (aq.jit(lambda x: x * settings.gain), lambda: setattr(settings, "gain", 3)),
        "by.gain": (
            aq.jit(functools.partial(lambda x, by: x * by.gain, by=slotted)),
            lambda: setattr(slotted, "gain", 3),
        ),
        "table": (aq.jit(lambda x: x * table), lambda: table.fill(3)),
        "gains[0]": (aq.jit(lambda x: x * gains[0]), lambda: gains.__setitem__(0, 3)),
        "backed": (aq.jit(lambda x: x * backed["gain"]), lambda: backed.update(default=3)),
        "box.size": (aq.jit(lambda x: x * size_of(box)), lambda: setattr(box, "size", 3)),
        "queue": (aq.jit(lambda x: x * queue[-1]), lambda: queue.append(3)),
        "flags": (aq.jit(lambda x: x * (3 if "loud" in flags else 1)), lambda: flags.add("loud")),
        "child.gain": (aq.jit(lambda x: child(x)), lambda: setattr(child, "gain", 3)),
        "nested['a']['gain']": (aq.jit(lambda x: x * nested["a"]["gain"]), lambda: nested["a"].update(gain=3)),
        "extra['loud']": (aq.jit(lambda x: x * (1 + 2 * ("loud" in extra))), lambda: extra.update(loud=None)),
        "nested['a']": (aq.jit(lambda x: x * nested["a"]["gain"] * (2 * len(nested["a"]) - 1)), make_loud),
        "extra": (aq.jit(lambda x: x * extra.get("ga" + "in"[: gain + 1], 1)), lambda: extra.update(gain=3)),
        "extra['gain']": (aq.jit(lambda x: x * extra.get("gain", 1)), lambda: extra.update(gain=3)),
    }[how]


@pytest.mark.parametrize(
    "name",
    [
        *("self.gain", "self.options['gain']", "GAIN", "gain", "settings.gain", "by.gain", "table", "gains[0]"),
        *("extra", "extra['gain']", "nested['a']", "nested['a']['gain']", "extra['loud']"),
        *("queue", "flags", "child.gain", "backed", "box.size"),
    ],
)
def test_a_change_is_seen_by_the_next_call(name, monkeypatch):
    function, change = changing(name, monkeypatch)
    assert function(np.ones(2))[0] == 1
    change()

    with pytest.warns(RecompileWarning) as caught:
        assert [function(np.ones(n))[0] for n in (2, 4, 2, 9)] == [3, 3, 3, 3]

    assert [(each.filename, f"`{name}` has changed" in str(each.message)) for each in caught] == [(__file__, True)]


def test_a_change_inside_a_large_array_never_gives_a_mix_of_old_and_new():
    table = np.ones(1000)
    function = aq.jit(lambda x: x * table[0])
    function(np.ones(2))
    table[0] = 3

    with pytest.warns(RecompileWarning, match="`table` has changed"):
        assert [function(x)[0] for x in (np.ones(2, np.float32), np.ones(2), np.ones(9))] == [3, 3, 3]


def test_what_leaves_the_results_alone_causes_no_trace_and_no_warning():
    @dataclasses.dataclass(frozen=True)
    class Offset:
        value: int

    class Model:
        table, calls, unread, gain, log = None, 0, 0, 1.5, logging.getLogger("model")

        @aq.jit
        def apply(self, x, offset):
            self.calls += 1
            seen.append(x.ndim)
            self.log.debug("tracing")
            if self.table is None:
                self.table = np.random.default_rng(0).random(1)
            return x * self.table * self.gain + offset.value

    first, second, seen = Model(), Model(), []
    for length in (2, 3, 4, 2):
        for model in (first, second):
            model.apply(np.ones(length), Offset(1))
            model.gain, model.unread, model.table = float("1.5"), length, model.table.copy()
            np.random.random()

    assert first.calls <= 2 and len(seen) <= 4


def test_what_changes_beside_the_values_that_are_read_causes_no_trace():
    class Augment:
        def __init__(self):
            self.config, self.gain, self.frame, self.shape = {"bias": 1, "step": 0, "traces": 0}, 0, 0, None

        def __call__(self, x):
            self.frame = self.frame + 1
            self.gain, self.shape = random.random(), x.shape
            self.config |= {"step": self.frame, str(self.frame): None}
            return self.apply(x, self.gain)

        @aq.jit
        def apply(self, x, gain):
            self.config["traces"] += 1
            logging.getLogger("augment").debug("frame %d", self.frame)
            if len(x.shape) != 1:
                raise ValueError(f"frame {self.frame} has the shape {x.shape}")
            return x * gain + self.config["bias"] + self.config.get("offset", 0)

    augment = Augment()
    for length in (2, 2, 3, 4, 5, 2):
        assert augment(np.ones(length))[0] == augment.gain + 1

    assert augment.config["traces"] <= 2


def test_a_shape_in_a_message_stays_symbolic(capsys, caplog):
    @aq.jit
    def double(x):
        print(f"got {x.shape[0]:d}", x.shape)
        logging.getLogger("double").warning("got %s", x.shape)
        return x * 2

    assert [len(double(np.ones(n))) for n in (2, 3, 4, 5)] == [2, 3, 4, 5]

    assert capsys.readouterr().out.splitlines() in (["got 2 (2,)", "got 3 (3,)"], ["got 2 (2,)"])
    assert caplog.messages[0] == "got (2,)"


def importing_random(x, seed=None):
    import random as numbers

    return x + numbers.random() + getattr(seed, "seed", 0) * 0


def test_random_numbers_are_noticed_after_a_late_import_and_beside_another_seed():
    with pytest.warns(UserWarning, match="drawn from `random`"):
        aq.jit(importing_random)(np.ones(2))


SHARED = np.random.default_rng(0)
DRAWING = {
    "`rng`": lambda x, rng: x + rng.normal(size=4),
    "`SHARED`": lambda x, _: x + SHARED.random(),
    "`np.random`": lambda x, _: x + np.random.rand(4),
    "`random`": lambda x, _: x[::-1] if random.random() < 0.5 else x,
    "a generator with no seed": lambda x, _: x + np.random.default_rng().random(),
}


@pytest.mark.parametrize("source", DRAWING)
def test_drawing_random_numbers_warns_once(source):
    function, rng = aq.jit(DRAWING[source]), np.random.default_rng(0)

    with pytest.warns(UserWarning, match=f"drawn from {source}, at .*repeat them; draw them outside") as caught:
        for dtype in ("float32", "float32", "float64"):
            function(np.ones(4, dtype), rng)
            rng.random()

    (warning,) = caught
    assert f"{__file__}:{DRAWING[source].__code__.co_firstlineno} (`" in str(warning.message)


def test_state_that_the_function_keeps_warns():
    class Counter:
        step, previous = 0, 0

        @aq.jit
        def stamped(self, x):
            self.step += 1
            return x + self.step

        @aq.jit
        def difference(self, x):
            result = x - self.previous
            self.previous = x
            return result

    for name, method in (("step", Counter().stamped), ("previous", Counter().difference)):
        with pytest.warns(UserWarning, match=f"`self.{name}`, which is read at .* updated only when .* traced"):
            method(np.ones(2))


def test_the_objects_of_a_jitted_method_are_freed_with_their_programs():
    scalers = [Scaler() for _ in range(60)]
    for scaler in scalers:
        scaler.apply(np.ones(2))
    references = [weakref.ref(each) for each in scalers]
    references.append(weakref.ref(Scaler.apply._plan_with_kernel((scaler, np.ones(2)), {}).program))

    del scalers, scaler
    gc.collect()

    assert [each() for each in references] == [None] * 61
