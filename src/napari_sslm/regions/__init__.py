"""Regions: which pixels form one thing."""
