"""All that a trained model needs in order to predict.

This package is copied into every registered model, so that the model loads without pacflow and decodes images exactly
as training did. It imports nothing from pacflow, and its own modules only by relative imports.
"""
