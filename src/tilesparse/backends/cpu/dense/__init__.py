"""The dense products of a layer, whose left operand has many rows and whose weights are small."""
