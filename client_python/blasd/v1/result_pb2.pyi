from blasd.v1 import graph_pb2 as _graph_pb2
from google.protobuf import any_pb2 as _any_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
SIDE_AFTER: Side
SIDE_BEFORE: Side
SIDE_OUTPUT: Side
SIDE_UNSPECIFIED: Side

class ElementIndex(_message.Message):
    __slots__ = ["item", "position"]
    ITEM_FIELD_NUMBER: _ClassVar[int]
    POSITION_FIELD_NUMBER: _ClassVar[int]
    item: int
    position: int
    def __init__(self, item: _Optional[int] = ..., position: _Optional[int] = ...) -> None: ...

class Explanation(_message.Message):
    __slots__ = ["dropped", "passes", "reads", "scratch", "writes"]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    SCRATCH_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    dropped: _containers.RepeatedScalarFieldContainer[int]
    passes: _containers.RepeatedCompositeFieldContainer[Pass]
    reads: int
    scratch: int
    writes: int
    def __init__(self, passes: _Optional[_Iterable[_Union[Pass, _Mapping]]] = ..., dropped: _Optional[_Iterable[int]] = ..., reads: _Optional[int] = ..., writes: _Optional[int] = ..., scratch: _Optional[int] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ["first_nonfinite", "inf", "nan", "node", "operand", "side", "subnormal", "zero"]
    FIRST_NONFINITE_FIELD_NUMBER: _ClassVar[int]
    INF_FIELD_NUMBER: _ClassVar[int]
    NAN_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    OPERAND_FIELD_NUMBER: _ClassVar[int]
    SIDE_FIELD_NUMBER: _ClassVar[int]
    SUBNORMAL_FIELD_NUMBER: _ClassVar[int]
    ZERO_FIELD_NUMBER: _ClassVar[int]
    first_nonfinite: ElementIndex
    inf: int
    nan: int
    node: int
    operand: str
    side: Side
    subnormal: int
    zero: int
    def __init__(self, node: _Optional[int] = ..., operand: _Optional[str] = ..., side: _Optional[_Union[Side, str]] = ..., nan: _Optional[int] = ..., inf: _Optional[int] = ..., zero: _Optional[int] = ..., subnormal: _Optional[int] = ..., first_nonfinite: _Optional[_Union[ElementIndex, _Mapping]] = ...) -> None: ...

class JobResult(_message.Message):
    __slots__ = ["changed_buffer_ids", "outputs", "quick_returns", "report", "stats", "status"]
    CHANGED_BUFFER_IDS_FIELD_NUMBER: _ClassVar[int]
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    QUICK_RETURNS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    changed_buffer_ids: _containers.RepeatedScalarFieldContainer[int]
    outputs: _containers.RepeatedCompositeFieldContainer[OutputData]
    quick_returns: _containers.RepeatedScalarFieldContainer[int]
    report: _containers.RepeatedCompositeFieldContainer[Finding]
    stats: JobStats
    status: Status
    def __init__(self, status: _Optional[_Union[Status, _Mapping]] = ..., outputs: _Optional[_Iterable[_Union[OutputData, _Mapping]]] = ..., report: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ..., quick_returns: _Optional[_Iterable[int]] = ..., changed_buffer_ids: _Optional[_Iterable[int]] = ..., stats: _Optional[_Union[JobStats, _Mapping]] = ...) -> None: ...

class JobStats(_message.Message):
    __slots__ = ["bytes_read", "bytes_written", "device_seconds", "graph_cache_hit", "passes", "plan_cache_hit"]
    BYTES_READ_FIELD_NUMBER: _ClassVar[int]
    BYTES_WRITTEN_FIELD_NUMBER: _ClassVar[int]
    DEVICE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    GRAPH_CACHE_HIT_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    PLAN_CACHE_HIT_FIELD_NUMBER: _ClassVar[int]
    bytes_read: int
    bytes_written: int
    device_seconds: float
    graph_cache_hit: bool
    passes: int
    plan_cache_hit: bool
    def __init__(self, passes: _Optional[int] = ..., bytes_read: _Optional[int] = ..., bytes_written: _Optional[int] = ..., plan_cache_hit: bool = ..., graph_cache_hit: bool = ..., device_seconds: _Optional[float] = ...) -> None: ...

class OutputData(_message.Message):
    __slots__ = ["count", "data", "name", "overflow_buffer_id", "type"]
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    OVERFLOW_BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    count: int
    data: bytes
    name: str
    overflow_buffer_id: int
    type: _graph_pb2.DataType
    def __init__(self, name: _Optional[str] = ..., type: _Optional[_Union[_graph_pb2.DataType, str]] = ..., count: _Optional[int] = ..., data: _Optional[bytes] = ..., overflow_buffer_id: _Optional[int] = ...) -> None: ...

class Pass(_message.Message):
    __slots__ = ["after", "conditional", "items", "launches", "nodes", "on_chip", "reads", "steps", "writes"]
    AFTER_FIELD_NUMBER: _ClassVar[int]
    CONDITIONAL_FIELD_NUMBER: _ClassVar[int]
    ITEMS_FIELD_NUMBER: _ClassVar[int]
    LAUNCHES_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    ON_CHIP_FIELD_NUMBER: _ClassVar[int]
    READS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    WRITES_FIELD_NUMBER: _ClassVar[int]
    after: _containers.RepeatedScalarFieldContainer[int]
    conditional: bool
    items: int
    launches: int
    nodes: _containers.RepeatedScalarFieldContainer[int]
    on_chip: bool
    reads: int
    steps: _containers.RepeatedScalarFieldContainer[str]
    writes: int
    def __init__(self, nodes: _Optional[_Iterable[int]] = ..., steps: _Optional[_Iterable[str]] = ..., after: _Optional[_Iterable[int]] = ..., items: _Optional[int] = ..., reads: _Optional[int] = ..., writes: _Optional[int] = ..., on_chip: bool = ..., conditional: bool = ..., launches: _Optional[int] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ["code", "field", "message", "name", "stopping"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    FIELD_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    STOPPING_FIELD_NUMBER: _ClassVar[int]
    code: int
    field: str
    message: str
    name: str
    stopping: bool
    def __init__(self, name: _Optional[str] = ..., code: _Optional[int] = ..., message: _Optional[str] = ..., field: _Optional[str] = ..., stopping: bool = ...) -> None: ...

class StatusDetails(_message.Message):
    __slots__ = ["code", "details", "message"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    DETAILS_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: int
    details: _containers.RepeatedCompositeFieldContainer[_any_pb2.Any]
    message: str
    def __init__(self, code: _Optional[int] = ..., message: _Optional[str] = ..., details: _Optional[_Iterable[_Union[_any_pb2.Any, _Mapping]]] = ...) -> None: ...

class Side(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
