"""From a user's table to checked columns. Every model starts here."""
