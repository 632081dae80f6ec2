"""What to compute: the config, the recipes, the plan and the keys of the cache. No torch."""
