"""The adapter for MindSpore. Importing this package does not import MindSpore."""
