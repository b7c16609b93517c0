"""The table of adaptation methods on the generated benchmark."""
