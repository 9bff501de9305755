"""The executor: operators over Arrow batches, the shuffle, spills, and the runners of tasks."""
