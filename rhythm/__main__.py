"""`python -m rhythm` is the `rhythm` command."""

from .cli import main

main(prog_name="rhythm")
