"""What an agent believes: its maps, the spectrum of its posterior, and episodes played to watch."""
