"""Commands that work on stored data."""

import typer

commands = typer.Typer()
