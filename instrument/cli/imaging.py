"""Commands that calibrate the bench and image on it."""

import typer

commands = typer.Typer()
