"""From pixels to style embeddings: views, trunk, Gram vectors, head, and their cache."""
