"""Each kind of case is a function of a seed. It prints what it tries, and raises or crashes on a fault."""

import contextlib
import math
import os
import random
from unittest import mock

import numpy as np
from arith import test_index_soundness, test_value_soundness
from support.avx512 import avx512_anywhere
from support.fenced_scratch import fenced_scratch
from support.fences import fenced
from support.machines import AVX512, ICE_LAKE, RUNNABLE
from support.other_choices import other_choices
from support.passes import check_every_step, first_wrong_step, steps_of, work_of
from support.random_pipelines import random_pipeline
from support.random_programs import RandomNetwork, RandomProgram
from support.random_schedules import Pipeline, Scheduler
from support.tensors import as_list, assert_same, like, noise

import aliquot as aq
from aliquot import te
from aliquot.frontend.resize import arrays as resize_module
from aliquot.ir.interpreter import interpret
from aliquot.ir.sizes import concrete_shape, solve_sizes
from aliquot.ir.visit import outputs_of
from aliquot.runtime import layouts, threads
from aliquot.runtime.memo import Memo
from aliquot.target import GENERIC_TARGETS
from fuzz.random_images import DTYPES, RandomImagePipeline, random_options, random_placement, random_sides
from fuzz.random_warps import RandomWarp

_MOST_ELEMENTS = 1_500_000
"""In one stage. The interpreter would spend the run on larger ones."""
_MOST_STEPPED_WORK = 100_000
"""A case this small is also interpreted after each step, for any target."""
_ALL_TARGETS = [*GENERIC_TARGETS, ICE_LAKE]


def expressions(seed):
    test_index_soundness.test_simplifying_keeps_the_value_and_the_range_holds_it(seed)
    test_index_soundness.test_intervals_and_static_bounds_hold_every_value(seed)
    test_value_soundness.test_ranges_hold_every_value_and_simplifying_keeps_every_bit(seed)


def program(seed):
    _check_tensors(RandomProgram(seed), seed, by_hand=seed % 4 == 0)


def network(seed):
    _check_tensors(RandomNetwork(seed), seed, by_hand=seed % 4 == 0)


def images(seed):
    _check_tensors(RandomImagePipeline(seed), seed, by_hand=seed % 5 == 0)


def warp(seed):
    _check_tensors(RandomWarp(seed), seed, by_hand=False)


def stages(seed):
    case = Pipeline(seed)
    _check_function(case.func, case.inputs, case.sizes, seed, by_hand=seed % 3 != 0)


def pipeline(seed):
    case = random_pipeline(seed)
    print(case.source)
    jitted = aq.jit(case.load())
    for (x,) in case.calls[: 1 + seed % 2]:  # The second call makes the sizes symbolic.
        if isinstance(func := _refusal_or(lambda: jitted.prim_func(x)), type):  # noqa: B023
            return
    sizes = solve_sizes(func, {func.params[0]: x.shape}, {})
    _check_function(func, [x], {var.name: n for var, n in sizes.items()}, seed, by_hand=False)


def resize(seed):
    """`resize` on arrays, whose kernel is symbolic, against the interpreter on constant sizes."""
    chance = random.Random(seed)
    target, arrangement = _setting(chance)
    options = random_options(chance) | {"layout": chance.choice(["HWC", "HWC", "HW", "CHW"])}
    dtype, channels = chance.choice(DTYPES), 4 if "alpha" in options else chance.choice([1, 2, 3, 3, 3, 4, 6])
    kind = chance.choice(["size"] * 3 + ["box", "scale"])
    with (
        fenced_scratch(arrangement) as heap,
        _strategies(chance),
        mock.patch.dict(os.environ, {} if target == "native" else {"ALIQUOT_TARGET": target}),
        mock.patch.multiple(resize_module, _kernels={}, _plans=Memo()),
    ):
        for _ in range(4):
            sides = random_sides(chance)
            lengths = {"H": sides[0], "W": sides[1], "C": channels}
            x = noise([lengths[letter] for letter in options["layout"]], dtype, seed)
            arguments = options | random_placement(chance, kind, sides)
            print(f"resize({dtype}{list(x.shape)}, **{arguments})")
            try:
                func = te.create_prim_func([source := like(x), aq.resize(source, **arguments)])
                expected = interpret(func, x)
            except aq.AliquotError:
                continue
            with mock.patch.object(resize_module, "_run", wraps=resize_module._run) as run:
                aq.resize(x, **arguments)
            kernel, *_, scalars = run.call_args.args
            sizes = kernel._signature.bind([x, expected], scalars).values
            with _blaming_a_step(kernel._func, target, expected, [x], {var.name: n for var, n in sizes.items()}):
                _check_call(
                    lambda x, out, given=arguments: aq.resize(x, out=out, **given), heap, [x], [expected], chance
                )


KINDS = {kind.__name__: kind for kind in (expressions, program, network, images, stages, pipeline, resize, warp)}


