"""The operator's window. It shows and asks; the engine decides."""
