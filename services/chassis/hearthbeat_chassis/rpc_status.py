"""The one mapping between problems and gRPC statuses."""

import grpc
from google.protobuf.any_pb2 import Any
from google.rpc.error_details_pb2 import ErrorInfo
from google.rpc.status_pb2 import Status

from hearthbeat_chassis.errors import INTERNAL, UNAVAILABLE, Problem, ProblemKind

_DETAILS = "grpc-status-details-bin"
# gRPC drops trailers past 8 KiB, and the message travels in them twice, once percent-encoded.
_MAX_DETAIL = 400
_CODES = {
    ProblemKind.UNAUTHENTICATED: grpc.StatusCode.UNAUTHENTICATED,
    ProblemKind.FORBIDDEN: grpc.StatusCode.PERMISSION_DENIED,
    ProblemKind.NOT_FOUND: grpc.StatusCode.NOT_FOUND,
    ProblemKind.CONFLICT: grpc.StatusCode.FAILED_PRECONDITION,
    ProblemKind.TOO_LARGE: grpc.StatusCode.OUT_OF_RANGE,
    ProblemKind.INVALID: grpc.StatusCode.INVALID_ARGUMENT,
    ProblemKind.TOO_MANY: grpc.StatusCode.RESOURCE_EXHAUSTED,
    ProblemKind.INTERNAL: grpc.StatusCode.INTERNAL,
    ProblemKind.UNAVAILABLE: grpc.StatusCode.UNAVAILABLE,
}
_KINDS = {code: kind for kind, code in _CODES.items()}
_NO_ANSWER = {
    grpc.StatusCode.UNAVAILABLE,
    grpc.StatusCode.DEADLINE_EXCEEDED,
    grpc.StatusCode.CANCELLED,
}


def to_status(problem: Problem) -> tuple[grpc.StatusCode, str, tuple[tuple[str, bytes]]]:
    code, detail = _CODES[problem.kind], problem.detail[:_MAX_DETAIL]
    field = problem.field[:_MAX_DETAIL]
    info = Any()
    info.Pack(ErrorInfo(reason=problem.reason, domain="hearthbeat", metadata={"field": field}))
    status = Status(code=code.value[0], message=detail, details=[info])
    return code, detail, ((_DETAILS, status.SerializeToString()),)


def to_problem(error: grpc.aio.AioRpcError, peer: str) -> Problem:
    details = (error.trailing_metadata() or grpc.aio.Metadata()).get(_DETAILS)
    # A refused service token is our misconfiguration, not something for a user to sign in to.
    if error.code() is grpc.StatusCode.UNAUTHENTICATED:
        return UNAVAILABLE(what=f"{peer} service")
    if not isinstance(details, bytes):
        return UNAVAILABLE(what=f"{peer} service") if error.code() in _NO_ANSWER else INTERNAL()
    status, info = Status.FromString(details), ErrorInfo()
    status.details[0].Unpack(info)
    return Problem(_KINDS[error.code()], info.reason, status.message, info.metadata["field"])
