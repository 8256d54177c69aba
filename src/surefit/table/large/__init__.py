"""Tables that are never whole in memory: when that is, their schema, their parts and samples."""
