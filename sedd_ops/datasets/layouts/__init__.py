"""How each dataset lies on disk. A layout is one file, listed in `recognition.LAYOUTS`."""
