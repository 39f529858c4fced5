"""Reclassify the tokens whose type depends on their neighbours, before parsing."""
