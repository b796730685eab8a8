"""Holds a model folder for the length of one training or update."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from cplsh_tf.api.exporting import exporting
from cplsh_tf.api.model import Model
from cplsh_tf.console import Console
from cplsh_tf.serving.folder import ModelFolder
from cplsh_tf.settings import RunOptions

if TYPE_CHECKING:
    from cplsh_tf.api.run import Run


@dataclasses.dataclass(frozen=True)
class Session:
    folder: ModelFolder
    options: RunOptions
    console: Console

    def model(self) -> Model:
        return Model(self.folder.path)

    def already_done(self, message: str) -> None:
        """A run that was cut short between its version and its export still owes the export."""
        self.console.say(message)
        if self.options.export:
            with exporting(self.model().stored, self.folder, self.options, self.console):
                pass

    def trainer(self, fingerprint: str) -> "Run":
        """The first step that needs TensorFlow, so that bad input is refused without the wait for it."""
        with self.console.stage("Loading TensorFlow"):
            from cplsh_tf.api.run import Run
            from cplsh_tf.training.checkpoints import Checkpoint
            from cplsh_tf.training.strategies import connect

        checkpoint = Checkpoint(self.folder.checkpoint, fingerprint)
        checkpoint.claim(
            self.options.overwrite,
            self.model().stored.manifest.runs if self.folder.current() and not self.options.overwrite else [],
        )
        return Run(self.folder, self.options, connect(self.options), self.console, checkpoint)


@contextlib.contextmanager
def session(model_dir: str | Path, options: RunOptions, console: Console) -> Iterator[Session]:
    folder = ModelFolder(model_dir)
    with folder.writing():
        yield Session(folder, options, console)
