"""What a reconstruction leaves on disk."""
