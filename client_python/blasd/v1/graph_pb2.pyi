from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

CHECK_MODE_FAIL: CheckMode
CHECK_MODE_OFF: CheckMode
CHECK_MODE_REPORT: CheckMode
CHECK_MODE_UNSPECIFIED: CheckMode
DATA_TYPE_BF16: DataType
DATA_TYPE_C128: DataType
DATA_TYPE_C64: DataType
DATA_TYPE_F16: DataType
DATA_TYPE_F32: DataType
DATA_TYPE_F64: DataType
DATA_TYPE_I32: DataType
DATA_TYPE_I64: DataType
DATA_TYPE_PARTIAL: DataType
DATA_TYPE_UNSPECIFIED: DataType
DESCRIPTOR: _descriptor.FileDescriptor
OPERATION_ABS: Operation
OPERATION_ADD: Operation
OPERATION_AMAX: Operation
OPERATION_AMIN: Operation
OPERATION_ARGMAX_MAGNITUDE: Operation
OPERATION_ARGMAX_VALUE: Operation
OPERATION_ARGMIN_MAGNITUDE: Operation
OPERATION_ARGMIN_VALUE: Operation
OPERATION_ASUM: Operation
OPERATION_AXPY: Operation
OPERATION_COPY: Operation
OPERATION_COUNT_INF: Operation
OPERATION_COUNT_NAN: Operation
OPERATION_COUNT_SUBNORMAL: Operation
OPERATION_COUNT_ZERO: Operation
OPERATION_DIVIDE: Operation
OPERATION_DIVIDE_OR: Operation
OPERATION_DOT: Operation
OPERATION_DOTC: Operation
OPERATION_EQUAL: Operation
OPERATION_FIRST_NONFINITE: Operation
OPERATION_GREATER: Operation
OPERATION_GREATER_EQUAL: Operation
OPERATION_IAMAX: Operation
OPERATION_IAMIN: Operation
OPERATION_IS_FINITE: Operation
OPERATION_LESS: Operation
OPERATION_LESS_EQUAL: Operation
OPERATION_LOAD: Operation
OPERATION_MAX: Operation
OPERATION_MAX_VALUE: Operation
OPERATION_MERGE: Operation
OPERATION_MIN: Operation
OPERATION_MIN_VALUE: Operation
OPERATION_MULTIPLY: Operation
OPERATION_NOT_EQUAL: Operation
OPERATION_NRM2: Operation
OPERATION_SCAL: Operation
OPERATION_SQRT: Operation
OPERATION_SUBTRACT: Operation
OPERATION_SUM: Operation
OPERATION_UNSPECIFIED: Operation
OPERATION_WHERE: Operation

