"""Find a vocabulary's files, and read or write each outside format as a spec."""
