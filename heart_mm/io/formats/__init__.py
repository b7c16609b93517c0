"""One reader for each annotation format. All of them give `Record`s."""
