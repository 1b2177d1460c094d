"""Tuning: proposing and scoring trials, releasing the winners' runs, and reporting on it all."""
