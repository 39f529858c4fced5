"""Extract the final answer from a response."""
