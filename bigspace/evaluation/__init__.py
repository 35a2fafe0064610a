"""Scoring spaces on test sets. docs/evaluation.md describes the tasks."""
