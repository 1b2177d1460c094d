"""Agents. They know no database, queue or web."""
