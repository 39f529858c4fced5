"""Integrations with evaluation harnesses and agents."""
