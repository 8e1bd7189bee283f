"""Array operations that know nothing of images or classes. Spatial arrays end in (Z, Y, X)."""
