from blasd.v1 import graph_pb2 as _graph_pb2
from blasd.v1 import result_pb2 as _result_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
JOB_STATE_DONE: JobState
JOB_STATE_QUEUED: JobState
JOB_STATE_RUNNING: JobState
JOB_STATE_UNSPECIFIED: JobState

class BufferRange(_message.Message):
    __slots__ = ["buffer_id", "lease_id", "length", "offset"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    lease_id: int
    length: int
    offset: int
    def __init__(self, lease_id: _Optional[int] = ..., buffer_id: _Optional[int] = ..., offset: _Optional[int] = ..., length: _Optional[int] = ...) -> None: ...

class CancelJobRequest(_message.Message):
    __slots__ = ["job_id", "lease_id"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., job_id: _Optional[int] = ...) -> None: ...

class CancelJobResponse(_message.Message):
    __slots__ = ["cancelled"]
    CANCELLED_FIELD_NUMBER: _ClassVar[int]
    cancelled: bool
    def __init__(self, cancelled: bool = ...) -> None: ...

class CloseLeaseRequest(_message.Message):
    __slots__ = ["lease_id", "settled_request_ids"]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    SETTLED_REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    lease_id: int
    settled_request_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, lease_id: _Optional[int] = ..., settled_request_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class CloseLeaseResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class CreateBufferRequest(_message.Message):
    __slots__ = ["await_upload", "lease_id", "length", "type"]
    AWAIT_UPLOAD_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    await_upload: bool
    lease_id: int
    length: int
    type: _graph_pb2.DataType
    def __init__(self, lease_id: _Optional[int] = ..., type: _Optional[_Union[_graph_pb2.DataType, str]] = ..., length: _Optional[int] = ..., await_upload: bool = ...) -> None: ...

class CreateBufferResponse(_message.Message):
    __slots__ = ["buffer_id"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    def __init__(self, buffer_id: _Optional[int] = ...) -> None: ...

class CreateLeaseRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class CreateLeaseResponse(_message.Message):
    __slots__ = ["lease_id", "retry_seconds", "timeout_seconds"]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    RETRY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    lease_id: int
    retry_seconds: float
    timeout_seconds: float
    def __init__(self, lease_id: _Optional[int] = ..., timeout_seconds: _Optional[float] = ..., retry_seconds: _Optional[float] = ...) -> None: ...

class DownloadRequest(_message.Message):
    __slots__ = ["range"]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    range: BufferRange
    def __init__(self, range: _Optional[_Union[BufferRange, _Mapping]] = ...) -> None: ...

class DownloadResponse(_message.Message):
    __slots__ = ["data"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    def __init__(self, data: _Optional[bytes] = ...) -> None: ...

class ExplainGraphRequest(_message.Message):
    __slots__ = ["graph", "lease_id"]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    graph: _graph_pb2.Graph
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., graph: _Optional[_Union[_graph_pb2.Graph, _Mapping]] = ...) -> None: ...

class ExplainGraphResponse(_message.Message):
    __slots__ = ["explanation"]
    EXPLANATION_FIELD_NUMBER: _ClassVar[int]
    explanation: _result_pb2.Explanation
    def __init__(self, explanation: _Optional[_Union[_result_pb2.Explanation, _Mapping]] = ...) -> None: ...

class FreeBufferRequest(_message.Message):
    __slots__ = ["buffer_id", "lease_id"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., buffer_id: _Optional[int] = ...) -> None: ...

class FreeBufferResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetInfoRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetInfoResponse(_message.Message):
    __slots__ = ["backend", "buffers", "default_check", "device", "graph_cache_hits", "jobs_finished", "memory_limit", "memory_used", "passes", "plan_cache_hits", "version"]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    BUFFERS_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_CHECK_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    GRAPH_CACHE_HITS_FIELD_NUMBER: _ClassVar[int]
    JOBS_FINISHED_FIELD_NUMBER: _ClassVar[int]
    MEMORY_LIMIT_FIELD_NUMBER: _ClassVar[int]
    MEMORY_USED_FIELD_NUMBER: _ClassVar[int]
    PASSES_FIELD_NUMBER: _ClassVar[int]
    PLAN_CACHE_HITS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    backend: str
    buffers: int
    default_check: _graph_pb2.CheckMode
    device: str
    graph_cache_hits: int
    jobs_finished: int
    memory_limit: int
    memory_used: int
    passes: int
    plan_cache_hits: int
    version: str
    def __init__(self, version: _Optional[str] = ..., backend: _Optional[str] = ..., device: _Optional[str] = ..., memory_used: _Optional[int] = ..., memory_limit: _Optional[int] = ..., buffers: _Optional[int] = ..., jobs_finished: _Optional[int] = ..., passes: _Optional[int] = ..., plan_cache_hits: _Optional[int] = ..., graph_cache_hits: _Optional[int] = ..., default_check: _Optional[_Union[_graph_pb2.CheckMode, str]] = ...) -> None: ...

class ListBuffersRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ListBuffersResponse(_message.Message):
    __slots__ = ["buffers"]
    BUFFERS_FIELD_NUMBER: _ClassVar[int]
    buffers: _containers.RepeatedCompositeFieldContainer[NamedBuffer]
    def __init__(self, buffers: _Optional[_Iterable[_Union[NamedBuffer, _Mapping]]] = ...) -> None: ...

class NameBufferRequest(_message.Message):
    __slots__ = ["buffer_id", "lease_id", "name", "shape"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    lease_id: int
    name: str
    shape: Shape
    def __init__(self, lease_id: _Optional[int] = ..., buffer_id: _Optional[int] = ..., name: _Optional[str] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ...) -> None: ...

class NameBufferResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class NamedBuffer(_message.Message):
    __slots__ = ["buffer_id", "length", "name", "shape", "type"]
    BUFFER_ID_FIELD_NUMBER: _ClassVar[int]
    LENGTH_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    buffer_id: int
    length: int
    name: str
    shape: Shape
    type: _graph_pb2.DataType
    def __init__(self, name: _Optional[str] = ..., buffer_id: _Optional[int] = ..., type: _Optional[_Union[_graph_pb2.DataType, str]] = ..., length: _Optional[int] = ..., shape: _Optional[_Union[Shape, _Mapping]] = ...) -> None: ...

class OpenBufferRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class OpenBufferResponse(_message.Message):
    __slots__ = ["buffer"]
    BUFFER_FIELD_NUMBER: _ClassVar[int]
    buffer: NamedBuffer
    def __init__(self, buffer: _Optional[_Union[NamedBuffer, _Mapping]] = ...) -> None: ...

class PollJobRequest(_message.Message):
    __slots__ = ["job_id", "lease_id"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., job_id: _Optional[int] = ...) -> None: ...

class PollJobResponse(_message.Message):
    __slots__ = ["state"]
    STATE_FIELD_NUMBER: _ClassVar[int]
    state: JobState
    def __init__(self, state: _Optional[_Union[JobState, str]] = ...) -> None: ...

class PrepareGraphRequest(_message.Message):
    __slots__ = ["graph", "lease_id"]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    graph: _graph_pb2.Graph
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., graph: _Optional[_Union[_graph_pb2.Graph, _Mapping]] = ...) -> None: ...

class PrepareGraphResponse(_message.Message):
    __slots__ = ["graph_id"]
    GRAPH_ID_FIELD_NUMBER: _ClassVar[int]
    graph_id: int
    def __init__(self, graph_id: _Optional[int] = ...) -> None: ...

class ReleaseGraphRequest(_message.Message):
    __slots__ = ["graph_id", "lease_id"]
    GRAPH_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    graph_id: int
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., graph_id: _Optional[int] = ...) -> None: ...

class ReleaseGraphResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class ReleaseJobRequest(_message.Message):
    __slots__ = ["job_id", "lease_id", "settled_request_ids"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    SETTLED_REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    lease_id: int
    settled_request_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, lease_id: _Optional[int] = ..., job_id: _Optional[int] = ..., settled_request_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class ReleaseJobResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class RemoveBufferRequest(_message.Message):
    __slots__ = ["name"]
    NAME_FIELD_NUMBER: _ClassVar[int]
    name: str
    def __init__(self, name: _Optional[str] = ...) -> None: ...

class RemoveBufferResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class RenewLeaseRequest(_message.Message):
    __slots__ = ["lease_id", "settled_request_ids"]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    SETTLED_REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    lease_id: int
    settled_request_ids: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, lease_id: _Optional[int] = ..., settled_request_ids: _Optional[_Iterable[str]] = ...) -> None: ...

class RenewLeaseResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class RequestIds(_message.Message):
    __slots__ = ["id", "settled"]
    ID_FIELD_NUMBER: _ClassVar[int]
    SETTLED_FIELD_NUMBER: _ClassVar[int]
    id: str
    settled: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, id: _Optional[str] = ..., settled: _Optional[_Iterable[str]] = ...) -> None: ...

