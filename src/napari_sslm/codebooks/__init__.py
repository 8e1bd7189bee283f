"""Codebooks give each pixel one of a few hundred codes; `Codebook` holds several side by side."""
