"""From pixels to style embeddings: views, trunk, Gram vectors, head, and their cache."""

EMBEDDING_VALUES = 64
GRAM_VALUES = 2080  # the upper triangle of a 64 x 64 matrix
