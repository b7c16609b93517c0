"""What base models share."""
