"""Real deployments, as source and as target."""
