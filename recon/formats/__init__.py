"""Readers of the files that labs already have: tables, meshes, label volumes and matrices."""
