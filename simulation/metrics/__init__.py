"""Pure maths on arrays: inequality measures and bounds."""