def _setting(chance):
    target, arrangement = chance.choice([*RUNNABLE, *AVX512]), chance.choice(["apart", "apart", "together", "plain"])
    print(f"Target {target}, scratch buffers {arrangement}")
    return target, arrangement


@contextlib.contextmanager
def _strategies(chance):
    """Those that small arrays would not get: other candidates than the cheapest, and inputs read in any order."""
    is_overruled, is_in_place = chance.random() < 0.6, chance.random() < 0.3
    print(f"Other candidates: {is_overruled}; any order in place: {is_in_place}")
    with (
        avx512_anywhere(),
        other_choices(chance.random()) if is_overruled else contextlib.nullcontext(),
        mock.patch.object(layouts, "LEAST_BYTES", 1 if is_in_place else layouts.LEAST_BYTES),
    ):
        yield


def _check_tensors(case, seed, *, by_hand):
    _check_function(te.create_prim_func(case.tensors), case.inputs, case.sizes, seed, by_hand=by_hand)


def _check_function(func, inputs, sizes, seed, *, by_hand):
    """At the given sizes and, if they are symbolic, at others."""
    chance = random.Random(f"calls {seed}")
    target, arrangement = _setting(chance)
    print(func)
    source = Scheduler(func, seed).sch if by_hand else func
    print(source.trace if by_hand else "Scheduled automatically")
    outputs, kernel = outputs_of(func), None
    values = {var: sizes[var.name] for var in func.scalars}
    with fenced_scratch(arrangement) as heap, _strategies(chance):
        for attempt in range(4 if values else 1):
            if attempt:
                values = {var: _other_length(chance, sizes[var.name]) for var in values}
            named = {var.name: value for var, value in values.items()}
            print("Sizes", named)
            try:
                shapes = {buffer: concrete_shape(buffer, values) for buffer in (*func.params, *func.buffers)}
            except aq.AliquotError:
                continue
            if max(map(math.prod, shapes.values())) > _MOST_ELEMENTS:
                continue
            read = [param for param in func.params if param not in outputs]
            arrays = [np.resize(array, shapes[param]) for array, param in zip(inputs, read, strict=True)]
            expected = _refusal_or(lambda: interpret(func, *arrays, **named))  # noqa: B023
            kernel = kernel or _refusal_or(lambda: aq.build(source, target))
            if isinstance(expected, type):
                refusal = kernel if isinstance(kernel, type) else _refusal_or(lambda: kernel(*arrays, **named))  # noqa: B023
                assert refusal is expected, f"only the interpreter raised {expected}"
            else:
                assert not isinstance(kernel, type), f"only build raised {kernel}"
                with _blaming_a_step(source, target, expected, arrays, named):
                    _check_call(kernel, heap, arrays, as_list(expected), chance, **named)
                if not attempt and work_of(func, **named) <= _MOST_STEPPED_WORK:
                    other = chance.choice(_ALL_TARGETS)
                    print("Each step, for", other)
                    check_every_step(source, other, *arrays, **named)


@contextlib.contextmanager
def _blaming_a_step(source, target, expected, inputs, sizes):
    """Where a kernel's result is wrong, finds the first step after which the interpreter's is wrong too."""
    try:
        yield
    except AssertionError as fault:
        blamed = first_wrong_step(steps_of(source, target, *inputs, **sizes), expected, *inputs, **sizes)
        raise AssertionError(blamed or f"code generation changes a value, as no pass does: {fault}") from fault


def _other_length(chance, usual):
    return chance.choice([usual, chance.randint(1, 4), chance.randint(1, 2 * usual), chance.randint(1, 130)])


def _refusal_or(action):
    try:
        return action()
    except aq.AliquotError as error:
        print("Refused:", error)
        return type(error)


def _check_call(call, heap, inputs, expected, chance, **sizes):
    threads.set_least_nanoseconds(0)
    for side in ("start", "end", chance.choice(["start", "end"])):  # The third call finds its tables kept.
        heap.prepare(side)
        threads.set_num_threads(chance.choice([1, 2, 3, 7]))
        outputs = [fenced(np.full_like(each, 111), side) for each in expected]
        call(*(_laid_out(array, side, chance) for array in inputs), *outputs, **sizes)
        for actual, wanted in zip(outputs, expected, strict=True):
            assert_same(actual, wanted)


def _laid_out(array, side, chance):
    """A fenced copy, some of the time with its axes in another order in memory, or with one of them backwards."""
    if array.ndim < 2 or chance.random() < 0.7:
        return fenced(array, side)
    order = chance.choice([range(array.ndim), chance.sample(range(array.ndim), array.ndim)])
    axes = chance.choice([(), (chance.randrange(array.ndim),)])
    return np.flip(fenced(np.flip(array, axes).transpose(order), side).transpose(np.argsort(order)), axes)
