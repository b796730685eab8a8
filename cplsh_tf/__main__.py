"""`python -m cplsh_tf` is the `cplsh` command."""

from cplsh_tf.cli.main import main

main()
