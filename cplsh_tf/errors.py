"""Failures that a user can mend. The command line prints these as one message, with no traceback."""


class CplshError(Exception):
    """Base of every error that this package raises on purpose."""


class InputError(CplshError, ValueError):
    """A file, array or setting cannot be used as given."""


class ModelFolderError(CplshError):
    """A model folder is missing, damaged, too new, in use, or holds something else."""


class DivergedError(CplshError):
    """Training stopped because the loss or the weights blew up."""
