"""Scores and their intervals. No torch."""
