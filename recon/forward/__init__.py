"""From a probe in the body to the values that were measured."""
