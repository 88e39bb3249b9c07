"""What several services do alike with their records: access scopes and status history."""
