"""Explicit vectors for kernels, where the compiler would not find them by itself.

A vector has a fixed number of lanes and names no instruction set: LLVM splits it into whatever
registers the machine has. Operators, `min` and `max` work lane by lane and never widen; a scalar
operand takes the vector's type.
Comparisons give masks, which combine with `&` and `|` and feed `select`.
Use a mask straight away: one that is carried across a branch is unpacked into bits, slowly.

    bins = load(column, start, 32)
    store(side, start, select(bins > threshold, splat(np.uint8(1), 32), 0))
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, lane_type: Any, lanes: int) -> None:
        self.lane_type = lane_type
        self.lanes = lanes
        super().__init__(f"Vector({lane_type} x {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.lane_type).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


def _is_real(vector: Vector) -> bool:
    return isinstance(vector.lane_type, types.Float)


def _is_signed(vector: Vector) -> bool:
    return getattr(vector.lane_type, "signed", False)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    scalar = context.cast(builder, value, given, vector.lane_type)
    first = builder.insert_element(empty, scalar, _INT32(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT32, vector.lanes)(None))


def _common_vector(*operands: Any) -> Vector | None:
    vectors = {operand for operand in operands if isinstance(operand, Vector)}
    return vectors.pop() if len(vectors) == 1 else None


def _define(
    operation: Callable[..., Any], emit: Callable[..., Any], *, gives_mask: bool = False
) -> None:
    @type_callable(operation)
    def infer(_: Any) -> Any:
        def result_type(left: Any, right: Any) -> Vector | None:
            vector = _common_vector(left, right)
            return Vector(types.boolean, vector.lanes) if vector and gives_mask else vector

        return result_type

    @lower_builtin(operation, Vector, Vector)
    @lower_builtin(operation, Vector, types.Number)
    @lower_builtin(operation, types.Number, Vector)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = _common_vector(*signature.args)
        assert vector is not None
        operands = zip(values, signature.args, strict=True)
        return emit(builder, vector, *(_broadcast(context, builder, *o, vector) for o in operands))


def _instruction(real: str, signed: str, unsigned: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if _is_real(vector):
            return getattr(builder, real)(left, right, flags=("contract",))
        return getattr(builder, signed if _is_signed(vector) else unsigned)(left, right)

    return emit


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
        if _is_real(vector):
            return builder.fcmp_ordered(symbol, left, right)
        compare = builder.icmp_signed if _is_signed(vector) else builder.icmp_unsigned
        return compare(symbol, left, right)

    return emit


for _name, _instructions in {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", "", ""),
    "and": ("", "and_", "and_"),
    "or": ("", "or_", "or_"),
    "lshift": ("", "shl", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), _instruction(*_instructions))

for _name, _symbol in {
    "eq": "==",
    "ne": "!=",
    "lt": "<",
    "le": "<=",
    "gt": ">",
    "ge": ">=",
}.items():
    _define(getattr(operator, _name), _comparison(_symbol), gives_mask=True)


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, start: Any, vector: Any
) -> Any:
    fields = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for index in (start, builder.add(start, start.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, fields.nitems)
    pointer = builder.gep(fields.data, [start])
    return builder.bitcast(pointer, context.get_value_type(vector).as_pointer())


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Neighbours in a C-ordered array, from the flat position `start`.

    `lanes` is a constant, or a vector whose number of lanes is to be matched.
    """
    if not isinstance(lanes, types.IntegerLiteral | Vector) or array.layout != "C":
        return None
    vector = Vector(array.dtype, lanes.lanes if isinstance(lanes, Vector) else lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], vector)
        return builder.load(address, align=1, typ=context.get_value_type(vector))

    return vector(array, types.intp, lanes), emit


@intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    if array.layout != "C" or array.dtype != vector.lane_type:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], vector)
        builder.store(values[2], address, align=1)

    return types.void(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in each of its `lanes` (a constant)."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _broadcast(context, builder, values[0], value, vector)

    return vector(value, lanes), emit


@intrinsic
def select(_: Any, mask: Any, if_set: Any, otherwise: Any) -> Any:
    """`if_set` where the mask is, else `otherwise`. Scalars of one type work too."""
    if isinstance(mask, types.Boolean) and if_set == otherwise:
        return if_set(mask, if_set, otherwise), lambda _, builder, __, values: builder.select(
            *values
        )
    vector = _common_vector(if_set, otherwise)
    if vector is None:
        return None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            values[0],
            _broadcast(context, builder, values[1], if_set, vector),
            _broadcast(context, builder, values[2], otherwise, vector),
        )

    return vector(mask, if_set, otherwise), emit


