"""From queries to tubes, for any model: windows, ranking and resumable batches."""
