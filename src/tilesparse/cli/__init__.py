"""The `tilesparse` command, with a module for each subcommand."""

from tilesparse.cli.app import main

__all__ = ["main"]
