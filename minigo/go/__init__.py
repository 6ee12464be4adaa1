"""The rules: area scoring, no suicide, positional superko."""
