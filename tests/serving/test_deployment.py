"""What can be checked of `export/` without a server: its files against TF Serving's own protos, and its requests."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, wrappers_pb2
from tensorflow_serving.config import model_server_config_pb2

from export import grpc_client, rest_client, reuse_in_keras

FOLDER = Path(rest_client.__file__).parent
ROW = {"footprint": ["garden-1", "new"], "candidates": [""], "k": 3, "new_id": ["new"], "new_text": ["Red trowel"]}


def batching_parameters():
    """tensorflow-serving-api leaves this message out, so here are the types that TF Serving gives our fields."""
    file = descriptor_pb2.FileDescriptorProto(name="batching.proto", dependency=[wrappers_pb2.DESCRIPTOR.name])
    fields = file.message_type.add(name="BatchingParameters").field
    for number, name in enumerate(
        ["max_batch_size", "batch_timeout_micros", "max_enqueued_batches", "num_batch_threads"], 1
    ):
        fields.add(name=name, number=number, type="TYPE_MESSAGE", type_name=".google.protobuf.Int64Value")
    fields.add(name="pad_variable_length_inputs", number=7, type="TYPE_BOOL")
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name["BatchingParameters"])()


def test_the_configuration_parses_and_matches_the_compose_file():
    models = text_format.Parse((FOLDER / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    batching = text_format.Parse((FOLDER / "batching.config").read_text(), batching_parameters())
    [model], compose = models.model_config_list.config, (FOLDER / "compose.yaml").read_text()
    assert batching.pad_variable_length_inputs
    assert f"/models/{model.name}:" in rest_client.build_request("http://localhost", "rank", []).full_url
    assert model.name == grpc_client.build_request("rank_new", [ROW]).model_spec.name
    assert set(re.findall(r":(/[\w/.]+):ro", compose)) == {model.base_path, *re.findall(r"_file=(\S+)", compose)}


def test_both_clients_requests_fit_the_signature(shop_model):
    loaded = tf.saved_model.load(str(shop_model.folder.exports / "1"))
    expected = shop_model.recommend([{"footprint": ROW["footprint"]}], 3, text={"new": "Red trowel"})[0].items
    proto = grpc_client.build_request("rank_new", [ROW, ROW])
    body = json.loads(rest_client.build_request("http://localhost", "rank_new", [ROW, ROW]).data)
    for signature, inputs in [
        (proto.model_spec.signature_name, {name: tf.make_ndarray(value) for name, value in proto.inputs.items()}),
        (body["signature_name"], {name: [row[name] for row in body["instances"]] for name in body["instances"][0]}),
    ]:
        items = loaded.signatures[signature](**{name: tf.constant(value) for name, value in inputs.items()})["items"]
        assert items.numpy().astype(str).tolist() == [expected] * 2


@pytest.mark.parametrize("fine_tune", [True, False])
def test_the_export_works_inside_another_keras_model(graph_model, graph, fine_tune):
    _, content, group = graph
    model = reuse_in_keras.classifier(str(graph_model.folder.exports / "1"), 12, 4, fine_tune)
    encoder = model.layers[1]
    before = encoder(content)["embedding"].numpy()
    assert model.fit(content, group, epochs=5, verbose=0).history["accuracy"][-1] > 0.9
    assert np.allclose(encoder(content)["embedding"], before) != fine_tune


@pytest.mark.parametrize("count", [3, 100])
def test_a_text_export_has_gradients_for_small_and_large_batches(shop_model, shop, count):
    loaded = tf.saved_model.load(str(shop_model.folder.exports / "1"))
    with tf.GradientTape() as tape:
        first_column = loaded(tf.constant(list(shop[1].values())[:count]))["embedding"][:, 0]
    gradients = tape.gradient(first_column, list(loaded.trainable_variables))
    assert gradients and all(np.any(tf.convert_to_tensor(gradient)) for gradient in gradients)
