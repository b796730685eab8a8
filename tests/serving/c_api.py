"""Runs a SavedModel through TensorFlow's C API, as TF Serving does, in a process that never imports TensorFlow.

c_api.py EXPORT REQUESTS.json prints the replies as JSON. A request names graph tensors:
{"inputs": {tensor: [dtype, values]}, "outputs": {key: tensor}}.
"""

import ctypes
import importlib.util
import json
import sys
from pathlib import Path

import numpy as np

POINTER, STRING, STRING_SIZE = ctypes.c_void_p, 7, 24
NUMBERS = {1: np.float32, 3: np.int32, 10: np.bool_}
WHEEL = Path(importlib.util.find_spec("tensorflow").origin).parent
ctypes.CDLL(str(WHEEL / "libtensorflow_framework.so.2"), ctypes.RTLD_GLOBAL)
LIBRARY = ctypes.CDLL(str(WHEEL / "libtensorflow_cc.so.2"), mode=1)  # Lazily: it also names Python's bindings.


class Output(ctypes.Structure):
    _fields_ = (("operation", POINTER), ("index", ctypes.c_int))


def call(name, *arguments, returns=POINTER):
    function = getattr(LIBRARY, name)
    function.restype = returns
    result = function(*arguments)
    return POINTER(result) if returns is POINTER else result


def checked(name, *arguments):
    status = call("TF_NewStatus")
    result = call(name, *arguments, status)
    if call("TF_GetCode", status, returns=ctypes.c_int):
        sys.exit(call("TF_Message", status, returns=ctypes.c_char_p).decode())
    return result


def to_tensor(dtype, values):
    values = np.array(values, NUMBERS.get(dtype, object))
    size = values.size * STRING_SIZE if dtype == STRING else values.nbytes
    shape = (ctypes.c_int64 * values.ndim)(*values.shape)
    tensor = call("TF_AllocateTensor", dtype, shape, values.ndim, ctypes.c_size_t(size))
    data = call("TF_TensorData", tensor)
    if dtype != STRING:
        ctypes.memmove(data, values.tobytes(), size)
        return tensor
    for at, text in enumerate(values.ravel()):
        call("TF_StringInit", place := POINTER(data.value + at * STRING_SIZE))
        call("TF_StringCopy", place, text.encode(), ctypes.c_size_t(len(text.encode())))
    return tensor


def from_tensor(tensor):
    dims = range(call("TF_NumDims", tensor, returns=ctypes.c_int))
    shape, data = [call("TF_Dim", tensor, at, returns=ctypes.c_int64) for at in dims], call("TF_TensorData", tensor)
    if (dtype := call("TF_TensorType", tensor, returns=ctypes.c_int)) != STRING:
        size = call("TF_TensorByteSize", tensor, returns=ctypes.c_size_t)
        return np.frombuffer(ctypes.string_at(data, size), NUMBERS[dtype]).reshape(shape).tolist()
    places = [POINTER(data.value + at * STRING_SIZE) for at in range(np.prod(shape))]
    sizes = [call("TF_StringGetSize", place, returns=ctypes.c_size_t) for place in places]
    texts = [
        ctypes.string_at(call("TF_StringGetDataPointer", p), n).decode() for p, n in zip(places, sizes, strict=True)
    ]
    return np.reshape(texts, shape).tolist()


def main(export, requests):
    graph, tags = call("TF_NewGraph"), (ctypes.c_char_p * 1)(b"serve")
    options = call("TF_NewSessionOptions")
    session = checked("TF_LoadSessionFromSavedModel", options, None, export.encode(), tags, 1, graph, None)

    def ends(names):
        parts = [name.split(":") for name in names]
        found = [Output(call("TF_GraphOperationByName", graph, op.encode()), int(index)) for op, index in parts]
        return (Output * len(found))(*found)

    replies = []
    for request in json.loads(Path(requests).read_text()):
        inputs, outputs = request["inputs"], request["outputs"]
        fed, fetched = (
            (POINTER * len(inputs))(*(to_tensor(*value) for value in inputs.values())),
            (POINTER * len(outputs))(),
        )
        feeds, fetches = (ends(inputs), fed, len(inputs)), (ends(outputs.values()), fetched, len(outputs))
        checked("TF_SessionRun", session, None, *feeds, *fetches, None, 0, None)
        replies.append({key: from_tensor(POINTER(tensor)) for key, tensor in zip(outputs, fetched, strict=True)})
    assert "tensorflow" not in sys.modules
    print(json.dumps(replies))


if __name__ == "__main__":
    main(*sys.argv[1:])
