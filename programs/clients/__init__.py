"""Language models as DSPy clients."""
