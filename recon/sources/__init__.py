"""Sources free of the mesh: their number, centres, amounts and error bars."""
