"""What the text formats share: numbered lines, the table reader, and entries that grow as they are read."""
