"""What an operator sees of the runs on this computer."""
