"""The models and their maths. Arrays in, arrays out."""
