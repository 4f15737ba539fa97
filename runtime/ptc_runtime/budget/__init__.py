"""What a run may spend, and what holds it to that: time, memory and the stack."""
