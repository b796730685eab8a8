"""Calls a signature over TF Serving's gRPC API, which is the faster one for vectors.

python export/grpc_client.py embed_text '{"text": "Red enamel mug"}'
"""

import argparse
import json
from typing import Any

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

_TYPES = {"content": tf.float32, "new_content": tf.float32, "k": tf.int32}  # Every other input is strings.


def build_request(signature: str, instances: list[dict[str, Any]]) -> predict_pb2.PredictRequest:
    """One dict of the signature's inputs for each row. Lists must be of one length, so pad ids with ""."""
    request = predict_pb2.PredictRequest(model_spec={"name": "cplsh", "signature_name": signature})
    for name in instances[0]:
        column = tf.constant([instance[name] for instance in instances], _TYPES.get(name, tf.string))
        request.inputs[name].CopyFrom(tf.make_tensor_proto(column))
    return request


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("signature")
    parser.add_argument("instances", type=json.loads, nargs="+")
    parser.add_argument("--server", default="localhost:8500")
    arguments = parser.parse_args()
    with grpc.insecure_channel(arguments.server) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        reply = service.Predict(build_request(arguments.signature, arguments.instances), timeout=30)
    outputs = {name: tf.make_ndarray(values).tolist() for name, values in reply.outputs.items()}
    print(json.dumps(outputs, default=bytes.decode, ensure_ascii=False))


if __name__ == "__main__":
    main()
