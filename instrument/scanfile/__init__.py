"""The crash-safe NeXus file that holds the frames of one scan."""
