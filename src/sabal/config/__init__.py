"""What a study asks for: the schema, YAML and the recipes. No torch."""
