"""What an analysis is about, as plain frozen values."""
