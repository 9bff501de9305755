"""Logical plans, the rules that rewrite them, and the stages that they become. All plain data."""
