"""Copying a whole store while it is in use, and bringing the copy back."""
