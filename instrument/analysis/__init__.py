"""Work on stored data: other programs' files in and out, and many scans at once."""
