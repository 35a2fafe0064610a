"""From counts to scores: association measures, term weights, transforms and feature selection."""
