"""Running a Compose: known steps add to deferred pictures, and any other step gets real images, as it always did."""

from __future__ import annotations

import contextlib
import random
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch.utils._pytree import tree_flatten, tree_unflatten

from aliquot.models.accelerate.grafts import Graft
from aliquot.models.accelerate.pictures import Declined, Picture, tv_tensors
from aliquot.models.accelerate.steps import Params, Rule, happens, is_plain_compose, is_v2, rule_for
from aliquot.models.encoded import decode, is_encoded
from aliquot.runtime.arrays import is_torch_recording
from aliquot.runtime.rehearsal import Rehearsal, rehearsal
from aliquot.runtime.torch_breaks import breaks_graphs

_EXAMPLE_SIZE = 500, 375


class _Outcome(NamedTuple):
    """What became of a step: the picture that took it and in which of its passes, or else why none did."""

    picture: Picture | None = None
    passes: int = 0
    reason: str = ""


class _Sample:
    """What goes from step to step. Between steps of v2 it stays taken apart, with pictures among its leaves."""

    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self.unpacks = len(inputs) > 1
        """Whether a step is called with the sample's items, and not with the sample."""
        self._leaves = [inputs if self.unpacks else inputs[0]]
        self._tree: Any = None
        self._is_apart = False

    def whole(self, *, is_last: bool = False) -> Any:
        leaves = [leaf.result(is_last=is_last) if isinstance(leaf, Picture) else leaf for leaf in self._leaves]
        return leaves[0] if self._tree is None else tree_unflatten(leaves, self._tree)

    def take(self, step: Any, rule: Rule | None, *, may_start: bool) -> _Outcome:
        """`may_start` is whether a kernel that starts at this step would have more to do than move pixels."""
        if rule is None:
            reason = "it has no fused form"
        elif not may_start and Picture not in map(type, self._leaves):
            reason = "it only moves pixels, and is next to no step that computes"
        else:
            try:
                return self._take_v2(step, rule) if is_v2(step) else self._take_v1(step, rule)
            except Declined as declined:
                reason = str(declined)
        value = self.whole()
        self._leaves, self._tree, self._is_apart = [step(*value) if self.unpacks else step(value)], None, False
        return _Outcome(reason=reason)

    def _take_v1(self, step: Any, rule: Rule) -> _Outcome:
        if self._tree is not None or self.unpacks:
            raise Declined("it is given more than an image")
        leaf = self._leaves[0]
        picture = leaf if isinstance(leaf, Picture) else Picture(leaf)
        picture.require("pillow", "array", "tensor")  # Whether v1 keeps a subclass of tensor depends on the step.
        if (finished := rule.apply(step, picture, {})) is not None:
            self._leaves[0] = finished
            return _Outcome(reason="its box is empty")
        self._leaves[0] = picture
        return _Outcome(picture, picture.passes)

    def _take_v2(self, step: Any, rule: Rule) -> _Outcome:
        """What `Transform.forward` does, but that pictures get the rule. Masks and boxes get the step itself."""
        if not self._is_apart and not isinstance(self._leaves[0], Picture | Image.Image | torch.Tensor):
            self._leaves, self._tree = tree_flatten(self._leaves[0])
        self._is_apart, leaves = True, self._leaves
        types = [leaf.of_its_type() if isinstance(leaf, Picture) else leaf for leaf in leaves]
        step.check_inputs(types)
        chosen = [place for place, is_chosen in enumerate(step._needs_transform_list(types)) if is_chosen]
        params: Params = {}
        if is_applied := not hasattr(step, "p") or happens(step):
            sized = (leaves[place] for place in chosen)
            params = step.make_params([leaf.stand_in() if isinstance(leaf, Picture) else leaf for leaf in sized])

        outcome = _Outcome(reason="it has no image to change")
        for place in chosen:
            leaf = leaves[place]
            try:
                if _is_annotation(leaf):
                    raise Declined(outcome.reason)
                picture = leaf if isinstance(leaf, Picture) else Picture(leaf)
                rule.apply(step, picture, {"happens": is_applied, **params})
                leaves[place], outcome = picture, _Outcome(picture, picture.passes)
                continue
            except Declined as declined:
                outcome = outcome if outcome.picture else _Outcome(reason=str(declined))
            if is_applied:
                leaves[place] = step.transform(leaf.result() if isinstance(leaf, Picture) else leaf, params)
        return outcome


def _starts_with_file(inputs: tuple[Any, ...]) -> bool:
    """In a sample of several items, v2 passes text on."""
    is_nested = bool(inputs) and isinstance(inputs[0], tuple | list | dict)
    leaves = tree_flatten(inputs)[0] if is_nested else inputs
    return bool(leaves) and is_encoded(leaves[0]) and not (isinstance(leaves[0], str) and (is_nested or leaves[1:]))


