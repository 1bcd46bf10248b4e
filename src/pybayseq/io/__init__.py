"""Reading counts and sheets; writing and loading results."""
