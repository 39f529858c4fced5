"""Unit parsing and quantity evaluation, shared by the grader and the step checker."""
