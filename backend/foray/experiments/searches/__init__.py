"""What a launch says of tuning, and the rows that it leaves for `foray.tuning` to work through."""
