"""Classes from strokes and labels: a linear classifier on pooled embeddings, multiplied out to tables."""
