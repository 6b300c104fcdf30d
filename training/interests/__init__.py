"""Interest models: RAMA, its object modelers and Virtual Interest Groups."""