class BufferBinding(_message.Message):
    __slots__ = ["buffer_id", "prepared_buffer_id"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    PREPARED_BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    prepared_buffer_id: int
    def __init__(self, prepared_buffer_id: _Optional[int] = ..., buffer_id: _Optional[int] = ...) -> None: ...

class Complex(_message.Message):
    __slots__ = ["imag", "real"]
    IMAG_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    imag: float
    real: float
    def __init__(self, real: _Optional[float] = ..., imag: _Optional[float] = ...) -> None: ...

class Constant(_message.Message):
    __slots__ = ["complex", "minimum", "name", "real"]
    COMPLEX_FIELD_NUMBER: _ClassVar[int]
    MINIMUM_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    complex: Complex
    minimum: float
    name: str
    real: float
    def __init__(self, real: _Optional[float] = ..., complex: _Optional[_Union[Complex, _Mapping]] = ..., name: _Optional[str] = ..., minimum: _Optional[float] = ...) -> None: ...

class Destination(_message.Message):
    __slots__ = ["buffer_id", "offset", "stride"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    offset: int
    stride: int
    def __init__(self, buffer_id: _Optional[int] = ..., offset: _Optional[int] = ..., stride: _Optional[int] = ...) -> None: ...

class Graph(_message.Message):
    __slots__ = ["check", "nodes", "outputs"]
    CHECK_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    check: CheckMode
    nodes: _containers.RepeatedCompositeFieldContainer[Node]
    outputs: _containers.RepeatedCompositeFieldContainer[Output]
    def __init__(self, nodes: _Optional[_Iterable[_Union[Node, _Mapping]]] = ..., outputs: _Optional[_Iterable[_Union[Output, _Mapping]]] = ..., check: _Optional[_Union[CheckMode, str]] = ...) -> None: ...

class Job(_message.Message):
    __slots__ = ["graph", "prepared"]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    PREPARED_FIELD_NUMBER: _ClassVar[int]
    graph: Graph
    prepared: PreparedRun
    def __init__(self, graph: _Optional[_Union[Graph, _Mapping]] = ..., prepared: _Optional[_Union[PreparedRun, _Mapping]] = ...) -> None: ...

class Node(_message.Message):
    __slots__ = ["op", "operands", "partials_of", "x", "y"]
    OPERANDS_FIELD_NUMBER: _ClassVar[int]
    OP_FIELD_NUMBER: _ClassVar[int]
    PARTIALS_OF_FIELD_NUMBER: _ClassVar[int]
    X_FIELD_NUMBER: _ClassVar[int]
    Y_FIELD_NUMBER: _ClassVar[int]
    op: Operation
    operands: _containers.RepeatedCompositeFieldContainer[Operand]
    partials_of: PartialsOf
    x: _containers.RepeatedCompositeFieldContainer[Piece]
    y: _containers.RepeatedCompositeFieldContainer[Piece]
    def __init__(self, op: _Optional[_Union[Operation, str]] = ..., x: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ..., y: _Optional[_Iterable[_Union[Piece, _Mapping]]] = ..., operands: _Optional[_Iterable[_Union[Operand, _Mapping]]] = ..., partials_of: _Optional[_Union[PartialsOf, _Mapping]] = ...) -> None: ...

class Operand(_message.Message):
    __slots__ = ["constant", "node"]
    CONSTANT_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    constant: Constant
    node: int
    def __init__(self, constant: _Optional[_Union[Constant, _Mapping]] = ..., node: _Optional[int] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ["destination", "first_position", "name", "node", "nodes_before", "type"]
    DESTINATION_FIELD_NUMBER: _ClassVar[int]
    FIRST_POSITION_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    NODES_BEFORE_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    destination: Destination
    first_position: int
    name: str
    node: int
    nodes_before: int
    type: DataType
    def __init__(self, name: _Optional[str] = ..., node: _Optional[int] = ..., type: _Optional[_Union[DataType, str]] = ..., destination: _Optional[_Union[Destination, _Mapping]] = ..., first_position: _Optional[int] = ..., nodes_before: _Optional[int] = ...) -> None: ...

class PartialsOf(_message.Message):
    __slots__ = ["reduction", "type"]
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    reduction: Operation
    type: DataType
    def __init__(self, reduction: _Optional[_Union[Operation, str]] = ..., type: _Optional[_Union[DataType, str]] = ...) -> None: ...

class Piece(_message.Message):
    __slots__ = ["buffer_id", "count", "inc", "n", "offset", "stride"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    INC_FIELD_NUMBER: _ClassVar[int]
    N_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    STRIDE_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    count: int
    inc: int
    n: int
    offset: int
    stride: int
    def __init__(self, buffer_id: _Optional[int] = ..., offset: _Optional[int] = ..., n: _Optional[int] = ..., inc: _Optional[int] = ..., stride: _Optional[int] = ..., count: _Optional[int] = ...) -> None: ...

class PreparedRun(_message.Message):
    __slots__ = ["buffers", "graph_id", "scalars"]
    BUFFERS_FIELD_NUMBER: _ClassVar[int]
    GRAPH_ID_FIELD_NUMBER: _ClassVar[int]
    SCALARS_FIELD_NUMBER: _ClassVar[int]
    buffers: _containers.RepeatedCompositeFieldContainer[BufferBinding]
    graph_id: int
    scalars: _containers.RepeatedCompositeFieldContainer[Constant]
    def __init__(self, graph_id: _Optional[int] = ..., scalars: _Optional[_Iterable[_Union[Constant, _Mapping]]] = ..., buffers: _Optional[_Iterable[_Union[BufferBinding, _Mapping]]] = ...) -> None: ...

class DataType(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Operation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class CheckMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
