"""Time and peak memory of every path that users call, with the speed options on and off."""
