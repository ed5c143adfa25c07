"""What several convolutions share."""
