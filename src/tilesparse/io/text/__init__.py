"""What the text formats share: numbered lines, the table reader, and growing arrays of entries."""
