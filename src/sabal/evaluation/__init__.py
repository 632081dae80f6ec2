"""Everything that the report needs from a network."""
