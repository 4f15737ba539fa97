"""Tools, and the one gateway through which programs call them."""
