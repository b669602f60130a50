"""Features for coreference between English mentions."""
