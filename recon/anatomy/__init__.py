"""The body: its tissues, its skin and its mesh."""
