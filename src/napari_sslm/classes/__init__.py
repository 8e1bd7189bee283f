"""Fitters that turn an SSLM or labels into per-code tables, and the one decoder that applies them."""
