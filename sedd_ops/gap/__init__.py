"""SEDD1 and SEDD2, their intervals, and what follows from them."""
