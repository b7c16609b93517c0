"""Teacher-student adaptation. It knows base models only as `Grounder`s."""
