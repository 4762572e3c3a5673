"""From detector counts to physical units, and from camera images to flux on the skin."""
