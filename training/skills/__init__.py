"""Skill models: h-ATT-BiRNN, its baselines and their features."""
