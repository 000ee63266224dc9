"""Models that were made elsewhere: reading them, checking them and giving them a card."""
