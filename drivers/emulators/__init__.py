"""Stand-ins that answer the real drivers at the wire, or in place of a vendor's library."""
