"""One typed expression tree and its evaluator, for filters, partitions and SQL; and pruning."""
