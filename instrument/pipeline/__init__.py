"""From a scan file to the sources, and the calibrations on which that rests."""
