"""From pixels to style embeddings: views, trunk, Gram vectors, head, and their cache."""

EMBEDDING_VALUES = 64
