"""Seeded sequences of operations on a chart that has every habit we know to endanger data."""
