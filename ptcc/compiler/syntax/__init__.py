"""From text to forms."""
