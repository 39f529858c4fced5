"""The symbol table, and comparison of formulas under the meanings that it gives to their symbols."""
