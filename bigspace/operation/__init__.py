"""Planning, submitting, watching and checking builds."""
