"""From a config and the records on disk to the work that is left. It changes nothing, and has no torch."""
