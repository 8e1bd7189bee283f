"""The Same Source Likelihood Measure: how likely two codes are to come from one region."""
