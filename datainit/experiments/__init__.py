"""Runs, their records, and the studies made of them."""
