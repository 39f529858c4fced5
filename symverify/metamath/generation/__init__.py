"""Decode chains and select an answer."""