@intrinsic
def convert(_: Any, vector: Any, lane_type: Any) -> Any:
    """Each lane, or a scalar, as another type. Integers narrow by dropping their high bits."""
    if not isinstance(vector, Vector):
        scalar = lane_type.instance_type
        return scalar(vector, lane_type), lambda context, builder, _, values: context.cast(
            builder, values[0], vector, scalar
        )
    result = Vector(lane_type.instance_type, vector.lanes)
    wider = result.lane_type.bitwidth > vector.lane_type.bitwidth
    if _is_real(vector):
        name = ("fpext" if wider else "fptrunc") if _is_real(result) else "fptosi"
    elif _is_real(result):
        name = "sitofp" if _is_signed(vector) else "uitofp"
    else:
        name = ("sext" if _is_signed(vector) else "zext") if wider else "trunc"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(vector, lane_type), emit


@intrinsic
def vector_of(_: Any, lanes: Any) -> Any:
    """A tuple of scalars of one type as a vector."""
    vector = Vector(lanes.dtype, len(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        filled = ir.Constant(context.get_value_type(vector), ir.Undefined)
        for lane, value in enumerate(cgutils.unpack_tuple(builder, values[0])):
            filled = builder.insert_element(filled, value, _INT32(lane))
        return filled

    return vector(lanes), emit


@intrinsic
def width(_: Any, vector: Any) -> Any:
    return types.intp(vector), lambda context, *_: context.get_constant(types.intp, vector.lanes)


@intrinsic
def lane_of(_: Any, vector: Any, lane: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.lane_type(vector, types.intp), emit


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.sqrt.v{vector.lanes}f{vector.lane_type.bitwidth}"
        shape = ir.FunctionType(values[0].type, [values[0].type])
        return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)

    return vector(vector), emit


@intrinsic
def bits_of(_: Any, mask: Any) -> Any:
    """A vector's mask of up to 64 lanes as a number, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.uint64(mask), emit


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(bits), lambda _, builder, __, values: builder.ctpop(values[0])


def _reduction(combine: Callable[..., Any]) -> Any:
    """Fold a vector's halves into each other until one lane is left."""

    @intrinsic
    def reduce(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value, lanes = values[0], vector.lanes
            while lanes > 1:
                lanes //= 2
                picks = (list(range(first, first + lanes)) for first in (0, lanes))
                positions = ir.VectorType(_INT32, lanes)
                halves = [builder.shuffle_vector(value, value, positions(pick)) for pick in picks]
                value = combine(builder, vector, *halves)
            return builder.extract_element(value, _INT32(0))

        return vector.lane_type(vector), emit

    return reduce


def _larger(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    return builder.select(_comparison(">")(builder, vector, left, right), left, right)


def _smaller(builder: Any, vector: Vector, left: Any, right: Any) -> Any:
    return builder.select(_comparison("<")(builder, vector, left, right), left, right)


_define(max, _larger)
_define(min, _smaller)
largest = _reduction(_larger)
smallest = _reduction(_smaller)
total = _reduction(_instruction("fadd", "add", "add"))


@intrinsic
def reinterpret(_: Any, value: Any, new_type: Any) -> Any:
    """The bits of a scalar, or of each lane, read as another type of the same width."""
    result = new_type.instance_type
    if isinstance(value, Vector):
        result = Vector(result, value.lanes)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(value, new_type), emit


def _prefetching(*, to_write: bool) -> Any:
    """Asks for the cache line at a flat position, which may lie outside the array."""

    @intrinsic
    def ask(_: Any, array: Any, position: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            data = context.make_array(array)(context, builder, values[0]).data
            address = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
            shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
            function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
            builder.call(function, [address, _INT32(int(to_write)), _INT32(3), _INT32(1)])

        return types.void(array, types.intp), emit

    return ask


# The second also takes the line from the other cores.
prefetch, prefetch_to_write = _prefetching(to_write=False), _prefetching(to_write=True)
