"""What the commands share: their options and inputs, the work of a product, and how reports are shown."""
