"""Pictures that occur more than once."""
