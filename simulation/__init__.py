"""The simulator: worlds, the stages of a round, the Mesa model and batch runs."""