class RunJobRequest(_message.Message):
    __slots__ = ["job", "lease_id", "request_ids"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    job: _graph_pb2.Job
    lease_id: int
    request_ids: RequestIds
    def __init__(self, lease_id: _Optional[int] = ..., job: _Optional[_Union[_graph_pb2.Job, _Mapping]] = ..., request_ids: _Optional[_Union[RequestIds, _Mapping]] = ...) -> None: ...

class RunJobResponse(_message.Message):
    __slots__ = ["result"]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _result_pb2.JobResult
    def __init__(self, result: _Optional[_Union[_result_pb2.JobResult, _Mapping]] = ...) -> None: ...

class Shape(_message.Message):
    __slots__ = ["extents"]
    EXTENTS_FIELD_NUMBER: _ClassVar[int]
    extents: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, extents: _Optional[_Iterable[int]] = ...) -> None: ...

class StreamJobsRequest(_message.Message):
    __slots__ = ["awaited", "jobs", "lease_id", "stop_on_failure"]
    AWAITED_FIELD_NUMBER: _ClassVar[int]
    JOBS_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    STOP_ON_FAILURE_FIELD_NUMBER: _ClassVar[int]
    awaited: bool
    jobs: _containers.RepeatedCompositeFieldContainer[StreamedJob]
    lease_id: int
    stop_on_failure: bool
    def __init__(self, lease_id: _Optional[int] = ..., jobs: _Optional[_Iterable[_Union[StreamedJob, _Mapping]]] = ..., stop_on_failure: bool = ..., awaited: bool = ...) -> None: ...

