"""An example plug-in for Foray: tabular Q-learning, and a corridor to walk."""
