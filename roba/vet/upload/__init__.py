"""Uploads the bundles of recorded reviews to storage."""
