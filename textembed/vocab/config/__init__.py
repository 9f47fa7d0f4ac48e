"""What a model's config files add to its vocabulary: tokens, roles, sides and chat templates."""