class StreamJobsResponse(_message.Message):
    __slots__ = ["answers"]
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[StreamedAnswer]
    def __init__(self, answers: _Optional[_Iterable[_Union[StreamedAnswer, _Mapping]]] = ...) -> None: ...

class StreamedAnswer(_message.Message):
    __slots__ = ["refused", "result"]
    REFUSED_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    refused: bool
    result: _result_pb2.JobResult
    def __init__(self, result: _Optional[_Union[_result_pb2.JobResult, _Mapping]] = ..., refused: bool = ...) -> None: ...

class StreamedJob(_message.Message):
    __slots__ = ["job", "request_ids"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    job: _graph_pb2.Job
    request_ids: RequestIds
    def __init__(self, job: _Optional[_Union[_graph_pb2.Job, _Mapping]] = ..., request_ids: _Optional[_Union[RequestIds, _Mapping]] = ...) -> None: ...

class SubmitJobRequest(_message.Message):
    __slots__ = ["job", "lease_id", "request_ids"]
    JOB_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_IDS_FIELD_NUMBER: _ClassVar[int]
    job: _graph_pb2.Job
    lease_id: int
    request_ids: RequestIds
    def __init__(self, lease_id: _Optional[int] = ..., job: _Optional[_Union[_graph_pb2.Job, _Mapping]] = ..., request_ids: _Optional[_Union[RequestIds, _Mapping]] = ...) -> None: ...

class SubmitJobResponse(_message.Message):
    __slots__ = ["job_id"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    def __init__(self, job_id: _Optional[int] = ...) -> None: ...

class UploadRequest(_message.Message):
    __slots__ = ["data", "range"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    RANGE_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    range: BufferRange
    def __init__(self, range: _Optional[_Union[BufferRange, _Mapping]] = ..., data: _Optional[bytes] = ...) -> None: ...

class UploadResponse(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class WaitJobRequest(_message.Message):
    __slots__ = ["job_id", "lease_id"]
    JOB_ID_FIELD_NUMBER: _ClassVar[int]
    LEASE_ID_FIELD_NUMBER: _ClassVar[int]
    job_id: int
    lease_id: int
    def __init__(self, lease_id: _Optional[int] = ..., job_id: _Optional[int] = ...) -> None: ...

class WaitJobResponse(_message.Message):
    __slots__ = ["result"]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    result: _result_pb2.JobResult
    def __init__(self, result: _Optional[_Union[_result_pb2.JobResult, _Mapping]] = ...) -> None: ...

class JobState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
