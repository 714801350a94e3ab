"""The machinery of a run, which needs no Mesa: serving a round, recording it, and checkpoints."""
