"""Solvers of the linear inverse problem, all behind one signature."""
