"""The tasks of a cluster, each in a process of its own."""

import contextlib
import json
import os
import socket
import sys

import numpy as np
import tensorflow as tf

import cplsh_tf
from cplsh_tf.cli import main
from cplsh_tf.model.skipgram import SkipGram
from cplsh_tf.sampling.blocks import WalkBlocks
from tests.processes import Process


class Task(Process):
    def __init__(self, log, function, *arguments, config=None, cpus=1):
        super().__init__(log, _start, log, function, arguments, config, cpus)

    def traced(self):
        return json.loads(self.log.with_suffix(".json").read_text())


class Cluster(dict):
    """The tasks, by names such as worker0. Each runs `function` on the flags, and on any that are given by its name."""

    def __init__(self, folder, sizes, flags, function, own_flags):
        self._folder, self._flags, self._function, self._own_flags = folder, flags, function, own_flags
        with contextlib.ExitStack() as stack:

            def address():
                listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
                return f"127.0.0.1:{listener.getsockname()[1]}"

            self._jobs = {job: [address() for _ in range(size)] for job, size in sizes.items()}

    def start(self, job, index=0):
        name, config = f"{job}{index}", {"cluster": self._jobs, "task": {"type": job, "index": index}}
        flags = self._flags + self._own_flags.get(name, [])
        self[name] = Task(self._folder / f"{name}.log", self._function, flags, config=config)
        return self[name]


def train(flags):
    sys.exit(main.run(["train", *flags]))


def update(flags):
    sys.exit(main.run(["update", *flags]))


def train_with_own_signs(flags):
    """Worker 1's eigenvectors all point the other way. Each worker saves the buckets that it trains on."""
    index, eigh, make = json.loads(os.environ["TF_CONFIG"])["task"]["index"], np.linalg.eigh, WalkBlocks.__init__

    def signed(matrix):
        values, vectors = eigh(matrix)
        return values, vectors * (-1) ** index

    def watched(blocks, walks, spec, inputs):
        if inputs.buckets is not None:
            np.save(f"buckets{index}.npy", inputs.buckets)
        make(blocks, walks, spec, inputs)

    np.linalg.eigh, WalkBlocks.__init__ = signed, watched
    train(flags)


@contextlib.contextmanager
def cluster(folder, sizes, flags, function=train, **own_flags):
    tasks = Cluster(folder, sizes, flags, function, own_flags)
    try:
        for job, size in sizes.items():
            for index in range(size):
                tasks.start(job, index)
        yield tasks
    finally:
        for task in tasks.values():
            task.kill()


def keras_fit(arguments):
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    with strategy.scope():
        job = cplsh_tf.prepare(**arguments)
        job.model.compile()
    losses = job.model.fit(job.dataset(), epochs=3, steps_per_epoch=10, verbose=0).history["loss"]
    assert losses[-1] < losses[0]
    assert job.model.steps_done.numpy() == 30
    for weight in job.model.named_weights().values():
        np.testing.assert_array_equal(*(copy.numpy() for copy in strategy.experimental_local_results(weight.value)))


def assert_sparse(traced):
    """No tensor of the step is as long as the table of own rows, or as a shard of it."""
    assert {"ResourceGather", "ResourceScatterAdd"} <= set(traced["ops"])
    assert not {*traced["shards"].values(), sum(traced["shards"].values())} & set(traced["lengths"])


def _start(log, function, arguments, config, cpus):
    os.environ.pop("TF_NUM_INTEROP_THREADS", None)  # Replicas and tasks wait for each other's ops.
    if config:
        os.environ["TF_CONFIG"] = json.dumps(config)
    if cpus > 1:
        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * cpus)
    _watch_step(log.with_suffix(".json"))
    function(*arguments)


def _watch_step(path):
    """Notes what the step is made of, each time that it is traced."""
    step = SkipGram.step

    def watched(model, block):
        results = step(model, block)
        if not model.source.own:
            return results
        table = model.source.own.table.value
        ops = tf.compat.v1.get_default_graph().get_operations()
        traced = {
            "ops": [op.type for op in ops],
            "lengths": [out.shape[0] for op in ops for out in op.outputs if out.shape.rank and out.dtype.is_floating],
            "shards": {shard.device: shard.shape[0] for shard in getattr(table, "variables", [table])},
        }
        path.write_text(json.dumps(traced))
        return results

    SkipGram.step = tf.autograph.experimental.do_not_convert(watched)
