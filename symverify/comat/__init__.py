"""Audit and solve CoMAT formalisations."""
