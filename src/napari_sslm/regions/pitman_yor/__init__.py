"""Thresholded Gaussian-process layers under a Pitman-Yor prior."""
