"""Anatomy from a CT: the skin without the holder, and organs from an atlas or the user's model."""
