"""Object modelers. Each file here is one, under its own name: `training.interests.modeler` says what it defines."""
