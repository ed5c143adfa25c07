"""Planning for devices whose matrix units need padded tiles."""