def _decoded(inputs: tuple[Any, ...], steps: list[Any]) -> tuple[Any, ...]:
    """A file is decoded, unless the first step is the user's own, which may be there to read it."""
    if not (steps and _starts_with_file(inputs)):
        return inputs
    kind = type(steps[0])
    is_library = kind.__module__.startswith(("torchvision.", "timm.")) and kind.__name__ != "Lambda"
    if not is_library:
        return inputs
    leaves, structure = tree_flatten(inputs)
    return tuple(tree_unflatten([decode(leaves[0], "image"), *leaves[1:]], structure))


def _may_start(rules: list[Rule | None]) -> list[bool]:
    """For each step, whether it or one of the known steps that directly follow it computes something."""
    answers = [False]
    for rule in reversed(rules):
        answers.append(rule is not None and (answers[-1] or not rule.only_moves))
    return answers[:0:-1]


def _is_annotation(leaf: object) -> bool:
    return isinstance(leaf, tv_tensors.TVTensor) and not isinstance(leaf, tv_tensors.Image | tv_tensors.Video)


class AcceleratedCompose(Graft):
    """It reads `transforms` at each call, so that steps may be changed later, as in the original."""

    transforms: Any

    @breaks_graphs
    def _run(self, inputs: tuple[Any, ...], outcomes: list[_Outcome]) -> Any:
        steps = list(self._steps(self.transforms, unpacks=len(inputs) > 1))
        sample = _Sample(_decoded(inputs, steps))
        rules = list(map(rule_for, steps))
        with _own_random_numbers() if rehearsal() else contextlib.nullcontext():
            for step, rule, may_start in zip(steps, rules, _may_start(rules), strict=True):
                outcomes.append(sample.take(step, rule, may_start=may_start))
        return sample.whole(is_last=True)

    def _steps(self, steps: Iterable[Any], *, unpacks: bool) -> Iterator[Any]:
        """A plain Compose inside this one is only more steps."""
        for step in steps:
            if is_plain_compose(step) and (is_v2(step) or not unpacks):
                yield from self._steps(step.transforms, unpacks=unpacks)
            else:
                yield step

    def explain(self, *example: Any) -> str:
        """A line for each step: which kernel it is part of, or why it runs as it is.

        That depends on the input, so the steps are tried on `example`, or else on a black RGB Pillow image.
        Nothing is compiled, and no random number is used up.
        """
        steps, outcomes, failure = list(self._steps(self.transforms, unpacks=len(example) > 1)), list[_Outcome](), ""
        try:
            with Rehearsal().running():
                self._run(example or (Image.new("RGB", _EXAMPLE_SIZE),), outcomes)
        except Exception as error:
            if example:
                raise
            failure = f"not reached from a Pillow image ({type(error).__name__}); pass explain an example"
        names = [getattr(step, "__name__", type(step).__name__) for step in steps]
        kernels: dict[_Outcome, int] = {}
        notes = [
            f"kernel {kernels.setdefault(each, len(kernels) + 1)}" if each.picture else f"as it is: {each.reason}"
            for each in outcomes
        ]
        notes += [failure] * (len(steps) - len(notes))
        width = max(map(len, names), default=0)
        return "\n".join(f"{name:{width}}  {note}" for name, note in zip(names, notes, strict=True))


class ComposeV1(AcceleratedCompose):
    def __call__(self, img: Any) -> Any:
        return super().__call__(img) if _is_recorded((img,)) else self._run((img,), [])  # type: ignore[misc]


class ComposeV2(AcceleratedCompose):
    def forward(self, *inputs: Any) -> Any:
        return super().forward(*inputs) if _is_recorded(inputs) else self._run(inputs, [])  # type: ignore[misc]


def _is_recorded(inputs: tuple[Any, ...]) -> bool:
    """Whether torch is making a graph of the steps, in which a kernel's result would be a constant."""
    is_recording = torch.compiler.is_compiling() or is_torch_recording()
    return is_recording and not _starts_with_file(inputs)  # That is no input of a graph, and no step reads it.


@contextlib.contextmanager
def _own_random_numbers() -> Iterator[None]:
    """Leaves the generators of torch, Python and NumPy as they were. Each call of a rehearsal draws other numbers."""
    heard, generator = rehearsal(), torch.default_generator
    states = generator.get_state(), random.getstate(), np.random.get_state()
    seed = len(heard.output_shapes) if heard else 0
    generator.manual_seed(seed)
    random.seed(seed)
    try:
        yield
    finally:
        generator.set_state(states[0])
        random.setstate(states[1])
        np.random.set_state(states[2])
