"""Separate processes for the tests, forked from one that has imported TensorFlow and not yet started it."""

import gc
import multiprocessing
import os
import resource
import signal
import sys
import time

from cplsh_tf.cli import main

PATIENCE = 120
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    ["cplsh_tf.api.publishing", "cplsh_tf.learners.choice", "cplsh_tf.training.distributed.connecting", "pytest"]
)


class Process:
    """Runs a function, with its output in `log`."""

    def __init__(self, log, function, *arguments):
        self.log = log
        log.write_text("")
        self.process = _FORKS.Process(target=_start, args=(log, function, arguments), daemon=True)
        self.process.start()

    def send(self, number):
        os.kill(self.process.pid, number)

    def kill(self):
        self.process.kill()
        self.process.join()

    def wait_for(self, condition, seconds_between=0.01):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert self.process.is_alive() and time.monotonic() < deadline, self.log.read_text()
            time.sleep(seconds_between)

    def output(self, status=0):
        self.process.join(PATIENCE)
        text = self.log.read_text()
        assert self.process.exitcode == status and "Traceback" not in text, text
        return text


def command(words, largest_file=resource.RLIM_INFINITY):
    """`cplsh`. A cap on the size of files fails writes as a full disk does."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.argv[1:] = words
    main.main()


def _start(log, function, arguments):
    gc.freeze()  # A collection would copy every page that the fork shares.
    with log.open("w") as file:
        for descriptor in (1, 2):
            os.dup2(file.fileno(), descriptor)
    os.chdir(log.parent)
    function(*arguments)
