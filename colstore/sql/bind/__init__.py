"""Binding: from syntax trees to typed logical plans."""
