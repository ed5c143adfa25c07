"""`Plan`, and the functions that make, save and open one."""
