"""Extract steps, claims, the task, the final answer and CoMAT sections from prose."""
