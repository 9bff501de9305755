"""HiveQL text to syntax trees: `script`, `tokenizer`, then a recursive-descent parser."""
