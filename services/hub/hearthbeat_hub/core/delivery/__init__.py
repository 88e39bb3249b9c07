"""Getting a write or an effect to where it goes, once, and learning what came of it."""
