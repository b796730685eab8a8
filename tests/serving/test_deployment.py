"""What can be checked of `export/` without a server: its files against TF Serving's own protos, and its requests."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.config import model_server_config_pb2

from export import grpc_client, rest_client, reuse_in_keras

FOLDER = Path(rest_client.__file__).parent
ROW = {"footprint": ["garden-1", "new"], "candidates": [""], "k": 3, "new_id": ["new"], "new_text": ["Red trowel"]}


def test_the_configuration_parses_and_matches_the_compose_file():
    models = text_format.Parse((FOLDER / "models.config").read_text(), model_server_config_pb2.ModelServerConfig())
    [model], compose = models.model_config_list.config, (FOLDER / "compose.yaml").read_text()
    flags = dict(re.findall(r"^ +- --(\w+)=?(\S*)", compose, re.MULTILINE))
    assert not any("batching" in flag for flag in flags)  # It pads a footprint with its first item.
    assert int(flags["model_config_file_poll_wait_seconds"]) > 0
    assert flags["model_config_file"] == "/config/models.config"
    assert f"/models/{model.name}:" in rest_client.build_request("http://localhost", "rank", []).full_url
    assert model.name == grpc_client.build_request("rank_new", [ROW]).model_spec.name
    assert set(re.findall(r":(/[\w/.]+):ro", compose)) == {model.base_path, "/config"}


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


def test_a_text_export_has_gradients_for_small_and_large_batches(shop_model, shop):
    loaded = tf.saved_model.load(str(shop_model.folder.exports / "1"))
    for count in (3, 100):
        with tf.GradientTape() as tape:
            first_column = loaded(tf.constant(list(shop[1].values())[:count]))["source"][:, 0]
        gradients = tape.gradient(first_column, list(loaded.trainable_variables))
        assert gradients and all(np.any(tf.convert_to_tensor(gradient)) for gradient in gradients)
