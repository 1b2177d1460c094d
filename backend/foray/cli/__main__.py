"""``python -m foray.cli``, which is how the server starts its workers."""

from foray.cli import main

main()
