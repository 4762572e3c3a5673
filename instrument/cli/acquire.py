"""Commands that drive the bench."""

import typer

commands = typer.Typer()
