"""All that kernels are written with: their decorators, and named operations on sixteen floats at a time.

A vector takes + - * / with another vector or a number. A comparison gives a mask: an integer with a bit for each lane.
A block is a tuple of vectors, which stays in registers. LLVM lowers all of it to whatever the machine has.
A place is an index tuple into an array; trailing zeros may be left out, and nothing checks the bounds.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, cast

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from inline.compiling import exact as exact
from inline.compiling import kernel as kernel
from inline.compiling import routine as routine
from inline.compiling import step as step
from inline.lanes import CACHE_LINE as CACHE_LINE
from inline.lanes import LANES as LANES
from inline.lanes import Floats as Floats
from inline.lanes import aligned_zeros as aligned_zeros

ALL_LANES = (1 << LANES) - 1
_CPU_FEATURES = vars(numba.config)["CPU_FEATURES"]
WIDE_REGISTERS = "+avx512f" in (binding.get_host_cpu_features().flatten() if _CPU_FEATURES is None else _CPU_FEATURES)
# AMD's cores fetch fastest into their first cache. Intel's can have more lines on the way to their second.
_PREFETCH_LOCALITY = 3 if binding.get_host_cpu_name().startswith("znver") else 2

Vector = Any
Block = Any


@step
def empty_vectors(groups: int, rows: int) -> Floats:
    """Inside a kernel: a groups × rows × lanes array that starts on a cache line."""
    size = groups * rows * LANES
    memory = np.empty(size + LANES, np.float32)
    start = -np.intp(memory.ctypes.data) % CACHE_LINE // 4
    return memory[start : start + size].reshape(groups, rows, LANES)


_INT, _BIT = ir.IntType(32), ir.IntType(1)
_FLOATS, _INTS, _BITS = (ir.VectorType(kind, LANES) for kind in (ir.FloatType(), _INT, _BIT))
_vector: Any = type("VectorType", (types.Type,), {})("Vector")
_register: Any = register_model
_register(type(_vector))(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


class _Emitter:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder, self.kinds, self.values = context, builder, signature.args, values

    def number(self, argument: int, kind: Any = types.intp) -> Any:
        return self.context.cast(self.builder, self.values[argument], self.kinds[argument], kind)

    def spread(self, number: Any) -> Any:
        first = self.builder.insert_element(ir.Constant(_FLOATS, None), number, _INT(0))
        return self.builder.shuffle_vector(first, first, ir.Constant(_INTS, None))

    def vector(self, argument: int) -> Any:
        if self.kinds[argument] == _vector:
            return self.values[argument]
        return self.spread(self.number(argument, types.float32))

    def items(self, argument: int) -> list[Any]:
        return list(cgutils.unpack_tuple(self.builder, self.values[argument]))

    def block(self, vectors: list[Any]) -> Any:
        return cgutils.pack_array(self.builder, vectors)

    def view(self, array: int) -> Any:
        return self.context.make_array(self.kinds[array])(self.context, self.builder, self.values[array])

    def address(self, element: Any, array: int = 0) -> Any:
        """Where an array and the place that follows it point."""
        kind, pairs = self.kinds[array], zip(self.items(array + 1), self.kinds[array + 1], strict=True)
        place = [self.context.cast(self.builder, index, index_kind, types.intp) for index, index_kind in pairs]
        place += [cgutils.intp_t(0)] * (kind.ndim - len(place))
        start = cgutils.get_item_pointer(self.context, self.builder, kind, self.view(array), place)
        return self.builder.bitcast(start, element.as_pointer())

    def stored_vector(self) -> Any:
        return ir.VectorType(self.context.get_data_type(self.kinds[0].dtype), LANES)

    def as_floats(self, stored: Any) -> Any:
        return (self.builder.bitcast if self.kinds[0].dtype.bitwidth == 32 else self.builder.uitofp)(stored, _FLOATS)

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), values)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.call("llvm.fmuladd.v16f32", _FLOATS, a, b, c)


def _operation(result: Any) -> Callable[[Callable[[_Emitter], Any]], Callable[..., Any]]:
    """Makes an emitter callable from kernels. `result` is a numba type, or a function of the arguments' types."""

    def define(emit: Callable[[_Emitter], Any]) -> Callable[..., Any]:
        def typer(_context: Any, *arguments: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
                unpacked = cgutils.unpack_tuple(builder, values[0])
                return emit(_Emitter(context, builder, types.none(*arguments), unpacked))

            kind = result if isinstance(result, types.Type) else result(*arguments)
            return kind(types.StarArgTuple.from_types(arguments)), generate

        typer.__name__ = emit.__name__
        return cast(Callable[..., Any], intrinsic(typer))

    return define


def _like_first(first: Any, *_others: Any) -> Any:
    return first


@_operation(_vector)
def splat(e: _Emitter) -> Any:
    """splat(number): the number in every lane."""
    return e.vector(0)


@_operation(_vector)
def lane_numbers(_e: _Emitter) -> Any:
    """lane_numbers(): 0, 1, 2 and so on."""
    return _FLOATS(list(map(float, range(LANES))))


@_operation(_vector)
def load(e: _Emitter) -> Any:
    """load(array, place): sixteen neighbours. uint8 and uint16 become floats; 32-bit values keep their bits."""
    return e.as_floats(e.builder.load(e.address(e.stored_vector()), align=1))


@_operation(_vector)
def load_within(e: _Emitter) -> Any:
    """load_within(array, place): like `load`, with zeros for whatever lies past the end of a contiguous array."""
    build, kind, view = e.builder, e.stored_vector(), e.view(0)
    start, end = e.address(kind), build.gep(view.data, [view.nitems])
    excess = build.sub(*(build.ptrtoint(each, cgutils.intp_t) for each in (build.gep(start, [_INT(1)]), end)))
    loaded = cgutils.alloca_once(build, kind)
    with build.if_else(build.icmp_signed("<=", excess, excess.type(0)), likely=True) as (inside, at_the_end):
        with inside:
            build.store(build.load(start, align=1), loaded)
        with at_the_end:
            lanes = build.lshr(excess.type(ALL_LANES), build.udiv(excess, excess.type(e.kinds[0].dtype.bitwidth // 8)))
            mask = build.bitcast(build.trunc(lanes, ir.IntType(LANES)), _BITS)
            name = f"llvm.masked.load.v16{kind.element.intrinsic_name}.p0"
            build.store(e.call(name, kind, start, _INT(1), mask, ir.Constant(kind, None)), loaded)
    return e.as_floats(build.load(loaded))


@_operation(types.none)
def store(e: _Emitter) -> None:
    """store(array, place, vector): into float32, or whole numbers into uint8."""
    kind = e.stored_vector()
    e.builder.store(e.vector(2) if kind == _FLOATS else e.builder.fptoui(e.vector(2), kind), e.address(kind), align=1)


@_operation(types.none)
def stream(e: _Emitter) -> None:
    """stream(array, place, vector): a store that bypasses the cache. The place starts a cache line; `fence` after."""
    written = e.builder.store(e.vector(2), e.address(_FLOATS), align=CACHE_LINE)
    written.set_metadata("nontemporal", e.builder.module.add_metadata([_INT(1)]))


@_operation(types.none)
def fence(e: _Emitter) -> None:
    """fence(): other cores see all that was streamed before anything that is stored later."""
    if e.builder.module.triple.startswith("x86"):
        e.call("llvm.x86.sse.sfence", ir.VoidType())
    else:
        e.builder.fence("seq_cst")


@_operation(types.none)
def prefetch(e: _Emitter) -> None:
    """prefetch(array, place): starts fetching a cache line. A place outside the array is harmless."""
    e.call("llvm.prefetch.p0", ir.VoidType(), e.address(ir.IntType(8)), _INT(0), _INT(_PREFETCH_LOCALITY), _INT(1))


@_operation(_vector)
def where(e: _Emitter) -> Any:
    """where(mask, a, b): a in the mask's lanes, and b in the others."""
    return e.builder.select(e.builder.bitcast(e.number(0, types.uint16), _BITS), e.vector(1), e.vector(2))


def shuffle(lanes: Sequence[int]) -> Callable[..., Any]:
    """Makes an operation that gives those lanes of a vector, in that order."""
    return _operation(_vector)(lambda e: e.builder.shuffle_vector(e.vector(0), e.vector(0), _INTS(list(lanes))))


@_operation(_vector)
def maximum(e: _Emitter) -> Any:
    """maximum(a, b): b where either is NaN."""
    return e.builder.select(e.builder.fcmp_ordered(">", e.vector(0), e.vector(1)), e.vector(0), e.vector(1))


@_operation(_vector)
def minimum(e: _Emitter) -> Any:
    """minimum(a, b): b where either is NaN."""
    return e.builder.select(e.builder.fcmp_ordered("<", e.vector(0), e.vector(1)), e.vector(0), e.vector(1))


@_operation(types.float32)
def least(e: _Emitter) -> Any:
    """least(vector): its smallest number. It holds no NaN."""
    smallest = e.call("llvm.vector.reduce.fmin.v16f32", ir.FloatType(), e.vector(0))
    smallest.fastmath.add("nnan")
    return smallest


@_operation(types.float32)
def lane_sum(e: _Emitter) -> Any:
    total = e.call("llvm.vector.reduce.fadd.v16f32", ir.FloatType(), ir.FloatType()(-0.0), e.vector(0))
    total.fastmath.add("reassoc")
    return total


@_operation(_vector)
def sqrt(e: _Emitter) -> Any:
    return e.call("llvm.sqrt.v16f32", _FLOATS, e.vector(0))


@_operation(_vector)
def _shifted_into_exponent(e: _Emitter) -> Any:
    return e.builder.bitcast(e.builder.shl(e.builder.bitcast(e.vector(0), _INTS), _INTS([23] * LANES)), _FLOATS)


@step
def exp2(x: Vector) -> Vector:
    """2 to the power x, to float32's precision, for x within ±100; beyond that it levels off."""
    rounder = 1.5 * 2**23 + 127  # adding this rounds to a whole number, and leaves the biased exponent in the low bits
    x = minimum(maximum(x, -100.0), 100.0)
    whole = x + rounder
    r = x - (whole - rounder)
    series = 1.0 + r * (0.69314685 + r * (0.24022237 + r * (0.05550894 + r * (0.00967179 + r * 0.00132187))))
    return series * _shifted_into_exponent(whole)


@_operation(types.intp)
def first_lane(e: _Emitter) -> Any:
    """first_lane(mask): the number of its lowest set bit."""
    return e.call("llvm.cttz.i64", cgutils.intp_t, e.number(0), _BIT(0))


@_operation(types.intp)
def lane_count(e: _Emitter) -> Any:
    """lane_count(mask): how many of its bits are set."""
    return e.call("llvm.ctpop.i64", cgutils.intp_t, e.number(0))


@step
def first_run(mask: int) -> tuple[int, int, int]:
    """Where a mask's lowest run of set bits starts and stops, and the mask without it."""
    start = first_lane(mask)
    stop = start + first_lane(~(mask >> start))
    return start, stop, mask >> stop << stop


@_operation(lambda template: types.UniTuple(_vector, len(template)))
def splat_each(e: _Emitter) -> Any:
    """splat_each(numbers): a block with a vector for each of a tuple's numbers."""
    pairs = zip(e.items(0), e.kinds[0], strict=True)
    return e.block([e.spread(e.context.cast(e.builder, number, kind, types.float32)) for number, kind in pairs])


@_operation(_like_first)
def slide(e: _Emitter) -> Any:
    """slide(block, vector): drops the block's first vector and appends this one."""
    return e.block([*e.items(0)[1:], e.vector(1)])


@_operation(_vector)
def dot(e: _Emitter) -> Any:
    """dot(a, b): the sum of two blocks' products, lane by lane."""
    (a, b), *others = zip(e.items(0), e.items(1), strict=True)
    total = e.builder.fmul(a, b)
    for a, b in others:
        total = e.multiply_add(a, b, total)
    return total


@_operation(_vector)
def add_mirrored(e: _Emitter) -> Any:
    """add_mirrored(vector, a, b): vector + dot(a, b), at half the cost, for a symmetric a of odd length."""
    weights, values, middle = e.items(1), e.items(2), len(e.kinds[1]) // 2
    total = e.multiply_add(weights[middle], values[middle], e.vector(0))
    for i in range(middle):
        total = e.multiply_add(weights[i], e.builder.fadd(values[i], values[-1 - i], flags=["contract"]), total)
    return total


@_operation(_like_first)
def add_scaled(e: _Emitter) -> Any:
    """add_scaled(block, weights, place, vector): block[i] + vector × the i-th weight from that place on."""
    first, vector = e.address(ir.FloatType(), array=1), e.vector(3)
    weights = (e.builder.load(e.builder.gep(first, [_INT(i)])) for i in range(len(e.kinds[0])))
    return e.block([e.multiply_add(e.spread(w), vector, total) for w, total in zip(weights, e.items(0), strict=True)])


@_operation(types.none)
def store_block(e: _Emitter) -> None:
    """store_block(array, place, block): the block's vectors, one after another."""
    first = e.address(_FLOATS)
    for i, vector in enumerate(e.items(2)):
        e.builder.store(vector, e.builder.gep(first, [_INT(i)]), align=4)


def _define_operator(function: Any, result: Any, emit: Callable[[_Emitter], Any]) -> None:
    operation = _operation(result)(emit)

    def choose(a, b):  # type: ignore[no-untyped-def]  # numba wants this signature to match the lambda's
        return (lambda a, b: operation(a, b)) if _vector in (a, b) else None

    overload(function, jit_options={"forceinline": True})(choose)


def _arithmetic(name: str) -> Callable[[_Emitter], Any]:
    return lambda e: getattr(e.builder, name)(e.vector(0), e.vector(1), flags=["contract"])


def _comparison(sign: str) -> Callable[[_Emitter], Any]:
    return lambda e: e.builder.zext(
        e.builder.bitcast(e.builder.fcmp_ordered(sign, e.vector(0), e.vector(1)), ir.IntType(LANES)), cgutils.intp_t
    )


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), _vector, _arithmetic(_instruction))
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define_operator(getattr(operator, _name), types.intp, _comparison(_sign))
