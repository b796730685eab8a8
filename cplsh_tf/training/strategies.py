"""Where the steps run: one device, several, or several machines."""

import contextlib
from collections.abc import Callable

import tensorflow as tf

from cplsh_tf.errors import InputError
from cplsh_tf.model.skipgram import SkipGram
from cplsh_tf.sampling.blocks import WalkBlocks
from cplsh_tf.sampling.draws import Share
from cplsh_tf.settings import RunOptions

# Takes that many steps, and returns a mean loss.
Stepper = Callable[[int], float]


class Devices:
    """A `tf.distribute` strategy, and how to take steps under it."""

    def __init__(self, strategy: tf.distribute.Strategy, xla: bool = False, is_chief: bool = True) -> None:
        self.strategy, self.xla, self.is_chief = strategy, xla, is_chief

    @property
    def replicas(self) -> int:
        """How many blocks one step trains on."""
        return self.strategy.num_replicas_in_sync

    @property
    def distributed(self) -> bool:
        return self.strategy is not tf.distribute.get_strategy()

    def scope(self) -> contextlib.AbstractContextManager[object]:
        return self.strategy.scope()

    def stepper(self, model: SkipGram, blocks: WalkBlocks, first_step: int) -> Stepper:
        def dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
            local = context.num_replicas_in_sync // context.num_input_pipelines
            return blocks.dataset(first_step * local, Share(context.input_pipeline_id, context.num_input_pipelines))

        iterator = iter(
            self.strategy.distribute_datasets_from_function(dataset) if self.distributed else blocks.dataset(first_step)
        )
        run = self._steps(model)
        return lambda count: float(run(iterator, tf.constant(count)))

    def _steps(self, model: SkipGram) -> Callable[..., tf.Tensor]:
        """Many steps in one call, since Python between them would cost more than they do."""
        # Replicas exchange gradients in mid-step, which a compiled function cannot do outside a TPU.
        whole = self.xla and self.replicas == 1
        step = tf.function(model.step, jit_compile=True, autograph=False) if whole else model.step

        @tf.function(autograph=False)
        def run(iterator: tf.data.Iterator, count: tf.Tensor) -> tf.Tensor:
            def one(done: tf.Tensor, loss: tf.Tensor, weight: tf.Tensor) -> tuple[tf.Tensor, ...]:
                results = self.strategy.run(tf.autograph.experimental.do_not_convert(step), (next(iterator),))
                more_loss, more_weight = (self.strategy.reduce("sum", result, None) for result in results)
                return done + 1, loss + more_loss, weight + more_weight

            _, loss, weight = tf.while_loop(lambda done, *_: done < count, one, (0, 0.0, 0.0), parallel_iterations=1)
            return loss / tf.maximum(weight, 1e-30)

        return run


def connect(options: RunOptions) -> Devices:
    """Must come before any other use of TensorFlow in a process that joins a cluster."""
    gpus = tf.config.list_physical_devices("GPU")
    xla = bool(gpus) if options.xla is None else options.xla
    if options.strategy == "mirrored" or (options.strategy == "auto" and len(gpus) > 1):
        devices = tf.config.list_logical_devices("GPU" if gpus else "CPU")
        return Devices(tf.distribute.MirroredStrategy([device.name for device in devices]), xla)
    if options.strategy in ("auto", "one_device"):
        return Devices(tf.distribute.get_strategy(), xla)
    raise InputError(f"--strategy={options.strategy} is not available")
