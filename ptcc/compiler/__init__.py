"""From source to checked bytecode. `pipeline` has the stages in order."""
