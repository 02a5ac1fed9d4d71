"""Taking over loops that no Schedule made, as a script's are. They must be proved to compute what their blocks define.

The primitives and the lowering count on what is proved here, and on the regions that are found:

- A block visits each point of its domain once, or else of a box in each iteration of a consumer's loop.
- A reduction takes all its steps, after its init and before anything reads the total.
- What a block reads was stored in the same iteration of the loops that it shares with the producer. The exception is a
  block that visits each point once, after the iterations that finish what it reads.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace

from aliquot.arith.polynomial import polynomial_of
from aliquot.ir.combiners import commutes
from aliquot.ir.expr import FALSE, ONE, TRUE, ZERO, Binary, Buffer, Expr, Load, Var
from aliquot.ir.ops import all_of, ceil_div, conjuncts, flat_position
from aliquot.ir.stmt import Axis, Block, Span, Store
from aliquot.ir.visit import buffers_written, own_expressions, substitute, substituter
from aliquot.schedule.boxes import box_of, lies_in, region_of
from aliquot.schedule.claims import holds, ranges_of
from aliquot.schedule.finishing import covers_domain, finished_box, follows, in_order, sharing_producers, spatial_cuts
from aliquot.schedule.program import (
    Program,
    RefusalError,
    is_reduced_over,
    map_values,
    redirecting,
    reducing_bindings,
    spatial_axes,
    spatial_bindings,
)
from aliquot.schedule.regions import LoopLevel, accesses, needed_region
from aliquot.schedule.rolling import rolling_buffer
from aliquot.schedule.tiles import Cut, comes_in_order

_USE_A_SCHEDULE = "write each block in plain loops of its own, and arrange them with a Schedule"


class BlockRefusalError(RefusalError):
    """A refusal that is about one block."""

    def __init__(self, block: Block, cause: str, remedy: str = _USE_A_SCHEDULE) -> None:
        super().__init__(cause, remedy)
        self.name = block.name


def adopt(program: Program, rings: Mapping[str, tuple[int, int]]) -> Program:
    """`program`, whose loops are all serial, with its regions. `rings` has the axis and the group of rolling blocks.

    Each block stores at its spatial axes, after its producers, and is its buffers' only writer but for an init block.
    """
    for block in program.blocks.values():
        require_in_domain(program, block, block.axes)
        _require_unmixed_loops(program, block)
        if block.init is not None:
            _require_first_step_first(program, block)
        _require_finished_tables(program, block)
    results = [block for block in program.blocks.values() if program.writers(block.outputs[0])[-1] is block]
    complete = {block.name for block in results if covers_domain(program, block)}
    for block in results:
        _require_started(program, block, is_complete=block.name in complete)
    plain, late = program, dict[str, set[str]]()
    for block in reversed(results):
        readers = [each for each in program.consumers(block) if not _reads_this_iteration(program, each, block.name)]
        for reader in readers:
            late.setdefault(reader.name, set()).add(block.name)
        program = program if readers else _with_region(program, block.name)
    # The loops around a block that follows its producers are theirs, so there a block that is whole has no region.
    unplaced = {each.name for each in results if program.blocks[each.name].region is None} - complete
    for name in (each for each in late.keys() | unplaced if plain.around(plain.blocks[each])):
        for each in plain.blocks_under(plain.around(plain.blocks[name])[0]):
            if each.name in complete and each.name not in rings:
                program = _without_region(program, each.name)
    for name in plain.blocks:
        if name in late or (name not in complete and plain.blocks[name] in results):
            program = _following_its_producers(program, name, complete, late, is_ring=name in rings)
    for name in plain.blocks:
        program = _keeping_its_steps(program, program.blocks[name])
    for name, (axis, group) in rings.items():
        program = _with_ring(program, program.blocks[name], axis, group)
    return program


def require_in_domain(program: Program, block: Block, axes: Container[Axis]) -> None:
    loops = program.around(block)
    for axis, binding in zip(block.axes, block.bindings, strict=True):
        if axis in axes and not holds(
            program, lies_in([binding], [Cut(ZERO, axis.extent)]), ranges_of(loops), [block.predicate]
        ):
            raise BlockRefusalError(
                block,
                f"the axis {axis.var} of '{block.name}' has {axis.extent} values, and `{binding}` may be none of them",
                "correct the extent, or skip those iterations with T.where",
            )


def _require_unmixed_loops(program: Program, block: Block) -> None:
    """The primitives tell the two kinds of loops apart, and the conditions that are about each."""
    loops = [loop for loop in program.around(block) if loop.extent is not ONE]
    steps = {loop.var for loop in loops if is_reduced_over(block, loop)}
    spatial = {loop.var for loop in loops if any(loop.var in each.variables for each in spatial_bindings(block))}
    for loop in (each for each in loops if each.var in steps & spatial):
        raise BlockRefusalError(
            block, f"loop '{loop.var}' moves both a spatial and a reducing axis", "give each kind its own loops"
        )
    for condition in (
        each for each in conjuncts(block.predicate) if each.variables & steps and each.variables & spatial
    ):
        raise BlockRefusalError(
            block, f"`{condition}` is about both spatial and reducing loops", "give each kind its own conditions"
        )


def _require_finished_tables(program: Program, block: Block) -> None:
    """Loops and conditions may be looked up in a table, but only in one that an earlier nest has filled."""
    names = list(program.blocks)
    read = {
        buffer for each in (*program.around(block), block) for expr in own_expressions(each) for buffer in expr.buffers
    }
    for writer in (each for each in program.blocks.values() if not read.isdisjoint(each.outputs)):
        if names.index(writer.name) >= names.index(block.name) or program.common_loops([writer, block]):
            raise BlockRefusalError(block, f"the loops of '{block.name}' depend on '{writer.name}' before it is done")


def _require_first_step_first(program: Program, block: Block) -> None:
    """The init runs where the reducing axes are 0, which must therefore be where the reducing loops begin."""
    loops = program.around(block)
    at_start = substituter({loop.var: ZERO for loop in loops if is_reduced_over(block, loop)})
    is_first = all_of(at_start(binding).equal(0) for binding in reducing_bindings(block))
    begins = (at_start(each) for each in conjuncts(block.predicate) if at_start(each) is not each)
    if not holds(program, is_first & all_of(begins), ranges_of(loops), [block.predicate]):
        raise BlockRefusalError(block, f"the reducing loops of '{block.name}' do not begin with its first step")


def _require_started(program: Program, update: Block, *, is_complete: bool) -> None:
    """An init block must start exactly the totals that its update goes on to finish."""
    init = program.writers(update.outputs[0])[0]
    if init is update or (is_complete and _has_same_loops(program, init, update)):
        return
    depth = len(program.common_loops([init, update]))
    for one, other in ((init, update), (update, init)):
        box = finished_box(program, one, depth)
        claim = (
            FALSE if box is None else lies_in(spatial_bindings(other), spatial_cuts(one, box)) & all_of(box.conditions)
        )
        if not holds(program, claim, ranges_of(program.around(other)), [other.predicate]):
            raise BlockRefusalError(
                update,
                f"'{init.name}' is not known to start each total once, before '{update.name}' takes all its steps",
                "make them one block with T.init(), and call decompose_reduction",
            )


def _has_same_loops(program: Program, init: Block, update: Block) -> bool:
    """Whether `init` is `update` without its reducing loops, as `decompose_reduction` leaves it. It may fill no box."""
    depth, loops = len(program.common_loops([init, update])), program.around(update)
    units: dict[Var, Expr] = {loop.var: ZERO for loop in (*loops, *program.around(init)) if loop.extent is ONE}
    steps = {loop.var for loop in loops if loop.var not in units and is_reduced_over(update, loop)}
    others = {loop.var for loop in loops if loop.var not in units} - steps
    own, theirs = ([loop for loop in program.around(each)[depth:] if loop.var not in units] for each in (init, update))
    spatial = [loop for loop in theirs if loop.var in others]
    if len(own) != len(spatial) or len(theirs) != len(spatial) + len(steps):
        return False
    same = substituter(units | {a.var: b.var for a, b in zip(own, spatial, strict=True)})
    conditions = conjuncts(same(update.predicate))
    on_steps = [each for each in conditions if not each.variables.isdisjoint(steps)]
    if any(each.variables & others for each in (*on_steps, *(loop.extent for loop in theirs if loop.var in steps))):
        return False
    pairs = zip(
        (*(loop.extent for loop in own), *init.bindings),
        (*(loop.extent for loop in spatial), *spatial_bindings(update)),
        strict=True,
    )
    is_alike = all(program.facts.simplify(same(a) - same(b)) is ZERO for a, b in pairs)
    return is_alike and {TRUE, *conjuncts(same(init.predicate))} == {TRUE, *conditions}.difference(on_steps)


def _reads_this_iteration(program: Program, reader: Block, name: str) -> bool:
    """Whether each element that `reader` reads was finished in the same iteration of the loops that the two share."""
    writer = program.blocks[name]
    if not (shared := program.common_loops([writer, reader])):
        return True
    if (box := finished_box(program, writer, len(shared))) is None:
        return False
    if tables := {old: new.__getitem__ for old, new in _originals(program).items() if old not in writer.outputs}:
        as_tables = map_values(reader, redirecting(tables))
        program, reader = program.replacing(reader, as_tables), as_tables
        writer, shared = program.blocks[name], program.around(reader)[: len(shared)]
    own, cuts = ranges_of(program.around(reader)), spatial_cuts(writer, box)
    bind = substituter({axis.var: binding for axis, binding in zip(reader.axes, reader.bindings, strict=True)})
    domain = [Cut(ZERO, axis.extent) for axis in spatial_axes(writer)]
    is_running = reader.predicate & lies_in(reader.bindings, [Cut(ZERO, axis.extent) for axis in reader.axes])

    doubtful = set()
    for load, steps in accesses(reader.values, writer.outputs):
        indices, ranges = list(map(bind, load.indices)), own | {var: bind(extent) for var, extent in steps.items()}
        given = [is_running, lies_in(indices, domain)]  # Each read that counts is proved or checked to be inside.
        if not holds(program, all_of(box.conditions), ranges, given):
            return False
        doubtful |= {
            dim for dim, cut in enumerate(cuts) if not holds(program, lies_in([indices[dim]], [cut]), ranges, given)
        }
    if not doubtful:
        return True
    level = LoopLevel.of(program, shared, [reader])
    needed = needed_region(level, writer, [reader])
    return all(_holds_span(program, level, cuts[dim], needed[dim]) for dim in doubtful)


def _originals(program: Program) -> dict[Buffer, Buffer]:
    """For each copy of a table that table. After `cache_read` a region is looked up in one, and a read in the other."""
    tables, originals = program.region_tables(), dict[Buffer, Buffer]()
    for block in program.blocks.values() if tables else ():
        match block.body:
            case Store((target,), (Load(source) as value,)) if len(source.shape) == len(target.indices):
                is_copy = value is source[target.indices] and program.writers(target.buffer) == [block]
                if is_copy and block.init is None and (source in tables or source in originals):
                    originals[target.buffer] = originals.get(source, source)
    return {copy: table for copy, table in originals.items() if copy not in tables}


def _holds_span(program: Program, level: LoopLevel, cut: Cut, span: Span) -> bool:
    claim = (cut.start <= span.start) & (span.start + span.count <= cut.end)
    return holds(program, claim, ranges_of(level.loops), [*level.conditions, span.count >= 1])


def _with_region(program: Program, name: str) -> Program:
    """Gives the block its region, if its results are of use in one iteration only."""
    block = program.blocks[name]
    consumers, init = program.consumers(block), program.writers(block.outputs[0])[0]
    home = program.common_loops([block, *consumers]) if consumers else ()
    kept_whole = program.region_tables().union(program.func.params)
    if not home or home[-1] not in program.around(init) or not kept_whole.isdisjoint(block.outputs):
        return program
    if (box := finished_box(program, block, len(home))) is None:
        return program
    return program.replacing(block, replace(block, region=region_of(program.facts_within(home), block, box)))


def _without_region(program: Program, name: str) -> Program:
    return program.replacing(program.blocks[name], replace(program.blocks[name], region=None))


def _following_its_producers(
    program: Program, name: str, complete: set[str], late: Mapping[str, set[str]], *, is_ring: bool
) -> Program:
    """Checks that a block visits each point once, when it has become ready, which adds the block to `complete`.

    `late` has for each block the producers of which it may read what other iterations store.
    """
    block = program.blocks[name]
    sources = [each for each in sharing_producers(program, block) if each.name in complete and each.region is None]
    awaited = [each for each in sources if each.name in late.get(name, ())]
    if name in late:
        is_known = len(awaited) == len(late[name])
        if not is_known or (ordered := in_order(program, block, awaited, is_complete=name in complete)) is None:
            names = " or ".join(map(repr, sorted(late[name])))
            raise BlockRefusalError(
                block, f"'{name}' may read an element of {names} that its iteration has not computed"
            )
        program = ordered
    elif is_ring or not any(follows(program, block, each) for each in sources):
        # A consumer that looks back at it is refused next, with the better message.
        if block.region is None and not any(name in each for each in late.values()):
            raise BlockRefusalError(block, f"the loops of '{name}' are not known to visit each point of its axes once")
        return program
    complete.add(name)
    return _without_region(program, name)


def _keeping_its_steps(program: Program, block: Block) -> Program:
    """Marks the reducing loops as ordered if they take the steps in another order than the axes, and that matters."""
    loops = program.around(block)
    extents = [axis.extent for axis in block.axes if axis.reduces]
    if not extents or program.func.fast_math or commutes(block.combiner, [each.dtype for each in block.outputs]):
        return program
    units = {loop.var: ZERO for loop in loops if loop.extent is ONE}
    step = program.facts_within(loops).simplify(substitute(flat_position(reducing_bindings(block), extents), units))
    if not loops or comes_in_order(LoopLevel.of(program, loops, [block]), step):
        return program
    for var in [loop.var for loop in loops if loop.extent is not ONE and is_reduced_over(block, loop)]:
        program = program.replacing(program.loops[var], replace(program.loops[var], ordered=True))
    return program


def _with_ring(program: Program, block: Block, axis: int, group: int) -> Program:
    name, home = block.name, program.home(block)
    try:
        program = rolling_buffer(program, block, axis)
    except RefusalError as refusal:
        raise BlockRefusalError(block, refusal.cause, refusal.remedy) from None
    block = program.blocks[name]
    nest, box = program.nest_of(block, len(home)), box_of(program, block, len(home))
    assert block.region is not None and box is not None
    others = [
        each for each in program.blocks.values() if each is not block and each.outputs[0] in buffers_written(nest)
    ]
    if any(len(program.home(program.writers(each.outputs[0])[-1])) <= len(home) for each in others):
        raise BlockRefusalError(block, f"the loops of the rolling block '{name}' compute more than it needs")
    span, extent = block.region[axis], spatial_axes(block)[axis].extent
    is_aligned = (span.start % group).equal(0) & _ends_a_group(spatial_cuts(block, box)[axis].end, group, extent)
    if not holds(program, is_aligned, ranges_of(home), box.conditions):
        raise BlockRefusalError(block, f"the rows of '{name}' are not known to come in whole groups of {group}")
    count, capacity = (ceil_div(each, group) * group for each in (span.count, span.capacity))
    region = (*block.region[:axis], Span(span.start, count, capacity, group=group), *block.region[axis + 1 :])
    # The ring goes by those conditions that have none of the block's own loops.
    predicate = all_of(dict.fromkeys([*conjuncts(block.predicate), *box.conditions, TRUE]))
    return program.replacing(block, replace(block, region=region, predicate=predicate))


def _ends_a_group(end: Expr, group: int, extent: Expr) -> Expr:
    """Whether `end` is that of a group, or of the axis. The least of several ends is one of them."""
    ends = polynomial_of(end)
    for atom in ends.atoms:
        if isinstance(atom, Binary) and atom.op == "min" and ends.factor_out(atom)[0].value == 1:
            cases = (ends.replacing(atom, polynomial_of(side)).expr for side in (atom.a, atom.b))
            return ((end % group).equal(0) | (extent <= end)) | all_of(
                _ends_a_group(each, group, extent) for each in cases
            )
    return (end % group).equal(0) | (extent <= end)
