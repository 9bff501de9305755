"""Physical planning: strategies for joins and GROUP BY, and the stages that run them."""
