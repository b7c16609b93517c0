"""Base models: the contract, then one folder for each."""
