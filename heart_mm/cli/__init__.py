"""The `heart-mm` command: argument parsing only."""
