"""ONNX Runtime's exception types."""


class StatusError(Exception):
    status = ""

    @classmethod
    def because(cls, reason: object) -> "StatusError":
        return cls(f"[ONNXRuntimeError] : {cls.status} : {reason}")

    @property
    def reason(self) -> str:
        return str(self).split(" : ", 3)[-1]


class Fail(StatusError):
    status = "1 : FAIL"


class InvalidArgument(StatusError):
    status = "2 : INVALID_ARGUMENT"


class NoSuchFile(StatusError):
    status = "3 : NO_SUCHFILE"


class InvalidProtobuf(StatusError):
    status = "7 : INVALID_PROTOBUF"


class NotImplemented(StatusError):
    status = "9 : NOT_IMPLEMENTED"


class InvalidGraph(StatusError):
    status = "10 : INVALID_GRAPH"


# neurun raises none of the rest, but programs name them.


class DeviceReset(StatusError): ...


class EPFail(StatusError): ...


class EngineError(StatusError): ...


class ModelLoadCanceled(StatusError): ...


class ModelLoaded(StatusError): ...


class ModelRequiresCompilation(StatusError): ...


class NoModel(StatusError): ...


class NotFound(StatusError): ...


class RuntimeException(StatusError): ...
