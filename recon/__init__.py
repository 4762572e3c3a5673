"""Numerics: anatomy, light and X-rays in tissue, solvers, and the sources they find."""
