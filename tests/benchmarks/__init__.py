"""Measures the collection beside the CLI, a stock playbook and the bare API calls, on a lab of its own."""
