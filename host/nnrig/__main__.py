"""`python -m nnrig` is the `nnrig` command."""

from nnrig.cli.main import main

main()
